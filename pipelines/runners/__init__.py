"""Runs a job on the Beam runner that the config names. Importing this package does not import Beam."""

import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING

from boxwright.pipelines.runners.beam_internals import patched
from boxwright.pipelines.runners.checks import check
from boxwright.pipelines.runners.failures import explained
from boxwright.pipelines.runners.options import canonical_name, is_in_process
from boxwright.schemas.config import Runner

if TYPE_CHECKING:
    import apache_beam as beam

__all__ = ["canonical_name", "check", "is_in_process", "run"]


def run(construct: Callable[["beam.Pipeline"], None], runner: Runner) -> None:
    """Runs the graph that `construct` lays out, and waits for its end. Call `check` first.

    A BoxwrightError on a worker is raised again here; any other failure is a RunnerError. Ctrl-C cancels the job.
    """
    name = canonical_name(runner.name)
    with explained(), patched(direct=name == "direct", in_process=is_in_process(runner)):
        launcher = importlib.import_module(f"{__name__}.{name if name in ('direct', 'flink') else 'remote'}")
        launcher.run(construct, runner)
