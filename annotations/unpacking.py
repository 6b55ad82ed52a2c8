"""Reads images from compressed blocks, such as Parquet's row groups or a whole gzip file.

A build asks for images in the order of their hashes. So a process decodes each block once, and keeps its images in a
temporary file.
"""

import tempfile
import threading
from collections.abc import Callable, Iterator
from functools import cached_property

from boxwright import storage
from boxwright.schemas.errors import StorageError
from boxwright.schemas.objects import ImageFile
from boxwright.storage import system
from boxwright.storage.scratch import Place, ScratchFile

Unpack = Callable[[str, int], Iterator[bytes]]  # Yields the images of one block of a file.

_SHARE_OF_FREE_DISK = 0.75


class _Blocks:
    def __init__(self) -> None:
        self._places: dict[tuple[str, str, int], list[Place]] = {}  # By path, stamp and block.
        # One block at a time bounds the memory. It is re-entrant, as an index may point into another packed file.
        self._decoding = threading.RLock()

    @cached_property
    def _scratch(self) -> ScratchFile:
        return ScratchFile(_SHARE_OF_FREE_DISK)

    def read(self, file: ImageFile, unpack: Unpack) -> bytes:
        block, position = file.packed or (0, 0)
        if (key := (file.path, file.stamp or _stamp(file.path), block)) not in self._places:
            with self._decoding:
                if key not in self._places:
                    self._places[key] = [self._keep(image, file.path) for image in unpack(file.path, block)]
        places = self._places[key]
        return self._scratch.read(places[position]) if position < len(places) else b""

    def _keep(self, image: bytes, path: str) -> Place:
        if place := self._scratch.add(image):
            return place
        raise StorageError(
            f"{tempfile.gettempdir()} has no room for the images of {path}, which have to be unpacked. "
            "Make room, or set TMPDIR to a larger folder."
        )


_blocks = _Blocks()


def read(file: ImageFile, unpack: Unpack) -> bytes:
    """Returns a packed image. It is empty if the file has changed, and no longer has one in that place."""
    return _blocks.read(file, unpack)


def forget() -> None:
    """Frees the temporary file, once the reads that are under way have ended."""
    global _blocks
    _blocks = _Blocks()


def _stamp(path: str) -> str:
    return found.stamp if (found := storage.stat(path)) else ""


system.after_fork(forget)  # A child would write over its parent's images, and may find the lock taken.
