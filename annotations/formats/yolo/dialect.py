"""Decides what the numbers in a source's YOLO lines mean. One line seldom tells, so all are counted first.

After the class, a line has a box or an outline. Keypoints may follow a box, and a score and a track's id either.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from boxwright.annotations.formats.yolo.clues import ORDER
from boxwright.annotations.orders import ORDERS, order_choices, require_order
from boxwright.annotations.text import UnreadableError
from boxwright.schemas.fragments import Clue
from boxwright.schemas.remedies import source_option
from boxwright.schemas.shapes import ShapeKind

_NEARLY_ALL = 0.8
_MANY_LENGTHS, _MANY_LINES = 3, 10
_MANY_VALUES = 16  # A path through so many keypoints nearly always crosses itself.


class Shape(Enum):
    BOX = auto()
    OUTLINE = auto()


class Dialect(NamedTuple):
    shapes: Mapping[int, Shape] = {}  # By the number of values after the class, above four. Any other is unreadable.
    after_outline: int = 0  # How many values after an outline are a score or an id.
    order: str = ORDER
    normalized: bool = True
    with_keypoints: tuple[int, ...] = ()  # The numbers of values at which keypoints follow the box.

    @property
    def kinds(self) -> tuple[ShapeKind, ...]:
        """Returns what the lines hold beside boxes. Only their four points mark rotated boxes."""
        lengths = {count - self.after_outline for count, shape in self.shapes.items() if shape is Shape.OUTLINE}
        outlines: tuple[ShapeKind, ...] = ("rotation",) if lengths == {8} else ("masks",) if lengths else ()
        return (*outlines, "keypoints") if self.with_keypoints else outlines


def settle_dialect(
    clues: Counter[Clue], options: Mapping[str, Any], include: Collection[ShapeKind] = (), *, has_keypoints: bool
) -> Dialect:
    """Raises UnreadableError if the lines could mean two things, and neither an option nor `include` says which."""
    lines = {int(count): amount for (kind, count), amount in clues.items() if kind == "lines"}
    in_pixels = sum(clues["pixels", count] for count in lines) > _NEARLY_ALL * sum(lines.values())
    if "bbox_order" not in options:
        if in_pixels:
            problem = "Its numbers are pixels, and YOLO's are fractions of the picture, so their order is not known."
            raise UnreadableError(problem, order_choices(list(ORDERS)))
        require_order(ORDER, clues)
    long = {count: amount for count, amount in lines.items() if count > 4}
    if (given := options.get("shape") or ("box" if has_keypoints else None)) is not None:
        shapes = {count: Shape[given.upper()] if count > 5 else Shape.BOX for count in long}
    else:
        shapes = _shapes(clues, long, in_pixels, include)
    outlines = [count for count, shape in shapes.items() if shape is Shape.OUTLINE]
    after_outline = _values_after_outline(clues, outlines, wants_points="masks" in include or "rotation" in include)
    shapes = {n: shape for n, shape in shapes.items() if shape is Shape.BOX or _has_points(n - after_outline)}
    boxes = sorted(count for count, shape in shapes.items() if shape is Shape.BOX and count > 5)
    # Two values after a box are more often a score and an id than one keypoint.
    with_keypoints = tuple(n for n in boxes if n > 6 or has_keypoints or 2 * clues["marked", n] < lines[n])
    return Dialect(shapes, after_outline, options.get("bbox_order", ORDER), not in_pixels, with_keypoints)


def _shapes(
    clues: Counter[Clue], lines: Mapping[int, int], in_pixels: bool, include: Collection[ShapeKind]
) -> dict[int, Shape]:
    def share(kind: str, *counts: int) -> float:
        return sum(clues[kind, count] for count in counts) / sum(lines[count] for count in counts)

    # A fifth value that is often neither a score nor an id may be an angle, in every line.
    boxes = [count for count in lines if count == 5 and share("marked", 5) > 0.9 and share("score first", 5) < 0.1]
    boxes += [count for count in lines if clues["no outline", count] and share("like a box", count) >= 0.5]
    shapes = dict.fromkeys(boxes, Shape.BOX)
    if not (others := [count for count in lines if count > 5 and count not in shapes]):
        return shapes
    if share("marked", *others) > 0.9:
        return shapes | dict.fromkeys(others, Shape.BOX)
    unlike_boxes = share("like a box", *others) < _NEARLY_ALL and not in_pixels
    are_many = sum(map(lines.__getitem__, others)) >= _MANY_LINES
    varied = len(others) >= _MANY_LENGTHS and are_many
    starts_with_a_box = share("box", *others) > 0.9 and share("size apart", *others) > 0.5
    if ((unlike_boxes or varied) and not starts_with_a_box) or share("convex", *others) > 0.9:
        return shapes | dict.fromkeys(others, Shape.OUTLINE)
    # What the user includes decides a doubt, unless the lines speak against it.
    is_crossed = share("crossed", *others) > 0.5
    is_traced = max(others) >= _MANY_VALUES and not is_crossed
    wants_outlines = "masks" in include or ("rotation" in include and others == [8])
    if "keypoints" in include and not wants_outlines and share("box", *others) > 0.9 and not is_traced:
        return shapes | dict.fromkeys(others, Shape.BOX)
    unlike_outlines = starts_with_a_box or is_crossed or (are_many and not is_traced)
    if wants_outlines and "keypoints" not in include and not unlike_outlines:
        return shapes | dict.fromkeys(others, Shape.OUTLINE)
    raise UnreadableError(
        f"Its lines of {others[0]} numbers could be outlines as well as boxes with keypoints.",
        f"Use {source_option('shape', 'box')} for boxes with keypoints or landmarks, "
        f"or {source_option('shape', 'outline')} for outlines.",
    )


def _values_after_outline(clues: Counter[Clue], counts: Sequence[int], *, wants_points: bool) -> int:
    total = sum(clues["lines", count] for count in counts)
    if counts and all(count >= 8 and clues["tracked", count] == clues["lines", count] for count in counts):
        is_a_corner = total < 3 and counts == [8]
        # A last value of 1 may be the first track's id, or the y of a point on the lower edge.
        may_be_points = not any(count % 2 or clues["past the edge", count] for count in counts)
        if is_a_corner or (wants_points and may_be_points and (total < _MANY_LINES or counts == [8])):
            return 0
        return 1 if counts[0] % 2 else 2
    return int(total > 1 and all(count % 2 for count in counts))


def _has_points(count: int) -> bool:
    return count >= 6 and count % 2 == 0
