"""Reads LabelMe's JSON, which AnyLabeling writes too: a file for each image, which may hold the image as well."""

import base64
import math
import re
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from boxwright.annotations.base import FilePerImageParser
from boxwright.annotations.boxes import BOXES_ONLY, faulty, shapeless
from boxwright.annotations.json_stream import decode_document, with_plain_keys
from boxwright.annotations.text import UnreadableError, decode_head, read_whole
from boxwright.annotations.values import finite_or_none, flags_in, label_of, text_of
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.fragments import Fragment, Note
from boxwright.schemas.objects import Annotation, Box
from boxwright.schemas.text import quoted

_KEY = re.compile(r'"shapes"\s*:\s*\[|"image(?:Data|Path)"\s*:')
_IMAGE_DATA = re.compile(r'"imageData"\s*:\s*"(?:data:[^,"]*,)?([^"]*)"', re.IGNORECASE)
_KEYPOINTS = ("point", "points")
_NO_OBJECTS = ("__ignore__", "_background_")  # LabelMe reserves these labels.


class LabelMeParser(FilePerImageParser):
    suffixes = (".json",)

    @classmethod
    def recognises(cls, path: str, head: bytes) -> bool:
        return _KEY.search(decode_head(head)) is not None

    @classmethod
    def embedded_image(cls, path: str) -> bytes:
        try:
            # Base64 is ASCII, so the file's legacy encoding, which is not known here, does not matter.
            found = _IMAGE_DATA.search(read_whole(path, "latin-1"))
            return base64.b64decode(decode_document(f'"{found[1]}"')) if found else b""
        except (UnreadableError, ValueError):
            return b""

    def read(self, text: str, path: str) -> Iterator[Fragment]:
        about = with_plain_keys(decode_document(text))
        if not isinstance(about.get("shapes"), list):
            raise UnreadableError(
                "The file has no `shapes` list, so it is not LabelMe's.", "Move it out of the annotations folder."
            )
        shapes = list(map(with_plain_keys, about["shapes"]))
        if any(_kind(shape) != "rectangle" for shape in shapes):
            yield BOXES_ONLY
        numbered = [(f"shape {n}", shape) for n, shape in enumerate(shapes, 1) if shape.get("label") not in _NO_OBJECTS]
        if len(numbered) < len(shapes):
            yield Note(f"LabelMe's {' and '.join(_NO_OBJECTS)} regions are not objects, and were left out.")
        # An image with keypoints alone shows objects, and must not pass for a negative.
        objects = [(at, shape) for at, shape in numbered if _kind(shape) not in _KEYPOINTS] or numbered
        yield Annotation(
            name=text_of(about.get("imagepath")) or None,
            boxes=self._boxes_of(objects),
            size=self.boxes.size(about.get("imagewidth"), about.get("imageheight")),
            stem=self.stem(path),
            embedded=bool(about.get("imagedata")),
            fault=Fault(Code.IMAGE_EMPTIED, "It has only regions to ignore.") if shapes and not numbered else None,
        )

    def _boxes_of(self, objects: list[tuple[str, dict[str, Any]]]) -> tuple[Box, ...]:
        """Polygons that share a class and a group id are the visible parts of one object."""
        boxes: dict[object, Box] = {}
        for at, shape in objects:
            box = self._box(shape, at)
            group = text_of(shape.get("group_id")) if _kind(shape) == "polygon" and not box.fault else ""
            if first := boxes.get(key := (box.label, group) if group else at):
                xmin, ymin = min(first.xmin, box.xmin), min(first.ymin, box.ymin)
                xmax, ymax = max(first.xmax, box.xmax), max(first.ymax, box.ymax)
                box = replace(first, xmin=xmin, ymin=ymin, xmax=xmax, ymax=ymax)
            boxes[key] = box
        return tuple(boxes.values())

    def _box(self, shape: dict[str, Any], at: str) -> Box:
        label, kind, points = label_of(shape.get("label")), _kind(shape), shape.get("points")
        if kind in _KEYPOINTS:
            return shapeless(label, at, "is a point")
        if not isinstance(points, list) or not all(isinstance(point, list) and len(point) == 2 for point in points):
            return faulty(label, at, Code.BOX_UNREADABLE, f"The points {quoted(points)} are not pairs of numbers.")
        values = [value for point in points for value in point]
        box = self.boxes.polygon(label, values, at)
        if kind == "circle" and len(points) == 2 and not box.fault:  # Its centre, and a point on its rim.
            radius = math.hypot(box.xmax - box.xmin, box.ymax - box.ymin)
            box = self.boxes.read("radii", label, [*points[0], radius, radius], at)
        elif kind in ("rotation", "oriented_rectangle") and not box.fault and _is_slanted(values):
            box = replace(box, fault=Fault(Code.BOX_ROTATED, "The rectangle's sides are not upright."))
        return replace(box, **flags_in(shape | with_plain_keys(shape.get("flags"))))


def _kind(shape: dict[str, Any]) -> str:
    return text_of(shape.get("shape_type")).lower() or "polygon"


def _is_slanted(values: list[Any]) -> bool:
    return len({round(finite_or_none(x) or 0, 2) for x in values[::2]}) > 2
