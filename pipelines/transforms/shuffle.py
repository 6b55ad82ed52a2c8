"""Grouping at a cost per batch, where Beam's own is per element."""

import struct
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import apache_beam as beam
import msgspec
from apache_beam.transforms.window import GlobalWindows

from boxwright.schemas.config import Runner
from boxwright.schemas.threads import core_count

_BUFFER_BYTES = 8 << 20
_ARRAY_HEADER = struct.Struct(">BI")
_MSGPACK_ARRAY32 = 0xDD


def bucket_count(runner: Runner) -> int:
    """Enough to keep every worker busy and every group small. The output does not depend on it."""
    if runner.name != "direct":
        return 1024
    return max(64, 16 * (runner.workers or core_count()))


def spread(key: str, buckets: int) -> int:
    return zlib.crc32(key.encode()) % buckets


class Group(NamedTuple):
    """All rows of one number, still encoded, so that passing it from stage to stage is cheap."""

    number: int
    batches: list[bytes]

    def rows(self, kind: Any) -> list[Any]:
        """In no particular order. `kind` is the rows' type, or a union of tagged types."""
        decode = _decoder(kind).decode
        return [row for batch in self.batches for row in decode(batch)]


class Scatter(beam.PTransform):
    """Rows to (number, batch). `number_of` gets a row, and the side inputs."""

    def __init__(self, number_of: Callable[..., int], *side: Any) -> None:
        super().__init__()
        self._number_of, self._side = number_of, side

    def expand(self, rows: beam.PCollection) -> beam.PCollection:
        return rows | beam.ParDo(_Batch(self._number_of), *self._side).with_output_types(tuple[int, bytes])


class Gather(beam.PTransform):
    """The output of one `Scatter`, or of several in a tuple, to `Group`s."""

    def expand(self, batches: beam.PCollection | tuple[beam.PCollection, ...]) -> beam.PCollection:
        if isinstance(batches, tuple):
            batches = batches | beam.Flatten()
        return batches | beam.GroupByKey() | "Wrap" >> beam.MapTuple(_group)


class Shuffle(Scatter):
    """Rows to `Group`s."""

    def expand(self, rows: beam.PCollection) -> beam.PCollection:
        return super().expand(rows) | Gather()


def _group(number: int, batches: Iterable[bytes]) -> Any:
    return Group(number, list(batches))


@cache
def _decoder(kind: Any) -> msgspec.msgpack.Decoder[list[Any]]:
    return msgspec.msgpack.Decoder(list[kind])


class _Batch(beam.DoFn):
    def __init__(self, number_of: Callable[..., int]) -> None:
        self._number_of = number_of

    def start_bundle(self) -> None:
        self._encode = msgspec.msgpack.Encoder().encode
        self._waiting: dict[int, list[bytes]] = defaultdict(list)
        self._size = 0

    def process(self, row: Any, *side: Any) -> Iterable[tuple[int, bytes]]:
        encoded = self._encode(row)
        self._waiting[self._number_of(row, *side)].append(encoded)
        self._size += len(encoded)
        return self._flush() if self._size > _BUFFER_BYTES else ()

    def finish_bundle(self) -> Iterator[Any]:
        yield from map(GlobalWindows.windowed_value, self._flush())

    def _flush(self) -> list[tuple[int, bytes]]:
        waiting, self._waiting, self._size = self._waiting, defaultdict(list), 0
        return [
            (number, _ARRAY_HEADER.pack(_MSGPACK_ARRAY32, len(rows)) + b"".join(rows))
            for number, rows in waiting.items()
        ]
