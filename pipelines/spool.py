"""Keeps the images that a build fetched for inspection, so that writing and the report need not do it again."""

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


class Spool:
    """One nameless file, which even a kill cannot leave behind. What does not fit is simply not kept."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)  # Not before the last thread is done with it.
        self._lock = threading.Lock()
        self._room = shutil.disk_usage(tempfile.gettempdir()).free * _SHARE_OF_FREE_DISK
        self._end = 0
        self._places: dict[ImageFile, tuple[int, int]] = {}

    def __contains__(self, file: ImageFile) -> bool:
        return file in self._places

    def read(self, file: ImageFile) -> bytes:
        if place := self._places.get(file):
            return system.read_at(self._file, *place)
        data = read_image(file)
        with self._lock:
            start, self._end = self._end, self._end + len(data)
        with suppress(OSError):
            if start + len(data) <= self._room and system.write_at(self._file, start, data) == len(data):
                self._places[file] = start, len(data)
        return data


def room_for(files: Iterable[ImageFile]) -> int:
    """Returns how many of these may wait in memory at once."""
    return _BYTES_AHEAD // max((file.size or 1 for file in files), default=1)
