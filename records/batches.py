"""Groups records for the Arrow formats, which are written a batch at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from boxwright.records.format import AddRecord
from boxwright.schemas.objects import Record

# Small, because reading one Parquet row at random reads its whole batch.
_BATCH_BYTES = 1 << 20
_BATCH_RECORDS = 100


@contextmanager
def batching(write: Callable[[list[Record]], None]) -> Iterator[AddRecord]:
    """Gives a function that takes records, and passes them to `write` in batches that are never empty."""
    batch: list[Record] = []
    size = 0

    def add(record: Record) -> None:
        nonlocal batch, size
        batch.append(record)
        size += len(record.image)
        if size >= _BATCH_BYTES or len(batch) >= _BATCH_RECORDS:
            write(batch)
            batch, size = [], 0

    yield add
    if batch:
        write(batch)
