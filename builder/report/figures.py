"""Lays out a thumbnail and its boxes. The page draws the boxes, so they stay sharp and their names stay text."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from boxwright.builder.report.thumbnails import Subject, Thumbnail
from boxwright.pipelines.statistics.sampling import Sample, varied
from boxwright.schemas.objects import CheckedBox
from boxwright.schemas.summary import DrawnBox, FindingImage

STAGE_ASPECT = 4 / 3  # Every figure has this shape, and its picture is fitted inside.
MARGIN = 0.3  # How far past the picture's edge a faulty box is followed, as a share of the picture.
CROWDED = 8  # With more boxes than this, only the first of each class shows its name.


class Area(NamedTuple):
    """Fractions of whatever contains it."""

    left: float
    top: float
    width: float
    height: float

    @property
    def css(self) -> str:
        return f"left:{self.left:.1%};top:{self.top:.1%};width:{self.width:.1%};height:{self.height:.1%}"


class Mark(NamedTuple):
    label: str
    area: Area  # Of the picture.
    role: str  # "record", or in a picture "faulty" or "other".
    named: bool

    @property
    def classes(self) -> str:
        """For the style sheet, which keeps the name inside the picture and off a small box."""
        high, short = self.area.top < 0.08, self.area.height < 0.3
        wanted = {
            "named": self.named,
            "under": high and short,
            "inside": high and not short,
            "late": self.area.left > 0.7,
        }
        return " ".join([self.role, *(name for name, applies in wanted.items() if applies)])


class Figure(NamedTuple):
    thumbnail: Thumbnail
    area: Area  # Of the stage.
    marks: Sequence[Mark]


def subject_of(shown: Sample | FindingImage) -> Subject:
    if isinstance(shown, FindingImage):
        return Subject(shown.file, shown.orientation)
    return Subject(shown.image.file, rendition=shown.image.rendition, sha256=shown.image.sha256)


def lay_out(shown: Sample | FindingImage, thumbnails: Mapping[Subject, Thumbnail], most_boxes: int) -> Figure:
    thumbnail = thumbnails[subject_of(shown)]
    if not thumbnail.url:
        marks = []
    elif isinstance(shown, FindingImage):
        marks = _marks(shown.others[:most_boxes], "other") + _marks(shown.faulty[:most_boxes], "faulty")
    else:
        marks = _marks(varied(shown.image.boxes, most_boxes), "record")
    return Figure(thumbnail, _fit(thumbnail, [mark.area for mark in marks]), marks)


def _marks(boxes: Sequence[CheckedBox | DrawnBox], role: str) -> list[Mark]:
    marks = []
    seen: set[str] = set()
    for box in boxes:
        (left, right), (top, bottom) = _within_reach(box.xmin, box.xmax), _within_reach(box.ymin, box.ymax)
        named = len(boxes) <= CROWDED or (box.label not in seen and len(seen) < CROWDED)
        marks.append(Mark(box.label, Area(left, top, right - left, bottom - top), role, named))
        seen.add(box.label)
    return marks


def _within_reach(start: float, end: float) -> tuple[float, float]:
    """A box's extent along one axis, in order. What lies beyond the margin is drawn in the margin's outer half."""
    low, high = sorted((start, end))
    return min(max(low, -MARGIN), 1 + MARGIN / 2), max(min(high, 1 + MARGIN), -MARGIN / 2)


def _fit(thumbnail: Thumbnail, boxes: Sequence[Area]) -> Area:
    """Where the picture goes, so that it and all its boxes are as large as can be and centred."""
    areas = [Area(0, 0, 1, 1), *boxes]
    left, right = min(area.left for area in areas), max(area.left + area.width for area in areas)
    top, bottom = min(area.top for area in areas), max(area.top + area.height for area in areas)
    stretch = thumbnail.width / thumbnail.height / STAGE_ASPECT
    height = min(1 / (bottom - top), 1 / (right - left) / stretch)
    width = height * stretch
    return Area((1 - width * (left + right)) / 2, (1 - height * (top + bottom)) / 2, width, height)
