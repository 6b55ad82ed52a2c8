"""Reads CVAT's XML for images, with one file for a task or a project. The file is never held whole."""

import re
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from boxwright.annotations.base import TextParser, refuse_if_unreadable
from boxwright.annotations.boxes import BOXES_ONLY, shapeless
from boxwright.annotations.listing import names_in
from boxwright.annotations.markup import Element, line_of, plain_tag, root_tag, stream_children
from boxwright.annotations.text import UnreadableError, decode_head, read_blocks
from boxwright.annotations.values import flags_in, label_of, text_of
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.fragments import Fragment, StrayFault
from boxwright.schemas.objects import Annotation, Box

_BETWEEN_NUMBERS = re.compile(r"[,;]")
_NOT_OBJECTS = frozenset({"tag", "points", "skeleton"})  # A label for the whole image, and keypoints.


class CvatParser(TextParser):
    suffixes = (".xml",)

    @classmethod
    def recognises(cls, path: str, head: bytes) -> bool:
        return root_tag(decode_head(head)) == "annotations"

    def parse(self, path: str) -> Iterator[Fragment]:
        images, more_than_boxes, subset = 0, False, ""
        folders = set(names_in(self.source.images).folders)
        with refuse_if_unreadable(path):
            for element in stream_children(read_blocks(path, self.encoding)):
                if (tag := plain_tag(element.tag)) == "track":
                    raise UnreadableError(
                        "It has the tracks of 'CVAT for video', which name no image files.",
                        "Export the task as 'CVAT for images'.",
                    )
                if tag == "meta":  # A task or a job names its subset once, and a project on each image.
                    subset = text_of(element.findtext("*/subset"))
                if tag == "image":
                    images += 1
                    more_than_boxes |= any(plain_tag(shape.tag) not in ("box", "tag") for shape in element)
                    yield self._image(element, subset, folders)
            if not images:
                raise UnreadableError("It has no <image> element.", "Check the source's `format`.")
        if more_than_boxes:
            yield BOXES_ONLY

    def _image(self, element: Element, subset: str, folders: set[str]) -> Annotation | StrayFault:
        about, line = _attributes(element), line_of(element)
        if not (name := text_of(about.get("name"))):
            return StrayFault(Fault(Code.ANNOTATION_UNREADABLE, "An <image> has no name."), line)
        shapes = [shape for shape in element if plain_tag(shape.tag) not in _NOT_OBJECTS]
        # An image with keypoints alone shows objects, and must not pass for a negative.
        shapes = shapes or [shape for shape in element if plain_tag(shape.tag) != "tag"]
        size = self.boxes.size(about.get("width"), about.get("height"))
        subset = text_of(about.get("subset")) or subset
        if subset in folders and name.partition("/")[0] not in folders:  # A project has a folder for each subset.
            name = f"{subset}/{name}"
        return Annotation(name, tuple(map(self._box, shapes)), size, subset or None, line, labeller=f"line {line}")

    def _box(self, element: Element) -> Box:
        values = {text_of(_attributes(child).get("name")).lower(): child.text for child in element}
        own = _attributes(element)  # Its children are the user's attributes, whose names say nothing of its shape.
        return replace(self._shape(plain_tag(element.tag), own, line_of(element)), **flags_in(values | own))

    def _shape(self, kind: str, values: Mapping[str, str | None], line: int | None) -> Box:
        def given(names: str) -> list[str | None]:
            return [values.get(name) for name in names.split()]

        label, angle = label_of(values.get("label")), values.get("rotation")
        match kind:
            case "box":
                return self.boxes.rotated(self.boxes.read("xyxy", label, given("xtl ytl xbr ybr"), line), angle)
            case "ellipse":
                upright = self.boxes.read("radii", label, given("cx cy rx ry"), line)
                return self.boxes.rotated(upright, angle, oval=True)
            case "polygon" | "polyline":
                points = text_of(values.get("points")).strip(";")
                return self.boxes.polygon(label, _BETWEEN_NUMBERS.split(points) if points else [], line)
            case "mask":
                return self.boxes.read("xywh", label, given("left top width height"), line)
            case "cuboid":
                names = (
                    f"{axis}{corner}{face}" for face in "12" for corner in ("tl", "bl", "tr", "br") for axis in "xy"
                )
                return self.boxes.polygon(label, given(" ".join(names)), line)
        return shapeless(label, line, f"is a <{kind[:40]}>, which has no box")


def _attributes(element: Element) -> dict[str, str | None]:
    return {plain_tag(str(name)): str(value) for name, value in element.items()}
