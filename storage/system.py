"""Everything that depends on the operating system."""

import errno
import fcntl
import os
import resource
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO


def core_count() -> int:
    """Returns the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def open_file_limit() -> int | None:
    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return None if files == resource.RLIM_INFINITY else files


def read_at(file: IO[bytes], start: int, length: int) -> bytes:
    """Reads a range. Many threads may do so at once."""
    return os.pread(file.fileno(), length, start)


def write_at(file: IO[bytes], start: int, data: bytes) -> int:
    """Writes a range, and returns how many bytes were written. Many threads may do so at once."""
    return os.pwrite(file.fileno(), data, start)


@contextmanager
def lock_folder(folder: str) -> Iterator[None]:
    """Raises BlockingIOError if someone else holds it. The system frees a dead process's lock."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def sync_folder(folder: str) -> None:
    """Makes the names in a folder survive a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some network file systems cannot.
            raise
    finally:
        os.close(descriptor)
