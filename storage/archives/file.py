"""An archive's own file, and the reasons for which one is refused."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from boxwright.schemas.errors import BoxwrightError, DataError
from boxwright.schemas.limits import MAX_ARCHIVE_MEMBERS, MAX_EXPANSION, MAX_UNCHECKED_EXPANSION_BYTES
from boxwright.schemas.text import printable
from boxwright.storage.backend import Backend, Entry
from boxwright.storage.streams import RangeReader

BLOCK_BYTES = 64 << 10
UNPACK = "Unpack it, and give the folder."

# On a disk a small read is cheap. In an object store a request costs as much as megabytes do.
_LOCAL_WINDOW, _REMOTE_WINDOW = 4 << 10, 8 << 20


class ArchiveFile:
    """Reads one version of the file. If it is replaced meanwhile, reading raises StorageError."""

    def __init__(self, entry: Entry, holder: Backend) -> None:
        self.entry, self._holder = entry, holder
        self.path, self.size = entry.path, entry.size
        self.is_remote = holder.concurrency > 1

    def read(self, start: int, length: int) -> bytes:
        return self._holder.read(self.path, start, length, stamp=self.entry.stamp)

    def open(self) -> BinaryIO:
        """Returns a stream for a pass over the whole file, which may skip ahead."""
        window = _REMOTE_WINDOW if self.is_remote else _LOCAL_WINDOW
        return io.BufferedReader(RangeReader(self.read, self.size, window))

    def refusal(self, problem: str, remedy: str = UNPACK) -> DataError:
        return DataError(f"Cannot read the archive {self.path}: {problem}. {remedy}")

    def damaged(self, sign: str) -> DataError:
        remedy = "Download or export it again. If there is no better copy, unpack what is left, and give the folder."
        return self.refusal(f"it is damaged or cut short ({sign})", remedy)

    @contextmanager
    def decoding(self, place: str = "") -> Iterator[None]:
        """Turns whatever a library raises about the content into a refusal."""
        try:
            yield
        except BoxwrightError:
            raise
        except Exception as error:
            raise self.damaged(place + printable(str(error) or type(error).__name__)[:200]) from error

    def limit_members(self, count: int) -> None:
        if count > MAX_ARCHIVE_MEMBERS:
            raise self.refusal(f"it has more than {MAX_ARCHIVE_MEMBERS:,} members")

    def limit_expansion(self, what: str, packed: int, unpacked: int) -> None:
        if unpacked > max(MAX_UNCHECKED_EXPANSION_BYTES, MAX_EXPANSION * packed):
            raise self.refusal(
                f"{what} expands from {packed:,} bytes to {unpacked:,}, past the limit of {MAX_EXPANSION} times",
                "If you trust it, unpack it, and give the folder.",
            )
