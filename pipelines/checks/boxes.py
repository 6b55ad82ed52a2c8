"""Checks an image's boxes against its picture."""

import math
from collections.abc import Callable
from typing import NamedTuple

from boxwright.annotations.boxes import LARGEST_FRACTION, is_like_fractions
from boxwright.schemas import geometry
from boxwright.schemas.config import Labels
from boxwright.schemas.findings import Action, Code, Fault
from boxwright.schemas.geometry import Corners, Transform
from boxwright.schemas.objects import Box, CheckedBox, unchanged_values
from boxwright.schemas.summary import DrawnBox
from boxwright.schemas.text import quoted

_LARGEST_FLOAT32 = 3.4e38
_REPAIRS = frozenset({Action.SWAP, Action.CLIP, Action.ENCLOSE, Action.FIX, Action.NOTE})


class Frame(NamedTuple):
    """The pixels that one annotation's boxes were drawn on: the stored ones, or the upright ones."""

    transform: Transform  # From these pixels to the record's.
    scale_x: float = 1  # From the annotation's units to these pixels.
    scale_y: float = 1

    def pixels(self, box: Box) -> Corners:
        across, down = self.transform[:2] if box.normalized else (self.scale_x, self.scale_y)
        return box.xmin * across, box.ymin * down, box.xmax * across, box.ymax * down

    def drawn(self, box: Box) -> tuple[DrawnBox, ...]:
        """Returns the box as it was annotated, for the report, or nothing if it cannot be drawn."""
        corners = self.transform.fractions(self.pixels(box))
        drawable = math.isfinite(sum(corners)) and (box.fault is None or any(corners))
        return (DrawnBox(box.label, *corners),) if drawable else ()


Report = Callable[[Fault, Box], Action]


class BoxChecker:
    """Gathers the boxes of one image that can be stored."""

    def __init__(self, labels: Labels) -> None:
        self._labels = labels
        self._seen: dict[tuple[str, Corners], set[int]] = {}  # The hashes of the shapes that each box encloses.
        self.kept: list[CheckedBox] = []
        self.ignored = 0  # Left out on purpose.
        self.faulty = 0

    def check(self, boxes: tuple[Box, ...], frame: Frame, report: Report) -> None:
        area_scale = frame.transform.area_scale
        for box in boxes:
            label = self._label(box)
            if label is None:
                self.ignored += 1
            elif checked := self._checked(box, label, frame, area_scale, report):
                self.kept.append(checked)
            else:
                self.faulty += 1

    def _label(self, box: Box) -> str | None:
        if box.fault and box.fault.code is Code.LABEL_UNKNOWN:  # It may well be a class that `keep` names.
            return None if box.label in self._labels.ignore else box.label
        return box.label and self._labels.resolve(box.label)

    def _checked(self, box: Box, label: str, frame: Frame, area_scale: float, report: Report) -> CheckedBox | None:
        if box.fault and report(box.fault, box) not in _REPAIRS:
            return None
        if not label:
            report(Fault(Code.BOX_UNREADABLE, f"{_described(box)} has no class."), box)
            return None
        if self._labels.map is not None and label not in self._labels.map:
            report(Fault(Code.LABEL_UNKNOWN, f"The class {quoted(label)} is not in labels.map."), box)
            return None
        transform, scale_x, scale_y = frame
        width, height = transform.width, transform.height
        if box.xmax <= LARGEST_FRACTION and not box.normalized and scale_x < 2 < width and is_like_fractions(box):
            problem = f"{_described(box)} lies between 0 and 1, and its file counts in pixels."
            report(Fault(Code.BOX_UNREADABLE, problem), box)
            return None
        x0, y0, x1, y1 = corners = frame.pixels(box)
        if not (0 <= x0 < x1 <= width and 0 <= y0 < y1 <= height):
            if (repaired := _repaired(box, corners, frame, report)) is None:
                return None
            x0, y0, x1, y1 = corners = repaired
        fractions = geometry.as_float32(transform.fractions(corners))
        if not (fractions[0] < fractions[2] and fractions[1] < fractions[3]):
            report(Fault(Code.BOX_EMPTY, f"{_described(box)} has no area inside the picture."), box)
            return None
        shapes = self._seen.setdefault((label, fractions), set())
        if shapes and (not box.shape_hash or 0 in shapes or box.shape_hash in shapes):
            fault = Fault(Code.BOX_DUPLICATE, f"{_described(box)} is annotated twice.")
            if report(fault, box) not in _REPAIRS:
                return None
        shapes.add(box.shape_hash)
        area = math.nan if box.area is None else box.area * scale_x * scale_y * area_scale
        if not 0 <= area < _LARGEST_FLOAT32:
            area = (x1 - x0) * (y1 - y0) * area_scale
        return CheckedBox(label, *fractions, area, *unchanged_values(box))


def _repaired(box: Box, corners: Corners, frame: Frame, report: Report) -> Corners | None:
    """Reports what is wrong with a box. Returns its corners inside the picture, or None if the policy drops it."""

    def repairs(code: Code, problem: str) -> bool:
        return report(Fault(code, f"{_described(box)} {problem}."), box) in _REPAIRS

    size = width, height = frame.transform[:2]
    picture = f"the picture of {width} × {height}"
    if not all(map(math.isfinite, corners)):
        repairs(Code.BOX_UNREADABLE, "has a corner that is not a finite number")
        return None
    if corners != geometry.ordered(corners) and not repairs(Code.BOX_INVERTED, "has a minimum above its maximum"):
        return None
    x0, y0, x1, y1 = corners = geometry.ordered(corners)
    if x0 == x1 or y0 == y1:
        repairs(Code.BOX_EMPTY, "has no area")
        return None
    share, overshoot = geometry.share_inside(corners, *size), geometry.overshoot(corners, *size)
    if share < 0.5:
        kept = repairs(Code.BOX_OUTSIDE, f"lies only {math.floor(share * 100)}% inside {picture}")
    else:
        kept = overshoot < 1 or repairs(Code.BOX_CLIPPED, f"reaches {overshoot:.4g} px past {picture}")
    return geometry.clipped(corners, *size) if kept else None


def _described(box: Box) -> str:
    label = f" {quoted(box.label)}" if box.label else ""
    return f"The box{label} from ({box.xmin:.8g}, {box.ymin:.8g}) to ({box.xmax:.8g}, {box.ymax:.8g})"
