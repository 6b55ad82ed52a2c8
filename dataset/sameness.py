"""What counts as the same labels, for `diff` and changes.jsonl: neither the boxes' order nor the format matters."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from msgspec.structs import replace

from boxwright.imaging import masks
from boxwright.records.fields import CORNERS, DETAILS
from boxwright.schemas.hashing import fingerprint
from boxwright.schemas.objects import CheckedBox, Record
from boxwright.schemas.shapes import DatasetShapes, Keypoints, Skeleton

_FLAGS = tuple(field.name for field in DETAILS if field.in_diff)
DETAIL_NAMES = (*_FLAGS, "mask", "keypoints", "corners", "attributes")
_DIGITS = 5  # Formats differ beyond this decimal place.


class ComparedBox(NamedTuple):
    label: str
    corners: tuple[float, ...]  # Rounded fractions.
    details: tuple[Any, ...]  # A value or a digest for each of `DETAIL_NAMES`.
    pixels: tuple[float, ...]  # The corners, to show.

    @property
    def content(self) -> tuple[object, ...]:
        return self[:3]


def boxes_of(record: Record, shapes: DatasetShapes) -> list[CheckedBox]:
    """Returns the boxes ready to be compared: in a record, keypoints have no names of their own."""

    def named(box: CheckedBox) -> CheckedBox:
        names = shapes.keypoint_names.get(box.label, ())
        return replace(box, keypoints=Keypoints(box.keypoints.values, Skeleton(names))) if box.keypoints else box

    return list(map(named, record.boxes))


def compared_boxes(boxes: Iterable[CheckedBox], size: tuple[int, int]) -> list[ComparedBox]:
    """Returns the boxes in an order that does not depend on the given one."""
    return sorted(_compared(box, size) for box in boxes)


def labels_digest(boxes: Iterable[ComparedBox]) -> str:
    """Two records have the same labels if their `compared_boxes` have the same digest."""
    return fingerprint([box.content for box in boxes])


def _compared(box: CheckedBox, size: tuple[int, int]) -> ComparedBox:
    corners = [getattr(box, corner.name) for corner in CORNERS]
    pixels = (round(value * side, 1) for value, side in zip(corners, size * 2, strict=True))
    flags = (_rounded(getattr(box, name)) for name in _FLAGS)
    digests = (fingerprint(shape) if shape else "" for shape in _shapes(box, size))
    return ComparedBox(box.label, tuple(map(_rounded, corners)), (*flags, *digests), tuple(pixels))


def _shapes(box: CheckedBox, size: tuple[int, int]) -> tuple[object, ...]:
    """Takes keypoints by their names, and a mask by its pixels, as only some formats keep its polygons."""
    pixels = box.mask and masks.filled(box.mask, *size)
    keypoints = box.keypoints or Keypoints(())
    values, names = list(map(_rounded, keypoints.values)), keypoints.skeleton.names if keypoints.skeleton else ()
    named = zip(names, values[::3], values[1::3], values[2::3], strict=False)
    labelled = sorted((name, x, y, float(visibility)) for name, x, y, visibility in named if visibility)
    return pixels, labelled, list(map(_rounded, box.corners or ())), box.attributes


def _rounded(value: Any) -> Any:
    return round(value, _DIGITS) if isinstance(value, float) else value
