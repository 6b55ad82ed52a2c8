"""The temporary file for what cannot be read in place."""

import tempfile
from collections.abc import Iterable
from functools import partial

from boxwright.schemas.errors import StorageError
from boxwright.storage.backend import ReadRange
from boxwright.storage.local import explained
from boxwright.storage.scratch import ScratchFile
from boxwright.storage.streams import read_part

_SHARE_OF_FREE_DISK = 0.95  # Other programs need the disk too.


class Scratch:
    """Holds unpacked bytes of one archive. One thread at a time may add to it, while many read."""

    def __init__(self, archive: str) -> None:
        self._archive, self._folder = archive, tempfile.gettempdir()
        with explained("write", self._folder):
            self._file = ScratchFile(_SHARE_OF_FREE_DISK)

    def add(self, blocks: Iterable[bytes], expected: int) -> tuple[ReadRange, int]:
        """Returns a reader for the blocks, and their size. It does not begin without room for `expected` bytes."""
        start = self._file.end
        if start + expected > self._file.room or not all(map(self._file.add, blocks)):
            raise StorageError(
                f"There is no room in {self._folder} to unpack {self._archive}. "
                "Make room, set TMPDIR to a folder on a larger disk, or unpack it yourself and give the folder."
            )
        size = self._file.end - start
        return partial(read_part, self._read, start, size), size

    def _read(self, start: int, length: int) -> bytes:
        with explained("read", self._folder):
            return self._file.read((start, length))
