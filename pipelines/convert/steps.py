"""The steps of a conversion, as plain functions. What passes between them is offsets, never records."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate, groupby, islice
from typing import NamedTuple

from boxwright import storage
from boxwright.records.containers.feature import Kind, RecordError
from boxwright.records.containers.files import FRAMINGS, Container, RecordFile
from boxwright.records.containers.framing import damaged
from boxwright.records.containers.json_lines import note_kinds, parse_row, widen_kind
from boxwright.records.containers.messages import decode_ofrecord
from boxwright.records.containers.transcode import Transcoder
from boxwright.schemas.errors import DataError, StorageError

# A shard starts reading at the last landmark before its first record, so this bounds what it reads in vain.
_BYTES_BETWEEN_LANDMARKS = 1 << 20


class Scan(NamedTuple):
    position: int  # Of the file among all.
    file: RecordFile
    stamp: storage.Entry | None
    records: int
    landmarks: list[tuple[int, int]]  # Records that can be sought: each one's number in the file, and its offset.
    plain_kinds: dict[str, Kind]


class Stretch(NamedTuple):
    """A file from one of its records on."""

    file: RecordFile
    stamp: storage.Entry | None
    landmark: tuple[int, int] = (0, 0)
    skip: int = 0  # Records after the landmark.


class Task(NamedTuple):
    """Cut the records of the stretches into these shards."""

    stretches: list[Stretch]
    shards: list[tuple[str, int]]  # Each one's name and number of records.
    plain_kinds: dict[str, Kind]


class Written(NamedTuple):
    shards: list[tuple[str, int]]
    retyped: list[tuple[str, Kind, Kind]]


def scan(numbered: tuple[int, RecordFile], target: Container) -> Scan:
    """Read a whole file, so that damage is found before anything is written."""
    position, file = numbered
    stamp = storage.stat(file.path)
    records, landmarks = 0, [(0, 0)]
    kinds: dict[str, Kind] = {}
    for offset, payload in file.payloads():
        try:
            row = parse_row(payload) if file.container == "jsonl" else {}
            if file.container == "ofrecord":  # It has no checksums.
                decode_ofrecord(payload)
        except RecordError as error:
            raise damaged(file.path, offset, f"{error} (record {records + 1})") from None
        if target != "jsonl":
            try:
                note_kinds(kinds, row)
            except RecordError as error:
                raise _refused(file, records, offset, error) from None
        if file.compression == "none" and offset - landmarks[-1][1] >= _BYTES_BETWEEN_LANDMARKS:
            landmarks.append((records, offset))
        records += 1
    return Scan(position, file, stamp, records, landmarks, kinds)


def plan(scans: Iterable[Scan], target: Container, shards: int | None) -> Iterator[Task]:
    """Cut the records, in order, into shards that differ by at most one. By default there are as many as files."""
    files = sorted((scanned for scanned in scans if scanned.records), key=lambda scanned: scanned.position)
    kinds = _joint_kinds(files)
    starts = [0, *accumulate(scanned.records for scanned in files)]
    count = min(shards or len(files), starts[-1])

    def first_record(shard: int) -> int:
        return shard * starts[-1] // count

    def way_in(shard: int) -> tuple[int, tuple[int, int]]:
        index = bisect_right(starts, first_record(shard)) - 1
        landmarks = files[index].landmarks
        number = first_record(shard) - starts[index]
        return index, landmarks[bisect_right(landmarks, number, key=lambda landmark: landmark[0]) - 1]

    # Shards that start from the same landmark share a task. A compressed file has only one, so it is not
    # decompressed again for each of its shards.
    for (index, landmark), group in groupby(range(count), way_in):
        members = list(group)
        end = bisect_right(starts, first_record(members[-1] + 1) - 1)
        skip = first_record(members[0]) - starts[index] - landmark[0]
        yield Task(
            [Stretch(files[index].file, files[index].stamp, landmark, skip)]
            + [Stretch(later.file, later.stamp) for later in files[index + 1 : end]],
            [(_name(target, shard, count), first_record(shard + 1) - first_record(shard)) for shard in members],
            kinds,
        )


def write(task: Task, target: Container, folder: str) -> Written:
    """A second attempt writes the same bytes, and each file appears whole, so attempts may overlap."""
    transcoder = Transcoder(task.stretches[0].file.container, target, task.plain_kinds)
    records = _transcoded(task.stretches, transcoder)
    for name, count in task.shards:
        with storage.create(storage.join(folder, name)) as file:
            for pieces in islice(records, count):
                FRAMINGS[target].write(file, pieces)
    for stretch in task.stretches:
        if storage.stat(stretch.file.path) != stretch.stamp:
            raise StorageError(f"{stretch.file.path} changed while it was converted. Try again once it is complete.")
    return Written(task.shards, sorted(transcoder.retyped))


def _transcoded(stretches: list[Stretch], transcoder: Transcoder) -> Iterator[list[bytes]]:
    for file, _, (first, start), skip in stretches:
        for number, (offset, payload) in islice(enumerate(file.payloads(start), first), skip, None):
            try:
                yield transcoder(payload)
            except RecordError as error:
                raise _refused(file, number, offset, error) from None


def _joint_kinds(scans: list[Scan]) -> dict[str, Kind]:
    kinds: dict[str, Kind] = {}
    for scanned in scans:
        for key, kind in scanned.plain_kinds.items():
            try:
                widen_kind(kinds, key, kind)
            except RecordError as error:
                raise DataError(
                    f"Cannot convert {scanned.file.path}: with the files before it, {error}. Give it one type in all."
                ) from None
    return kinds


def _refused(file: RecordFile, number: int, offset: int, error: RecordError) -> DataError:
    return DataError(
        f"Cannot convert record {number + 1} of {file.path}, at offset {offset}: {error}. "
        f"Change the record, or keep the format with --to {file.container}."
    )


def _name(target: Container, shard: int, count: int) -> str:
    return f"part-{shard}" if target == "ofrecord" else f"part-{shard:05}-of-{count:05}.{target}"
