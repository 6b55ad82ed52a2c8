"""Keeps the images that a build in one process has fetched or rendered, in the temporary folder."""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from boxwright.annotations.registry import read_image
from boxwright.schemas.objects import ImageFile, Rendition
from boxwright.storage.scratch import Place, ScratchFile

FETCHES_AT_ONCE = 64
_BYTES_AHEAD = 128 << 20
_SHARE_OF_FREE_DISK = 0.25
_MOST_RENDERS = 500_000  # The place of each takes about 400 bytes of memory.
_MOST_RENDERED_BYTES = 3_000_000_000  # With more, writing would wait for the disk while the cores had nothing to do.
_BYTES_PER_FILE = 50_000_000


def scratch_file() -> ScratchFile:
    """Returns a file for what a build can also do without."""
    return ScratchFile(_SHARE_OF_FREE_DISK)


class Spool:
    """Keeps the images that were fetched for inspection, so that writing and the report need not do it again."""

    def __init__(self) -> None:
        self._file = scratch_file()
        self._places: dict[ImageFile, Place] = {}

    def __contains__(self, file: ImageFile) -> bool:
        return file in self._places

    def read(self, file: ImageFile) -> bytes:
        if place := self._places.get(file):
            return self._file.read(place)
        if place := self._file.add(data := read_image(file)):
            self._places[file] = place
        return data


class Renders:
    """Keeps the pictures that were rendered during inspection, by the SHA-256 of their image file.

    They lie in many files, and each closes once all its tiles are taken. Freeing gigabytes at the end takes seconds.
    """

    def __init__(self) -> None:
        self._file = scratch_file()
        self._room = min(self._file.room, _MOST_RENDERED_BYTES)
        self._places: dict[tuple[str, Rendition], tuple[ScratchFile, Place]] = {}
        self._lock = threading.Lock()
        self.has_room = True

    def add(self, sha256: str, rendition: Rendition, encoded: bytes) -> None:
        with self._lock:
            self._room -= len(encoded)
            fits = self._room >= 0 and len(self._places) < _MOST_RENDERS
            if fits and self._file.end > _BYTES_PER_FILE:
                with suppress(OSError):  # The last one can grow instead.
                    self._file = scratch_file()
            file = self._file
        if fits and (place := file.add(encoded)):
            self._places[sha256, rendition] = file, place
        else:
            self.has_room = False

    def read(self, sha256: str, rendition: Rendition) -> bytes | None:
        found = self._places.get((sha256, rendition))
        return found[0].read(found[1]) if found else None

    def take(self, sha256: str, rendition: Rendition) -> Callable[[], bytes] | None:
        """Returns the function that reads the picture. It forgets a tile; the report may still show any other."""
        found = (self._places.pop if rendition.tile else self._places.get)((sha256, rendition), None)
        return partial(found[0].read, found[1]) if found else None


def room_for(files: Iterable[ImageFile]) -> int:
    """Returns how many of these may wait in memory at once."""
    return _BYTES_AHEAD // max((file.size or 1 for file in files), default=1)
