"""The shapes of a record's boxes as the columns that `fields.SHAPES` lists, and back."""

from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from typing import Any, TypedDict

import msgspec

from boxwright.schemas.objects import CheckedBox
from boxwright.schemas.shapes import BOX_ATTRIBUTES, Attribute, Keypoints, Mask, ShapeKind


class _CocoRuns(TypedDict):
    size: tuple[int, int]
    counts: str


_SEGMENTATION = msgspec.json.Decoder(list[list[float]] | _CocoRuns)
_ATTRIBUTES = msgspec.json.Decoder(dict[str, Attribute])
_KEYPOINT_COLUMNS, _CORNER_COLUMNS = ("keypoint_x", "keypoint_y", "keypoint_visibility"), ("corners_x", "corners_y")


def to_columns(boxes: Sequence[CheckedBox], include: Collection[ShapeKind]) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    if "masks" in include:
        columns["segmentation"] = [_as_json((box.mask or Mask()).to_coco()) for box in boxes]
    if "keypoints" in include:
        columns |= _by_axis([box.keypoints.values if box.keypoints else () for box in boxes], _KEYPOINT_COLUMNS)
        columns["keypoint_visibility"] = [list(map(int, values)) for values in columns["keypoint_visibility"]]
    if "rotation" in include:
        columns |= _by_axis([box.corners or () for box in boxes], _CORNER_COLUMNS)
    if "attributes" in include:
        columns["attributes"] = [_as_json(box.attributes or {}) for box in boxes]
    return columns


def from_columns(row: Mapping[str, Any]) -> dict[str, Sequence[Any]]:
    """Returns the shapes that a row has, under their names in `CheckedBox`. Raises ValueError if one is damaged."""
    shapes: dict[str, Sequence[Any]] = {}
    if "segmentation" in row:
        from boxwright.imaging.mask_checks import check_mask  # Boxes alone need no NumPy.

        shapes["mask"] = [Mask.from_coco(_SEGMENTATION.decode(text)) for text in row["segmentation"]]
        for mask in shapes["mask"]:
            check_mask(mask, row["width"], row["height"])
    if "keypoint_x" in row:
        shapes["keypoints"] = list(map(Keypoints, _by_point(row, _KEYPOINT_COLUMNS)))
    if "corners_x" in row:
        shapes["corners"] = _by_point(row, _CORNER_COLUMNS)
    if "attributes" in row:
        shapes["attributes"] = list(map(_ATTRIBUTES.decode, row["attributes"]))
    return shapes


def included_in(boxes: Sequence[CheckedBox]) -> list[ShapeKind]:
    """Returns the kinds of shape that the boxes of a record have."""
    return [kind for kind, name in BOX_ATTRIBUTES.items() if boxes and getattr(boxes[0], name) is not None]


def _as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _by_axis(boxes: Sequence[Sequence[float]], names: Sequence[str]) -> dict[str, list[Sequence[float]]]:
    return {name: [values[axis :: len(names)] for values in boxes] for axis, name in enumerate(names)}


def _by_point(row: Mapping[str, Any], names: Sequence[str]) -> list[tuple[float, ...]]:
    boxes = zip(*(row[name] for name in names), strict=True)
    return [tuple(map(float, chain.from_iterable(zip(*axes, strict=True)))) for axes in boxes]
