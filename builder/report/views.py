"""Which part of a picture a thumbnail shows, and at what size."""

from typing import NamedTuple

from boxwright.schemas import geometry
from boxwright.schemas.geometry import Corners, Transform

LONGER_SIDE = 480
_MARGIN = 1.4  # A crop is this many times as large as its box,
_LEAST_SIDE = 48  # and has at least this many pixels along a side.


class Window(NamedTuple):
    whole: tuple[int, int]  # The size of the upright picture.
    corners: tuple[int, int, int, int]  # In its pixels.
    size: tuple[int, int]  # Of the thumbnail.

    @property
    def real_size(self) -> tuple[int, int]:
        return Transform(*self.whole, crop=self.corners).size

    @property
    def scale(self) -> float:
        return max(self.size) / max(self.real_size)

    @property
    def fractions(self) -> Corners:
        return Transform(*self.whole).fractions(self.corners)

    def inside(self, box: Corners) -> Corners:
        """Maps fractions of the picture to fractions of the window."""
        x0, y0, x1, y1 = geometry.scaled(box, *self.whole)
        return Transform(*self.whole, crop=self.corners).fractions((x0, y0, x1, y1))


class View(NamedTuple):
    """The whole picture, or the square around a box. It keeps the real pixels, up to `side` along its longer side."""

    box: Corners | None = None  # Ordered fractions, within the picture.
    side: int = LONGER_SIDE

    def window(self, whole: tuple[int, int]) -> Window:
        width, height = whole
        left, top, right, bottom = 0, 0, width, height
        if self.box:
            x0, y0, x1, y1 = geometry.scaled(self.box, width, height)
            length = max(_LEAST_SIDE, round(max(x1 - x0, y1 - y0) * _MARGIN))
            (left, right), (top, bottom) = _span((x0 + x1) / 2, length, width), _span((y0 + y1) / 2, length, height)
        return Window(whole, (left, top, right, bottom), geometry.fitted(right - left, bottom - top, self.side))


def _span(centre: float, length: int, room: int) -> tuple[int, int]:
    """Returns a stretch around the centre, moved and then cut to lie within the room."""
    start = max(0, min(round(centre - length / 2), room - length))
    return start, min(room, start + length)
