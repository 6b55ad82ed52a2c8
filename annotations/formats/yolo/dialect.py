"""Decides what the numbers in a source's YOLO lines mean. One line seldom tells, so all are counted first.

After the class, a line has a box or an outline. Keypoints may follow a box, and a score and a track's id either.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from boxwright.annotations.orders import ORDERS, corners_in, fits, order_choices, order_clues, require_order
from boxwright.annotations.text import UnreadableError
from boxwright.schemas.fragments import Clue
from boxwright.schemas.remedies import source_option

ORDER = "cxcywh"

_WHOLE_PICTURE = 1.0, 1.0
_NOT_MARKED = 0, -1  # The coordinates of a keypoint that nobody placed.
_NEARLY_ALL = 0.8
_MANY_LENGTHS, _MANY_LINES = 3, 10


class Shape(Enum):
    BOX = auto()
    OUTLINE = auto()


class Dialect(NamedTuple):
    shapes: Mapping[int, Shape] = {}  # By the number of values after the class, above four. Any other is unreadable.
    after_outline: int = 0  # How many values after an outline are a score or an id.
    order: str = ORDER
    normalized: bool = True


def line_clues(values: Sequence[float], written: Sequence[str]) -> Iterator[Clue]:
    """Yields what the finite numbers after one line's class look like."""
    count = len(values)
    yield "lines", count
    if max(values[:4]) > 2:
        yield "pixels", count
    elif count <= 5:
        yield from order_clues(ORDER, values[:4], _WHOLE_PICTURE)
    if count == 5:
        is_score_or_id = 0 <= values[4] <= 1 or written[4].isdecimal()
        yield from [("marked", count)] * is_score_or_id
        yield from [("score first", count)] * (_is_box(values[1:]) and not _is_box(values))
    elif count > 5:
        yield from ((kind, count) for kind, is_so in _shape_clues(values, written).items() if is_so)


def _shape_clues(values: Sequence[float], written: Sequence[str]) -> dict[str, bool]:
    """Returns what speaks for a box, and what for an outline, in a line that is long enough for either."""
    rest, is_box = values[4:], _is_box(values)
    ids = [word.removeprefix("-").isdecimal() for word in written[-2:]]
    scores = [0 <= value <= 1 for value in values[-2:]]
    score_and_id = len(rest) == 2 and ((scores[0] and ids[1]) or (ids[0] and scores[1]))
    marked = score_and_id or _has_visibilities(rest)
    return {
        "box": is_box,
        "marked": marked and is_box,
        "like a box": is_box and (marked or _are_keypoints(rest, values)),
        "no outline": (marked and max(rest) >= 2) or rest.count(-1) >= 2,
        "size apart": _has_size_apart(values),
        "tracked": scores[0] and ids[1] and values[-1] >= 1,
        "convex": _is_convex(values[: len(values) // 2 * 2]),
    }


def settle_dialect(clues: Counter[Clue], options: Mapping[str, Any], *, has_keypoints: bool) -> Dialect:
    """Raises UnreadableError if the lines could mean two things, and no option says which."""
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
        shapes = _shapes(clues, long, in_pixels)
    outlines = [count for count, shape in shapes.items() if shape is Shape.OUTLINE]
    after_outline = _values_after_outline(clues, outlines)
    shapes = {n: shape for n, shape in shapes.items() if shape is Shape.BOX or _has_points(n - after_outline)}
    return Dialect(shapes, after_outline, options.get("bbox_order", ORDER), not in_pixels)


def _shapes(clues: Counter[Clue], lines: Mapping[int, int], in_pixels: bool) -> dict[int, Shape]:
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
    varied = len(others) >= _MANY_LENGTHS and sum(map(lines.__getitem__, others)) >= _MANY_LINES
    starts_with_a_box = share("box", *others) > 0.9 and share("size apart", *others) > 0.5
    if ((unlike_boxes or varied) and not starts_with_a_box) or share("convex", *others) > 0.9:
        return shapes | dict.fromkeys(others, Shape.OUTLINE)
    raise UnreadableError(
        f"Its lines of {others[0]} numbers could be outlines as well as boxes with keypoints.",
        f"Use {source_option('shape', 'box')} for boxes with keypoints or landmarks, "
        f"or {source_option('shape', 'outline')} for outlines.",
    )


def _values_after_outline(clues: Counter[Clue], counts: Sequence[int]) -> int:
    if counts and all(count >= 8 and clues["tracked", count] == clues["lines", count] for count in counts):
        is_a_corner = sum(clues["lines", count] for count in counts) < 3 and counts == [8]
        return 0 if is_a_corner else 1 if counts[0] % 2 else 2
    return int(sum(clues["lines", count] for count in counts) > 1 and all(count % 2 for count in counts))


def _has_points(count: int) -> bool:
    return count >= 6 and count % 2 == 0


def _is_box(values: Sequence[float]) -> bool:
    x0, y0, x1, y1 = corners_in(ORDER, values[:4])
    return fits((x0 + 0.03, y0 + 0.03, x1 + 0.03, y1 + 0.03), (1.06, 1.06))


def _has_visibilities(rest: Sequence[float]) -> bool:
    """Returns whether every third value is a keypoint's 0, 1 or 2. Only with a 2 may a score and an id follow."""
    marks = set(rest[2::3])
    return bool(marks) and marks <= {-1, 0, 1, 2} and (len(rest) % 3 == 0 or 2 in marks)


def _are_keypoints(rest: Sequence[float], values: Sequence[float]) -> bool:
    """Returns whether most of the points lie in or near the box, as pairs or with a confidence after each."""
    x, y, width, height = values[:4]
    for step in (2, 3):
        points = [point for point in zip(rest[::step], rest[1::step], strict=False) if point[0] not in _NOT_MARKED]
        near = sum(abs(px - x) <= 0.7 * width and abs(py - y) <= 0.7 * height for px, py in points)
        if near >= 0.7 * len(points):
            return True
    return False


def _has_size_apart(values: Sequence[float]) -> bool:
    """Returns whether the second pair lies far from three or more others, as a box's size does."""
    for axis in (0, 1) if len(values) >= 8 else ():
        others = [values[axis], *values[4 + axis :: 2]]
        if abs(values[2 + axis] - (max(others) + min(others)) / 2) > max(others) - min(others):
            return True
    return False


def _is_convex(values: Sequence[float]) -> bool:
    """Returns whether four or more points form a convex shape, as a box and its keypoints hardly ever do."""
    points = [complex(x, y) for x, y in zip(values[::2], values[1::2], strict=True)]
    sides = [side for a, b in zip(points, [*points[1:], points[0]], strict=True) if (side := b - a)]
    if len(sides) < 4:
        return False
    turns = [math.atan2((b / a).imag, (b / a).real) for a, b in zip(sides, [*sides[1:], sides[0]], strict=True)]
    return math.isclose(sum(map(abs, turns)), math.tau, rel_tol=0.01)
