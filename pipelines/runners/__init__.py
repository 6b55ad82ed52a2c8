"""Runs a job on the Beam runner that the config names. Importing this package does not import Beam."""

import gc
import importlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from boxwright.pipelines.runners.checks import check
from boxwright.pipelines.runners.failures import explained
from boxwright.pipelines.runners.options import canonical_name
from boxwright.pipelines.runners.quiet import quiet_beam
from boxwright.schemas.config import Runner

if TYPE_CHECKING:
    import apache_beam as beam

__all__ = ["canonical_name", "check", "run"]


def run(construct: Callable[["beam.Pipeline"], None], runner: Runner, paths: Sequence[str]) -> None:
    """Run the graph that `construct` lays out, and wait for its end. `paths` are all that it reads and writes.

    A BoxwrightError on a worker is raised again here; any other failure is a RunnerError. Ctrl-C cancels the job.
    """
    check(runner, paths)
    _import_beam()
    name = canonical_name(runner.name)
    launcher = importlib.import_module(f"{__name__}.{name if name in ('direct', 'flink') else 'remote'}")
    with quiet_beam(), explained():
        launcher.run(construct, runner)


def _import_beam() -> None:
    """A quarter of the time would go into looking for garbage that is not there."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        importlib.import_module("apache_beam")
    finally:
        if was_collecting:
            gc.enable()
