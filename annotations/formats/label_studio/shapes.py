"""Makes objects from an annotation's regions, whose numbers are percentages of the picture's width and height."""

import math
from collections.abc import Sequence
from itertools import cycle
from typing import Any

from msgspec.structs import replace

from boxwright.annotations.boxes import BoxReader, faulty, shapeless
from boxwright.annotations.formats.label_studio.brush import brush_box
from boxwright.annotations.formats.label_studio.results import Region, regions_in
from boxwright.annotations.groups import needs_groups, objects_of
from boxwright.annotations.groups.parts import POINT_ATTRIBUTES_LEFT_OUT, Part, Role, named_points
from boxwright.annotations.json_stream import with_plain_keys
from boxwright.annotations.shapes import attributes_in, turned_points
from boxwright.annotations.text import UnreadableError
from boxwright.annotations.values import finite_or_none, flags_in
from boxwright.schemas.findings import Code
from boxwright.schemas.objects import Box
from boxwright.schemas.remedies import source_option
from boxwright.schemas.shapes import ShapeKind
from boxwright.schemas.text import quoted, some

Size = tuple[float, float]

# Each shape by a key that the later ones lack. A keypoint has a `width` too, which is that of its dot.
_SHAPES = {"rle": "brush", "points": "polygon", "radiusx": "ellipse", "height": "rectangle", "x": "keypoint"}
_KINDS: dict[str, ShapeKind] = {"brush": "masks", "polygon": "masks", "ellipse": "masks", "keypoint": "keypoints"}
_NO_CLASS_REMEDY = f"Give it a label, or give all such regions one class, with {source_option('label', 'object')}"
_OTHERS_LEFT_OUT = "Label Studio's relations, and its choices and texts that belong to no region, were left out."


class ShapeReader:
    """Reads the annotations of one file, and gathers what the summary should say about it."""

    def __init__(self, boxes: BoxReader, default_label: str) -> None:
        self._boxes, self._include, self._default_label = boxes, boxes.include, default_label
        self.kinds: set[ShapeKind] = set()  # What the file holds, included or not.
        self.notes: set[str] = set()

    def size(self, results: Sequence[object]) -> Size | None:
        """Returns the size of the picture that was labelled. A side of 1 is the editor's, before it has loaded one."""
        about = map(with_plain_keys, results)
        sizes = (self._boxes.size(each.get("original_width"), each.get("original_height")) for each in about)
        return next((size for size in sizes if min(size) > 1), None)

    def objects(self, results: Sequence[object], size: Size | None, at: str) -> tuple[Box, ...]:
        """Returns boxes in pixels, or in fractions if the size is not known."""
        regions, has_others = regions_in(results)
        if has_others:
            self.notes.add(_OTHERS_LEFT_OUT)
        self.kinds.update(_KINDS[shape] for shape in map(_shape_of, regions) if shape in _KINDS)
        numbered = list(enumerate(regions, 1))
        if "keypoints" not in self._include:
            # An image with keypoints alone shows objects, and must not pass for a negative.
            numbered = [(number, region) for number, region in numbered if _shape_of(region) != "keypoint"] or numbered
        groups = _groups(regions) if needs_groups(self._include) else {}
        parts = [
            Part(self._box(region, size, f"{at}, region {number}"), self._role(region), groups.get(number, ""))
            for number, region in numbered
        ]
        boxes = objects_of(parts, self.notes)
        return boxes if size else tuple(replace(box, normalized=True) for box in boxes)

    def _role(self, region: Region) -> Role:
        shape = _shape_of(region)
        if shape == "keypoint" and "keypoints" in self._include:
            return Role.POINTS
        return Role.BOX if shape == "rectangle" else Role.REGION

    def _box(self, region: Region, size: Size | None, at: str) -> Box:
        shape, classes = _shape_of(region), region.classes
        label = classes[0] if classes else self._default_label
        if not shape:
            problem = f"The result {quoted(region.written)} is no rectangle, polygon, ellipse, brush or keypoint."
            return faulty("", at, Code.BOX_UNREADABLE, problem)
        if shape == "keypoint" and "keypoints" not in self._include:
            return shapeless(label, at, "is a point")
        if len(classes) > 1:
            return faulty(
                "", at, Code.BOX_UNREADABLE, f"The {shape} has the labels {some(list(map(quoted, classes)))}."
            )
        if not label:
            return faulty("", at, Code.BOX_UNREADABLE, f"The {shape} has no label.", _NO_CLASS_REMEDY)
        try:
            box = self._geometry(shape, label, region.geometry, size, at)
        except UnreadableError as error:
            return faulty(label, at, _code_for(shape), error.problem, error.remedy)
        if box.corners:
            self.kinds.add("rotation")
        return self._with_attributes(box, shape, region)

    def _with_attributes(self, box: Box, shape: str, region: Region) -> Box:
        attributes = attributes_in(region.attributes)
        if shape == "keypoint":
            if attributes and "attributes" in self._include:
                self.notes.add(POINT_ATTRIBUTES_LEFT_OUT)
            return box
        if attributes:
            self.kinds.add("attributes")
            box = replace(box, **flags_in(with_plain_keys(attributes)))
        return replace(box, attributes=attributes) if "attributes" in self._include else box

    def _geometry(self, shape: str, label: str, value: dict[str, Any], size: Size | None, at: str) -> Box:
        """Raises UnreadableError. The editor's `image_rotation` turns only its view, and changes none of these."""

        def scaled(*keys: str) -> list[float]:
            return self._scaled([value.get(key) for key in keys], keys, size)

        boxes, degrees = self._boxes, value.get("rotation")
        match shape:
            case "keypoint":
                return named_points(boxes, label, scaled("x", "y"), at, hidden=False)
            case "polygon":
                numbers = _flattened(value["points"])
                return boxes.outline(label, self._scaled(numbers, ("x", "y") * (len(numbers) // 2), size), at)
            case "rectangle" if not degrees or finite_or_none(degrees) == 0:
                return boxes.read("xywh", label, scaled("x", "y", "width", "height"), at)
        if size is None:
            raise UnreadableError(f"The {shape} needs an `original_width` and an `original_height`, and has none.")
        if shape == "brush":
            return brush_box(label, value["rle"], size, at, with_mask="masks" in self._include)
        if shape == "ellipse":
            return boxes.ellipse(label, scaled("x", "y", "radiusx", "radiusy"), at, degrees)
        x, y, width, height = scaled("x", "y", "width", "height")
        # It turns about its top left corner, and so its centre moves.
        centre = turned_points((width / 2, height / 2), math.radians(finite_or_none(degrees) or 0), x, y)
        return boxes.rotated(boxes.read("cxcywh", label, [*centre, width, height], at), degrees)

    def _scaled(self, values: Sequence[Any], names: Sequence[str], size: Size | None) -> list[float]:
        """Takes percentages across and down, in turn."""
        percentages = self._boxes.numbers(values, names)
        return [percent * side / 100 for percent, side in zip(percentages, cycle(size or (1, 1)))]


def _shape_of(region: Region) -> str:
    shape = next((shape for key, shape in _SHAPES.items() if key in region.geometry), "")
    # A rectangle that has lost its height must not pass for a keypoint, which may be left out.
    is_rectangle = shape == "keypoint" and with_plain_keys(region.written).keys() & {"rotation", "rectanglelabels"}
    return "rectangle" if is_rectangle else shape


def _code_for(shape: str) -> Code:
    return Code.KEYPOINTS_UNREADABLE if shape == "keypoint" else Code.BOX_UNREADABLE


def _flattened(points: object) -> list[Any]:
    if not isinstance(points, list) or not all(isinstance(point, list) and len(point) == 2 for point in points):
        raise UnreadableError(f"The points {quoted(points)} are not pairs of numbers.")
    return [value for point in points for value in point]


def _groups(regions: Sequence[Region]) -> dict[int, str]:
    """Returns groups by the regions' numbers. A parent has its keypoints, and its outlines of the same class."""
    parents = {region.parent for region in regions} - {""}
    classes = {region.id: region.classes for region in regions if region.id in parents}

    def group(region: Region) -> str:
        shape = _shape_of(region)
        if shape == "keypoint":
            return region.parent if region.parent in classes else ""
        if region.id in parents:
            return region.id
        return region.parent if shape != "rectangle" and classes.get(region.parent) == region.classes else ""

    return {number: group(region) for number, region in enumerate(regions, 1)}
