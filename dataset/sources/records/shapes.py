"""Reads the masks, keypoints, corners and attributes in a record's features."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from msgspec.structs import replace

from boxwright.annotations.boxes import with_fault
from boxwright.dataset.sources.entries import with_attributes, with_corners
from boxwright.dataset.sources.pictures import with_png_mask
from boxwright.dataset.sources.records.features import Example
from boxwright.imaging.masks import mask_from_bitmap
from boxwright.records.containers.feature import RecordError
from boxwright.records.feature_keys import MASK_KEY
from boxwright.schemas.findings import Code
from boxwright.schemas.objects import Box
from boxwright.schemas.shapes import Keypoints, ShapeKind, Skeleton
from boxwright.schemas.text import counted

_KEYPOINT, _CORNERS, _ATTRIBUTES = "image/object/keypoint", "image/object/corners", "image/object/attributes"
_ATTRIBUTE = "image/object/attribute/"  # Model Garden has a key for each, which ends in its name.
_KEY_STARTS: dict[ShapeKind, tuple[str, ...]] = {
    "masks": (MASK_KEY,),
    "keypoints": (f"{_KEYPOINT}/x",),
    "rotation": (_CORNERS,),
    "attributes": (_ATTRIBUTES, _ATTRIBUTE),
}


def kinds_in(example: Example) -> Iterator[ShapeKind]:
    filled = [key for key, (_, values) in example.features.items() if any(values)]
    return (kind for kind, starts in _KEY_STARTS.items() if any(key.startswith(starts) for key in filled))


def with_shapes(boxes: list[Box], example: Example, include: Collection[ShapeKind]) -> list[Box]:
    """Shapes that do not pair up with the boxes are a fault of every box."""

    def adding(code: Code, add: Callable[[list[Box], Example], Iterator[Box]]) -> list[Box]:
        try:
            return list(add(boxes, example)) or boxes
        except RecordError as error:
            return [with_fault(box, code, f"In its record, {error}.") for box in boxes]

    def corners(boxes: list[Box], example: Example) -> Iterator[Box]:
        xs, ys = (_shared_out(example.numbers(key), key, len(boxes), 4) for key in (f"{_CORNERS}/x", f"{_CORNERS}/y"))
        for box, x, y in zip(boxes, xs, ys, strict=True):
            yield with_corners(box, list(chain(*zip(x, y, strict=False))), include) if x or y else box

    if boxes:
        boxes = adding(Code.BOX_UNREADABLE, corners)
        boxes = adding(Code.MASK_UNREADABLE, _with_masks) if "masks" in include else boxes
        boxes = adding(Code.KEYPOINTS_UNREADABLE, _with_keypoints) if "keypoints" in include else boxes
        boxes = adding(Code.BOX_UNREADABLE, _with_attributes) if "attributes" in include else boxes
    return boxes


def _shared_out(values: Sequence[Any], key: str, boxes: int, each: int) -> list[Sequence[Any]]:
    """Returns `each` values for each box, or none for any."""
    if values and len(values) != boxes * each:
        raise RecordError(f"{key} has {counted(len(values), 'value')} for {counted(boxes, 'box')}")
    return [values[index * each : (index + 1) * each] for index in range(boxes)]


def _with_masks(boxes: list[Box], example: Example) -> Iterator[Box]:
    kind, values = example.features.get(MASK_KEY, (None, ()))
    if kind == "bytes" and values:
        for box, (data,) in zip(boxes, _shared_out(values, MASK_KEY, len(boxes), 1), strict=True):
            yield with_png_mask(box, data) if data else box
    elif values:  # The Object Detection API's other form has a number for each pixel.
        width, height = (max(0, int(side)) for side in example.size() or (0, 0))
        for box, pixels in zip(boxes, _shared_out(values, MASK_KEY, len(boxes), width * height), strict=True):
            yield replace(box, mask=mask_from_bitmap(np.reshape(pixels, (height, width)) > 0))


def _with_keypoints(boxes: list[Box], example: Example) -> Iterator[Box]:
    keys = [f"{_KEYPOINT}/{name}" for name in ("x", "y", "visibility", "text")]
    columns = [*map(example.numbers, keys[:3]), example.values(keys[3])]
    if len(columns[0]) != len(columns[1]):
        raise RecordError(f"{keys[0]} has {counted(len(columns[0]), 'value')}, and {keys[1]} has {len(columns[1]):,}")
    each = len(columns[0]) // len(boxes)
    shared = (_shared_out(values, key, len(boxes), each) for key, values in zip(keys, columns, strict=True))
    for box, xs, ys, visibilities, names in zip(boxes, *shared, strict=True):
        triples = zip(xs, ys, visibilities or [2] * each, strict=True)
        # The Object Detection API also marks an unlabelled keypoint with NaN.
        values = tuple(chain.from_iterable((0, 0, 0) if math.isnan(x + y) else (x, y, v) for x, y, v in triples))
        skeleton = Skeleton(tuple(map(str, names))) if names else None
        yield replace(box, keypoints=Keypoints(values, skeleton)) if any(values[2::3]) else box


def _with_attributes(boxes: list[Box], example: Example) -> Iterator[Box]:
    keys = sorted(key for key in example.features if key.startswith(_ATTRIBUTE))
    named = {key.removeprefix(_ATTRIBUTE): example.column(len(boxes), key) for key in keys}
    for index, (box, text) in enumerate(zip(boxes, example.column(len(boxes), _ATTRIBUTES), strict=True)):
        yield with_attributes(with_attributes(box, text), {name: values[index] for name, values in named.items()})
