"""Reads the VGG Image Annotator's cells: a JSON object for a region's shape, and one for its attributes."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from boxwright.annotations.boxes import BoxReader, faulty
from boxwright.annotations.formats.via import regions
from boxwright.annotations.json_stream import decode_document
from boxwright.annotations.text import UnreadableError
from boxwright.annotations.values import label_of
from boxwright.schemas.findings import Code
from boxwright.schemas.objects import Box
from boxwright.schemas.shapes import Attribute
from boxwright.schemas.text import quoted

_OUTLINE = re.compile(rf'"name"\s*:\s*"(?:{"|".join(regions.OUTLINES)})"')


def class_key(cells: Iterable[str]) -> str | None:
    """Returns the attribute that holds the class, judged by all the attribute cells."""
    return regions.class_key_among(key for cell in cells for key in _object(cell) or ())


def region_label(cell: str, key: str | None) -> str:
    attributes = _object(cell)
    if attributes is None:  # A column of plain names was chosen.
        return "" if cell.lstrip().startswith("{") else label_of(cell)
    return regions.label_in(attributes, key)


@lru_cache(maxsize=4096)
def region_attributes(cell: str, class_key: str | None) -> Mapping[str, Attribute]:
    values = _object(cell)
    return regions.other_attributes({"region_attributes": cell.strip()} if values is None else values, class_key)


def is_outline(cell: str) -> bool:
    return _OUTLINE.search(cell) is not None


def region_box(boxes: BoxReader, label: str, cell: str, line: int) -> Box:
    shape = _object(cell)
    if shape is None:
        return faulty(label, line, Code.BOX_UNREADABLE, f"The region's shape {quoted(cell)} is not a JSON object.")
    return regions.box_of(boxes, label, shape, line)


def _object(cell: str) -> dict[str, Any] | None:
    try:
        value = decode_document(cell)
    except UnreadableError:
        return None
    return value if isinstance(value, dict) else None
