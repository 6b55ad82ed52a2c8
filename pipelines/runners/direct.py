"""Beam's engine for one machine. It is named outright: left to choose, Beam downloads another and runs that."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from apache_beam.options.pipeline_options import DirectOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.runners.worker import statesampler

from boxwright.pipelines.runners.job import Construct, lay_out, run_to_end
from boxwright.pipelines.runners.options import is_in_process
from boxwright.pipelines.runners.processes import worker_processes
from boxwright.schemas.config import Runner
from boxwright.storage.system import core_count

_SAMPLER = statesampler.StateSampler


def run(construct: Construct, runner: Runner) -> None:
    if is_in_process(runner):
        with _sampling_briskly():
            run_to_end(lay_out(construct, FnApiRunner(), runner))
        return
    count = runner.workers or core_count()
    with worker_processes(count) as environment:
        pipeline = lay_out(construct, FnApiRunner(environment), runner, [f"--direct_num_workers={count}"])
        # With any other mode, Beam would put its own unwatched processes in the place of ours.
        pipeline.options.view_as(DirectOptions).direct_running_mode = "in_memory"
        run_to_end(pipeline)


@contextmanager
def _sampling_briskly() -> Iterator[None]:
    """Each stage ends by waiting for Beam's profiler to wake, which by default sleeps for up to 200 ms."""
    statesampler.StateSampler = partial(_SAMPLER, sampling_period_ms=5)
    try:
        yield
    finally:
        statesampler.StateSampler = _SAMPLER
