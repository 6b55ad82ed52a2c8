"""What changed among the boxes of one image. Boxes have no ids, so they are paired by what they have in common."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from operator import attrgetter
from typing import Literal

import numpy as np
from msgspec import Struct, field

from boxwright.dataset.sameness import DETAIL_NAMES, ComparedBox
from boxwright.schemas.text import quoted

_SAME_OBJECT = 0.5  # The IoU from which two boxes of different classes are taken for one object.


class ShownBox(Struct, frozen=True):
    label: str = field(name="class")
    box: tuple[float, ...]  # xmin, ymin, xmax, ymax in pixels.

    def describe(self) -> str:
        return f"{quoted(self.label)} [{', '.join(f'{corner:.10g}' for corner in self.box)}]"


class BoxChange(Struct, frozen=True):
    change: Literal["added", "removed", "reclassified", "moved", "edited"]  # The first of these that applies.
    before: ShownBox | None
    after: ShownBox | None
    fields: tuple[str, ...] = ()  # All that differ: `class`, `box`, and the names of flags and shapes.

    def describe(self) -> str:
        sides = [side.describe() for side in (self.before, self.after) if side]
        others = [name for name in self.fields if name not in ("class", "box")]
        return f"{self.change:<13} {' -> '.join(dict.fromkeys(sides))}" + f" ({', '.join(others)})" * bool(others)


def box_changes(before: Sequence[ComparedBox], after: Sequence[ComparedBox]) -> list[BoxChange]:
    """Pairs equal boxes first, then those in the same place, and then those that overlap most."""
    old, new, pairs = dict(enumerate(before)), dict(enumerate(after)), []
    for key in (attrgetter("content"), attrgetter("corners", "label"), attrgetter("corners")):
        pairs += [(old.pop(one), new.pop(other)) for one, other in _equal(old, new, key)]
    for one, other in _overlapping(old, new) if old and new else ():
        if one in old and other in new:
            pairs.append((old.pop(one), new.pop(other)))
    return [
        *(BoxChange("added", None, _shown(box)) for box in new.values()),
        *(BoxChange("removed", _shown(box), None) for box in old.values()),
        *(_change(one, other) for one, other in sorted(pairs) if one.content != other.content),
    ]


def _equal(
    old: dict[int, ComparedBox], new: dict[int, ComparedBox], key: Callable[[ComparedBox], Hashable]
) -> list[tuple[int, int]]:
    waiting: dict[Hashable, deque[int]] = defaultdict(deque)
    for number, box in new.items():
        waiting[key(box)].append(number)
    return [(number, waiting[key(box)].popleft()) for number, box in old.items() if waiting[key(box)]]


def _overlapping(old: dict[int, ComparedBox], new: dict[int, ComparedBox]) -> list[tuple[int, int]]:
    """Returns the pairs that may be one object, the likeliest first."""
    import shapely  # It is slow to import, and most comparisons end sooner.

    ours, theirs = (shapely.box(*np.array([box.corners for box in side.values()]).T) for side in (old, new))
    rows, columns = shapely.STRtree(theirs).query(ours)
    shared = shapely.area(shapely.intersection(ours[rows], theirs[columns]))
    union = shapely.area(ours[rows]) + shapely.area(theirs[columns]) - shared
    numbers = np.array(list(old))[rows].tolist(), np.array(list(new))[columns].tolist()
    ious = {
        pair: both / either
        for both, either, pair in zip(shared, union, zip(*numbers, strict=True), strict=True)
        if both
    }
    likely = (pair for pair, iou in ious.items() if iou >= _SAME_OBJECT or old[pair[0]].label == new[pair[1]].label)
    return sorted(likely, key=lambda pair: (-ious[pair], pair))


def _change(old: ComparedBox, new: ComparedBox) -> BoxChange:
    values = ((box.label, box.corners, *box.details) for box in (old, new))
    names = "class", "box", *DETAIL_NAMES
    fields = tuple(name for name, one, other in zip(names, *values, strict=True) if one != other)
    if "class" in fields:
        return BoxChange("reclassified", _shown(old), _shown(new), fields)
    return BoxChange("moved" if "box" in fields else "edited", _shown(old), _shown(new), fields)


def _shown(box: ComparedBox) -> ShownBox:
    return ShownBox(box.label, box.pixels)
