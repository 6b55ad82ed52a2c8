"""Beam's engine for one machine. It is named outright: left to choose, Beam downloads another and runs that."""

from apache_beam.options.pipeline_options import DirectOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

from boxwright.pipelines.runners.beam_internals import process_environment
from boxwright.pipelines.runners.job import Construct, make_pipeline, run_to_end
from boxwright.pipelines.runners.options import is_in_process
from boxwright.pipelines.runners.processes import WorkerPool
from boxwright.schemas.config import Runner
from boxwright.storage.system import core_count


def run(construct: Construct, runner: Runner) -> None:
    if is_in_process(runner):
        run_to_end(make_pipeline(construct, FnApiRunner(), runner))
        return
    count = runner.workers or core_count()
    with WorkerPool(count) as pool, process_environment(pool) as environment:
        pipeline = make_pipeline(construct, FnApiRunner(environment), runner, [f"--direct_num_workers={count}"])
        # With a mode, Beam puts its own unwatched processes in the place of ours.
        pipeline.options.view_as(DirectOptions).direct_running_mode = None if environment else "multi_processing"
        run_to_end(pipeline)
