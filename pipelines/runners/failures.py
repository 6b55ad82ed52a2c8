"""Finds the cause of a failed job inside what Beam reports."""

from collections.abc import Iterator
from contextlib import contextmanager

from boxwright.schemas.errors import BoxwrightError, RunnerError


@contextmanager
def explained() -> Iterator[None]:
    """Let only a BoxwrightError or an interruption out."""
    try:
        yield
    except Exception as error:
        # In this process, Beam raises a copy of a step's exception with the step's name added to it.
        cause = error.__context__ if hasattr(error, "_tagged_with_step") else error
        if isinstance(cause, BoxwrightError | KeyboardInterrupt):
            raise cause from cause.__cause__
        raise RunnerError(
            f"The job failed: {type(cause).__name__}: {cause}\nRun again with --debug for Beam's log."
        ) from error
