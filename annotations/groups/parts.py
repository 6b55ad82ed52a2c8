"""One shape as a tool wrote it, before it is known which object it belongs to."""

import math
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from msgspec.structs import replace

from boxwright.annotations.boxes import BoxReader, Place, faulty, shapeless
from boxwright.annotations.text import UnreadableError
from boxwright.schemas.findings import Code
from boxwright.schemas.objects import Box
from boxwright.schemas.shapes import Attribute, Keypoints, Skeleton
from boxwright.schemas.text import quoted

Triple = tuple[float, float, float]  # A keypoint's x, y and visibility.

POINT_ATTRIBUTES_LEFT_OUT = "Attributes of single keypoints were left out: records hold those of objects."


class Role(Enum):
    BOX = auto()  # A rectangle, upright or turned, which gives its object's box.
    REGION = auto()  # Any other shape with an extent: an outline, a mask, a line.
    SKELETON = auto()  # All the keypoints of an object. Its label is a class.
    POINTS = auto()  # Some keypoints of an object. Its label names them.


class Part(NamedTuple):
    box: Box  # For keypoints, the bounds of those that are labelled.
    role: Role
    group: str = ""  # Empty if it is in none.


def is_unreadable(box: Box) -> bool:
    return box.fault is not None and box.fault.code not in (Code.BOX_ROTATED, Code.BOX_EMPTY)


def joined_attributes(boxes: Iterable[Box], notes: set[str]) -> dict[str, Attribute] | None:
    """Returns the attributes of all the shapes of one object. Where they disagree, the first value stays."""
    joined: dict[str, Attribute] = {}
    for box in boxes:
        for name, value in (box.attributes or {}).items():
            if joined.setdefault(name, value) != value:
                notes.add(
                    f"Shapes of one object disagree on the attribute {quoted(name)}. "
                    "The value of its box, or else of its first shape, was kept."
                )
    return joined or None


def triples_of(reader: BoxReader, name: str, values: Sequence[Any], visibility: int) -> list[Triple]:
    """Takes x, y, x, y and so on. Raises UnreadableError unless they are pairs of finite numbers."""
    try:
        numbers = reader.numbers(values, ["point"] * len(values))
    except UnreadableError:
        numbers = []
    if not numbers or len(numbers) % 2 or not all(map(math.isfinite, numbers)):
        raise UnreadableError(f"The keypoint {quoted(name)} is at {quoted(list(values))}, not at an x and a y.")
    return [(x, y, visibility) for x, y in zip(numbers[::2], numbers[1::2], strict=True)]


def around_keypoints(label: str, triples: Sequence[Triple], skeleton: Skeleton, at: Place) -> Box:
    """Returns the box around the labelled keypoints, with all of them."""
    xs, ys = ([triple[axis] for triple in triples if triple[2]] for axis in (0, 1))
    box = Box(label, min(xs), min(ys), max(xs), max(ys), at) if xs else shapeless(label, at, "has no labelled keypoint")
    return replace(box, keypoints=Keypoints(tuple(value for triple in triples for value in triple), skeleton))


def named_points(reader: BoxReader, label: str, values: Sequence[Any], at: Place, *, hidden: bool) -> Box:
    """Returns the keypoints of a shape of points. One takes the label as its name, and several are numbered."""
    if not label:
        return faulty(label, at, Code.KEYPOINTS_UNREADABLE, f"The keypoint at {quoted(list(values))} has no label.")
    try:
        triples = triples_of(reader, label, values, 1 if hidden else 2)
    except UnreadableError as error:
        return faulty(label, at, Code.KEYPOINTS_UNREADABLE, error.problem)
    if len(triples) == 1:
        return around_keypoints(label, triples, Skeleton((label,), partial=True), at)
    names = tuple(f"{label}_{number}" for number in range(1, len(triples) + 1))
    return around_keypoints(label, triples, Skeleton(names), at)
