"""Reads the images of planned records again, and makes the records."""

import hashlib
from collections.abc import Callable, Generator, Iterable, Sequence
from functools import partial
from itertools import groupby

import google_crc32c

from boxwright.imaging.cutting import Cutter, cutting
from boxwright.imaging.render import render
from boxwright.pipelines import cache
from boxwright.pipelines.context import find_context
from boxwright.pipelines.planning.shapes import with_planned_keypoints
from boxwright.pipelines.planning.sharding import Placed
from boxwright.pipelines.spool import FETCHES_AT_ONCE, Renders, room_for
from boxwright.schemas.errors import StorageError
from boxwright.schemas.objects import CheckedImage, Record
from boxwright.schemas.shapes import DatasetShapes
from boxwright.storage.system import core_count
from boxwright.storage.threads import map_ahead


def load_records(rows: Sequence[Placed], shapes: DatasetShapes, output: str) -> Generator[Record, None, None]:
    """Yields a record for each row, in order. Close it when done: it may hold a decoded image, which others wait for.

    An image that gives one record is rendered on a thread. One that gives several is decoded here, once, and its
    tiles are rendered on threads.
    """
    by_image = [list(tiles) for _, tiles in groupby(rows, lambda row: (row.image.source, row.image.filename))]
    renders = find_context(output).renders

    def load(tiles: list[Placed]) -> Iterable[Record] | bytes:
        image = tiles[0].image
        if renders and (reads := _take_rendered(tiles, renders)):
            records = (_record(row, read(), shapes) for row, read in zip(tiles, reads, strict=True))
            return records if len(tiles) > 1 else list(records)
        data = _read(image, output)
        if len(tiles) > 1:
            return data
        if not (image.rendition.tile and image.rendition.reencode):
            return [_record(tiles[0], render(data, image.rendition), shapes)]
        with cutting(data, image.rendition) as cutter:
            return [cut(cutter, tiles[0])]

    def cut(cutter: Cutter, row: Placed) -> Record:
        return _record(row, cutter.render(row.image.rendition), shapes)

    threads = _threads([tiles[0].image for tiles in by_image], output)
    for tiles, loaded in zip(by_image, map_ahead(load, by_image, threads), strict=True):
        if not isinstance(loaded, bytes):
            yield from loaded
            continue
        with cutting(loaded, tiles[0].image.rendition) as cutter:
            yield from map_ahead(partial(cut, cutter), tiles, core_count())


def _take_rendered(tiles: list[Placed], renders: Renders) -> list[Callable[[], bytes]]:
    """Returns none unless all are there. Where one is missing, the image has to be decoded anyway."""
    reads = list(filter(None, (renders.take(row.image.sha256, row.image.rendition) for row in tiles)))
    return reads if len(reads) == len(tiles) else []


def _threads(images: Sequence[CheckedImage], output: str) -> int:
    context = find_context(output)
    if any(context.takes_a_request(image.file) for image in images):
        threads = FETCHES_AT_ONCE
    else:
        threads = core_count() if sum(image.rendition.reencode for image in images) * 20 > len(images) else 1
    return min(threads, room_for(image.file for image in images))


def _read(image: CheckedImage, output: str) -> bytes:
    data = find_context(output).fetch_image(image.file)
    if google_crc32c.value(data) != image.crc32c:
        cache.clear_inspections(output)  # Its stamp may not have changed with it.
        raise StorageError(f"{image.file.path} has changed since it was inspected. Run the build again.")
    return data


def _record(row: Placed, encoded: bytes, shapes: DatasetShapes) -> Record:
    image, rendition = row.image, row.image.rendition
    sha256 = hashlib.sha256(encoded).hexdigest() if rendition.reencode else image.sha256
    identity, boxes = (image.source, image.filename, row.source_id), with_planned_keypoints(image.boxes, shapes)
    return Record(*identity, encoded, rendition.encoding, sha256, *rendition.size, boxes, image, rendition.tile)
