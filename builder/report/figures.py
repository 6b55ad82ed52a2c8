"""Lays out a thumbnail and its boxes. The page draws the boxes, so they stay sharp and their names stay text."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from boxwright.builder.report.overlays import MARGIN, UNITS, Overlay, make_overlay
from boxwright.builder.report.thumbnails import Thumbnail, ThumbnailSource
from boxwright.pipelines.statistics.sampling import Sample, choose_boxes
from boxwright.schemas.objects import CheckedBox
from boxwright.schemas.summary import DrawnBox, FindingImage

_FIGURE_ASPECT = 4 / 3  # Every figure has this shape, and its picture is fitted inside.
_DOT_ROOM = 0.03  # Around a point outside the picture, as a share of the picture.
_MOST_NAMES = 8  # With more boxes than this, only the first of each class shows its name.


class Rectangle(NamedTuple):
    """A position and a size, as fractions of the element that contains it."""

    left: float
    top: float
    width: float
    height: float

    @property
    def css(self) -> str:
        return f"left:{self.left:.1%};top:{self.top:.1%};width:{self.width:.1%};height:{self.height:.1%}"


class Outline(NamedTuple):
    label: str
    place: Rectangle  # Within the picture.
    role: str  # "record" in the gallery; "faulty" or "other" in a finding's picture.
    named: bool
    overlay: Overlay | None

    @property
    def css_classes(self) -> str:
        """Returns the classes by which the style sheet keeps the name inside the picture and off a small box."""
        high, short = self.place.top < 0.08, self.place.height < 0.3
        wanted = {
            "named": self.named,
            "under": high and short,
            "inside": high and not short,
            "late": self.place.left > 0.7,
        }
        return " ".join([self.role, *(name for name, applies in wanted.items() if applies)])


class Figure(NamedTuple):
    thumbnail: Thumbnail
    place: Rectangle  # Within the figure.
    outlines: Sequence[Outline]

    @property
    def with_shapes(self) -> list[Outline]:
        return [outline for outline in self.outlines if outline.overlay and outline.overlay.paths]


def thumbnail_source(shown: Sample | FindingImage) -> ThumbnailSource:
    if isinstance(shown, FindingImage):
        return ThumbnailSource(shown.file, shown.orientation)
    return ThumbnailSource(shown.image.file, rendition=shown.image.rendition, sha256=shown.image.sha256)


def make_figure(
    shown: Sample | FindingImage, thumbnails: Mapping[ThumbnailSource, Thumbnail], most_boxes: int
) -> Figure:
    thumbnail = thumbnails[thumbnail_source(shown)]
    if not thumbnail.url:
        outlines = []
    elif isinstance(shown, FindingImage):
        outlines = _outlines(shown.others[:most_boxes], "other") + _outlines(shown.faulty[:most_boxes], "faulty")
    else:
        boxes: Sequence[CheckedBox | DrawnBox] = shown.drawn or shown.image.boxes
        outlines = _outlines(choose_boxes(boxes, most_boxes), "record")
    places = [place for outline in outlines for place in (outline.place, *_points_outside(outline))]
    return Figure(thumbnail, _fit(thumbnail, places), outlines)


def _outlines(boxes: Sequence[CheckedBox | DrawnBox], role: str) -> list[Outline]:
    outlines = []
    seen: set[str] = set()
    for box in boxes:
        (left, right), (top, bottom) = _clamp_to_margin(box.xmin, box.xmax), _clamp_to_margin(box.ymin, box.ymax)
        named = len(boxes) <= _MOST_NAMES or (box.label not in seen and len(seen) < _MOST_NAMES)
        overlay = make_overlay(box.shapes) if isinstance(box, DrawnBox) and box.shapes else None
        outlines.append(Outline(box.label, Rectangle(left, top, right - left, bottom - top), role, named, overlay))
        seen.add(box.label)
    return outlines


def _points_outside(outline: Outline) -> Iterator[Rectangle]:
    for x, y in outline.overlay.points if outline.overlay else ():
        if not (0 <= x <= UNITS and 0 <= y <= UNITS):
            yield Rectangle(x / UNITS - _DOT_ROOM, y / UNITS - _DOT_ROOM, 2 * _DOT_ROOM, 2 * _DOT_ROOM)


def _clamp_to_margin(start: float, end: float) -> tuple[float, float]:
    """Returns a box's two edges on one axis, in order. A box beyond the margin moves into the margin's outer half."""
    low, high = sorted((start, end))
    return min(max(low, -MARGIN), 1 + MARGIN / 2), max(min(high, 1 + MARGIN), -MARGIN / 2)


def _fit(thumbnail: Thumbnail, boxes: Sequence[Rectangle]) -> Rectangle:
    """Places the picture in its figure, so that with all its boxes it is centred and as large as it can be."""
    places = [Rectangle(0, 0, 1, 1), *boxes]
    left, right = min(place.left for place in places), max(place.left + place.width for place in places)
    top, bottom = min(place.top for place in places), max(place.top + place.height for place in places)
    aspect = thumbnail.width / thumbnail.height / _FIGURE_ASPECT
    height = min(1 / (bottom - top), 1 / (right - left) / aspect)
    width = height * aspect
    return Rectangle((1 - width * (left + right)) / 2, (1 - height * (top + bottom)) / 2, width, height)
