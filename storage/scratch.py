"""Keeps bytes in the temporary folder for as long as a build needs them."""

import shutil
import tempfile
import threading
import weakref
from contextlib import suppress

from boxwright.storage import system

Place = tuple[int, int]  # Offset and length.


class ScratchFile:
    """One nameless file, which even a kill cannot leave behind. Many threads may use it at once."""

    def __init__(self, share_of_free_disk: float) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)  # Not before the last thread is done with it.
        self._lock = threading.Lock()
        self.room = shutil.disk_usage(tempfile.gettempdir()).free * share_of_free_disk
        self.end = 0

    def add(self, data: bytes) -> Place | None:
        """Returns None if there is no room."""
        with self._lock:
            start, self.end = self.end, self.end + len(data)
        with suppress(OSError):
            if start + len(data) <= self.room and system.write_at(self._file, start, data) == len(data):
                return start, len(data)
        return None

    def read(self, place: Place) -> bytes:
        return system.read_at(self._file, *place)
