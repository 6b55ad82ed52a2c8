"""Runs a job on the Beam runner that the config names. Importing this package does not import Beam."""

import gc
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from boxwright.pipelines.runners.checks import check
from boxwright.pipelines.runners.failures import explained
from boxwright.pipelines.runners.options import canonical_name
from boxwright.schemas.config import Runner

if TYPE_CHECKING:
    import apache_beam as beam

__all__ = ["canonical_name", "check", "run"]

# These die of a lost connection whenever a worker or the job server does.
_BEAM_THREADS = ("beam_control_read", "read_grpc_client_inputs", "read_state", "run_worker", "wait_until_finish")


def run(construct: Callable[["beam.Pipeline"], None], runner: Runner, paths: Sequence[str]) -> None:
    """Run the graph that `construct` lays out, and wait for its end. `paths` are all that it reads and writes.

    A BoxwrightError on a worker is raised again here; any other failure is a RunnerError. Ctrl-C cancels the job.
    """
    check(runner, paths)
    with _quiet_beam(), explained():
        with _collector_paused():
            import apache_beam  # noqa: F401
        match canonical_name(runner.name):
            case "direct":
                from boxwright.pipelines.runners import direct

                direct.run(construct, runner)
            case "flink":
                from boxwright.pipelines.runners import flink

                flink.run(construct, runner)
            case _:
                from boxwright.pipelines.runners import remote

                remote.run(construct, runner)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A quarter of the time that importing Beam takes goes into looking for garbage that is not there."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def _quiet_beam() -> Iterator[None]:
    """Beam logs a traceback for every failure that we go on to explain. It is heard only if INFO is asked for."""
    logger = logging.getLogger("apache_beam")
    level, thread_hook = logger.level, threading.excepthook

    def report_unless_beams(failure: threading.ExceptHookArgs) -> None:
        if not (failure.thread and failure.thread.name.startswith(_BEAM_THREADS)):
            thread_hook(failure)

    if not logger.isEnabledFor(logging.INFO):
        logger.setLevel(logging.CRITICAL + 1)
        threading.excepthook = report_unless_beams
    try:
        yield
    finally:
        logger.setLevel(level)
        threading.excepthook = thread_hook
