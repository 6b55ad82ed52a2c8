"""Arithmetic on corners, which are (xmin, ymin, xmax, ymax), and the transform from a file's picture to a record's."""

import math
import struct
from collections.abc import Sequence
from typing import NamedTuple

Corners = tuple[float, float, float, float]

_FLOAT32 = struct.Struct("4f")


class Transform(NamedTuple):
    """Turns a picture upright, crops it and scales it, in that order.

    `fractions` does so to a box, `points` to any other shape, and `imaging.render.transformed` to the pixels.
    """

    width: int  # Before turning.
    height: int
    orientation: int = 1  # The EXIF orientation to undo.
    crop: tuple[int, int, int, int] | None = None  # The corners of what is kept, in upright pixels.
    scaled: tuple[int, int] | None = None  # The width and height to scale that to.

    @property
    def size(self) -> tuple[int, int]:
        """The width and height of the result."""
        return self.scaled or self._cropped_size

    @property
    def area_scale(self) -> float:
        """How many pixels of the result one pixel of the picture becomes."""
        return math.prod(self.scaled) / math.prod(self._cropped_size) if self.scaled else 1.0

    @property
    def mirrors(self) -> bool:
        return self.orientation in (2, 4, 5, 7)

    @property
    def changes_nothing(self) -> bool:
        return self.orientation == 1 and not self.crop and self.size == self[:2]

    def points(self, points: Sequence[float]) -> list[float]:
        """Maps x, y, x, y and so on from the picture's pixels to fractions of the result. They are not clipped."""
        pairs = zip(points[::2], points[1::2], strict=True)
        return [value for x, y in pairs for value in self.fractions((x, y, x, y))[:2]]

    def fractions(self, corners: Corners) -> Corners:
        """Maps corners in the picture's pixels to fractions of the result. They are not clipped."""
        x0, y0, x1, y1 = corners
        width, height, orientation, crop, _ = self
        if orientation != 1:
            if orientation >= 5:
                x0, y0, x1, y1, width, height = y0, x0, y1, x1, height, width
            if orientation in (2, 3, 6, 7):
                x0, x1 = width - x1, width - x0
            if orientation in (3, 4, 7, 8):
                y0, y1 = height - y1, height - y0
        if crop:
            x0, y0, x1, y1 = x0 - crop[0], y0 - crop[1], x1 - crop[0], y1 - crop[1]
            width, height = self._cropped_size
        return x0 / width, y0 / height, x1 / width, y1 / height

    @property
    def _cropped_size(self) -> tuple[int, int]:
        if self.crop:
            return self.crop[2] - self.crop[0], self.crop[3] - self.crop[1]
        return (self.height, self.width) if self.orientation >= 5 else (self.width, self.height)


def ordered(corners: Corners) -> Corners:
    x0, y0, x1, y1 = corners
    return min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)


def bounds(points: Sequence[float]) -> Corners:
    """Returns the upright box around x, y, x, y and so on."""
    xs, ys = points[::2], points[1::2]
    return min(xs), min(ys), max(xs), max(ys)


def scaled(points: Sequence[float], across: float, down: float) -> list[float]:
    return [value * (down if index % 2 else across) for index, value in enumerate(points)]


def four_points(corners: Corners) -> tuple[float, ...]:
    """Returns the corners of an upright box, clockwise from the top left."""
    x0, y0, x1, y1 = corners
    return x0, y0, x1, y0, x1, y1, x0, y1


def clipped(corners: Corners, width: float, height: float) -> Corners:
    x0, y0, x1, y1 = corners
    return min(max(0, x0), width), min(max(0, y0), height), min(max(0, x1), width), min(max(0, y1), height)


def intersection(one: Corners, other: Corners) -> Corners:
    """Returns what two boxes share. If that is nothing, a minimum is not below its maximum."""
    return max(one[0], other[0]), max(one[1], other[1]), min(one[2], other[2]), min(one[3], other[3])


def contains(outer: Corners, inner: Corners) -> bool:
    return intersection(outer, inner) == inner


def share_inside(corners: Corners, width: float, height: float) -> float:
    """Returns how much of a box with an area lies in the picture."""
    x0, y0, x1, y1 = corners
    left, top, right, bottom = clipped(corners, width, height)
    return (right - left) / (x1 - x0) * ((bottom - top) / (y1 - y0))


def overshoot(corners: Corners, width: float, height: float) -> float:
    """Returns how far the box reaches past the picture's edge."""
    x0, y0, x1, y1 = corners
    return max(0, -x0, -y0, x1 - width, y1 - height)


def as_float32(corners: Corners) -> Corners:
    return _FLOAT32.unpack(_FLOAT32.pack(*corners))


def fitted(width: int, height: int, max_side: int | None) -> tuple[int, int]:
    """Returns the size after shrinking the longer side to `max_side`."""
    longer = max(width, height)
    if max_side is None or longer <= max_side:
        return width, height
    return max(1, round(width * max_side / longer)), max(1, round(height * max_side / longer))


def undoing(orientation: int) -> int:
    """Returns the EXIF orientation that turns an upright picture back. All but the quarter turns undo themselves."""
    return {6: 8, 8: 6}.get(orientation, orientation)
