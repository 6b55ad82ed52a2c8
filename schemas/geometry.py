"""Arithmetic on corners: (xmin, ymin, xmax, ymax)."""

import struct

Corners = tuple[float, float, float, float]

_FLOAT32 = struct.Struct("4f")


def ordered(corners: Corners) -> Corners:
    x0, y0, x1, y1 = corners
    return min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)


def clipped(corners: Corners, width: float, height: float) -> Corners:
    x0, y0, x1, y1 = corners
    return min(max(0, x0), width), min(max(0, y0), height), min(max(0, x1), width), min(max(0, y1), height)


def share_inside(corners: Corners, width: float, height: float) -> float:
    """How much of a box with an area lies in the picture."""
    x0, y0, x1, y1 = corners
    left, top, right, bottom = clipped(corners, width, height)
    return (right - left) / (x1 - x0) * ((bottom - top) / (y1 - y0))


def overshoot(corners: Corners, width: float, height: float) -> float:
    """How far the box reaches past the picture's edge."""
    x0, y0, x1, y1 = corners
    return max(0, -x0, -y0, x1 - width, y1 - height)


def upright_fractions(corners: Corners, width: float, height: float, orientation: int) -> Corners:
    """Pixels of a picture that is stored with this EXIF orientation, as fractions of the upright one."""
    x0, y0, x1, y1 = corners
    if orientation >= 5:
        x0, y0, x1, y1, width, height = y0, x0, y1, x1, height, width
    if orientation in (2, 3, 6, 7):
        x0, x1 = width - x1, width - x0
    if orientation in (3, 4, 7, 8):
        y0, y1 = height - y1, height - y0
    return x0 / width, y0 / height, x1 / width, y1 / height


def as_float32(corners: Corners) -> Corners:
    return _FLOAT32.unpack(_FLOAT32.pack(*corners))


def fitted(width: int, height: int, max_side: int | None) -> tuple[int, int]:
    """The size after shrinking the longer side to `max_side`."""
    longer = max(width, height)
    if max_side is None or longer <= max_side:
        return width, height
    return max(1, round(width * max_side / longer)), max(1, round(height * max_side / longer))
