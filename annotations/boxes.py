"""Makes boxes from the shapes that formats describe. A shape that cannot be read gives a box with a fault."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec.structs import replace

from boxwright.annotations.orders import corners_in
from boxwright.annotations.text import UnreadableError
from boxwright.annotations.values import finite_or_none, number_of, text_of
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.fragments import Note
from boxwright.schemas.objects import Box
from boxwright.schemas.remedies import source_option
from boxwright.schemas.text import quoted

Place = int | str | None

BOXES_ONLY = Note("Masks, outlines and keypoints were left out: records hold boxes only.")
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

    def __init__(self, decimal: str | None = None) -> None:
        self.decimal = decimal

    def size(self, width: object, height: object) -> tuple[float, float]:
        """Returns a declared image size, with 0 for what is absent or unreadable."""
        return finite_or_none(width, self.decimal) or 0.0, finite_or_none(height, self.decimal) or 0.0

    def read(self, order: str, label: str, values: Sequence[Any], at: Place) -> Box:
        """Returns the box of four numbers. `order` is one of `orders.ORDERS`, or `radii` for a centre and two radii."""
        try:
            return _box(label, *corners_in(order, self._numbers(values, _NUMBER_NAMES[order])), at)
        except UnreadableError as error:
            return faulty(label, at, Code.BOX_UNREADABLE, error.problem, error.remedy)

    def polygon(self, label: str, values: Sequence[Any], at: Place) -> Box:
        """Returns the box around the points x1, y1, x2, y2 and so on."""
        if not values:
            return shapeless(label, at, "has no points")
        if len(values) % 2:
            return faulty(label, at, Code.BOX_UNREADABLE, f"The outline has {len(values)} numbers, not pairs.")
        try:
            numbers = self._numbers(values, ("x", "y") * (len(values) // 2))
        except UnreadableError as error:
            return faulty(label, at, Code.BOX_UNREADABLE, error.problem, error.remedy)
        if not math.isfinite(total := sum(numbers)):  # min and max would hide a NaN.
            return faulty(label, at, Code.BOX_UNREADABLE, f"The outline has a point at {total}.")
        xs, ys = numbers[::2], numbers[1::2]
        box = _box(label, min(xs), min(ys), max(xs), max(ys), at)
        points = frozenset(zip(xs, ys, strict=True))
        is_rectangle = all(x in (box.xmin, box.xmax) and y in (box.ymin, box.ymax) for x, y in points)
        return box if is_rectangle and len(points) != 3 else replace(box, shape_hash=hash(points))

    def rotated(self, box: Box, angle: object, *, radians: bool = False, oval: bool = False) -> Box:
        """Returns the box around a rectangle or an ellipse that is turned about its centre."""
        if box.fault or angle in (None, "", 0):
            return box
        if (amount := finite_or_none(angle, "," if "," in text_of(angle) else None)) is None:
            return faulty(box.label, box.at, Code.BOX_UNREADABLE, f"The box's angle {quoted(angle)} is no number.")
        degrees = math.degrees(amount % math.tau) if radians else amount
        if abs(math.remainder(degrees, 180)) < 1e-3:  # Half a turn leaves it upright, and tools round.
            return box
        cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
        x, y = (box.xmin + box.xmax) / 2, (box.ymin + box.ymax) / 2
        a, b = abs(box.xmax - x), abs(box.ymax - y)
        if oval:  # Its enclosing box is as tight as an upright ellipse's, so nothing is lost.
            across, down, fault = math.hypot(a * cos, b * sin), math.hypot(a * sin, b * cos), None
        else:
            across, down = a * cos + b * sin, a * sin + b * cos
            fault = Fault(Code.BOX_ROTATED, f"The box is turned by {degrees:.4g} degrees.")
        enclosing = replace(box, xmin=x - across, ymin=y - down, xmax=x + across, ymax=y + down)
        return replace(enclosing, fault=fault, shape_hash=hash((a, b, degrees % 180)))

    def _numbers(self, values: Sequence[Any], names: Sequence[str]) -> list[float]:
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


def _box(label: str, xmin: float, ymin: float, xmax: float, ymax: float, at: Place) -> Box:
    return Box(label, xmin, ymin, xmax, ymax, at) if label else Box("", xmin, ymin, xmax, ymax, at, fault=_NO_CLASS)
