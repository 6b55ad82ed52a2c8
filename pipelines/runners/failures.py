"""Finds the cause of a failed job inside what Beam reports."""

import re
import sys

from boxwright.schemas.errors import BoxwrightError, RunnerError

_TRACEBACK = "Traceback (most recent call last):"
# After a traceback's indented lines: the class, then the message up to Beam's note, Java's frames or the end.
_RAISED = re.compile(r"^(\S.*?)(?: \[while running '|\n+\tat |\s*\Z)", re.MULTILINE | re.DOTALL)
_JAVA_CAUSE = re.compile(r'^(?:Caused by:|Exception in thread "main") (.+)', re.MULTILINE)


def from_report(report: str) -> BoxwrightError:
    """Returns the error that a worker in another process raised. Only the text of its traceback comes back."""
    _, found, frames = report.rpartition(_TRACEBACK)
    raised = _RAISED.search(frames if found else report)
    # Beam wraps an exception that it cannot copy in a RuntimeError.
    reason = (raised[1] if raised else report).removeprefix("RuntimeError: ")
    name, _, message = reason.partition(": ")
    module, _, class_name = name.rpartition(".")
    kind = getattr(sys.modules.get(module), class_name, None)
    if isinstance(kind, type) and issubclass(kind, BoxwrightError):
        return kind.__new__(kind, message)  # Whatever its constructor takes, the message is all that there is.
    return RunnerError(f"The job failed: {reason}\nRun again with --debug for Beam's log.")


def from_java_log(log: str) -> BoxwrightError:
    """Returns a worker's error if the log has one, or else Java's innermost cause, or else its last line."""
    causes = _JAVA_CAUSE.findall(log) or log.splitlines()
    return from_report(log if _TRACEBACK in log else causes[-1])
