"""Random access to a file of records, through an index of offsets in the form that NVIDIA DALI reads."""

from array import array
from itertools import accumulate

from boxwright import storage
from boxwright.records.containers.framing import MAX_RECORD_BYTES, damaged
from boxwright.records.format import ShardReader
from boxwright.schemas.errors import DataError, MissingFileError

# For formats whose own readers would trip over an index among the shards.
OFFSETS_FOLDER = ".offsets"


def encode_offsets(sizes: list[int]) -> bytes:
    """Returns a line for each record, with its offset and its size. `sizes` are in the order of the file."""
    return b"".join(b"%d %d\n" % line for line in zip(accumulate(sizes, initial=0), sizes, strict=False))


class HeldFile:
    """Reads ranges of a file for many threads. It holds the file open, and so outlasts a rebuild of its folder."""

    def __init__(self, path: str) -> None:
        self.path, self._read = path, storage.open_ranged(path)

    def read(self, offset: int, size: int) -> bytes:
        if not 0 < size <= MAX_RECORD_BYTES or not 0 <= offset < 1 << 63:
            raise damaged(self.path, offset, f"its index gives a record of {size:,} bytes there")
        if len(data := self._read(offset, size)) < size:
            raise damaged(self.path, offset, "the file ends inside the record")
        return data


class IndexedReader(ShardReader):
    """Reads a shard by its index. A shard that was copied without one can still be scanned from the start."""

    def __init__(self, path: str, index_path: str) -> None:
        self.path, self._index_path = path, index_path
        try:
            self._index: array[int] | None = array("Q", map(int, storage.read(index_path).split()))
        except MissingFileError:
            self._index = None
        except (OverflowError, ValueError):
            raise DataError(f"{index_path} is damaged: it is not a list of offsets. Build the dataset again.") from None
        self._file = HeldFile(path)

    def count(self) -> int:
        return len(self._require_index()) // 2

    def offset(self, index: int) -> int:
        return self._require_index()[2 * index] if index else 0

    def frame(self, index: int) -> bytes:
        return self._file.read(*self._require_index()[2 * index : 2 * index + 2])

    def _require_index(self) -> "array[int]":
        if self._index is None:
            raise DataError(f"{self._index_path} is missing. Restore the file, or build the dataset again.")
        return self._index
