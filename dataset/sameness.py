"""Tells whether two records have the same labels, whatever their order and whichever format they came from."""

from collections.abc import Iterable
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from boxwright.imaging import masks
from boxwright.records.fields import CORNERS, DETAILS
from boxwright.schemas.hashing import fingerprint
from boxwright.schemas.objects import CheckedBox
from boxwright.schemas.shapes import DatasetShapes, Keypoints, Skeleton

_COMPARED = attrgetter("label", *(field.name for field in (*CORNERS, *DETAILS) if field.in_diff))
_DIGITS = 5  # Formats differ beyond this decimal place.


def labels_digest(boxes: Iterable[CheckedBox], size: tuple[int, int]) -> str:
    return fingerprint(sorted([*map(rounded, _COMPARED(box)), shapes_digest(box, size)] for box in boxes))


def with_named_keypoints(box: CheckedBox, shapes: DatasetShapes) -> CheckedBox:
    """A record's keypoints have no names of their own, and `shapes_digest` needs them."""
    names = shapes.keypoint_names.get(box.label, ())
    return replace(box, keypoints=Keypoints(box.keypoints.values, Skeleton(names))) if box.keypoints else box


def shapes_digest(box: CheckedBox, size: tuple[int, int]) -> str:
    return fingerprint(*compared_shapes(box, size))


def compared_shapes(box: CheckedBox, size: tuple[int, int]) -> tuple[object, ...]:
    """Takes keypoints by their names, and a mask by its pixels, as only some formats keep its polygons."""
    pixels = box.mask and masks.filled(box.mask, *size)
    keypoints = box.keypoints or Keypoints(())
    values, names = list(map(rounded, keypoints.values)), keypoints.skeleton.names if keypoints.skeleton else ()
    named = zip(names, values[::3], values[1::3], values[2::3], strict=False)
    labelled = sorted((name, x, y, float(visibility)) for name, x, y, visibility in named if visibility)
    return pixels, labelled, list(map(rounded, box.corners or ())), box.attributes or {}


def rounded(value: Any) -> Any:
    return round(value, _DIGITS) if isinstance(value, float) else value
