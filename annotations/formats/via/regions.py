"""Reads one region of the VGG Image Annotator: its shape and its attributes, which are the same in JSON and CSV."""

from collections.abc import Iterable, Mapping
from itertools import zip_longest
from typing import Any

from boxwright.annotations.boxes import BoxReader, Place, faulty, shapeless
from boxwright.annotations.shapes import attributes_in
from boxwright.annotations.text import UnreadableError
from boxwright.annotations.values import label_of, text_of
from boxwright.schemas.findings import Code
from boxwright.schemas.objects import Box
from boxwright.schemas.remedies import source_option
from boxwright.schemas.shapes import Attribute
from boxwright.schemas.text import quoted, some

OUTLINES = ("polygon", "circle", "ellipse")

_CLASS_KEYS = ("class", "label", "category", "name", "type")
_NO_CLASS_REMEDY = f"Give it an attribute, or give all such regions one class, with {source_option('label', 'object')}"


def class_key_among(names: Iterable[str]) -> str | None:
    """Returns which of a file's region attributes holds the class. Raises UnreadableError in doubt."""
    keys = sorted(set(names))
    likely = keys if len(keys) == 1 else [key for key in keys if key.lower() in _CLASS_KEYS]
    if len(likely) == 1 or not keys:
        return likely[0] if likely else None
    raise UnreadableError(
        f"Its regions have the attributes {some(list(map(quoted, keys)))}, and any may be the class.",
        f"Choose one, with {' or '.join(source_option('columns.class', key) for key in keys[:5])}",
    )


def label_in(attributes: Mapping[str, Any], class_key: str | None) -> str:
    value = attributes.get(class_key or "")
    if isinstance(value, dict):  # Check boxes.
        ticked = [name for name, state in value.items() if state]
        value = ticked[0] if len(ticked) == 1 else None
    return label_of(value)


def other_attributes(attributes: Mapping[str, Any], class_key: str | None) -> dict[str, Attribute]:
    """Returns the attributes beside the class. VIA writes one that was not filled in as empty text or as {}."""
    return attributes_in(
        {key: value for key, value in attributes.items() if key != class_key and value not in ("", {})}
    )


def kind_of(shape: Mapping[str, Any]) -> str:
    return text_of(shape.get("name")).lower()


def box_of(boxes: BoxReader, label: str, shape: Mapping[str, Any], at: Place) -> Box:
    kind, xs, ys = kind_of(shape), shape.get("all_points_x"), shape.get("all_points_y")
    if kind == "point":
        return shapeless(label, at, "is a point")
    if not label:
        return faulty("", at, Code.BOX_UNREADABLE, "The region has no class.", _NO_CLASS_REMEDY)
    if kind == "rect":
        return boxes.read("xywh", label, [shape.get(key) for key in ("x", "y", "width", "height")], at)
    if kind in ("circle", "ellipse"):
        values = [shape.get(key) for key in ("cx", "cy", *(("r", "r") if kind == "circle" else ("rx", "ry")))]
        return boxes.ellipse(label, values, at, shape.get("theta"), radians=True)
    if isinstance(xs, list) and isinstance(ys, list):
        read = boxes.outline if kind == "polygon" else boxes.polygon  # A polyline encloses nothing.
        return read(label, [value for point in zip_longest(xs, ys) for value in point], at)
    return faulty(label, at, Code.BOX_UNREADABLE, f"The region's shape {quoted(shape)} is not one of VIA's.")
