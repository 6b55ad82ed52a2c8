"""The failures that end a command. Each message is complete: it is printed without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager

from boxwright.schemas.text import printable


class BoxwrightError(Exception):
    """Base of every failure that boxwright explains."""

    exit_status = 3


class DataError(BoxwrightError):
    """The data was refused, or a dataset is damaged."""

    exit_status = 1


class ConfigError(BoxwrightError):
    """The call or the config is wrong."""

    exit_status = 2


class StorageError(BoxwrightError):
    """A file could not be listed, read or written. Never a finding."""


class MissingFileError(StorageError):
    """Storage answered, and the file is not there."""


class RunnerError(BoxwrightError):
    """The Beam runner could not start or finish the job."""


@contextmanager
def decoding(path: str) -> Iterator[None]:
    """Turns whatever a library raises about a file's content into a DataError that names the file."""
    try:
        yield
    except (BoxwrightError, MemoryError):
        raise
    except Exception as error:
        raise DataError(
            f"{path} is damaged, or was not written by boxwright ({printable(str(error))[:200]}). "
            "Restore the file, or build the dataset again."
        ) from error
