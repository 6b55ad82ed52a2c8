"""Relates an annotation's coordinates to the pixels of its picture."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from boxwright.schemas import geometry
from boxwright.schemas.geometry import Corners, Transform
from boxwright.schemas.limits import MAX_PIXELS
from boxwright.schemas.objects import Box
from boxwright.schemas.shapes import Keypoints, ShapeKind
from boxwright.schemas.summary import DrawnBox, DrawnMask, DrawnShapes


class Frame(NamedTuple):
    """The pixels that one annotation's boxes were drawn on: the stored ones, or the upright ones."""

    transform: Transform  # From these pixels to the record's.
    scale_x: float = 1  # From the annotation's units to these pixels.
    scale_y: float = 1

    @property
    def annotated_size(self) -> tuple[int, int]:
        """The size of the picture that was annotated, which may be a resized copy of this one."""
        return max(1, round(self.transform.width / self.scale_x)), max(1, round(self.transform.height / self.scale_y))

    def scale(self, box: Box) -> tuple[float, float]:
        """Returns the factors, across and down, from the units of a box and its shapes to these pixels."""
        return (self.transform.width, self.transform.height) if box.normalized else (self.scale_x, self.scale_y)

    def pixels(self, box: Box) -> Corners:
        across, down = self.scale(box)
        return box.xmin * across, box.ymin * down, box.xmax * across, box.ymax * down

    def drawn(self, box: Box, include: Collection[ShapeKind] = ()) -> tuple[DrawnBox, ...]:
        """Returns the box and its included shapes as annotated, for the report, or nothing if it cannot be drawn."""
        corners = self.transform.fractions(self.pixels(box))
        drawable = math.isfinite(sum(corners)) and (box.fault is None or any(corners))
        if not drawable:
            return ()
        return (DrawnBox(box.label, *corners, self._drawn_shapes(box, include) if include else None),)

    def _drawn_shapes(self, box: Box, include: Collection[ShapeKind]) -> DrawnShapes:
        width, height, orientation, *_ = self.transform
        mask = keypoints = corners = None
        if box.mask and "masks" in include:
            across, down = self.scale(box)
            annotated = self.annotated_size
            runs_size = (width, height) if box.normalized or max(annotated) > MAX_PIXELS else annotated
            mask = DrawnMask(box.mask, (width / across, height / down), runs_size, orientation)
        if box.keypoints and "keypoints" in include:
            values, skeleton = box.keypoints.values, box.keypoints.skeleton
            triples = zip(values[::3], values[1::3], values[2::3], strict=False)
            moved = tuple(value for x, y, seen in triples for value in (*self._fractions(box, (x, y)), seen))
            # With too few or too many keypoints, the edges would join the wrong ones.
            keypoints = Keypoints(moved, skeleton if skeleton and len(values) == 3 * len(skeleton.names) else None)
        if box.corners and len(box.corners) == 8 and "rotation" in include:
            corners = tuple(self._fractions(box, box.corners))
        return DrawnShapes(mask, keypoints, corners)

    def _fractions(self, box: Box, points: Sequence[float]) -> list[float]:
        return self.transform.points(geometry.scaled(points, *self.scale(box)))
