"""Turns the config into Beam's options, lays out the graph, runs it and waits. Only Flink needs more than this."""

import secrets
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from weakref import WeakKeyDictionary

import apache_beam as beam
from apache_beam.options.pipeline_options import DirectOptions, GoogleCloudOptions, PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.runners.runner import PipelineRunner, PipelineState, create_runner

from boxwright.pipelines.runners.beam_internals import process_environment
from boxwright.pipelines.runners.options import flags, is_in_process, option
from boxwright.pipelines.runners.processes import WorkerPool
from boxwright.schemas.config import Runner
from boxwright.schemas.errors import BoxwrightError, ConfigError, RunnerError
from boxwright.schemas.text import printable, quoted
from boxwright.storage.system import core_count

Construct = Callable[[beam.Pipeline], object]


class DryRunError(BoxwrightError):
    """Ends a dry run that went well. It is an exception because there is no dataset to return."""

    exit_status = 0


class _Options(PipelineOptions):
    """Beam asks for a view a thousand times while a graph is laid out, and parses the flags anew for each."""

    def view_as(self, cls: Any) -> Any:
        views = _VIEWS.setdefault(self, {})
        if cls not in views:
            views[cls] = super().view_as(cls)  # A view is live: it shares our values.
        return views[cls]


_VIEWS: WeakKeyDictionary[_Options, dict[type, Any]] = WeakKeyDictionary()


def run_on_this_machine(construct: Construct, runner: Runner) -> None:
    """Names Beam's engine outright: left to choose, Beam downloads another and runs that."""
    if is_in_process(runner):
        run_to_end(make_pipeline(construct, FnApiRunner(), runner))
        return
    count = runner.workers or core_count()
    with WorkerPool(count) as pool:
        environment = process_environment(pool)
        pipeline = make_pipeline(construct, FnApiRunner(environment), runner, [f"--direct_num_workers={count}"])
        # With a mode, Beam puts its own unwatched processes in the place of ours.
        pipeline.options.view_as(DirectOptions).direct_running_mode = None if environment else "multi_processing"
        run_to_end(pipeline)


def run_remotely(construct: Construct, runner: Runner) -> None:
    """Runs the job on Dataflow, or on any other runner that Beam knows by name."""
    from boxwright.pipelines.runners.shipping import shipped  # A local build need not wait for its imports.

    name = f"--job_name=boxwright-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(2)}"
    with shipped(runner) as packages:
        pipeline = make_pipeline(construct, create_runner(runner.name), runner, [name, *packages])
        run_to_end(pipeline, pipeline.options.view_as(GoogleCloudOptions).job_name)
    if option(runner, "dry_run"):  # Beam takes any value for true.
        raise DryRunError("Dry run: Beam accepts the job and its options. Nothing was submitted or built.")


def make_pipeline(construct: Construct, engine: PipelineRunner, runner: Runner, defaults: Sequence[str] = ()) -> Any:
    """Returns the pipeline, ready to run. The user's options override `defaults`."""
    # A command line has no common spelling for false.
    off = [name for name, value in runner.options.items() if value is False and option(runner, name) is None]
    # All our functions live in importable modules, so nothing of __main__ needs to travel.
    options = _Options([*defaults, *flags(runner)], **dict.fromkeys(["save_main_session", *off], False))
    try:
        options.get_all_options()
        pipeline = beam.Pipeline(engine, options)
    except (ValueError, SystemExit) as error:  # If argparse exits, it has printed the reason.
        reason = str(error).strip() if isinstance(error, ValueError) else "see above."
        remedy = "Correct runner.options, or Beam's options on the command line."
        raise ConfigError(f"Beam refuses its options: {reason}\n{remedy}") from error
    construct(pipeline)
    return pipeline


def run_to_end(pipeline: beam.Pipeline, job_name: str | None = None) -> None:
    """Runs the job, and cancels it if anything else ends the wait.

    Give `job_name` where the caller has no other way to stop the job, so that a failure to cancel is reported.
    """
    result = pipeline.run()
    try:
        state = result.wait_until_finish()
    except BaseException:
        with warn_if_not_cancelled(job_name) if job_name else suppress(Exception):
            _cancel(result)
        raise
    if state not in (PipelineState.DONE, None):
        raise RunnerError(f"The job ended in the state {state}. See the runner's log, then run the command again.")


@contextmanager
def warn_if_not_cancelled(job_name: str) -> Iterator[None]:
    """Warns if the block fails. It raises nothing, as that would hide the error or Ctrl-C that ended the wait."""
    try:
        yield
    except Exception as error:
        warning = f"The job {quoted(job_name)} may still be running: cancel it on the runner's own page."
        print(printable(f"{warning} {error}"), file=sys.stderr, flush=True)


def _cancel(result: Any) -> None:
    try:
        result.cancel()
    except Exception:
        if not PipelineState.is_terminal(result.state):  # Some runners refuse to cancel a job that has ended.
            raise
