"""Writes shards in every format, from one read of their images."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import groupby, islice
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct

from boxwright.dataset import catalog
from boxwright.pipelines.context import Count, find_context
from boxwright.pipelines.planning.plan import Plan
from boxwright.pipelines.planning.sharding import Placed, record_order
from boxwright.pipelines.publishing import shard_cache
from boxwright.pipelines.publishing.destination import Destination
from boxwright.pipelines.publishing.loading import load_records
from boxwright.pipelines.publishing.shard_keys import cache_keys, listed_classes
from boxwright.records.folder import FormatFolder
from boxwright.records.format import RecordFormat, Shard, WrittenShard
from boxwright.records.registry import FORMATS, make_format
from boxwright.schemas.config import Output
from boxwright.schemas.manifest import FileEntry
from boxwright.schemas.objects import Record
from boxwright.storage.cores import pass_turn


class StagedShard(Struct, frozen=True):
    format: str
    number: int  # Among the shards of all splits.
    cache_key: str
    written: WrittenShard


class StagedShards(NamedTuple):
    shards: list[StagedShard]
    catalog: list[FileEntry]


class StagedFormat(Struct, frozen=True):
    name: str
    details: dict[str, object]
    files: tuple[FileEntry, ...]
    cache_keys: tuple[str, ...]


class _Job(NamedTuple):
    """One shard, and what earlier runs left of it."""

    shard: Shard
    rows: list[Placed]
    shards: dict[str, Shard]  # By format, as are the next two.
    keys: dict[str, str]
    done: dict[str, WrittenShard]


def write_shards(rows: list[Placed], plan: Plan, destination: Destination, output: Output) -> StagedShards:
    """Writes neighbouring shards of one split in each format that no earlier run finished. `rows` need no order."""
    rows.sort(key=record_order)
    folder = destination.folder
    jobs = [_job(list(same), plan, destination, output) for _, same in groupby(rows, attrgetter("shard"))]
    waiting = [job for job in jobs if len(job.done) < len(job.keys)]
    needed = [row for job in waiting for row in job.rows]
    for count in (Count.KEPT, Count.WRITTEN):
        find_context(output.path).add(count, len(rows) - len(needed))
    with closing(load_records(needed, plan.summary.shapes, output.path)) as records:
        for job in waiting:
            its_records = _then_pass_turn(records) if job is waiting[-1] else islice(records, len(job.rows))
            _write(job, its_records, plan, folder, output)
    shards = [
        StagedShard(format, job.rows[0].shard, job.keys[format], written)
        for job in jobs
        for format, written in job.done.items()
    ]
    return StagedShards(shards, [_write_catalog(job, plan, folder) for job in jobs])


def finish_format(name: str, staged: Sequence[StagedShard], plan: Plan, folder: str, output: Output) -> StagedFormat:
    staged = sorted(staged, key=lambda shard: shard.number)
    shards, place = [shard.written for shard in staged], FormatFolder(folder, name)
    format = _format(name, plan, output)
    format.source_info = plan.source_info
    details = format.finish(place, shards, plan.summary.splits)
    if plan.optional_fields:
        details["optional_fields"] = plan.optional_fields
    spanning = (file for file in place.close("finish") if file.path not in plan.taken)
    files = (*(file for shard in shards for file in shard.files), *spanning)
    return StagedFormat(name, details, files, tuple(shard.cache_key for shard in staged))


def _format(name: str, plan: Plan, output: Output) -> RecordFormat:
    options = output.options.get(name, {})
    return make_format(
        name, plan.summary.labels, options, output.compression, plan.optional_fields, plan.summary.shapes
    )


def _job(rows: list[Placed], plan: Plan, destination: Destination, output: Output) -> _Job:
    split = plan.layouts[rows[0].image.split or ""]
    shard = split.shard(rows[0].shard - split.first_shard)
    if len(rows) != shard.records:
        raise RuntimeError(f"{shard.stem} was planned with {shard.records} records, and the runner gave {len(rows)}.")
    shards = {
        name: split.shard(shard.index, without_gaps=FORMATS[name].numbers_shards_without_gaps)
        for name in output.formats
    }
    job = _Job(shard, rows, shards, cache_keys(rows, shards, plan, output), {})
    for format, key in job.keys.items() if output.cache else ():
        classes = listed_classes(format, plan)
        if written := shard_cache.load(output.path, key, classes, destination.folder, destination.reusable):
            job.done[format] = written
    return job


def _then_pass_turn(records: Iterable[Record]) -> Iterator[Record]:
    yield from records
    pass_turn()  # Closing the files waits for the disk. Tasks that start together would all wait together.


def _write(job: _Job, records: Iterable[Record], plan: Plan, folder: str, output: Output) -> None:
    places = {format: FormatFolder(folder, format) for format in output.formats if format not in job.done}
    for place in places.values():
        place.export_names = [row.image.export_name for row in job.rows]
    with ExitStack() as stack:
        writers = [
            stack.enter_context(_format(format, plan, output).writer(place, job.shards[format]))
            for format, place in places.items()
        ]
        for record in records:
            for add in writers:
                add(record)
            find_context(output.path).add(Count.WRITTEN)
    for format, place in places.items():
        job.done[format] = WrittenShard(job.shards[format], place.close(job.shard.stem), place.note)
        shard_cache.store(output.path, job.keys[format], job.done[format], listed_classes(format, plan))


def _write_catalog(job: _Job, plan: Plan, folder: str) -> FileEntry:
    entries = (catalog.entry_of(row.image, row.source_id, job.shard.index, plan.split_settings) for row in job.rows)
    return catalog.write_part(folder, job.shard.stem, entries)
