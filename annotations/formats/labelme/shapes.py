"""Makes objects from the shapes of LabelMe and X-AnyLabeling."""

import math
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from boxwright.annotations.boxes import BoxReader, faulty, shapeless, with_fault
from boxwright.annotations.formats.labelme.masks import read_mask
from boxwright.annotations.groups import needs_groups, objects_of
from boxwright.annotations.groups.parts import POINT_ATTRIBUTES_LEFT_OUT, Part, Role, named_points
from boxwright.annotations.json_stream import with_plain_keys
from boxwright.annotations.shapes import attributes_in
from boxwright.annotations.text import UnreadableError
from boxwright.annotations.values import finite_or_none, flags_in, integer_of, label_of, text_of
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.objects import Box
from boxwright.schemas.shapes import ShapeKind
from boxwright.schemas.text import counted, quoted

Shape = dict[str, Any]

_KEYPOINTS = ("point", "points")
_TURNED = ("rotation", "oriented_rectangle")
_OUTLINES = ("polygon", "quadrilateral", "circle", "ellipse", "mask")
_FLAGS = frozenset(flags_in({}))  # Every record holds these anyway.


class ShapeReader:
    """Reads the shapes of one image, and gathers what the summary should say about them."""

    def __init__(self, boxes: BoxReader, size: tuple[float, float]) -> None:
        self._boxes, self._include, self._size = boxes, boxes.include, size
        self.kinds: set[ShapeKind] = set()  # What the shapes hold, included or not.
        self.notes: set[str] = set()

    def objects(self, shapes: Sequence[tuple[str, Shape]]) -> tuple[Box, ...]:
        """Takes each shape with its place."""
        typed = [(_kind(shape), shape, at) for at, shape in shapes]
        if any(kind in _OUTLINES for kind, _, _ in typed):
            self.kinds.add("masks")
        if any(kind in _KEYPOINTS for kind, _, _ in typed):
            self.kinds.add("keypoints")
            if "keypoints" not in self._include:
                # An image with keypoints alone shows objects, and must not pass for a negative.
                typed = [each for each in typed if each[0] not in _KEYPOINTS] or typed
        return objects_of([self._part(*each) for each in typed], self.notes)

    def _part(self, kind: str, shape: Shape, at: str) -> Part:
        label, group = label_of(shape.get("label")), text_of(shape.get("group_id"))
        if kind in _KEYPOINTS and "keypoints" not in self._include:
            return Part(shapeless(label, at, "is a point"), Role.REGION)
        role = Role.POINTS if kind in _KEYPOINTS else Role.BOX if kind in ("rectangle", *_TURNED) else Role.REGION
        box = self._box(kind, shape, label, at)
        if needs_groups(self._include):
            return Part(box, role, group if (number := integer_of(group)) is None else str(number))
        # Even for boxes alone, polygons that share a class and a group are the visible parts of one object.
        return Part(box, role, group if kind == "polygon" and not box.fault else "")

    def _box(self, kind: str, shape: Shape, label: str, at: str) -> Box:
        points = shape.get("points")
        if not isinstance(points, list) or not all(isinstance(point, list) and len(point) == 2 for point in points):
            code = Code.KEYPOINTS_UNREADABLE if kind in _KEYPOINTS else Code.BOX_UNREADABLE
            return faulty(label, at, code, f"The points {quoted(points)} are not pairs of numbers.")
        values = [value for point in points for value in point]
        own_flags = with_plain_keys(shape.get("flags"))
        flags = flags_in(shape | own_flags)
        has_attributes = bool(shape.get("attributes")) or not _FLAGS.issuperset(own_flags)
        if kind in _KEYPOINTS:
            if has_attributes and "attributes" in self._include:
                self.notes.add(POINT_ATTRIBUTES_LEFT_OUT)
            return named_points(self._boxes, label, values, at, hidden=flags["difficult"] or flags["occluded"])
        box = self._boxes.polygon(label, values, at)
        box = box if box.fault else self._geometry(kind, shape, values, box)
        if box.corners:
            self.kinds.add("rotation")
        if has_attributes:
            self.kinds.add("attributes")
        if "attributes" in self._include:
            box = replace(box, attributes=attributes_in(_named(shape, "flags") | _named(shape, "attributes")))
        return replace(box, **flags)

    def _geometry(self, kind: str, shape: Shape, values: list[Any], bounds: Box) -> Box:
        boxes, label, at, count = self._boxes, bounds.label, bounds.at, len(values) // 2
        has_masks, has_rotation = "masks" in self._include, "rotation" in self._include
        match kind:
            case "polygon":
                return boxes.with_polygons(bounds, [values])
            case "quadrilateral":
                turned = boxes.quadrilateral(label, values, at) if has_rotation else bounds
                return boxes.with_polygons(turned, [values])
            case "circle" if count == 2:  # Its centre, and a point on its rim.
                radius = math.hypot(bounds.xmax - bounds.xmin, bounds.ymax - bounds.ymin)
                return boxes.ellipse(label, [*values[:2], radius, radius], at)
            case "ellipse" if count == 4 and (has_masks or has_rotation):
                return self._ellipse(values, bounds)
            case "mask" if count == 2 and has_masks:
                return self._with_mask(bounds, shape.get("mask"))
            case "circle" | "ellipse" | "mask" if has_masks:
                problem = f"The {kind} has {counted(count, 'point')}, not {4 if kind == 'ellipse' else 2}."
                return with_fault(bounds, Code.MASK_UNREADABLE, problem)
        if kind in _TURNED and (has_rotation or _is_slanted(values)):
            if has_rotation or count == 4:
                return boxes.quadrilateral(label, values, at)
            return replace(bounds, fault=Fault(Code.BOX_ROTATED, "The rectangle's sides are not upright."))
        return bounds

    def _ellipse(self, values: list[Any], bounds: Box) -> Box:
        """X-AnyLabeling writes the four corners of the rectangle around an ellipse, in order."""
        numbers = self._boxes.numbers(values, ("x", "y") * 4)
        a, b, c, d = zip(numbers[::2], numbers[1::2], strict=True)
        centre_and_radii = [(a[0] + c[0]) / 2, (a[1] + c[1]) / 2, math.dist(a, b) / 2, math.dist(a, d) / 2]
        angle = math.atan2(b[1] - a[1], b[0] - a[0])
        return self._boxes.ellipse(bounds.label, centre_and_radii, bounds.at, angle, radians=True)

    def _with_mask(self, corners: Box, written: object) -> Box:
        try:
            mask = read_mask(written, corners, self._size)
        except UnreadableError as error:
            return with_fault(corners, Code.MASK_UNREADABLE, error.problem)
        (crop,) = mask.runs
        left, top = map(float, crop.origin or (0, 0))
        return replace(corners, xmin=left, ymin=top, xmax=left + crop.width, ymax=top + crop.height, mask=mask)


def _kind(shape: Shape) -> str:
    return text_of(shape.get("shape_type")).lower() or "polygon"


def _named(shape: Shape, key: str) -> dict[str, Any]:
    """Returns the attributes under a key. Anything but an object is one attribute, with the key as its name."""
    value = shape.get(key) or {}
    return value if isinstance(value, dict) else {key: value}


def _is_slanted(values: list[Any]) -> bool:
    return len({round(finite_or_none(x) or 0, 2) for x in values[::2]}) > 2
