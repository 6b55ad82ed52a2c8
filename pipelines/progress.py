"""Counts that a display can watch. Only steps that run in the watcher's own process are seen."""

import threading
from collections import Counter
from enum import Enum


class Count(Enum):
    FOUND = "images waiting to be inspected"
    INSPECTED = "images inspected"
    CACHED = "inspections taken from the cache"
    PLANNED = "records to write"
    WRITTEN = "records written"
    KEPT = "records in shards that were there already"


class Progress:
    def __init__(self) -> None:
        self._counts: Counter[Count] = Counter()
        self._lock = threading.Lock()

    def add(self, count: Count, amount: int = 1) -> None:
        with self._lock:
            self._counts[count] += amount

    def reset(self) -> None:
        self._counts = Counter()

    def __getitem__(self, count: Count) -> int:
        return self._counts[count]


PROGRESS = Progress()
