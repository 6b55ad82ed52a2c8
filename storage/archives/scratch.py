"""The temporary file for what cannot be read in place."""

import shutil
import tempfile
import weakref
from collections.abc import Iterable
from functools import partial

from boxwright.schemas.errors import StorageError
from boxwright.storage import system
from boxwright.storage.backend import ReadRange
from boxwright.storage.local import explained
from boxwright.storage.streams import read_part

_LEFT_FREE = 64 << 20  # Other programs need the disk too.


class Scratch:
    """Holds unpacked bytes of one archive. It has no name, so even a kill cannot leave it behind.

    One thread at a time may add to it, while many read.
    """

    def __init__(self, archive: str) -> None:
        self._archive, self._folder, self._end = archive, tempfile.gettempdir(), 0
        with explained("write", self._folder):
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def add(self, blocks: Iterable[bytes], expected: int) -> tuple[ReadRange, int]:
        """Returns a reader for the blocks, and their size. It does not begin without room for `expected` bytes."""
        start = end = self._end
        try:
            self._require_room(expected)
            for block in blocks:
                self._require_room(len(block))
                with explained("write", self._folder):
                    while block:
                        written = system.write_at(self._file, end, block)
                        block, end = block[written:], end + written
        except BaseException:
            self._file.truncate(start)
            raise
        self._end = end
        return partial(read_part, self._read, start, end - start), end - start

    def _read(self, start: int, length: int) -> bytes:
        with explained("read", self._folder):
            return system.read_at(self._file, start, length)

    def _require_room(self, size: int) -> None:
        if shutil.disk_usage(self._folder).free < size + _LEFT_FREE:
            raise StorageError(
                f"There is no room in {self._folder} to unpack {self._archive}. "
                "Make room, set TMPDIR to a folder on a larger disk, or unpack it yourself and give the folder."
            )
