"""Tests the assumed order of a box's four numbers against a file's own values, because tools disagree on it."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from boxwright.annotations.text import UnreadableError
from boxwright.schemas.fragments import Clue
from boxwright.schemas.remedies import source_option

ORDERS = {"xywh": "top left corner, width and height", "xyxy": "corners", "cxcywh": "centre, width and height"}
ORDER_OPTION = {"type": "string", "enum": list(ORDERS)}
UNKNOWN_SIZE = math.inf, math.inf

Corners = tuple[float, float, float, float]

_OVERSHOOT = 0.02  # Of the picture's side. Sound boxes pass the edge by this much.


def corners_in(order: str, numbers: Sequence[float]) -> Corners:
    a, b, c, d = numbers
    if order == "xyxy":
        return a, b, c, d
    if order == "radii":
        return a - c, b - d, a + c, b + d
    return (a, b, a + c, b + d) if order == "xywh" else (a - c / 2, b - d / 2, a + c / 2, b + d / 2)


def fits(corners: Corners, size: tuple[float, float]) -> bool:
    """Returns whether these are the corners of a box that lies in a picture of this size, give or take a little."""
    x0, y0, x1, y1 = corners
    width, height = size
    across, down = _OVERSHOOT * min(width, 2 * x1), _OVERSHOOT * min(height, 2 * y1)
    return -across <= x0 < x1 <= width + across and -down <= y0 < y1 <= height + down


def order_clues(
    assumed: str,
    numbers: Sequence[float],
    size: tuple[float, float],
    bounds: Corners | None = None,
    area: float | None = None,
) -> Iterator[Clue]:
    """Yields what one box says of the order. Its outline's `bounds` and its `area` count where the file has them."""
    yield "boxes", ""
    for order in ORDERS:
        if not fits(corners_in(order, numbers), size):
            yield "misfits", order
    if not bounds and area is None:
        return
    readings = {order: corners_in(order, numbers) for order in ORDERS}
    agreeing = [order for order, corners in readings.items() if _agrees(corners, bounds, area)]
    if bounds and not _holds_centre(readings[assumed], bounds):
        yield "misses its outline", ""
    if assumed not in agreeing:
        yield from (("agrees", order) for order in agreeing)


def require_order(assumed: str, clues: Counter[Clue]) -> None:
    """Raises UnreadableError if the boxes speak for another order."""
    boxes = clues["boxes", ""]
    others = [order for order in ORDERS if order != assumed]
    if rivals := [order for order in others if clues["agrees", order] > boxes / 4]:
        reason = "Their outlines or areas fit"
    elif clues["misfits", assumed] >= max(3, boxes * 0.3):
        rivals = [order for order in others if clues["misfits", order] <= boxes * 0.02]
        reason = f"As such, {clues['misfits', assumed] / boxes:.0%} of them leave their picture. All of them fit as"
    if rivals:
        problem = f"Its boxes should be {ORDERS[assumed]}. {reason} {' or '.join(map(ORDERS.__getitem__, rivals))}."
        raise UnreadableError(problem, order_choices([*rivals, assumed]))


def order_choices(orders: Sequence[str]) -> str:
    """Returns a remedy with the setting for each reading."""
    choices = (f"{source_option('bbox_order', order)} for {ORDERS[order]}" for order in orders)
    return f"Use {'; or '.join(choices)}."


def _holds_centre(box: Corners, bounds: Corners) -> bool:
    return box[0] <= (bounds[0] + bounds[2]) / 2 <= box[2] and box[1] <= (bounds[1] + bounds[3]) / 2 <= box[3]


def _agrees(corners: Corners, bounds: Corners | None, area: float | None) -> bool:
    width, height = corners[2] - corners[0], corners[3] - corners[1]
    if width <= 0 or height <= 0:
        return False
    if bounds:
        return all(abs(a - b) <= 1 + 0.02 * max(width, height) for a, b in zip(corners, bounds, strict=True))
    return area is not None and math.isclose(area, width * height, rel_tol=0.001)
