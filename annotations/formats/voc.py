"""Reads Pascal VOC's XML, as labelImg, roLabelImg, CVAT, Roboflow, Label Studio and VoTT write it."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import chain, zip_longest
from typing import Any, ClassVar

from msgspec.structs import replace

from boxwright.annotations.base import FilePerImageParser
from boxwright.annotations.boxes import shapeless, with_fault
from boxwright.annotations.cvat_attributes import has_user_attributes, other_attributes
from boxwright.annotations.formats.voc_masks import MASKS_FOLDER, MaskFiles, with_instance_masks
from boxwright.annotations.markup import Element, fields, line_of, parse_document, plain_tag, root_tag
from boxwright.annotations.text import UnreadableError, decode_head
from boxwright.annotations.values import is_set, label_of, text_of
from boxwright.schemas.config import Source
from boxwright.schemas.findings import Code
from boxwright.schemas.fragments import Fragment, HasShapes
from boxwright.schemas.objects import Annotation, Box
from boxwright.schemas.shapes import ShapeKind
from boxwright.schemas.text import counted, quoted

_NESTED = frozenset({"bndbox", "robndbox", "polygon", "attributes"})
_DESCRIPTION = ("name", "difficult", "truncated", "occluded", "pose")
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_USUAL = frozenset({"object", "bndbox", *_CORNERS, *_DESCRIPTION})


class VocParser(FilePerImageParser):
    suffixes = (".xml",)
    options: ClassVar[Mapping[str, Any]] = {**FilePerImageParser.options, "one_based": {"type": "boolean"}}

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._mask_files = MaskFiles()

    @classmethod
    def recognises(cls, path: str, head: bytes) -> bool:
        return root_tag(decode_head(head)) == "annotation"

    @classmethod
    def reads_shapes_from(cls, source: Source, path: str) -> bool:
        return "masks" in source.include and f"/{MASKS_FOLDER}/" in f"{path}/"

    def read(self, text: str, path: str) -> Iterator[Fragment]:
        root = parse_document(text)
        objects, about = _objects_and_rest(root)
        kinds: set[ShapeKind] = set()
        by_object = [self._usual_box(element) or self._boxes_of(element, kinds) for element in objects]
        if mask_path := self._mask_files.path_for(path):
            kinds.add("masks")
            if "masks" in self.source.include:
                by_object = with_instance_masks(by_object, mask_path)
        boxes = list(chain.from_iterable(by_object))
        if self.source.options.get("one_based"):
            boxes = [replace(box, xmin=box.xmin - 1, ymin=box.ymin - 1) for box in boxes]
        if kinds:
            yield HasShapes(tuple(sorted(kinds)))
        size = fields(about["size"]) if "size" in about else {}
        names = (text_of(about[tag].text) for tag in ("filename", "path") if tag in about)
        yield Annotation(
            name=next(filter(None, names), None),
            boxes=tuple(boxes),
            size=self.boxes.size(size.get("width"), size.get("height")),
            stem=self.stem(path),
            path=text_of(about["path"].text) if "path" in about else "",
        )

    def _usual_box(self, element: Element) -> list[Box] | None:
        """Returns the box quickly if the object is as labelImg writes it, with each tag once and plain numbers."""
        nodes = list(element.iter())
        values: dict[str, Any] = {node.tag: node.text for node in nodes}
        if len(values) != len(nodes) or not _USUAL.issuperset(values) or self.boxes.decimal == ",":
            return None
        try:
            label, difficult, truncated, occluded, view = _described(*map(values.get, _DESCRIPTION))
            corners = float(values["xmin"]), float(values["ymin"]), float(values["xmax"]), float(values["ymax"])
        except (KeyError, TypeError, ValueError):
            return None
        line = line_of(element)
        return [Box(label, *corners, line, None, False, difficult, False, truncated, occluded, view)] if label else None

    def _boxes_of(self, element: Element, kinds: set[ShapeKind]) -> list[Box]:
        """Returns an object's boxes, of which some tools write several, and adds the kinds of its shapes to `kinds`.

        The boxes of its parts are left out.
        """
        values: dict[str, str | None] = {}
        nested: dict[str, list[Element]] = {}
        for child in element:
            if (tag := plain_tag(child.tag)) in _NESTED:
                nested.setdefault(tag, []).append(child)
            else:
                values[tag] = child.text
        written: dict[str, str | None] = {}
        for attributes in nested.get("attributes", ()):  # CVAT's.
            written = {text_of(pair.get("name")): pair.get("value") for pair in map(fields, attributes)} | written
        values = written | values
        if not (values or nested) or is_set(values.get("deleted")):
            return []  # How some tools say that there is no object.
        label, difficult, truncated, occluded, view = _described(*map(values.get, _DESCRIPTION))
        line, outlines = line_of(element), list(map(_points, nested.get("polygon", ())))
        if boxes := self._rectangles(label, values, nested, line):
            boxes = self._with_outlines(boxes, list(filter(None, outlines)))
        else:
            boxes = [self.boxes.outline(label, points, line) for points in outlines] or [shapeless(label, line)]
        if any(outlines):
            kinds.add("masks")
        others = other_attributes(written, rotation_is_read="rotation" in written) if written else {}
        if has_user_attributes(others):
            kinds.add("attributes")
        own = others if "attributes" in self.source.include else None
        return [
            replace(box, difficult=difficult, truncated=truncated, occluded=occluded, view=view, attributes=own)
            for box in boxes
        ]

    def _with_outlines(self, boxes: list[Box], outlines: list[list[str | None]]) -> list[Box]:
        """Gives one box all of its object's polygons, and several boxes one each."""
        if not outlines or "masks" not in self.source.include:
            return boxes
        if len(boxes) == 1:
            return [self.boxes.with_polygons(boxes[0], outlines)]
        if len(boxes) == len(outlines):
            return [self.boxes.with_polygons(box, [points]) for box, points in zip(boxes, outlines, strict=True)]
        problem = f"The object has {len(boxes)} boxes and {counted(len(outlines), 'polygon')}, which do not pair up."
        return [with_fault(box, Code.MASK_UNREADABLE, problem) for box in boxes]

    def _rectangles(
        self, label: str, values: Mapping[str, str | None], nested: Mapping[str, list[Element]], line: int | None
    ) -> list[Box]:
        boxes = []
        for shape in map(fields, nested.get("robndbox", ())):
            upright = self.boxes.read("cxcywh", label, [shape.get(tag) for tag in ("cx", "cy", "w", "h")], line)
            boxes.append(self.boxes.rotated(upright, shape.get("angle"), radians=True))
        if boxes:
            return boxes
        for shape in filter(None, map(fields, nested.get("bndbox", ()))):
            box = self.boxes.read("xyxy", label, list(map(shape.get, _CORNERS)), line)
            boxes.append(self.boxes.rotated(box, values["rotation"]) if "rotation" in values else box)
        if not boxes and "xmin" in values:
            return [self.boxes.read("xyxy", label, list(map(values.get, _CORNERS)), line)]
        return boxes


@lru_cache(maxsize=4096)
def _described(*texts: str | None) -> tuple[str, bool, bool, bool, str]:
    """Returns the values of the tags in `_DESCRIPTION`, given their texts."""
    name, difficult, truncated, occluded, pose = texts
    return label_of(name), is_set(difficult), is_set(truncated), is_set(occluded), label_of(pose)


def _objects_and_rest(root: Element) -> tuple[list[Element], dict[str, Element]]:
    objects, rest = [], {}
    for child in root:
        if (tag := plain_tag(child.tag)) == "object":
            objects.append(child)
        elif tag == "objects":
            objects.extend(child)
        else:
            rest[tag] = child
    if not objects:  # Before it passes for a negative.
        if plain_tag(root.tag) != "annotation":
            raise UnreadableError(
                f"The root element is {quoted(root.tag)}, and VOC's is 'annotation'.",
                "Move the file out of the annotations folder.",
            )
        if any(plain_tag(element.tag) == "bndbox" for element in root.iter()):
            raise UnreadableError("The file has a <bndbox>, but no <object> directly in <annotation>.")
    return objects, rest


def _points(polygon: Element) -> list[str | None]:
    """Returns the numbers in <x1>, <y1>, <x2> and so on, or in <pt> elements with <x> and <y>."""
    axes: dict[str, list[str | None]] = {"x": [], "y": []}
    for element in polygon.iter():
        if (axis := plain_tag(element.tag).rstrip("0123456789")) in axes:
            axes[axis].append(element.text)
    return [value for point in zip_longest(axes["x"], axes["y"]) for value in point]
