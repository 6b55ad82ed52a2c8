"""Holds what the steps of one build share inside a process: progress counts, and temporary files."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from functools import cached_property

from boxwright import storage
from boxwright.annotations import unpacking
from boxwright.annotations.registry import read_image
from boxwright.imaging.inspection import Inspection, InspectionOptions
from boxwright.imaging.render import render
from boxwright.pipelines.spool import Renders, Spool, scratch_file
from boxwright.pipelines.statistics.report_data import ReportData
from boxwright.schemas.objects import ImageFile, Rendition
from boxwright.schemas.summary import Summary
from boxwright.storage.scratch import ScratchFile


class Count(StrEnum):
    FOUND = "images waiting to be inspected"
    INSPECTED = "images inspected"
    CACHED = "inspections taken from the cache"
    PLANNED = "records to write"
    WRITTEN = "records written"
    KEPT = "records in shards that were there already"


class EarlyInspections:
    """Holds what was inspected before the graph asked for it, by the file and the options."""

    def __init__(self) -> None:
        self.found: dict[tuple[ImageFile, InspectionOptions], Inspection] = {}
        self.threads: list[threading.Thread] = []
        self.over = False

    def finish(self) -> None:
        """Waits for the images that are in hand."""
        self.over = True
        for thread in self.threads:
            thread.join()


class RunContext:
    def __init__(self) -> None:
        self.counts: Counter[Count] = Counter()
        self.spool: Spool | None = None
        self.renders: Renders | None = None
        self.early = EarlyInspections()
        self.may_spill = False  # Every step runs in this process, so rows may wait in `spill`.
        # The launcher sets it, to start on the report. In any other process it does nothing.
        self.before_writing: Callable[[Summary, ReportData], object] = lambda *_: None
        self._lock = threading.Lock()

    @cached_property
    def spill(self) -> ScratchFile:
        return scratch_file()

    def add(self, count: Count, amount: int = 1) -> None:
        with self._lock:
            self.counts[count] += amount

    def takes_a_request(self, file: ImageFile) -> bool:
        return _is_fetched_alone(file) and not (self.spool and file in self.spool)

    def fetch_image(self, file: ImageFile) -> bytes:
        return self.spool.read(file) if self.spool and _is_fetched_alone(file) else read_image(file)

    def render(self, data: bytes, sha256: str, rendition: Rendition) -> bytes:
        """Returns the picture of a record that is no tile."""
        return (self.renders and self.renders.read(sha256, rendition)) or render(data, rendition)


def _is_fetched_alone(file: ImageFile) -> bool:
    """A packed image comes with its whole block, which `unpacking` keeps."""
    return storage.concurrency(file.path) > 1 and not file.packed


# Beam pickles the steps, so they carry the output folder and look it up.
_BY_OUTPUT: dict[str, RunContext] = {}
_USERS: Counter[str] = Counter()
_USERS_LOCK = threading.Lock()


@contextmanager
def open_context(output: str) -> Iterator[RunContext]:
    """Yields the context of the build into this folder. Blocks that overlap share it, until the last one ends."""
    with _USERS_LOCK:
        context = _BY_OUTPUT.setdefault(output, RunContext())
        _USERS[output] += 1
    try:
        yield context
    finally:
        with _USERS_LOCK:
            _USERS[output] -= 1
            if not _USERS[output]:
                del _BY_OUTPUT[output], _USERS[output]
            if not _USERS:
                unpacking.forget()


def find_context(output: str) -> RunContext:
    """Returns the open context. Where there is none, as on a worker, it returns a new one that nobody watches."""
    return _BY_OUTPUT.get(output) or RunContext()
