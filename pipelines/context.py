"""Holds what the steps of one build share inside a process: progress counts, and images that were fetched already."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum

from boxwright import storage
from boxwright.annotations.registry import read_image
from boxwright.pipelines.spool import Spool
from boxwright.schemas.objects import ImageFile


class Count(Enum):
    FOUND = "images waiting to be inspected"
    INSPECTED = "images inspected"
    CACHED = "inspections taken from the cache"
    PLANNED = "records to write"
    WRITTEN = "records written"
    KEPT = "records in shards that were there already"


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
