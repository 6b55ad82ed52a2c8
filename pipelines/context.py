"""Holds what the steps of one build share inside a process: progress counts, and images that were fetched already."""

import shutil
import tempfile
import threading
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from enum import Enum

from boxwright import storage
from boxwright.annotations.registry import read_image
from boxwright.schemas.objects import ImageFile
from boxwright.storage import system

FETCHES_AT_ONCE = 64
_BYTES_AHEAD = 128 << 20
_SHARE_OF_FREE_DISK = 0.25


class Count(Enum):
    FOUND = "images waiting to be inspected"
    INSPECTED = "images inspected"
    CACHED = "inspections taken from the cache"
    PLANNED = "records to write"
    WRITTEN = "records written"
    KEPT = "records in shards that were there already"


class Spool:
    """Keeps fetched images, as far as they fit, in one nameless file that even a kill cannot leave behind."""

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


class RunContext:
    def __init__(self) -> None:
        self.counts: Counter[Count] = Counter()
        self.spool: Spool | None = None
        self._lock = threading.Lock()

    def add(self, count: Count, amount: int = 1) -> None:
        with self._lock:
            self.counts[count] += amount

    def takes_a_request(self, file: ImageFile) -> bool:
        return storage.concurrency(file.path) > 1 and not (self.spool and file in self.spool)

    def fetch_image(self, file: ImageFile) -> bytes:
        return self.spool.read(file) if self.spool and storage.concurrency(file.path) > 1 else read_image(file)


_BY_OUTPUT: dict[str, RunContext] = {}  # Beam pickles the steps, so they carry the output folder and look it up.


@contextmanager
def open_context(output: str) -> Iterator[RunContext]:
    """Yields the context of the build into this folder. A nested block gets that of the outer one."""
    context = _BY_OUTPUT.setdefault(output, new := RunContext())
    try:
        yield context
    finally:
        if context is new:
            del _BY_OUTPUT[output]


def find_context(output: str) -> RunContext:
    """Returns the open context. Where there is none, as on a worker, it returns a new one that nobody watches."""
    return _BY_OUTPUT.get(output) or RunContext()


def room_for(files: Iterable[ImageFile]) -> int:
    """Returns how many of these may wait in memory at once."""
    return _BYTES_AHEAD // max((file.size or 1 for file in files), default=1)
