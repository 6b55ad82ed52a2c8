"""Writes shards in every format, from one read of their images."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from itertools import groupby, islice
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct

from boxwright.pipelines.context import Count, find_context
from boxwright.pipelines.planning.plan import Plan, format_settings
from boxwright.pipelines.planning.sharding import Placed, content_of
from boxwright.pipelines.publishing import shard_cache
from boxwright.pipelines.publishing.loading import load_records
from boxwright.records.folder import FormatFolder
from boxwright.records.format import RecordFormat, Shard, WrittenShard
from boxwright.records.registry import FORMATS, make_format
from boxwright.schemas.config import Output
from boxwright.schemas.hashing import fingerprint
from boxwright.schemas.manifest import FileEntry
from boxwright.schemas.objects import Record


class StagedShard(Struct, frozen=True):
    format: str
    number: int  # Among the shards of all splits.
    cache_key: str
    written: WrittenShard


class StagedFormat(Struct, frozen=True):
    name: str
    details: dict[str, object]
    files: tuple[FileEntry, ...]
    cache_keys: tuple[str, ...]


class _Job(NamedTuple):
    """One shard, and what earlier runs left of it."""

    shard: Shard
    rows: list[Placed]
    keys: dict[str, str]  # By format, as is the next.
    done: dict[str, WrittenShard]


def write_shards(rows: list[Placed], plan: Plan, folder: str, output: Output) -> list[StagedShard]:
    """Writes neighbouring shards of one split in each format that no earlier run finished. `rows` need no order."""
    rows.sort(key=attrgetter("rank"))
    jobs = [_job(list(same), plan, folder, output) for _, same in groupby(rows, attrgetter("shard"))]
    waiting = [job for job in jobs if len(job.done) < len(job.keys)]
    needed = [row for job in waiting for row in job.rows]
    for count in (Count.KEPT, Count.WRITTEN):
        find_context(output.path).add(count, len(rows) - len(needed))
    with closing(load_records(needed, plan.summary.shapes, output.path)) as records:
        for job in waiting:
            _write(job, islice(records, len(job.rows)), plan, folder, output)
    return [
        StagedShard(format, job.rows[0].shard, job.keys[format], written)
        for job in jobs
        for format, written in job.done.items()
    ]


def finish_format(name: str, staged: Sequence[StagedShard], plan: Plan, folder: str, output: Output) -> StagedFormat:
    staged = sorted(staged, key=lambda shard: shard.number)
    shards, place = [shard.written for shard in staged], FormatFolder(folder, name)
    details = _format(name, plan, output).finish(place, shards, plan.summary.splits)
    if plan.optional_fields:
        details["optional_fields"] = plan.optional_fields
    files = (*(file for shard in shards for file in shard.files), *place.close("finish"))
    return StagedFormat(name, details, files, tuple(shard.cache_key for shard in staged))


def _format(name: str, plan: Plan, output: Output) -> RecordFormat:
    options = output.options.get(name, {})
    return make_format(
        name, plan.summary.labels, options, output.compression, plan.optional_fields, plan.summary.shapes
    )


def _cache_keys(rows: Sequence[Placed], shard: Shard, plan: Plan, output: Output) -> dict[str, str]:
    """Returns, for each format, a digest of everything that decides the shard's bytes."""
    with_paths = {name: FORMATS[name].refers_to_images for name in output.formats}
    contents = {
        with_path: fingerprint([(row.source_id, content_of(row.image, with_path=with_path)) for row in rows])
        for with_path in set(with_paths.values())
    }
    common = shard, plan.summary.labels, plan.optional_fields, plan.summary.shapes
    return {
        name: fingerprint(contents[with_path], common, format_settings(name, output))
        for name, with_path in with_paths.items()
    }


def _job(rows: list[Placed], plan: Plan, folder: str, output: Output) -> _Job:
    split = plan.layouts[rows[0].image.split or ""]
    shard = split.shard(rows[0].shard - split.first_shard)
    if len(rows) != shard.records:
        raise RuntimeError(f"{shard.stem} was planned with {shard.records} records, and the runner gave {len(rows)}.")
    keys = _cache_keys(rows, shard, plan, output)
    done = {
        format: written
        for format, key in keys.items()
        if output.cache and (written := shard_cache.load(output.path, key, folder))
    }
    return _Job(shard, rows, keys, done)


def _write(job: _Job, records: Iterable[Record], plan: Plan, folder: str, output: Output) -> None:
    shard, places = job.shard, [FormatFolder(folder, format) for format in output.formats if format not in job.done]
    with ExitStack() as stack:
        writers = [stack.enter_context(_format(place.format, plan, output).writer(place, shard)) for place in places]
        for record in records:
            for add in writers:
                add(record)
            find_context(output.path).add(Count.WRITTEN)
    for place in places:
        job.done[place.format] = WrittenShard(shard, place.close(shard.stem), place.note)
        shard_cache.store(output.path, job.keys[place.format], job.done[place.format])
