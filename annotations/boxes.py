"""Makes boxes from the shapes that formats describe. A shape that cannot be read gives a box with a fault."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from msgspec.structs import replace

from boxwright.annotations.orders import corners_in
from boxwright.annotations.shapes import ellipse_outline, turned_points
from boxwright.annotations.text import UnreadableError
from boxwright.annotations.values import finite_or_none, number_of, text_of
from boxwright.schemas import geometry
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.geometry import Corners
from boxwright.schemas.objects import Box
from boxwright.schemas.remedies import source_option
from boxwright.schemas.shapes import Mask, ShapeKind
from boxwright.schemas.text import quoted

Place = int | str | None

LARGEST_FRACTION = 1.5  # Fractions overshoot a little, as pixels do.
_NUMBER_NAMES = {
    "xyxy": ("xmin", "ymin", "xmax", "ymax"),
    "xywh": ("x", "y", "width", "height"),
    "cxcywh": ("centre x", "centre y", "width", "height"),
    "radii": ("centre x", "centre y", "x radius", "y radius"),
}
_NO_CLASS = Fault(Code.BOX_UNREADABLE, "The box has no class.")


def faulty(label: str, at: Place, code: Code, problem: str, remedy: str = "") -> Box:
    return Box(label, 0.0, 0.0, 0.0, 0.0, at, fault=Fault(code, problem, remedy))


def shapeless(label: str, at: Place, what: str = "has no box or polygon") -> Box:
    return faulty(label, at, Code.BOX_EMPTY, f"The object {what}.")


def with_fault(box: Box, code: Code, problem: str, remedy: str = "") -> Box:
    """Gives the box a fault of one of its shapes, unless it has a worse one than a rotation already."""
    is_usable = box.fault is None or box.fault.code is Code.BOX_ROTATED
    return replace(box, fault=Fault(code, problem, remedy)) if is_usable else box


def refuse_fractions(boxes: Iterable[Box], reason: str) -> None:
    """Raises UnreadableError if most of these boxes, taken as pixels, would lie in the picture's first pixel or so."""
    readable = [box for box in boxes if not box.fault]
    if 2 * sum(map(is_like_fractions, readable)) > len(readable):
        remedy = f"If they are fractions of the image, use {source_option('normalized', True)}"
        raise UnreadableError(f"Its boxes lie between 0 and 1, {reason}.", remedy)


def is_like_fractions(box: Box) -> bool:
    small = box.xmax <= LARGEST_FRACTION and box.ymax <= LARGEST_FRACTION
    return small and any(0 < edge < 1 for edge in (box.xmin, box.ymin, box.xmax, box.ymax))


class BoxReader:
    """Takes values as written, numbers or text. Each method gives exactly one box."""

    def __init__(self, decimal: str | None = None, include: Collection[ShapeKind] = ()) -> None:
        self.decimal, self.include = decimal, include

    def size(self, width: object, height: object) -> tuple[float, float]:
        """Returns a declared image size, with 0 for what is absent or unreadable."""
        return finite_or_none(width, self.decimal) or 0.0, finite_or_none(height, self.decimal) or 0.0

    def read(self, order: str, label: str, values: Sequence[Any], at: Place) -> Box:
        """Returns the box of four numbers. `order` is one of `orders.ORDERS`, or `radii` for a centre and two radii."""
        try:
            return _box(label, *corners_in(order, self.numbers(values, _NUMBER_NAMES[order])), at)
        except UnreadableError as error:
            return faulty(label, at, Code.BOX_UNREADABLE, error.problem, error.remedy)

    def polygon(self, label: str, values: Sequence[Any], at: Place) -> Box:
        """Returns the box around the points x1, y1, x2, y2 and so on."""
        if not values:
            return shapeless(label, at, "has no points")
        if len(values) % 2:
            return faulty(label, at, Code.BOX_UNREADABLE, f"The outline has {len(values)} numbers, not pairs.")
        try:
            numbers = self.numbers(values, ("x", "y") * (len(values) // 2))
        except UnreadableError as error:
            return faulty(label, at, Code.BOX_UNREADABLE, error.problem, error.remedy)
        if not math.isfinite(total := sum(numbers)):  # min and max would hide a NaN.
            return faulty(label, at, Code.BOX_UNREADABLE, f"The outline has a point at {total}.")
        xs, ys = numbers[::2], numbers[1::2]
        box = _box(label, min(xs), min(ys), max(xs), max(ys), at)
        points = frozenset(zip(xs, ys, strict=True))
        is_rectangle = all(x in (box.xmin, box.xmax) and y in (box.ymin, box.ymax) for x, y in points)
        return box if is_rectangle and len(points) != 3 else replace(box, shape_hash=hash(points))

    def outline(self, label: str, values: Sequence[Any], at: Place) -> Box:
        """Returns the box around a polygon, with the polygon as its mask if masks are included."""
        box = self.polygon(label, values, at)
        return box if box.fault else self.with_polygons(box, [values])

    def with_polygons(self, box: Box, polygons: Iterable[Sequence[Any]]) -> Box:
        """Gives the box these polygons as its mask, if masks are included. The checks count their points."""
        if "masks" not in self.include:
            return box
        try:
            parts = [self.numbers(values, ["outline"] * len(values)) for values in polygons]
        except UnreadableError as error:
            return with_fault(box, Code.MASK_UNREADABLE, error.problem, error.remedy)
        return replace(box, mask=Mask.from_polygons(parts))

    def ellipse(
        self, label: str, values: Sequence[Any], at: Place, turn: object = None, *, radians: bool = False
    ) -> Box:
        """Takes a centre and two radii. However it is turned, its upright box fits it, so that is no fault."""
        upright = self.read("radii", label, values, at)
        box, angle = self._angle(upright, turn, radians=radians)
        if box.fault:
            return box
        if angle and "rotation" in self.include:  # The box then encloses the corners, as every other does.
            box = replace(self.rotated(upright, turn, radians=radians), fault=None)
        elif angle:
            x, y, a, b = _centre_and_radii(upright)
            cos, sin = math.cos(angle), math.sin(angle)
            across, down = math.hypot(a * cos, b * sin), math.hypot(a * sin, b * cos)
            box = _around(box, (x - across, y - down, x + across, y + down), angle)
        if "masks" in self.include:
            box = replace(box, mask=Mask.from_polygons([ellipse_outline(*_centre_and_radii(upright), angle)]))
        return box

    def rotated(self, upright: Box, angle: object, *, radians: bool = False) -> Box:
        """Returns the box around a rectangle that is turned clockwise about its centre, with its corners."""
        box, turn = self._angle(upright, angle, radians=radians)
        if not turn:
            return box
        x, y, a, b = _centre_and_radii(box)
        cos, sin = abs(math.cos(turn)), abs(math.sin(turn))
        across, down = a * cos + b * sin, a * sin + b * cos
        fault = Fault(Code.BOX_ROTATED, f"The box is turned by {math.degrees(turn):.4g} degrees.")
        return replace(_around(box, (x - across, y - down, x + across, y + down), turn), fault=fault)

    def quadrilateral(self, label: str, values: Sequence[Any], at: Place) -> Box:
        """Returns the box around the four corners of a rotated box, with those corners if it is not upright."""
        if len(values) != 8:
            return faulty(label, at, Code.BOX_UNREADABLE, f"The rotated box has {len(values)} numbers, not 8.")
        box = self.polygon(label, values, at)
        corners = () if box.fault else tuple(self.numbers(values, ("x", "y") * 4))
        if all(len({round(value, 2) for value in corners[axis::2]}) <= 2 for axis in (0, 1)):  # Tools round.
            return box
        return replace(box, corners=corners, fault=Fault(Code.BOX_ROTATED, "The rectangle's sides are not upright."))

    def _angle(self, box: Box, angle: object, *, radians: bool) -> tuple[Box, float]:
        """Returns the box, or one with a fault, and its angle in radians. That is 0 if there is nothing to turn."""
        if box.fault or angle in (None, "", 0):
            return box, 0
        if (amount := finite_or_none(angle, "," if "," in text_of(angle) else None)) is None:
            return faulty(box.label, box.at, Code.BOX_UNREADABLE, f"The box's angle {quoted(angle)} is no number."), 0
        degrees = math.degrees(amount % math.tau) if radians else amount
        is_upright = abs(math.remainder(degrees, 180)) < 1e-3  # Half a turn leaves it so, and tools round.
        return box, 0 if is_upright else math.radians(degrees)

    def numbers(self, values: Sequence[Any], names: Sequence[str]) -> list[float]:
        """Returns a number for each name, or raises UnreadableError with a message that names the bad one."""
        if len(values) != len(names):
            raise UnreadableError(f"The box has {len(values)} values, not {len(names)}.")
        if self.decimal != ",":
            try:
                return list(map(float, values))  # Nearly always; the rest is for other spellings and messages.
            except (TypeError, ValueError, OverflowError):
                pass
        numbers = []
        for name, value in zip(names, values, strict=True):
            try:
                numbers.append(number_of(value, self.decimal))
            except UnreadableError as error:
                raise UnreadableError(f"The box's {name} {error.problem}.", error.remedy) from None
        return numbers


def _centre_and_radii(box: Box) -> Corners:
    x, y = (box.xmin + box.xmax) / 2, (box.ymin + box.ymax) / 2
    return x, y, abs(box.xmax - x), abs(box.ymax - y)


def _around(upright: Box, bounds: Corners, angle: float) -> Box:
    """Returns the box with these bounds, and with the corners that it has once it is turned."""
    x, y, a, b = _centre_and_radii(upright)
    corners = turned_points(geometry.four_points((-a, -b, a, b)), angle, x, y)
    xmin, ymin, xmax, ymax = bounds
    shape_hash = hash((a, b, round(math.degrees(angle), 9) % 180))
    return replace(upright, xmin=xmin, ymin=ymin, xmax=xmax, ymax=ymax, corners=corners, shape_hash=shape_hash)


def _box(label: str, xmin: float, ymin: float, xmax: float, ymax: float, at: Place) -> Box:
    return Box(label, xmin, ymin, xmax, ymax, at) if label else Box("", xmin, ymin, xmax, ymax, at, fault=_NO_CLASS)
