"""Lays out an object's mask, keypoints and corners as SVG. A finding's shapes are unchecked, so it takes any."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from boxwright.imaging.coarse_masks import sampled
from boxwright.pipelines.statistics.drawn_shapes import MASK_SIDE
from boxwright.schemas import geometry
from boxwright.schemas.geometry import Transform
from boxwright.schemas.shapes import Keypoints
from boxwright.schemas.summary import DrawnMask, DrawnShapes

MARGIN = 0.3  # How far past the picture's edge a faulty box or shape is drawn, as a share of the picture.
UNITS = 1000  # Along each side of the picture.
_SMOOTHING = 0.75  # In cells. It takes the steps out of a slanting edge.

Point = tuple[int, int]


class Overlay(NamedTuple):
    paths: list[tuple[str, str]]  # The CSS class and the data of each, from the bottom up.
    points: list[Point]  # All that the paths reach.


def make_overlay(shapes: DrawnShapes) -> Overlay:
    overlay = Overlay([], [])

    def add(css_class: str, lines: Sequence[Sequence[Point]], end: str) -> None:
        if lines := [line for line in lines if line]:
            data = "".join("M" + " ".join(f"{x} {y}" for x, y in line) + end for line in lines)
            overlay.paths.append((css_class, data))
            overlay.points.extend(point for line in lines for point in line)

    for rings in _mask_parts(shapes.mask) if shapes.mask else ():
        add("mask", rings, "z")
    add("corners", [_placed(shapes.corners or ())], "z")
    if keypoints := shapes.keypoints:
        points = _labelled(keypoints)
        edges = keypoints.skeleton.edges if keypoints.skeleton else ()
        add("edges", [points[one] + points[other] for one, other in edges if {one, other} <= points.keys()], "")
        # A line of no length is a dot, whose size does not depend on the picture's. A second one makes it hollow.
        add("keypoints", list(points.values()), "h0")
        add("hollow", [point for index, point in points.items() if keypoints.values[3 * index + 2] == 1], "h0")
    return overlay


def _labelled(keypoints: Keypoints) -> dict[int, list[Point]]:
    values = keypoints.values
    placed = {
        start // 3: _placed(values[start : start + 2]) for start in range(0, len(values) - 2, 3) if values[start + 2]
    }
    return {index: point for index, point in placed.items() if point}


def _mask_parts(drawn: DrawnMask) -> Iterator[list[list[Point]]]:
    """Yields the rings of each part. Parts may overlap, while a ring within a ring is a hole."""
    for points in drawn.mask.polygons:
        fractions = geometry.scaled(points[: len(points) // 2 * 2], *(1 / side for side in drawn.polygon_size))
        yield [_placed(Transform(1, 1, drawn.orientation).points(fractions))]
    if drawn.mask.runs:
        grid = geometry.fitted(*drawn.runs_size, MASK_SIDE)
        rings = _rings(sampled(drawn.mask.runs, drawn.runs_size, grid))
        yield [_placed(Transform(*grid, drawn.orientation).points(ring)) for ring in rings]


def _rings(bitmap: np.ndarray) -> Iterator[list[float]]:
    import shapely  # Slow to import, and most reports have no run lengths.

    rows, columns = np.nonzero(np.diff(bitmap, axis=1, prepend=False, append=False))
    area = shapely.union_all(shapely.box(columns[::2], rows[::2], columns[1::2], rows[::2] + 1))
    for ring in shapely.get_rings(shapely.get_parts(area.simplify(_SMOOTHING))):
        yield shapely.get_coordinates(ring)[:-1].ravel().tolist()


def _placed(fractions: Sequence[float]) -> list[Point]:
    """Returns the points, moved into the margin if they lie beyond it, or none if one is not a finite number."""
    if not all(map(math.isfinite, fractions)):
        return []
    units = [round(UNITS * min(max(value, -MARGIN), 1 + MARGIN)) for value in fractions]
    return list(zip(units[::2], units[1::2], strict=False))
