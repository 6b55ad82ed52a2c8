"""Shuffling at a cost per batch, where Beam's own is per element.

Rows are encoded, gathered by a number, and sent through GroupByKey as (number, batch).

Beam's in-process engine keeps all that is shuffled in memory, several times over. So there a large batch waits in a
temporary file, and only its place is sent.
"""

import pickle
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sized
from functools import partial
from typing import Any

import apache_beam as beam
import msgspec
from apache_beam.transforms.window import GlobalWindows

from boxwright.pipelines.context import find_context
from boxwright.schemas.config import Runner
from boxwright.storage.system import core_count

_BUFFER_BYTES = 8 << 20
_SPILL_BYTES = 256 << 10  # Of a step's batches together. A small build needs no file.
_SPILLED = b"\xc1"  # MessagePack never uses this byte.
_ROW_BYTES = 500
_SMALL_GROUP_BYTES = 64 << 10

Batch = tuple[int, bytes]
Group = tuple[int, Iterable[bytes]]  # All batches of one number.
BATCH_TYPE = beam.typehints.KV[int, bytes]


def bucket_count(runner: Runner) -> int:
    """Returns enough to keep every worker busy and every group small. The output does not depend on it."""
    if runner.name != "direct":
        return 1024
    return max(64, 16 * (runner.workers or core_count()))


def spread(key: str, buckets: int) -> int:
    return zlib.crc32(key.encode()) % buckets


def gather(label: str, *batches: beam.PCollection) -> beam.PCollection:
    """Shuffles `Batch`es into `Group`s."""
    merged = batches | f"{label}/Flatten" >> beam.Flatten() if len(batches) > 1 else batches[0]
    return merged | label >> beam.GroupByKey()


def as_batch(number: int, rows: list[Any]) -> Batch:
    """Packs rows for `gather`, in a step that makes few batches and so needs no `Outbox`."""
    return number, msgspec.msgpack.encode(rows)


def rows_of(group: Group, kind: Any) -> list[Any]:
    """Returns the rows in no particular order. `kind` is the rows' type, or a union of tagged types."""
    decode = msgspec.msgpack.Decoder(list[kind]).decode
    return [row for batch in group[1] for row in decode(_restored(batch))]


def _spilled(batch: bytes, output: str) -> bytes:
    context = find_context(output)
    place = context.spill.add(batch) if context.may_spill else None
    return _SPILLED + pickle.dumps((output, place)) if place else batch


def _restored(batch: bytes) -> bytes:
    if not batch.startswith(_SPILLED):
        return batch
    output, place = pickle.loads(batch[1:])
    return find_context(output).spill.read(place)


def as_lists(lists: beam.PCollection) -> beam.PCollection:
    """Marks lists of rows that pass straight to the next step, which Beam would pickle only to measure them."""
    lists.element_type = _Rows
    return lists


class _Rows(list[Any]):
    pass


class _RowsCoder(beam.coders.Coder):
    def encode(self, rows: object) -> bytes:
        return pickle.dumps(rows)

    def decode(self, encoded: bytes) -> Any:
        return pickle.loads(encoded)

    def estimate_size(self, rows: Sized) -> int:
        return len(rows) * _ROW_BYTES


beam.coders.registry.register_coder(_Rows, _RowsCoder)


class Coalesce(beam.DoFn):
    """Merges small `Group`s, for a step that ignores their numbers and waits for the slowest row of each."""

    def start_bundle(self) -> None:
        self._batches: list[bytes] = []

    def process(self, group: Any) -> Iterator[Any]:
        self._batches += map(_restored, group[1])
        if sum(map(len, self._batches)) > _SMALL_GROUP_BYTES:
            yield 0, self._batches
            self._batches = []

    def finish_bundle(self) -> Iterator[Any]:
        if self._batches:
            yield GlobalWindows.windowed_value((0, self._batches))


class Outbox:
    """Rows that wait to leave as batches, by route and number."""

    def __init__(self, output: str) -> None:
        self._output = output
        self._encode = msgspec.msgpack.Encoder().encode
        self._waiting: dict[tuple[str, int], list[msgspec.Raw]] = defaultdict(list)
        self._size = 0

    def add(self, route: str, number: int, row: object) -> bool:
        """Returns whether it is time to flush."""
        encoded = self._encode(row)
        self._waiting[route, number].append(msgspec.Raw(encoded))
        self._size += len(encoded)
        return self._size > _BUFFER_BYTES

    def flush(self) -> list[tuple[str, Batch]]:
        pack = partial(_spilled, output=self._output) if self._size > _SPILL_BYTES else bytes
        waiting, self._waiting, self._size = self._waiting, defaultdict(list), 0
        return [(route, (number, pack(self._encode(rows)))) for (route, number), rows in waiting.items()]
