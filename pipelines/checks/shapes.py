"""Checks an object's mask, keypoints and corners against its picture, and moves them to the record's pixels."""

import math
from array import array
from collections.abc import Callable, Mapping
from itertools import chain
from typing import NamedTuple

from msgspec.structs import replace

from boxwright.imaging import masks
from boxwright.pipelines.checks.frame import Frame
from boxwright.schemas import geometry
from boxwright.schemas.findings import Code
from boxwright.schemas.geometry import Corners, Transform
from boxwright.schemas.limits import MAX_KEYPOINTS, MAX_OUTLINE_PIXELS, MAX_PIXELS
from boxwright.schemas.objects import Box
from boxwright.schemas.shapes import Attribute, Keypoints, Mask, Points, Runs, ShapeKind, Skeleton
from boxwright.schemas.text import counted, quoted, some

_MARGIN = 2  # Pixels by which a mask may miss its box, however small both are.
_UNLABELLED = (0.0, 0.0, 0.0)


class Shapes(NamedTuple):
    """The attributes of a `CheckedBox` with these names."""

    mask: Mask | None
    keypoints: Keypoints | None
    corners: Points | None
    attributes: Mapping[str, Attribute] | None


class _UnusableError(Exception):
    """The object cannot be stored. Its fault has been reported."""


class ShapeChecker:
    """Checks the shapes of one object, whose box has passed its own checks.

    `pixels` is that box in the frame. `report` takes a code and the rest of a sentence that starts with "The box",
    and returns whether the policy keeps the object.
    """

    def __init__(self, box: Box, pixels: Corners, frame: Frame, report: Callable[[Code, str], bool]) -> None:
        self._box, self._pixels, self._report = box, pixels, report
        self._transform, self._scale = frame.transform, frame.scale(box)
        # The shapes may have been drawn on a resized copy of the picture.
        width, height = round(frame.transform.width / frame.scale_x), round(frame.transform.height / frame.scale_y)
        self._drawn_on = frame.transform._replace(width=max(1, width), height=max(1, height))
        self.mask_area: float | None = None  # In the record's pixels, once a mask has passed.

    def check(self, include: tuple[ShapeKind, ...]) -> Shapes | None:
        """Returns the included shapes as they will be stored, or None if the object cannot be."""
        try:
            return Shapes(
                self._mask() if "masks" in include else None,
                self._keypoints() if "keypoints" in include else None,
                self._corners() if "rotation" in include else None,
                dict(sorted((self._box.attributes or {}).items())) if "attributes" in include else None,
            )
        except _UnusableError:
            return None

    def _unusable(self, code: Code, problem: str) -> _UnusableError:
        self._report(code, problem)
        return _UnusableError()

    def _unless_kept(self, code: Code, problem: str) -> None:
        if not self._report(code, problem):
            raise _UnusableError

    def _mask(self) -> Mask:
        mask, transform = self._box.mask, self._drawn_on
        if mask is None or not (mask.packed or mask.runs):
            raise self._unusable(Code.MASK_MISSING, "has no mask")
        if not mask.runs or self._box.normalized:  # Polygons alone can be scaled without a loss.
            transform = self._transform
            if self._scale != (1, 1):
                scaled = Mask.from_polygons(geometry.scaled(points, *self._scale) for points in mask.polygons)
                mask = replace(mask, packed=scaled.packed)
        problems = chain([_polygon_problem(mask.polygons)], (_runs_problem(runs, transform) for runs in mask.runs))
        if problem := next(filter(None, problems), None):
            raise self._unusable(Code.MASK_UNREADABLE, problem)
        runs = masks.filled(mask, transform.width, transform.height)
        if not (pixel_count := masks.pixel_count(runs)):
            raise self._unusable(Code.MASK_EMPTY, "has a mask that covers no pixel of the picture")
        self._check_place(masks.window(runs), transform)
        self.mask_area = pixel_count * transform.area_scale
        return masks.transformed(Mask(runs=(runs,)) if mask.runs else mask, transform)

    def _check_place(self, window: masks.Window, transform: Transform) -> None:
        """A mask may be much smaller than its box, as that of a partly hidden object is, but not lie outside it."""
        to_mask = transform.width / self._transform.width, transform.height / self._transform.height
        x0, y0, x1, y1 = geometry.scaled(self._pixels, *to_mask)
        left, top, right, bottom = window
        within = left - x0 + _MARGIN, top - y0 + _MARGIN, right - x0 + _MARGIN, bottom - y0 + _MARGIN
        if geometry.share_inside(within, x1 - x0 + 2 * _MARGIN, y1 - y0 + 2 * _MARGIN) < 0.5:
            problem = f"has a mask that lies mostly outside it, in the pixels from {window[:2]} to {window[2:]}"
            self._unless_kept(Code.MASK_MISPLACED, problem)

    def _keypoints(self) -> Keypoints:
        keypoints, transform = self._box.keypoints, self._transform
        if keypoints is None or not keypoints.values:
            return Keypoints(())
        if problem := _keypoints_problem(keypoints):
            raise self._unusable(Code.KEYPOINTS_UNREADABLE, problem)
        values, (across, down) = keypoints.values, self._scale
        skeleton = keypoints.skeleton or Skeleton.unnamed(len(values) // 3)
        triples: dict[str, tuple[float, ...]] = dict.fromkeys(skeleton.names, _UNLABELLED)
        outside = []
        for name, x, y, visibility in zip(skeleton.names, values[::3], values[1::3], values[2::3], strict=True):
            point = (x * across, y * down) * 2
            if visibility and geometry.overshoot(point, transform.width, transform.height) >= 1:
                outside.append(f"{quoted(name)} at ({x:.8g}, {y:.8g})")
            elif visibility:
                triples[name] = *transform.fractions(geometry.clipped(point, *transform[:2]))[:2], visibility
        if outside:
            picture = f"the picture of {transform.width} × {transform.height}"
            problem = f"has {counted(len(outside), 'keypoint')} outside {picture}: {some(outside, 3)}"
            self._unless_kept(Code.KEYPOINT_OUTSIDE, problem)
        if transform.mirrors:  # What looked like a left eye on the stored pixels is a right eye.
            triples = dict(zip(skeleton.mirrored_names(), triples.values(), strict=True))
            skeleton = replace(skeleton, names=tuple(triples)) if skeleton.partial else skeleton
        return Keypoints(tuple(array("f", chain.from_iterable(triples[name] for name in skeleton.names))), skeleton)

    def _corners(self) -> Points:
        transform, given = self._transform, self._box.corners
        if given is None:
            return geometry.four_points(geometry.as_float32(transform.fractions(self._pixels)))
        fractions = tuple(array("f", transform.points(geometry.scaled(given, *self._scale)))) if len(given) == 8 else ()
        if not fractions or not math.isfinite(sum(fractions)):
            raise self._unusable(Code.BOX_UNREADABLE, f"has the corners {quoted(list(given))}, not four points")
        if not _is_in_order(fractions):
            raise self._unusable(Code.BOX_UNREADABLE, f"has the corners {quoted(list(given))}, which cross over")
        return fractions


def _is_in_order(corners: Points) -> bool:
    """Tells whether four points enclose an area with no crossing sides: a diagonal then has a point on each side."""
    a, b, c, d = map(complex, corners[::2], corners[1::2])

    def side(start: complex, end: complex, point: complex) -> float:
        return ((end - start).conjugate() * (point - start)).imag

    return side(a, c, b) * side(a, c, d) < 0 or side(b, d, a) * side(b, d, c) < 0


def _polygon_problem(polygons: list[list[float]]) -> str | None:
    length = 0.0
    for points in polygons:
        if len(points) < 6 or len(points) % 2:
            return f"has a polygon of {counted(len(points), 'number')}, and needs x and y for three points or more"
        if not math.isfinite(sum(points)):
            return "has a polygon with a number that is not finite"
        if (reach := max(max(points), -min(points))) > MAX_OUTLINE_PIXELS:
            return f"has a polygon with a point {reach:.3g} pixels away"
        if 3 * reach * len(points) * len(polygons) > MAX_OUTLINE_PIXELS:  # Otherwise it cannot be too long.
            vertices = list(map(complex, points[::2], points[1::2]))
            length += sum(abs(vertex - vertices[index - 1]) for index, vertex in enumerate(vertices))
    if length > MAX_OUTLINE_PIXELS:
        return f"has an outline of {length:,.0f} pixels, past the limit of {MAX_OUTLINE_PIXELS:,}"
    return None


def _runs_problem(runs: Runs, picture: Transform) -> str | None:
    """Decoders crash on runs that do not add up, or give whatever was left in memory."""
    size, pixels = f"{runs.width} × {runs.height}", runs.width * runs.height
    if runs.origin is None and (runs.width, runs.height) != picture[:2]:
        return f"has a mask of {size} pixels in a picture of {picture.width} × {picture.height}"
    if min(runs.width, runs.height) < 1 or max(pixels, *map(abs, runs.origin or (0,))) > MAX_PIXELS:
        return f"has a mask of {size} pixels" + (f" at {runs.origin}" if runs.origin else "")
    try:
        lengths = masks.run_lengths(runs)
    except (ValueError, OverflowError):
        return f"has a mask with the run lengths {quoted(runs.counts)}, which are not COCO's"
    if lengths.min(initial=0) < 0:
        return f"has a mask with a run of {lengths.min()} pixels"
    if (total := sum(lengths.tolist())) != pixels:
        return f"has a mask whose runs add up to {total:,} pixels, and {size} is {pixels:,}"
    return None


def _keypoints_problem(keypoints: Keypoints) -> str | None:
    values, skeleton = keypoints.values, keypoints.skeleton
    if skeleton and len(values) != 3 * len(skeleton.names):
        return f"has {counted(len(values), 'number')} for {counted(len(skeleton.names), 'keypoint')}, not three each"
    if len(values) % 3:
        return f"has {counted(len(values), 'number')} for its keypoints, not three each"
    if len(values) > 3 * MAX_KEYPOINTS:
        return f"has {len(values) // 3:,} keypoints, past the limit of {MAX_KEYPOINTS:,}"
    if skeleton and len(set(skeleton.names)) < len(skeleton.names):
        repeated = max(skeleton.names, key=skeleton.names.count)
        return f"has two keypoints named {quoted(repeated)}"
    if skeleton and skeleton.flip and sorted(skeleton.flip) != list(range(len(skeleton.names))):
        return f"has keypoints whose mirror partners, {quoted(list(skeleton.flip))}, do not name each one once"
    for x, y, visibility in zip(values[::3], values[1::3], values[2::3], strict=True):
        if visibility not in (0, 1, 2):
            return f"has a keypoint with the visibility {visibility:g}, not 0, 1 or 2"
        if visibility and not math.isfinite(x + y):
            return f"has a keypoint at ({x:g}, {y:g})"
    return None
