"""Describes which column of a table holds what."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

# Each way to give a box, with its columns. The first that a file has is taken.
SHAPES = {
    "via": ("region",),
    "xyxy": ("xmin", "ymin", "xmax", "ymax"),
    "xywh": ("xmin", "ymin", "w", "h"),
    "cxcywh": ("cx", "cy", "w", "h"),
    "cell": ("bbox",),
    "vertices": ("x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4"),
}


class Layout(NamedTuple):
    name: str  # Of a known layout, or empty.
    separator: str
    first_line: int  # Of data.
    header: Sequence[str]  # Empty if the file has none.
    width: int
    columns: Mapping[str, int]
    shape: str
    guessed: bool = False  # Only the kinds of the cells speak for it, so the values have yet to confirm it.


def shape_of(columns: dict[str, int]) -> str | None:
    """Returns the columns' shape. `width` and `height` become the box's if it needs them, else the image's."""
    shape = next((shape for shape, roles in SHAPES.items() if columns.keys() >= set(roles)), None)
    for plain, of_box in (("width", "w"), ("height", "h")):
        if plain in columns:
            columns.setdefault(f"image_{plain}" if shape else of_box, columns.pop(plain))
    return shape or next((shape for shape, roles in SHAPES.items() if columns.keys() >= set(roles)), None)
