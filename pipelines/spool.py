"""Keeps the images that a build in one process has fetched or rendered, in the temporary folder."""

from collections.abc import Iterable

from boxwright.annotations.registry import read_image
from boxwright.schemas.objects import ImageFile, Rendition
from boxwright.storage.scratch import Place, ScratchFile

FETCHES_AT_ONCE = 64
_BYTES_AHEAD = 128 << 20
_SHARE_OF_FREE_DISK = 0.25
_MOST_RENDERS = 500_000  # The place of each takes about 350 bytes of memory.
_MOST_RENDERED_BYTES = 2_000_000_000  # More may leave the page cache, and writing would then wait for the disk.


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
    """Keeps the pictures that were rendered during inspection, by the SHA-256 of their image file."""

    def __init__(self) -> None:
        self._file = scratch_file()
        self._places: dict[tuple[str, Rendition], Place] = {}
        self.has_room = True

    def add(self, sha256: str, rendition: Rendition, encoded: bytes) -> None:
        fits = len(self._places) < _MOST_RENDERS and self._file.end < _MOST_RENDERED_BYTES
        if fits and (place := self._file.add(encoded)):
            self._places[sha256, rendition] = place
        else:
            self.has_room = False

    def __contains__(self, key: tuple[str, Rendition]) -> bool:
        return key in self._places

    def read(self, sha256: str, rendition: Rendition) -> bytes:
        return self._file.read(self._places[sha256, rendition])


def room_for(files: Iterable[ImageFile]) -> int:
    """Returns how many of these may wait in memory at once."""
    return _BYTES_AHEAD // max((file.size or 1 for file in files), default=1)
