"""Reads the VGG Image Annotator's cells: a JSON object for a region's shape, and one for its attributes."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import zip_longest
from typing import Any

from boxwright.annotations.boxes import BoxReader, faulty, shapeless
from boxwright.annotations.json_stream import decode_document
from boxwright.annotations.shapes import attributes_in
from boxwright.annotations.text import UnreadableError
from boxwright.annotations.values import label_of
from boxwright.schemas.findings import Code
from boxwright.schemas.objects import Box
from boxwright.schemas.remedies import source_option
from boxwright.schemas.shapes import Attribute
from boxwright.schemas.text import quoted, some

_CLASS_KEYS = ("class", "label", "category", "name", "type")
_OUTLINE = re.compile(r'"name"\s*:\s*"(?:polygon|circle|ellipse)"')
_NO_CLASS_REMEDY = f"Give it an attribute, or give all such regions one class, with {source_option('label', 'object')}"


def class_key(cells: Iterable[str]) -> str | None:
    """Returns the attribute that holds the class, judged by all the attribute cells."""
    keys = sorted({key for cell in cells for key in _object(cell) or ()})
    likely = keys if len(keys) == 1 else [key for key in keys if key.lower() in _CLASS_KEYS]
    if len(likely) == 1 or not keys:
        return likely[0] if likely else None
    raise UnreadableError(
        f"Its regions have the attributes {some(list(map(quoted, keys)))}, and any may be the class.",
        f"Choose one, with {' or '.join(source_option('columns.class', key) for key in keys[:5])}",
    )


def region_label(cell: str, key: str | None) -> str:
    attributes = _object(cell)
    if attributes is None:  # A column of plain names was chosen.
        return "" if cell.lstrip().startswith("{") else label_of(cell)
    value = attributes.get(key or "")
    if isinstance(value, dict):  # Check boxes.
        ticked = [name for name, state in value.items() if state]
        value = ticked[0] if len(ticked) == 1 else None
    return label_of(value)


@lru_cache(maxsize=4096)
def region_attributes(cell: str, class_key: str | None) -> Mapping[str, Attribute]:
    """Returns the attributes beside the class. VIA writes one that was not filled in as empty text or as {}."""
    values = _object(cell)
    if values is None:
        values = {"region_attributes": cell.strip()}
    return attributes_in({key: value for key, value in values.items() if key != class_key and value not in ("", {})})


def is_outline(cell: str) -> bool:
    return _OUTLINE.search(cell) is not None


def region_box(boxes: BoxReader, label: str, cell: str, line: int) -> Box:
    shape = _object(cell)
    if shape is None:
        return faulty(label, line, Code.BOX_UNREADABLE, f"The region's shape {quoted(cell)} is not a JSON object.")
    kind, xs, ys = shape.get("name"), shape.get("all_points_x"), shape.get("all_points_y")
    if kind == "point":
        return shapeless(label, line, "is a point")
    if not label:
        return faulty("", line, Code.BOX_UNREADABLE, "The region has no class.", _NO_CLASS_REMEDY)
    if kind == "rect":
        return boxes.read("xywh", label, [shape.get(key) for key in ("x", "y", "width", "height")], line)
    if kind in ("circle", "ellipse"):
        radii = ("r", "r") if kind == "circle" else ("rx", "ry")
        return boxes.ellipse(
            label, [shape.get(key) for key in ("cx", "cy", *radii)], line, shape.get("theta"), radians=True
        )
    if isinstance(xs, list) and isinstance(ys, list):
        read = boxes.outline if kind == "polygon" else boxes.polygon  # A polyline encloses nothing.
        return read(label, [value for point in zip_longest(xs, ys) for value in point], line)
    return faulty(label, line, Code.BOX_UNREADABLE, f"The region's shape {quoted(cell)} is not one of VIA's.")


def _object(cell: str) -> dict[str, Any] | None:
    try:
        value = decode_document(cell)
    except UnreadableError:
        return None
    return value if isinstance(value, dict) else None
