"""Checks an image's boxes against its picture."""

import math
from collections.abc import Callable
from functools import partial
from itertools import compress
from operator import attrgetter

from msgspec.structs import replace

from boxwright.annotations.boxes import LARGEST_FRACTION, is_like_fractions
from boxwright.pipelines.checks.frame import Frame
from boxwright.pipelines.checks.shapes import ShapeChecker
from boxwright.schemas import geometry
from boxwright.schemas.config import Labels
from boxwright.schemas.findings import RULES, Action, Code, Fault
from boxwright.schemas.geometry import Corners
from boxwright.schemas.limits import SMALLEST_LEARNT_SIDE
from boxwright.schemas.objects import Box, CheckedBox, unchanged_values
from boxwright.schemas.remedies import setting
from boxwright.schemas.shapes import BOX_ATTRIBUTES, Keypoints, ShapeKind
from boxwright.schemas.text import quoted

_LARGEST_FLOAT32 = 3.4e38
_MOST_COMPARED = 100  # Of the objects that share one class and one box.
_ROUNDING = 0.005  # In pixels. Corners are float32 fractions.
_REPAIRS = frozenset({Action.SWAP, Action.CLIP, Action.ENCLOSE, Action.FIX, Action.NOTE})
_shapes_of = attrgetter(*BOX_ATTRIBUTES.values())


Report = Callable[[Fault, Box], Action]


class BoxChecker:
    """Gathers the boxes of one image that can be stored."""

    def __init__(
        self, labels: Labels, include: tuple[ShapeKind, ...] = (), min_side: float = 0, tile_scale: float = 1
    ) -> None:
        """`tile_scale` is the factor by which the image's tiles will be shrunk, after these checks."""
        self._labels, self._include, self._min_side, self._tile_scale = labels, include, min_side, tile_scale
        self._by_box: dict[tuple[str, Corners], list[tuple[int, object, int]]] = {}  # Index, author and `shape_hash`.
        self.kept: list[CheckedBox] = []
        self.ignored = 0  # Left out on purpose.
        self.faulty = 0
        self.small = 0  # Left out by `select.min_box_side`.
        self.shrunk_too_far = 0  # Kept or not.
        self.offered: set[ShapeKind] = set()  # The kinds of shape that the boxes have, included or not.

    def check(
        self, boxes: tuple[Box, ...], frame: Frame, report: Report, author: object = None, labels: Labels | None = None
    ) -> None:
        """`author` stands for the file or the labeller that the boxes come from. `labels` are their source's."""
        area_scale = frame.transform.area_scale
        judges_sides = self._min_side or area_scale * self._tile_scale < 1
        for box in boxes:
            label = _label(box, labels or self._labels)
            if label is None:
                self.ignored += 1
            elif not (checked := self._checked(box, label, frame, area_scale, report)):
                self.faulty += 1
            elif judges_sides and self._is_small(box, checked, frame, report):
                self.small += 1
            else:
                self._keep_once(box, checked, author, report)

    def _is_small(self, box: Box, checked: CheckedBox, frame: Frame, report: Report) -> bool:
        across, down = (side * self._tile_scale for side in frame.transform.size)
        width, height = (checked.xmax - checked.xmin) * across, (checked.ymax - checked.ymin) * down
        side = min(width, height) + _ROUNDING
        # Shrinking is to blame if it took the box below the limit, or halved one that was there already.
        scale = math.sqrt(frame.transform.area_scale) * self._tile_scale
        self.shrunk_too_far += side < SMALLEST_LEARNT_SIDE and (side >= SMALLEST_LEARNT_SIDE * scale or scale <= 0.5)
        if side < self._min_side:
            problem = f"is {width:.3g} × {height:.3g} px in the written picture, with a side below {self._min_side:g}"
            _repairs(box, report, Code.BOX_SMALL, problem)
        return side < self._min_side

    def _checked(self, box: Box, label: str, frame: Frame, area_scale: float, report: Report) -> CheckedBox | None:
        if box.fault and (fault := self._parsers_fault(box, box.fault)) and report(fault, box) not in _REPAIRS:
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
        area = math.nan if box.area is None else box.area * scale_x * scale_y * area_scale
        has_own_area = 0 <= area < _LARGEST_FLOAT32
        area = area if has_own_area else (x1 - x0) * (y1 - y0) * area_scale
        checked = CheckedBox(label, *fractions, area, *unchanged_values(box))
        if self._include or box.mask or box.keypoints or box.corners or box.attributes is not None:
            self.offered.update(compress(BOX_ATTRIBUTES, _shapes_of(box)))
            checker = ShapeChecker(box, corners, frame, partial(_repairs, box, report))
            if (shapes := checker.check(self._include)) is None:
                return None
            checked = replace(checked, **shapes, area=area if has_own_area else checker.mask_area() or area)
        return checked

    def _keep_once(self, box: Box, checked: CheckedBox, author: object, report: Report) -> None:
        """Objects with the same class and box are one, unless a single author gave them different shapes."""
        key = checked.label, (checked.xmin, checked.ymin, checked.xmax, checked.ymax)
        if same_box := self._by_box.setdefault(key, []):
            twins = []
            for index, its_author, its_hash in same_box[:_MOST_COMPARED]:
                earlier = self.kept[index]
                keypoints = _labelled(earlier.keypoints), _labelled(checked.keypoints)
                pairs = (its_hash, box.shape_hash), (earlier.mask, checked.mask), keypoints
                differs = any(one and other and one != other for one, other in pairs)
                if not differs or its_author != author:
                    twins.append((differs, index))
            if twins and not self._keeps_twin(box, checked, *min(twins), report):
                self.faulty += 1
                return
        same_box.append((len(self.kept), author, box.shape_hash))
        self.kept.append(checked)

    def _keeps_twin(self, box: Box, checked: CheckedBox, differs: bool, index: int, report: Report) -> bool:
        """Reports a repeat of the kept box at `index`. If it is dropped, that box gains the keypoints it lacks."""
        if _repairs(box, report, Code.BOX_DUPLICATE, "is annotated twice" + ", with another shape" * differs):
            return True
        if _labelled(checked.keypoints) and not _labelled(self.kept[index].keypoints):
            self.kept[index] = replace(self.kept[index], keypoints=checked.keypoints)
        return False

    def _parsers_fault(self, box: Box, fault: Fault) -> Fault | None:
        """Returns the fault that the parser gave the box, unless it is a rotation that the dataset keeps."""
        if fault.code is not Code.BOX_ROTATED or not box.corners:
            return fault
        if "rotation" in self._include:
            return None
        to_keep = setting("objects.include", [*self._include, "rotation"])
        return replace(fault, remedy=f"{RULES[fault.code].remedy} or keep it turned with {to_keep}")


def _label(box: Box, labels: Labels) -> str | None:
    if box.fault and box.fault.code is Code.LABEL_UNKNOWN:  # It may well be a class that `keep` names.
        return None if any(each and box.label in each.ignore for each in (labels.first, labels)) else box.label
    return box.label and labels.resolve(box.label)


def _labelled(keypoints: Keypoints | None) -> Keypoints | None:
    return keypoints if keypoints and any(keypoints.values) else None


def _repairs(box: Box, report: Report, code: Code, problem: str) -> bool:
    """Reports a fault of the box, and returns whether the policy keeps the box."""
    return report(Fault(code, f"{_described(box)} {problem}."), box) in _REPAIRS


def _repaired(box: Box, corners: Corners, frame: Frame, report: Report) -> Corners | None:
    """Reports what is wrong with a box. Returns its corners inside the picture, or None if the policy drops it."""
    repairs = partial(_repairs, box, report)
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
