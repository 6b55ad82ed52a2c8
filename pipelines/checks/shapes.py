"""Checks an object's mask, keypoints and corners against its picture, and moves them to the record's pixels."""

import math
from array import array
from collections.abc import Callable, Mapping
from itertools import chain
from typing import TypedDict

from msgspec.structs import replace

from boxwright.imaging import masks
from boxwright.imaging.mask_checks import check_mask
from boxwright.pipelines.checks.frame import Frame
from boxwright.schemas import geometry
from boxwright.schemas.findings import Code
from boxwright.schemas.geometry import Corners, Transform
from boxwright.schemas.limits import MAX_KEYPOINTS
from boxwright.schemas.objects import Box
from boxwright.schemas.shapes import Attribute, Keypoints, Mask, Points, Runs, ShapeKind, Skeleton
from boxwright.schemas.text import counted, quoted, some

_MARGIN = 2  # Pixels by which a shape may miss its box, however small both are.
_UNLABELLED = (0.0, 0.0, 0.0)


class Shapes(TypedDict):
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
        self._box, self._pixels, self._frame, self._report = box, pixels, frame, report
        self._transform, self._scale = frame.transform, frame.scale(box)
        self._filled: tuple[Runs, Transform] | None = None

    def check(self, include: tuple[ShapeKind, ...]) -> Shapes | None:
        """Returns the included shapes as they will be stored, or None if the object cannot be."""
        try:
            return Shapes(
                mask=self._mask() if "masks" in include else None,
                keypoints=self._keypoints() if "keypoints" in include else None,
                corners=self._corners() if "rotation" in include else None,
                attributes=dict(sorted((self._box.attributes or {}).items())) if "attributes" in include else None,
            )
        except _UnusableError:
            return None

    def mask_area(self) -> float | None:
        """Returns the area in the record's pixels, if a mask has passed."""
        if self._filled is None:
            return None
        runs, transform = self._filled
        return masks.pixel_count(runs) * transform.area_scale

    def _unusable(self, code: Code, problem: str) -> _UnusableError:
        self._report(code, problem)
        return _UnusableError()

    def _unless_kept(self, code: Code, problem: str) -> None:
        if not self._report(code, problem):
            raise _UnusableError

    def _mask(self) -> Mask:
        mask = self._box.mask
        if mask is None or not (mask.packed or mask.runs):
            raise self._unusable(Code.MASK_MISSING, "has no mask")
        mask, transform = self._in_pixels(mask)
        try:
            check_mask(mask, transform.width, transform.height)
        except ValueError as error:
            raise self._unusable(Code.MASK_UNREADABLE, f"has {error}") from None
        runs = masks.filled(mask, transform.width, transform.height)
        if not any(window := masks.window(runs)):
            raise self._unusable(Code.MASK_EMPTY, "has a mask that covers no pixel of the picture")
        if self._lies_outside(window, transform):
            problem = f"has a mask that lies mostly outside it, in the pixels from {window[:2]} to {window[2:]}"
            self._unless_kept(Code.MASK_MISPLACED, problem)
        self._filled = runs, transform
        return masks.transformed(Mask(runs=(runs,)) if mask.runs else mask, transform)

    def _in_pixels(self, mask: Mask) -> tuple[Mask, Transform]:
        """Returns the mask in the pixels of some picture, and the transform from that picture to the record's."""
        if mask.runs and not self._box.normalized:  # Unlike polygons, they cannot be scaled without a loss.
            width, height = self._frame.annotated_size
            return mask, self._transform._replace(width=width, height=height)
        if self._scale != (1, 1):
            scaled = Mask.from_polygons(geometry.scaled(points, *self._scale) for points in mask.polygons)
            mask = replace(mask, packed=scaled.packed)
        return mask, self._transform

    def _lies_outside(self, bounds: Corners, picture: Transform) -> bool:
        """Tells whether most of `bounds`, which lie in `picture`, are outside the box.

        A shape may be much smaller than its box, as the mask of a partly hidden object is.
        """
        across, down = picture.width / self._transform.width, picture.height / self._transform.height
        x0, y0, x1, y1 = self._pixels
        left, top, right, bottom = bounds
        shared_width = min(right, x1 * across + _MARGIN) - max(left, x0 * across - _MARGIN)
        shared_height = min(bottom, y1 * down + _MARGIN) - max(top, y0 * down - _MARGIN)
        if shared_width <= 0 or shared_height <= 0:
            return True
        return 2 * shared_width * shared_height < (right - left) * (bottom - top)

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
        pixels = geometry.scaled(given, *self._scale)
        fractions = tuple(array("f", transform.points(pixels))) if len(given) == 8 else ()
        if not fractions or not math.isfinite(sum(fractions)):
            problem = "not four points"
        elif not _is_in_order(fractions):
            problem = "which cross over or enclose nothing"
        elif self._lies_outside(geometry.clipped(geometry.bounds(pixels), *transform[:2]), transform):
            problem = "which lie mostly outside it"
        else:
            return fractions
        raise self._unusable(Code.BOX_UNREADABLE, f"has the corners {quoted(list(given))}, {problem}")


def _is_in_order(corners: Points) -> bool:
    """Tells whether four points enclose an area with no crossing sides: a diagonal then has a point on each side."""
    a, b, c, d = map(complex, corners[::2], corners[1::2])

    def side(start: complex, end: complex, point: complex) -> float:
        return ((end - start).conjugate() * (point - start)).imag

    return side(a, c, b) * side(a, c, d) < 0 or side(b, d, a) * side(b, d, c) < 0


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
