"""Relates an annotation's coordinates to the pixels of its picture."""

import math
from typing import NamedTuple

from boxwright.schemas.geometry import Corners, Transform
from boxwright.schemas.objects import Box
from boxwright.schemas.summary import DrawnBox


class Frame(NamedTuple):
    """The pixels that one annotation's boxes were drawn on: the stored ones, or the upright ones."""

    transform: Transform  # From these pixels to the record's.
    scale_x: float = 1  # From the annotation's units to these pixels.
    scale_y: float = 1

    def scale(self, box: Box) -> tuple[float, float]:
        """Returns the factors, across and down, from the units of a box and its shapes to these pixels."""
        return self.transform[:2] if box.normalized else self[1:]

    def pixels(self, box: Box) -> Corners:
        across, down = self.scale(box)
        return box.xmin * across, box.ymin * down, box.xmax * across, box.ymax * down

    def drawn(self, box: Box) -> tuple[DrawnBox, ...]:
        """Returns the box as it was annotated, for the report, or nothing if it cannot be drawn."""
        corners = self.transform.fractions(self.pixels(box))
        drawable = math.isfinite(sum(corners)) and (box.fault is None or any(corners))
        return (DrawnBox(box.label, *corners),) if drawable else ()
