"""Does what all runners share: turns the config into Beam's options, lays out the graph, and waits."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from weakref import WeakKeyDictionary

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.runner import PipelineRunner, PipelineState

from boxwright.pipelines.runners.options import flags, switched_off
from boxwright.schemas.config import Runner
from boxwright.schemas.errors import ConfigError, RunnerError
from boxwright.schemas.text import printable, quoted

Construct = Callable[[beam.Pipeline], None]


class _Options(PipelineOptions):
    """Beam asks for a view a thousand times while a graph is laid out, and parses the flags anew for each."""

    def view_as(self, cls: Any) -> Any:
        views = _VIEWS.setdefault(self, {})
        if cls not in views:
            views[cls] = super().view_as(cls)  # A view is live: it shares our values.
        return views[cls]


_VIEWS: WeakKeyDictionary[_Options, dict[type, Any]] = WeakKeyDictionary()


def make_pipeline(construct: Construct, engine: PipelineRunner, runner: Runner, defaults: Sequence[str] = ()) -> Any:
    """Returns the pipeline, ready to run. The user's options override `defaults`."""
    # All our functions live in importable modules, so nothing of __main__ needs to travel.
    off = dict.fromkeys(["save_main_session", *switched_off(runner)], False)
    options = _Options([*defaults, *flags(runner)], **off)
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
