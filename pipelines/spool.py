"""What a build in one process keeps in the temporary folder: fetched images, and rows on their way to a shuffle."""

import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterable
from contextlib import suppress

from boxwright.annotations.registry import read_image
from boxwright.schemas.objects import ImageFile
from boxwright.storage import system

FETCHES_AT_ONCE = 64
_BYTES_AHEAD = 128 << 20
_SHARE_OF_FREE_DISK = 0.25

Place = tuple[int, int]  # Offset and length.


class ScratchFile:
    """One nameless file, which even a kill cannot leave behind. Many threads may use it at once."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)  # Not before the last thread is done with it.
        self._lock = threading.Lock()
        self._room = shutil.disk_usage(tempfile.gettempdir()).free * _SHARE_OF_FREE_DISK
        self._end = 0

    def add(self, data: bytes) -> Place | None:
        """Returns None if there is no room."""
        with self._lock:
            start, self._end = self._end, self._end + len(data)
        with suppress(OSError):
            if start + len(data) <= self._room and system.write_at(self._file, start, data) == len(data):
                return start, len(data)
        return None

    def read(self, place: Place) -> bytes:
        return system.read_at(self._file, *place)


class Spool:
    """Keeps the images that were fetched for inspection, so that writing and the report need not do it again."""

    def __init__(self) -> None:
        self._file = ScratchFile()
        self._places: dict[ImageFile, Place] = {}

    def __contains__(self, file: ImageFile) -> bool:
        return file in self._places

    def read(self, file: ImageFile) -> bytes:
        if place := self._places.get(file):
            return self._file.read(place)
        if place := self._file.add(data := read_image(file)):
            self._places[file] = place
        return data


def room_for(files: Iterable[ImageFile]) -> int:
    """Returns how many of these may wait in memory at once."""
    return _BYTES_AHEAD // max((file.size or 1 for file in files), default=1)
