"""The steps of a conversion, as plain functions. They pass each other offsets, never records."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate, groupby, islice
from typing import NamedTuple

from boxwright import storage
from boxwright.records.containers.feature import Kind, RecordError
from boxwright.records.containers.files import FRAMINGS, Container, RecordFile
from boxwright.records.containers.framing import damaged
from boxwright.records.containers.json_lines import infer_kinds, parse_line, widen_kind
from boxwright.records.containers.messages import decode_ofrecord
from boxwright.records.containers.transcode import Transcoder
from boxwright.schemas.errors import DataError, StorageError

# A shard starts reading at the last checkpoint before its first record, so this bounds how much it reads and discards.
_BYTES_BETWEEN_CHECKPOINTS = 1 << 20


class Checkpoint(NamedTuple):
    """A place in a file where reading can start."""

    record: int = 0
    offset: int = 0


class FileRange(NamedTuple):
    """The records of a file from `first` on."""

    file: RecordFile
    stamp: storage.Entry | None
    first: int = 0
    checkpoint: Checkpoint = Checkpoint()  # The last one that is not after `first`.


class Scan(NamedTuple):
    position: int  # The file's place in the order of all files.
    whole: FileRange
    records: int
    checkpoints: list[Checkpoint]
    plain_kinds: dict[str, Kind]


class Task(NamedTuple):
    """Shards to write, and the ranges whose records fill them in order."""

    ranges: list[FileRange]
    shards: dict[str, int]  # The number of records, by name.
    plain_kinds: dict[str, Kind]


class Written(NamedTuple):
    shards: dict[str, int]
    retyped: list[tuple[str, Kind, Kind]]  # Features that changed their type, each with its old and new one.


def scan(numbered: tuple[int, RecordFile], target: Container) -> Scan:
    """Reads a whole file, so that damage is found before anything is written."""
    position, file = numbered
    whole = FileRange(file, storage.stat(file.path))
    records, checkpoints = 0, [Checkpoint()]
    kinds: dict[str, Kind] = {}
    for offset, payload in file.payloads():
        try:
            fields = parse_line(payload) if file.container == "jsonl" else {}
            if file.container == "ofrecord":  # It has no checksums.
                decode_ofrecord(payload)
        except RecordError as error:
            raise damaged(file.path, offset, f"{error} (record {records + 1})") from None
        if target != "jsonl":
            try:
                infer_kinds(kinds, fields)
            except RecordError as error:
                raise _refused(file, records, offset, error) from None
        if file.compression == "none" and offset - checkpoints[-1].offset >= _BYTES_BETWEEN_CHECKPOINTS:
            checkpoints.append(Checkpoint(records, offset))
        records += 1
    return Scan(position, whole, records, checkpoints, kinds)


def plan(scans: Iterable[Scan], target: Container, shards: int | None) -> Iterator[Task]:
    """Cuts the records, in order, into shards whose sizes differ by at most one; by default, one for each file."""
    files = sorted((scanned for scanned in scans if scanned.records), key=lambda scanned: scanned.position)
    kinds = _merge_kinds(files)
    starts = [0, *accumulate(scanned.records for scanned in files)]
    count = min(shards or len(files), starts[-1])

    def first_record(shard: int) -> int:
        return shard * starts[-1] // count

    def file_and_checkpoint(shard: int) -> tuple[int, Checkpoint]:
        index = bisect_right(starts, first_record(shard)) - 1
        checkpoints, first = files[index].checkpoints, first_record(shard) - starts[index]
        return index, checkpoints[bisect_right(checkpoints, first, key=lambda checkpoint: checkpoint.record) - 1]

    # Shards that start from the same checkpoint share a task. A compressed file has only one, so it is not
    # decompressed again for each of its shards.
    for (index, checkpoint), group in groupby(range(count), file_and_checkpoint):
        members = list(group)
        first, *later = (scanned.whole for scanned in files[index : bisect_left(starts, first_record(members[-1] + 1))])
        ranges = [first._replace(first=first_record(members[0]) - starts[index], checkpoint=checkpoint), *later]
        sizes = {_shard_name(target, shard, count): first_record(shard + 1) - first_record(shard) for shard in members}
        yield Task(ranges, sizes, kinds)


def write(task: Task, target: Container, folder: str) -> Written:
    """Writes the task's shards. Attempts may overlap: they write the same bytes, and each file appears whole."""
    transcoder = Transcoder(task.ranges[0].file.container, target, task.plain_kinds)
    records = _transcoded(task.ranges, transcoder)
    for name, count in task.shards.items():
        with storage.create(storage.join(folder, name)) as file:
            for pieces in islice(records, count):
                FRAMINGS[target].write(file, pieces)
    for part in task.ranges:
        if storage.stat(part.file.path) != part.stamp:
            raise StorageError(f"{part.file.path} changed while it was converted. Try again once it is complete.")
    return Written(task.shards, sorted(transcoder.retyped))


def merge(parts: list[Written]) -> Written:
    shards = dict(sorted(shard for part in parts for shard in part.shards.items()))
    return Written(shards, sorted({change for part in parts for change in part.retyped}))


def _transcoded(ranges: list[FileRange], transcoder: Transcoder) -> Iterator[list[bytes]]:
    for file, _, first, checkpoint in ranges:
        payloads = islice(file.payloads(checkpoint.offset), first - checkpoint.record, None)
        for number, (offset, payload) in enumerate(payloads, first):
            try:
                yield transcoder(payload)
            except RecordError as error:
                raise _refused(file, number, offset, error) from None


def _merge_kinds(scans: list[Scan]) -> dict[str, Kind]:
    kinds: dict[str, Kind] = {}
    for scanned in scans:
        for key, kind in scanned.plain_kinds.items():
            try:
                widen_kind(kinds, key, kind)
            except RecordError as error:
                path = scanned.whole.file.path
                raise DataError(
                    f"Cannot convert {path}: with the files before it, {error}. Give it one type in all."
                ) from None
    return kinds


def _refused(file: RecordFile, number: int, offset: int, error: RecordError) -> DataError:
    return DataError(
        f"Cannot convert record {number + 1} of {file.path}, at offset {offset}: {error}. "
        f"Change the record, or keep the format with --to {file.container}."
    )


def _shard_name(target: Container, shard: int, count: int) -> str:
    return f"part-{shard}" if target == "ofrecord" else f"part-{shard:05}-of-{count:05}.{target}"
