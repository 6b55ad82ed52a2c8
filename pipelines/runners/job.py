"""What every runner does alike: turn the config into Beam's options, lay out the graph, and wait."""

import io
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, suppress
from typing import Any
from weakref import WeakKeyDictionary

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.runner import PipelineRunner, PipelineState

from boxwright.pipelines.runners.options import flags, switched_off
from boxwright.schemas.config import Runner
from boxwright.schemas.errors import ConfigError, RunnerError

Construct = Callable[[beam.Pipeline], None]


class _Options(PipelineOptions):
    """Beam asks for a view a thousand times while a graph is laid out, and parses the flags anew for each."""

    def view_as(self, cls: Any) -> Any:
        views = _VIEWS.setdefault(self, {})
        if cls not in views:
            views[cls] = super().view_as(cls)  # A view is live: it shares our values.
        return views[cls]


_VIEWS: WeakKeyDictionary[_Options, dict[type, Any]] = WeakKeyDictionary()


def lay_out(construct: Construct, engine: PipelineRunner, runner: Runner, defaults: Sequence[str] = ()) -> Any:
    """The pipeline, ready to run. The user's options override `defaults`."""
    # All our functions live in importable modules, so nothing of __main__ needs to travel.
    off = dict.fromkeys(["save_main_session", *switched_off(runner)], False)
    options = _Options([*defaults, *flags(runner)], **off)
    complaint = io.StringIO()
    try:
        with redirect_stderr(complaint):
            options.get_all_options()
        pipeline = beam.Pipeline(engine, options)
    except SystemExit:  # argparse has printed its usage, then the reason.
        raise _refused(complaint.getvalue().rpartition("error: ")[2]) from None
    except ValueError as error:
        raise _refused(str(error)) from error
    construct(pipeline)
    return pipeline


def run_to_end(pipeline: beam.Pipeline) -> None:
    """Whatever ends the wait, the job is not left running."""
    result = pipeline.run()
    try:
        state = result.wait_until_finish()
    except BaseException:
        with suppress(Exception):  # It may have ended already, and not every runner can cancel.
            result.cancel()
        raise
    if state not in (PipelineState.DONE, None):
        raise RunnerError(f"The job ended in the state {state}. See the runner's log, then run the command again.")


def _refused(reason: str) -> ConfigError:
    return ConfigError(f"Beam refuses its options: {reason.strip()}\nCorrect runner.options, or what follows `--`.")
