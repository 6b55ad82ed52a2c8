"""What an object may have beside its upright box: a mask, keypoints, the corners of a rotated box, and attributes."""

import re
from array import array
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Self, get_args

from msgspec import Struct

ShapeKind = Literal["masks", "keypoints", "rotation", "attributes"]  # The values of `objects.include`.
SHAPE_KINDS: tuple[ShapeKind, ...] = get_args(ShapeKind)
# The attribute of a `Box` that holds each kind of shape.
BOX_ATTRIBUTES: dict[ShapeKind, str] = {
    "masks": "mask",
    "keypoints": "keypoints",
    "rotation": "corners",
    "attributes": "attributes",
}

Attribute = bool | int | float | str
Points = tuple[float, ...]  # x, y, x, y and so on.

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_OTHER_SIDE = {"left": "right", "right": "left", "l": "r", "r": "l"}


class Runs(Struct, frozen=True, array_like=True, gc=False):
    """A bitmap as COCO's run lengths: they go down the columns, and start with the background."""

    counts: str | tuple[int, ...]  # Text is COCO's compressed form.
    width: int
    height: int
    origin: tuple[int, int] | None = None  # Its top left corner, if it covers only a part of the picture.


class Mask(Struct, frozen=True, array_like=True, gc=False):
    """The union of some polygons and some bitmaps.

    A checked mask has either polygons, in pixels of the stored picture, or one `Runs` of that picture's size.
    """

    packed: tuple[bytes, ...] = ()  # Each polygon's points as float64, which cross a shuffle without being decoded.
    runs: tuple[Runs, ...] = ()

    @classmethod
    def from_polygons(cls, polygons: Iterable[Iterable[float]]) -> Self:
        """Takes x, y, x, y and so on for each part."""
        return cls(tuple([array("d", points).tobytes() for points in polygons]))

    @classmethod
    def from_coco(cls, segmentation: Any) -> Self:
        """Takes a well-formed `segmentation` of COCO: a list of polygons, or a dict with `size` and `counts`."""
        if not isinstance(segmentation, Mapping):
            return cls.from_polygons(segmentation)
        (height, width), counts = segmentation["size"], segmentation["counts"]
        return cls(runs=(Runs(counts if isinstance(counts, str) else tuple(counts), width, height),))

    @property
    def polygons(self) -> list[list[float]]:
        return [array("d", points).tolist() for points in self.packed]

    def to_coco(self) -> list[list[float]] | dict[str, Any]:
        """Returns a checked mask as a `segmentation` of COCO."""
        if not self.runs:
            return self.polygons
        (runs,) = self.runs
        return {"size": [runs.height, runs.width], "counts": runs.counts}

    def __or__(self, other: "Mask") -> "Mask":
        return Mask(self.packed + other.packed, self.runs + other.runs)


class Skeleton(Struct, frozen=True, array_like=True, gc=False, order=True):
    """What the keypoints of a class are. Indexes count from 0."""

    names: tuple[str, ...]  # Each once.
    edges: tuple[tuple[int, int], ...] = ()
    flip: tuple[int, ...] = ()  # Each keypoint's partner in a mirror image. If empty, the names decide.
    partial: bool = False  # It names only the keypoints that one object has, in no particular order.

    @classmethod
    def unnamed(cls, count: int, flip: Sequence[int] = ()) -> Self:
        """Makes up names that match only those of another skeleton with as many keypoints."""
        return cls(tuple(f"{number}/{count}" for number in range(1, count + 1)), flip=tuple(flip))

    @property
    def is_unnamed(self) -> bool:
        return self.names == self.unnamed(len(self.names)).names

    def mirrored_names(self) -> tuple[str, ...]:
        """Returns the name that each keypoint has in a mirror image, where a left eye is a right eye."""
        if self.flip:
            return tuple(self.names[partner] for partner in self.flip)
        mirrored = tuple(map(_on_the_other_side, self.names))
        if self.partial:
            return mirrored
        known = set(self.names)
        return tuple(other if other in known else name for name, other in zip(self.names, mirrored, strict=True))


def _on_the_other_side(name: str) -> str:
    def swap(word: str) -> str:
        if (other := _OTHER_SIDE.get(word.lower())) is None:
            return word
        return other.upper() if word.isupper() else other if word.islower() else other.title()

    return _WORD.sub(lambda word: swap(word[0]), name)


class Keypoints(Struct, frozen=True, array_like=True, gc=False):
    """The keypoints of one object."""

    values: tuple[float, ...]  # For each: x, y, and 0 if it is unlabelled, 1 if it is hidden or 2 if it is visible.
    skeleton: Skeleton | None = None  # With None they have no names. A record's are named by `DatasetShapes`.


class DatasetShapes(Struct, frozen=True, omit_defaults=True):
    """What the objects of a dataset have beside their boxes. The manifest holds it as `objects`."""

    include: tuple[ShapeKind, ...] = ()
    keypoint_count: int = 0  # Of every object. Where its class has fewer, the last ones are unlabelled.
    keypoint_names: dict[str, tuple[str, ...]] = {}  # By class, as are the next two.
    keypoint_edges: dict[str, tuple[tuple[int, int], ...]] = {}
    keypoint_flips: dict[str, tuple[int, ...]] = {}  # Only where some keypoint has a partner, or the source says.
    attribute_types: dict[str, tuple[str, ...]] = {}  # By name: "text", "number" or "boolean".
