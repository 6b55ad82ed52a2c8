"""Runs a job on the Beam runner that the config names. Importing this package does not import Beam."""

import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING

from boxwright.pipelines.runners.beam_import import import_beam
from boxwright.pipelines.runners.checks import check
from boxwright.pipelines.runners.failures import explained
from boxwright.pipelines.runners.options import canonical_name, is_in_process
from boxwright.pipelines.runners.quiet import quiet_beam
from boxwright.schemas.config import Runner

if TYPE_CHECKING:
    import apache_beam as beam

__all__ = ["canonical_name", "check", "is_in_process", "run"]


def run(construct: Callable[["beam.Pipeline"], None], runner: Runner) -> None:
    """Run the graph that `construct` lays out, and wait for its end. Call `check` first.

    A BoxwrightError on a worker is raised again here; any other failure is a RunnerError. Ctrl-C cancels the job.
    """
    name = canonical_name(runner.name)
    import_beam(runs_locally=name == "direct")
    launcher = importlib.import_module(f"{__name__}.{name if name in ('direct', 'flink') else 'remote'}")
    with quiet_beam(), explained():
        launcher.run(construct, runner)
