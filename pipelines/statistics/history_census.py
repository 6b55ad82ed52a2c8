"""What is counted about the dataset that a build replaces."""

import heapq
from collections import Counter

from msgspec import Struct, field

from boxwright.schemas.summary import ChangedRecord

_EXAMPLES = 20  # Of each kind of change.


class HistoryCensus(Struct):
    # These three count the records of a stable rebuild.
    in_shard: Counter[tuple[str, int]] = field(default_factory=Counter)  # By split, and the shard that they keep.
    placed: Counter[tuple[str, int]] = field(default_factory=Counter)  # The same, by the prefix of their order hash.
    numbered: Counter[tuple[str, int]] = field(default_factory=Counter)  # Those that keep an id, counted as `placed`.
    highest_id: int = 0  # That the dataset has ever used.
    highest_own_id: int = 0  # Among the sources' ids of the records that keep none.
    lost: set[str] = set()  # The parts of the catalog that could not be read, nor made again.
    changes: Counter[str] = field(default_factory=Counter)
    examples: dict[str, list[ChangedRecord]] = {}

    def add_change(self, record: ChangedRecord) -> None:
        self.changes[record.change] += 1
        self._add_examples(record.change, [record])

    def update(self, other: "HistoryCensus") -> None:
        self.in_shard += other.in_shard
        self.placed += other.placed
        self.numbered += other.numbered
        self.highest_id = max(self.highest_id, other.highest_id)
        self.highest_own_id = max(self.highest_own_id, other.highest_own_id)
        self.lost |= other.lost
        self.changes += other.changes
        for change, records in other.examples.items():
            self._add_examples(change, records)

    def _add_examples(self, change: str, records: list[ChangedRecord]) -> None:
        known = [*self.examples.get(change, ()), *records]
        self.examples[change] = heapq.nsmallest(_EXAMPLES, known, lambda r: (r.source, r.filename, r.tile or ()))
