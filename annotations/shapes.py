"""Makes masks, keypoints and attributes from what formats write. The checks judge them against the picture."""

import json
import math
from collections.abc import Collection, Mapping, Sequence

from boxwright.annotations.values import label_of, text_of
from boxwright.schemas.shapes import Attribute, Points

_ELLIPSE_ERROR = 0.05  # Pixels by which the sides of its polygon may fall short of an ellipse.
_MOST_ELLIPSE_POINTS = 720


def turned_points(points: Sequence[float], radians: float, x: float, y: float) -> Points:
    """Turns points clockwise, as seen on a screen, about the origin, and then moves the origin to x and y."""
    cos, sin = math.cos(radians), math.sin(radians)
    pairs = zip(points[::2], points[1::2], strict=True)
    return tuple(value for a, b in pairs for value in (x + a * cos - b * sin, y + a * sin + b * cos))


def ellipse_outline(x: float, y: float, across: float, down: float, radians: float = 0) -> list[float]:
    """Returns a polygon for the ellipse with this centre and these radii."""
    needed = math.pi * math.sqrt(max(across, down) / (2 * _ELLIPSE_ERROR))
    count = 4 * math.ceil(max(16, needed) / 4) if needed < _MOST_ELLIPSE_POINTS else _MOST_ELLIPSE_POINTS
    angles = [math.tau * step / count for step in range(count)]
    points = [value for angle in angles for value in (across * math.cos(angle), down * math.sin(angle))]
    return [round(value, 2) for value in turned_points(points, radians, x, y)]


def attributes_in(values: Mapping[str, object], without: Collection[str] = ()) -> dict[str, Attribute]:
    """Returns a tool's attributes, but for those whose names, in lower case, are in `without`.

    Numbers and booleans keep their types, a list or an object becomes its JSON, and null is no value.
    """
    named = ((label_of(name), value) for name, value in values.items() if value is not None)
    return {name: _attribute(value) for name, value in named if name and name.lower() not in without}


def _attribute(value: object) -> Attribute:
    if isinstance(value, str):
        return text_of(value)
    if isinstance(value, int | float) and abs(value) < 2**63:  # Also false for infinity and NaN, which JSON lacks.
        return value
    return text_of(json.dumps(value, ensure_ascii=False, default=str))
