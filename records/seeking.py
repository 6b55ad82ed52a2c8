"""Random access to a file of records, through an index of offsets in the form that NVIDIA DALI reads."""

import os
import weakref
from array import array

from boxwright.records.format import ShardReader
from boxwright.schemas import storage
from boxwright.schemas.errors import DataError, MissingFileError
from boxwright.schemas.storage.local import explained

# For formats whose own readers would trip over an index among the shards.
OFFSETS_FOLDER = ".offsets"


def encode_offsets(sizes: list[int]) -> bytes:
    """A line for each record, given in order from the start of the file: its offset and its size."""
    lines, offset = [], 0
    for size in sizes:
        lines.append(b"%d %d\n" % (offset, size))
        offset += size
    return b"".join(lines)


class IndexedReader(ShardReader):
    """Without its index, as when a shard was copied alone, it can still be scanned from the start."""

    def __init__(self, path: str, index_path: str) -> None:
        self.path, self._index_path = path, index_path
        self._index = _read_offsets(index_path)
        # An object store's builds are never overwritten. A local file is held open, to outlast a rebuild.
        self._file = None if storage.is_remote(path) else storage.open(path)
        if self._file:
            weakref.finalize(self, self._file.close)

    def count(self) -> int:
        return len(self._require_index()) // 2

    def offset(self, index: int) -> int:
        return self._require_index()[2 * index] if index else 0

    def frame(self, index: int) -> bytes:
        """The bytes of one record, fewer if the file is cut short."""
        offset, size = self._require_index()[2 * index : 2 * index + 2]
        if self._file is None:
            return storage.read(self.path, offset, size)
        with explained("read", self.path):
            return os.pread(self._file.fileno(), size, offset)  # It has no position for threads to fight over.

    def _require_index(self) -> "array[int]":
        if self._index is None:
            raise DataError(f"{self._index_path} is missing. Restore the file, or build the dataset again.")
        return self._index


def _read_offsets(path: str) -> "array[int] | None":
    try:
        return array("Q", map(int, storage.read(path).split()))
    except MissingFileError:
        return None
    except (OverflowError, ValueError):
        raise DataError(f"{path} is damaged: it is not a list of offsets. Build the dataset again.") from None
