"""Runs a job on the Beam runner that the config names. Importing this package does not import Beam."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar

import msgspec

from boxwright import storage
from boxwright.pipelines.runners.beam_internals import original_error, patched
from boxwright.pipelines.runners.checks import check
from boxwright.pipelines.runners.failures import from_report
from boxwright.pipelines.runners.interrupts import raise_if_interrupted
from boxwright.pipelines.runners.options import canonical_name, is_in_process
from boxwright.schemas.config import Runner
from boxwright.schemas.errors import BoxwrightError, MissingFileError, RunnerError

__all__ = ["canonical_name", "check", "is_in_process", "run", "run_for_result"]

T = TypeVar("T")


def run(construct: Callable[[Any], object], runner: Runner) -> None:
    """Runs the graph that `construct` adds to a Beam pipeline, and waits for its end. Call `check` first.

    A BoxwrightError on a worker is raised again here; any other failure is a RunnerError. Ctrl-C cancels the job.
    """
    name = canonical_name(runner.name)
    try:
        with patched(direct=name == "direct", in_process=is_in_process(runner)):
            from boxwright.pipelines.runners import job

            if name == "direct":
                job.run_on_this_machine(construct, runner)
            elif name == "flink":
                import_module(f"{__name__}.flink").run(construct, runner)
            else:
                job.run_remotely(construct, runner)
    except Exception as error:
        cause = original_error(error)
        if isinstance(cause, BoxwrightError | KeyboardInterrupt):
            raise cause from cause.__cause__
        raise from_report(f"{type(cause).__name__}: {cause}") from error


def run_for_result(construct: Callable[[Any], Any], runner: Runner, path: str, kind: type[T]) -> T:
    """Returns the one element of the PCollection that `construct` returns. Any runner can pass it through a file."""

    def construct_and_save(pipeline: Any) -> None:
        import apache_beam as beam

        _ = construct(pipeline) | "SaveResult" >> beam.Map(_save, path)
        raise_if_interrupted()

    run(construct_and_save, runner)
    try:
        result = msgspec.msgpack.decode(storage.read(path), type=kind)
    except MissingFileError:
        raise RunnerError(
            f"The job ended, but its result is not at {path}. Use an output path that the workers share."
        ) from None
    storage.delete(path)
    return result


def _save(result: object, path: str) -> None:
    storage.write(path, msgspec.msgpack.encode(result), durable=False)
