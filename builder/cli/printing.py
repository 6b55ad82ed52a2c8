"""Prints output that may be piped into another program."""

import errno
import os
import sys

_CLOSED_PIPE = (errno.EPIPE, errno.EINVAL)  # Windows gives the second.


def trial_note(limit: int) -> str:
    return f"This dataset is a trial: it was built with --limit {limit}."


def print_line(text: str, encoding: str) -> None:
    """Prints a line. Ends the command, with success, if its reader has gone, as after `| head`."""
    try:
        sys.stdout.buffer.write(f"{text}\n".encode(encoding, "backslashreplace"))
        sys.stdout.buffer.flush()
    except OSError as error:
        if error.errno not in _CLOSED_PIPE:
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or the flush at exit would fail too.
        sys.exit(0)
