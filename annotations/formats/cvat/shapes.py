"""Makes objects from the shapes in CVAT's <image> and <track> elements."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from boxwright.annotations.boxes import BoxReader, faulty, shapeless, with_fault
from boxwright.annotations.formats.cvat.masks import read_mask
from boxwright.annotations.formats.cvat.meta import Labels
from boxwright.annotations.groups import needs_groups, objects_of
from boxwright.annotations.groups.parts import (
    POINT_ATTRIBUTES_LEFT_OUT,
    Part,
    Role,
    Triple,
    around_keypoints,
    named_points,
    triples_of,
)
from boxwright.annotations.markup import Element, line_of, plain_tag
from boxwright.annotations.shapes import attributes_in
from boxwright.annotations.text import UnreadableError
from boxwright.annotations.values import flags_in, integer_of, is_set, label_of, text_of
from boxwright.schemas.findings import Code
from boxwright.schemas.objects import Box
from boxwright.schemas.shapes import Attribute, ShapeKind, Skeleton
from boxwright.schemas.text import quoted

Values = Mapping[str, str | None]

_BETWEEN_NUMBERS = re.compile(r"[,;]")
_CUBOID = " ".join(f"{axis}{corner}{face}" for face in "12" for corner in ("tl", "bl", "tr", "br") for axis in "xy")
_ROLES = {"box": Role.BOX, "skeleton": Role.SKELETON, "points": Role.POINTS}
_KINDS: dict[str, ShapeKind] = {
    "polygon": "masks",
    "ellipse": "masks",
    "mask": "masks",
    "skeleton": "keypoints",
    "points": "keypoints",
}
_FLAGS = frozenset(flags_in({}))  # Every record holds these anyway.


class Shape(NamedTuple):
    kind: str  # Its tag.
    box: Box
    group: str


class ShapeReader:
    """Reads the shapes of one file, and gathers what the summary should say about it."""

    def __init__(self, boxes: BoxReader) -> None:
        self._boxes, self._include = boxes, boxes.include
        self._labels = Labels()
        self.kinds: set[ShapeKind] = set()  # What the file holds, included or not.
        self.notes: set[str] = set()

    def read_meta(self, meta: Element) -> None:
        if "keypoints" in self._include:
            self._labels.read_skeletons(meta, self.notes)
        if "attributes" in self._include:
            self._labels.read_attributes(meta)

    def read(self, element: Element, size: tuple[float, float], of_track: Mapping[str, Attribute] = {}) -> Shape:
        """`of_track` are attributes to add to the shape's own."""
        kind = plain_tag(element.tag)
        box = self._box(kind, element, size)
        if kind in _KINDS:
            self.kinds.add(_KINDS[kind])
        if of_track and kind != "points":
            self.kinds.add("attributes")
            if "attributes" in self._include:
                box = replace(box, attributes={**of_track, **(box.attributes or {})})
        return Shape(kind, box, _group(element) if needs_groups(self._include) else "")

    def objects(self, shapes: Sequence[Shape]) -> tuple[Box, ...]:
        """Takes all the shapes of one image."""
        if "keypoints" not in self._include:
            # An image with keypoints alone shows objects, and must not pass for a negative.
            shapes = [shape for shape in shapes if _KINDS.get(shape.kind) != "keypoints"] or shapes
        if not needs_groups(self._include):
            return tuple(shape.box for shape in shapes)
        return objects_of([Part(box, self._role(kind), group) for kind, box, group in shapes], self.notes)

    def _role(self, kind: str) -> Role:
        return _ROLES.get(kind, Role.REGION) if kind == "box" or "keypoints" in self._include else Role.REGION

    def _box(self, kind: str, shape: Element, size: tuple[float, float]) -> Box:
        own = xml_attributes(shape)
        box = self._geometry(kind, shape, own, size)
        if box.corners:
            self.kinds.add("rotation")
        if not len(shape):
            return replace(box, **flags_in(own))
        # Its children are the user's attributes, whose names say nothing of its shape.
        texts = {label_of(xml_attributes(child).get("name")): text_of(child.text) for child in shape}
        by_plain_name = {name.lower(): text for name, text in texts.items() if name}
        if kind != "points" and not _FLAGS.issuperset(by_plain_name):
            self.kinds.add("attributes")
        if "attributes" in self._include:
            box = self._with_attributes(box, kind, shape, texts)
        return replace(box, **flags_in(by_plain_name | own))

    def _with_attributes(self, box: Box, kind: str, shape: Element, texts: Mapping[str, str]) -> Box:
        if kind == "points" or (kind == "skeleton" and any(map(len, shape))):
            self.notes.add(POINT_ATTRIBUTES_LEFT_OUT)
        if kind == "points":
            return box
        values = {name: self._labels.typed(box.label, name, text, self._boxes.decimal) for name, text in texts.items()}
        return replace(box, attributes=attributes_in(values))

    def _geometry(self, kind: str, shape: Element, values: Values, size: tuple[float, float]) -> Box:
        def given(names: str) -> list[str | None]:
            return [values.get(name) for name in names.split()]

        boxes, label, angle, line = self._boxes, label_of(values.get("label")), values.get("rotation"), line_of(shape)
        match kind:
            case "box":
                return boxes.rotated(boxes.read("xyxy", label, given("xtl ytl xbr ybr"), line), angle)
            case "ellipse":
                return boxes.ellipse(label, given("cx cy rx ry"), line, angle)
            case "polygon":
                return boxes.outline(label, _points(values), line)
            case "polyline":
                return boxes.polygon(label, _points(values), line)
            case "mask":
                return self._with_mask(boxes.read("xywh", label, given("left top width height"), line), values, size)
            case "cuboid":
                return boxes.polygon(label, given(_CUBOID), line)
            case "points" if "keypoints" in self._include:
                return named_points(boxes, label, _points(values), line, hidden=is_set(values.get("occluded")))
            case "skeleton" if "keypoints" in self._include:
                return self._skeleton(label, shape)
        return shapeless(label, line, f"is a <{kind[:40]}>, which has no box")

    def _with_mask(self, box: Box, values: Values, size: tuple[float, float]) -> Box:
        if box.fault or "masks" not in self._include:
            return box
        try:
            return replace(box, mask=read_mask(values, size))
        except UnreadableError as error:
            return with_fault(box, Code.MASK_UNREADABLE, error.problem)

    def _skeleton(self, label: str, shape: Element) -> Box:
        skeleton = self._labels.skeletons.get(label)
        triples: dict[str, Triple] = {}
        for point in (child for child in shape if plain_tag(child.tag) == "points"):
            values = xml_attributes(point)
            name = label_of(values.get("label"))
            try:
                if name in triples:
                    raise UnreadableError(f"The skeleton has two keypoints named {quoted(name)}.")
                if not name or (skeleton and name not in skeleton.names):
                    raise UnreadableError(f"The keypoint {quoted(name)} is no sublabel of {quoted(label)}.")
                triples[name] = self._keypoint(name, values)
            except UnreadableError as error:
                return faulty(label, line_of(point), Code.KEYPOINTS_UNREADABLE, error.problem)
        skeleton = skeleton or Skeleton(tuple(triples))
        return around_keypoints(
            label, [triples.get(name, (0, 0, 0)) for name in skeleton.names], skeleton, line_of(shape)
        )

    def _keypoint(self, name: str, values: Values) -> Triple:
        if is_set(values.get("outside")):
            return 0, 0, 0
        triples = triples_of(self._boxes, name, _points(values), 1 if is_set(values.get("occluded")) else 2)
        if len(triples) > 1:
            raise UnreadableError(f"The keypoint {quoted(name)} has {len(triples)} places: {quoted(values['points'])}.")
        return triples[0]


def xml_attributes(element: Element) -> dict[str, str | None]:
    return {plain_tag(str(name)): str(value) for name, value in element.items()}


def _points(values: Values) -> list[str]:
    points = text_of(values.get("points")).strip(";")
    return _BETWEEN_NUMBERS.split(points) if points else []


def _group(shape: Element) -> str:
    """Returns the shape's group. CVAT's group 0 is none."""
    written = text_of(xml_attributes(shape).get("group_id"))
    return written if (number := integer_of(written)) is None else str(number or "")
