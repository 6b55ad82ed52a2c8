"""Writes one shard in every format, from one read of its images."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import google_crc32c
from msgspec import Struct

from boxwright.imaging.render import render
from boxwright.pipelines import cache
from boxwright.pipelines.context import Count, find_context
from boxwright.pipelines.planning.plan import Plan, format_settings
from boxwright.pipelines.planning.shapes import with_planned_keypoints
from boxwright.pipelines.planning.sharding import Placed, content_of
from boxwright.pipelines.publishing import shard_cache
from boxwright.pipelines.spool import FETCHES_AT_ONCE, room_for
from boxwright.records.folder import FormatFolder
from boxwright.records.format import RecordFormat, Shard, WrittenShard
from boxwright.records.registry import FORMATS, make_format
from boxwright.schemas.config import Output
from boxwright.schemas.errors import StorageError
from boxwright.schemas.hashing import fingerprint
from boxwright.schemas.manifest import FileEntry
from boxwright.schemas.objects import Record
from boxwright.schemas.shapes import DatasetShapes
from boxwright.storage.system import core_count
from boxwright.storage.threads import map_ahead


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


def write_shard(rows: list[Placed], plan: Plan, folder: str, output: Output) -> list[StagedShard]:
    """Writes the shard in each format that no earlier run finished. `rows` may come in any order."""
    rows.sort(key=lambda row: row.rank)
    number, split = rows[0].shard, plan.layouts[rows[0].image.split or ""]
    shard = split.shard(number - split.first_shard)
    if len(rows) != shard.records:
        raise RuntimeError(f"{shard.stem} was planned with {shard.records} records, and the runner gave {len(rows)}.")
    keys = _cache_keys(rows, shard, plan, output)
    done = {
        format: written
        for format, key in keys.items()
        if output.cache and (written := shard_cache.load(output.path, key, folder))
    }
    if folders := [FormatFolder(folder, format) for format in output.formats if format not in done]:
        _write(rows, shard, folders, plan, output)
    else:
        find_context(output.path).add(Count.KEPT, len(rows))
        find_context(output.path).add(Count.WRITTEN, len(rows))
    for place in folders:
        done[place.format] = WrittenShard(shard, place.close(shard.stem), place.note)
        shard_cache.store(output.path, keys[place.format], done[place.format])
    return [StagedShard(format, number, keys[format], written) for format, written in done.items()]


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


def _write(rows: Sequence[Placed], shard: Shard, folders: Sequence[FormatFolder], plan: Plan, output: Output) -> None:
    with ExitStack() as stack:
        writers = [stack.enter_context(_format(place.format, plan, output).writer(place, shard)) for place in folders]
        for record in _records(rows, plan.summary.shapes, output.path):
            for add in writers:
                add(record)
            find_context(output.path).add(Count.WRITTEN)


def _records(rows: Sequence[Placed], shapes: DatasetShapes, output: str) -> Iterator[Record]:
    context = find_context(output)

    def load(row: Placed) -> Record:
        image, rendition = row.image, row.image.rendition
        data = context.fetch_image(image.file)
        if google_crc32c.value(data) != image.crc32c:
            cache.clear_inspections(output)  # Its stamp may not have changed with it.
            raise StorageError(f"{image.file.path} has changed since it was inspected. Run the build again.")
        encoded = render(data, rendition)
        sha256 = hashlib.sha256(encoded).hexdigest() if rendition.reencode else image.sha256
        identity, size = (image.source, image.filename, row.source_id), (rendition.width, rendition.height)
        boxes = with_planned_keypoints(image.boxes, shapes)
        return Record(*identity, encoded, rendition.encoding, sha256, *size, boxes, image)

    images = [row.image for row in rows]
    if any(context.takes_a_request(image.file) for image in images):
        threads = FETCHES_AT_ONCE
    else:
        threads = core_count() if sum(image.rendition.reencode for image in images) * 20 > len(images) else 1
    return map_ahead(load, rows, min(threads, room_for(image.file for image in images)))
