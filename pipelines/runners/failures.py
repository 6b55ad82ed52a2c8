"""Finds the cause of a failed job inside what Beam reports."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from boxwright.pipelines.runners.beam_internals import original_error
from boxwright.schemas.errors import BoxwrightError, RunnerError

_TRACEBACK = "Traceback (most recent call last):"
# After a traceback's indented lines: the class, then the message up to Beam's note, Java's frames or the end.
_RAISED = re.compile(r"^(\S.*?)(?: \[while running '|\n+\tat |\s*\Z)", re.MULTILINE | re.DOTALL)


@contextmanager
def explained() -> Iterator[None]:
    """Lets only a BoxwrightError or an interruption out."""
    try:
        yield
    except Exception as error:
        cause = original_error(error)
        if isinstance(cause, BoxwrightError | KeyboardInterrupt):
            raise cause from cause.__cause__
        raise from_report(f"{type(cause).__name__}: {cause}") from error


def from_report(report: str) -> BoxwrightError:
    """Returns the error that a worker in another process raised. Only the text of its traceback comes back."""
    _, found, frames = report.rpartition(_TRACEBACK)
    raised = _RAISED.search(frames if found else report)
    # Beam wraps an exception that it cannot copy in a RuntimeError.
    reason = (raised[1] if raised else report).removeprefix("RuntimeError: ")
    name, _, message = reason.partition(": ")
    for kind in _with_subclasses(BoxwrightError):
        if name == f"{kind.__module__}.{kind.__qualname__}":
            return kind.__new__(kind, message)  # Whatever its constructor takes, the message is all that there is.
    return RunnerError(f"The job failed: {reason}\nRun again with --debug for Beam's log.")


def _with_subclasses(kind: type[BoxwrightError]) -> Iterator[type[BoxwrightError]]:
    yield kind
    for child in kind.__subclasses__():
        yield from _with_subclasses(child)
