"""Masks and rotated boxes as single outlines inside their picture, for formats that can hold nothing else.

Shapely is imported where it is used, because most builds and all readers do without it.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxwright.imaging import masks
from boxwright.imaging.mask_checks import run_lengths
from boxwright.schemas import geometry
from boxwright.schemas.shapes import Mask, Runs

if TYPE_CHECKING:
    from shapely import Geometry

Ring = NDArray[np.float64]  # N x 2, in pixels. The first point is not repeated at the end.

_TOLERANCE = 0.01  # Pixels by which rounding may put a point outside the picture.


class Outline(NamedTuple):
    points: Ring
    bridged: bool  # It joins several parts or holes.
    clipped: bool  # The mask's polygons reached outside the picture.


def outline(mask: Mask, width: int, height: int) -> Outline:
    """Returns one polygon that fills as a record's mask does. A lone polygon inside the picture stays as it is."""
    polygons = mask.polygons
    clipped = any(reaches_outside(points, width, height) for points in polygons)
    if len(polygons) == 1 and not clipped:
        return Outline(np.reshape(polygons[0], (-1, 2)), bridged=False, clipped=False)
    # A polygon may fill a pixel and yet have no area inside the picture.
    rings = _rings(united(polygons, width, height)) or _rings(_traced(masks.filled(mask, width, height)))
    return Outline(_bridged(rings), len(rings) > 1, clipped)


def reaches_outside(points: Sequence[float], width: int, height: int) -> bool:
    """Takes x, y, x, y and so on, in pixels."""
    return geometry.overshoot(geometry.bounds(points), width, height) > _TOLERANCE


def corners_inside(corners: Sequence[float], width: int, height: int) -> Ring | None:
    """Returns four points round the part of a quadrilateral that is in the picture, or None if no part is.

    They lie on its sides, so a box keeps its angle, which moving each corner to the nearest edge would change.
    They go round as the corners do, from the one that is nearest to the first corner.
    """
    import shapely

    given = np.reshape(corners, (4, 2))
    rings = _rings(shapely.convex_hull(united([corners], width, height)))
    if not rings:
        return None
    (ring,) = rings
    while len(ring) > 4:  # Leave out the point that adds the least area.
        ring = np.delete(ring, np.abs(_turns(ring)).argmin(), axis=0)
    if len(ring) == 3:  # The middle of the longest side makes the fourth.
        end = int(np.linalg.norm(ring - np.roll(ring, 1, axis=0), axis=1).argmax())
        ring = np.insert(ring, end, (ring[end - 1] + ring[end]) / 2, axis=0)
    if shapely.LinearRing(ring).is_ccw != shapely.LinearRing(given).is_ccw:
        ring = ring[::-1]
    return np.roll(ring, -np.linalg.norm(ring - given[0], axis=1).argmin(), axis=0)


def united(polygons: Sequence[Sequence[float]], width: int, height: int) -> "Geometry":
    """Returns what the polygons cover in the picture. They may overlap, and cross themselves."""
    import shapely

    parts = [shapely.make_valid(shapely.Polygon(np.reshape(points, (-1, 2)))) for points in polygons]
    return shapely.intersection(shapely.union_all(parts), shapely.box(0, 0, width, height))


def polygons_of(shape: "Geometry") -> list[list[float]]:
    """Returns x, y, x, y and so on for each part of a shape. A line with no width joins each hole to its part."""
    import shapely

    parts = map(_rings, shapely.get_parts(shapely.get_parts(shapely.normalize(shape))))
    return [_bridged(rings).ravel().tolist() for rings in parts if rings]


def _traced(runs: Runs) -> "Geometry":
    """Returns exactly the marked pixels, as the union of the runs' rectangles."""
    import shapely

    ends = run_lengths(runs).cumsum()
    (first, top), (last, bottom) = (np.divmod(at, runs.height) for at in (ends[:-1:2], ends[1::2]))
    zero, full = np.zeros_like(top), np.full_like(top, runs.height)
    # A run has a part in its first column, and may go on through whole columns into a last one.
    left, upper, right, lower = boxes = np.hstack(
        [
            [first, top, first + 1, np.where(last > first, full, bottom)],
            [first + 1, zero, last, full],
            [last, zero, last + 1, np.where(last > first, bottom, zero)],
        ]
    )
    return shapely.union_all(shapely.box(*boxes[:, (left < right) & (upper < lower)]))


def _rings(shape: "Geometry") -> list[Ring]:
    """Returns the borders of the shape's parts and holes, longest first, with no point in a straight line's middle."""
    import shapely

    # Normalizing fixes the order, and makes holes run the other way round. Parts may have parts.
    borders = shapely.get_rings(shapely.get_parts(shapely.get_parts(shapely.normalize(shape))))
    rings = (
        shapely.get_coordinates(border)[:-1] for border in borders[np.argsort(-shapely.length(borders), kind="stable")]
    )
    return [corners for ring in rings if len(corners := ring[_turns(ring) != 0]) >= 3]


def _turns(ring: Ring) -> NDArray[np.float64]:
    """Returns twice the signed area of the triangle that each point makes with its neighbours."""
    before, after = ring - np.roll(ring, 1, axis=0), np.roll(ring, -1, axis=0) - ring
    return before[:, 0] * after[:, 1] - before[:, 1] * after[:, 0]


def _bridged(rings: Sequence[Ring]) -> Ring:
    """Joins each ring to the nearest point of the longer ones, by a line there and back, which encloses nothing."""
    import shapely

    joined, done = rings[0], 1
    while batch := rings[done : 2 * done]:  # Doubling needs few search trees, even for thousands of specks.
        tree, places, detours = shapely.STRtree(np.asarray(shapely.points(joined))), [], []
        for ring in batch:
            pairs, distances = tree.query_nearest(shapely.points(ring), return_distance=True, all_matches=False)
            start, place = pairs[:, distances.argmin()]
            detours.append(np.vstack([joined[place], ring[start:], ring[: start + 1]]))
            places += [place] * len(detours[-1])
        joined, done = np.insert(joined, places, np.vstack(detours), axis=0), 2 * done
    is_new = (joined != np.roll(joined, 1, axis=0)).any(axis=1)  # Rings that touch need no line.
    return joined.compress(is_new, axis=0)
