"""Tells what the numbers in one YOLO line look like: a box, keypoints, an outline, a score or a track's id."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

from boxwright.annotations.orders import corners_in, fits, order_clues
from boxwright.schemas.fragments import Clue

ORDER = "cxcywh"

_WHOLE_PICTURE = 1.0, 1.0
_NOT_MARKED = 0, -1  # The coordinates of a keypoint that nobody placed.
_VALUES_TRACED = 32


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


def crossing_clues(values: Sequence[float]) -> Iterator[Clue]:
    """Yields a clue if the line starts with a box, and a path through its first points crosses itself."""

    def divides(side: tuple[complex, complex], ends: tuple[complex, complex]) -> bool:
        one, other = (((side[1] - side[0]).conjugate() * (end - side[0])).imag for end in ends)
        return one * other < 0

    if len(values) >= 8 and _is_box(values):
        sides = pairwise(map(complex, values[:_VALUES_TRACED:2], values[1:_VALUES_TRACED:2]))
        if any(divides(a, b) and divides(b, a) for a, b in combinations(sides, 2)):
            yield "crossed", len(values)


def _shape_clues(values: Sequence[float], written: Sequence[str]) -> dict[str, bool]:
    """Returns what speaks for a box, and what for an outline, in a line that is long enough for either."""
    rest, is_box = values[4:], _is_box(values)
    ids = [word.removeprefix("-").isdecimal() for word in written[-2:]]
    scores = [0 <= value <= 1 for value in values[-2:]]
    score_and_id = len(rest) == 2 and ((scores[0] and ids[1]) or (ids[0] and scores[1]))
    marked = score_and_id or has_visibilities(rest)
    return {
        "box": is_box,
        "marked": marked and is_box,
        "like a box": is_box and (marked or any(share_near_box(values, step) >= 0.7 for step in (2, 3))),
        "no outline": (marked and max(rest) >= 2) or rest.count(-1) >= 2,
        "size apart": _has_size_apart(values),
        "tracked": scores[0] and ids[1] and values[-1] >= 1,
        "past the edge": values[-1] >= 2,
        "convex": _is_convex(values[: len(values) // 2 * 2]),
    }


def _is_box(values: Sequence[float]) -> bool:
    x0, y0, x1, y1 = corners_in(ORDER, values[:4])
    return fits((x0 + 0.03, y0 + 0.03, x1 + 0.03, y1 + 0.03), (1.06, 1.06))


def has_visibilities(rest: Sequence[float]) -> bool:
    """Returns whether every third value is a keypoint's 0, 1 or 2. Only with a 2 may a score and an id follow."""
    marks = set(rest[2::3])
    return bool(marks) and marks <= {-1, 0, 1, 2} and (len(rest) % 3 == 0 or 2 in marks)


def share_near_box(values: Sequence[float], step: int) -> float:
    """Returns the share of the points after a box that lie in or near it, if each takes `step` values."""
    x, y, width, height = values[:4]
    points = [point for point in zip(values[4::step], values[5::step], strict=False) if point[0] not in _NOT_MARKED]
    near = sum(abs(px - x) <= 0.7 * width and abs(py - y) <= 0.7 * height for px, py in points)
    return near / len(points) if points else 1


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
