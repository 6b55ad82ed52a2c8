"""Decides what a bbox's four numbers are. The format leaves that open, and datasets differ."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

from boxwright import storage
from boxwright.annotations.boxes import BoxReader, is_like_fractions
from boxwright.annotations.formats.coco.survey import outline_of
from boxwright.annotations.listing import is_image_name
from boxwright.annotations.orders import ORDERS, UNKNOWN_SIZE, Corners, order_choices, order_clues, require_order
from boxwright.annotations.text import UnreadableError
from boxwright.annotations.values import finite_or_none
from boxwright.dataset.sources.huggingface.columns import Row, objects_in
from boxwright.dataset.sources.huggingface.rows import read_rows
from boxwright.dataset.sources.pictures import size_of
from boxwright.schemas.fragments import Clue
from boxwright.schemas.limits import MAX_IMAGE_BYTES
from boxwright.schemas.objects import Box
from boxwright.schemas.remedies import source_option
from boxwright.storage.threads import map_ahead

_MOST_FILES, _MOST_IMAGES, _MOST_ROWS = 6, 200, 2000
_TOO_MANY_FOR_CHANCE = 12  # Different boxes, all of which would also do as two corners.


class Dialect(NamedTuple):
    order: str
    normalized: bool


class Sample(NamedTuple):
    """What a file says about one box."""

    written: Box  # Read as corners, the four numbers stay as they were written.
    size: tuple[float, float]
    outline: Corners | None
    area: float | None

    def clues(self, assumed: str) -> Iterator[Clue]:
        return order_clues(assumed, _corners(self.written), self.size, self.outline, self.area)


def samples_of(objects: Sequence[Mapping[str, Any]], size: tuple[float, float] | None) -> Iterator[Sample]:
    reader = BoxReader()
    for values in objects:
        if isinstance(bbox := values.get("bbox"), list) and not (box := reader.read("xyxy", "any", bbox, None)).fault:
            outline = reader.polygon("any", outline_of({"segmentation": values.get("mask")}) or [], None)
            known = size if size and min(size) > 0 else UNKNOWN_SIZE
            yield Sample(box, known, None if outline.fault else _corners(outline), finite_or_none(values.get("area")))


def decide_dialect(paths: Sequence[str], options: Mapping[str, Any], encoding: str | None) -> tuple[Dialect, list[str]]:
    """Returns it with the notes on it, from the start of some files. Raises UnreadableError if they leave a doubt."""
    order, notes = options.get("bbox_order"), []
    chosen = paths[:: math.ceil(len(paths) / _MOST_FILES) or 1]
    samples = [each for path in chosen for each in _samples(path, len(chosen), encoding, with_sizes=not order)]
    normalized = options.get("normalized", 2 * sum(is_like_fractions(each.written) for each in samples) > len(samples))
    if normalized and "normalized" not in options:
        notes.append("The boxes lie between 0 and 1, and were read as fractions of the image.")
    if order is None:
        if normalized:
            raise UnreadableError("Its boxes are fractions, which have no usual order.", order_choices(list(ORDERS)))
        order = _order_of_pixels(samples)
        other = "xyxy" if order == "xywh" else "xywh"
        reading = f"Each bbox was read as {ORDERS[order]}, in pixels."
        notes.append(f"{reading} If it is {ORDERS[other]}, use {source_option('bbox_order', other)}")
    return Dialect(order, normalized), notes


def _order_of_pixels(samples: Sequence[Sample]) -> str:
    """Takes COCO's order, which the library's guide uses, unless the areas or the outlines prove another."""
    as_sizes, as_corners = (Counter(chain(*(each.clues(order) for each in samples))) for order in ("xywh", "xyxy"))
    if 2 * as_sizes["agrees", "xyxy"] > len(samples):
        require_order("xyxy", as_corners)
        return "xyxy"
    require_order("xywh", as_sizes)
    is_confirmed = 2 * as_corners["agrees", "xywh"] > len(samples)
    is_suspect = as_sizes["misfits", "xywh"] or len({each.written for each in samples}) >= _TOO_MANY_FOR_CHANCE
    if is_suspect and not is_confirmed and as_corners["misfits", "xyxy"] <= len(samples) * 0.02:
        problem = "Its boxes may be corners, or a corner and a size, and no area or outline tells which."
        raise UnreadableError(problem, order_choices(["xyxy", "xywh"]))
    return "xywh"


def _samples(path: str, files: int, encoding: str | None, *, with_sizes: bool) -> Iterator[Sample]:
    def of_row(found: tuple[Row, Sequence[Mapping[str, Any]]]) -> list[Sample]:
        row, objects = found
        return list(samples_of(objects, row.size or (_image_size(row, path) if with_sizes else None)))

    rows = islice(_with_objects(islice(read_rows(path, encoding), _MOST_ROWS // files)), _MOST_IMAGES // files)
    with suppress(UnreadableError):  # Parsing the file will explain.
        yield from chain.from_iterable(map_ahead(of_row, rows, storage.concurrency(path)))


def _with_objects(rows: Iterator[Row]) -> Iterator[tuple[Row, Sequence[Mapping[str, Any]]]]:
    for row in rows:
        with suppress(UnreadableError):
            if (objects := objects_in(row.values)) and objects.values:
                yield row, objects.values


def _image_size(row: Row, path: str) -> tuple[int, int] | None:
    name = row.name.replace("\\", "/").removeprefix("./")
    if row.image or not storage.stays_inside(name) or not is_image_name(name):
        return size_of(row.image)
    found = storage.stat(storage.join(storage.parent(path), name))
    return size_of(storage.read(found.path)) if found and found.size <= MAX_IMAGE_BYTES else None


def _corners(box: Box) -> Corners:
    return box.xmin, box.ymin, box.xmax, box.ymax
