"""Lays out a thumbnail and its boxes. The page draws the boxes, so they stay sharp and their names stay text."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from boxwright.builder.report.crops import Crop, Shown, corners_of, thumbnail_source
from boxwright.builder.report.overlays import MARGIN, UNITS, Overlay, make_overlay
from boxwright.builder.report.thumbnails import Request, Thumbnail, ThumbnailSource
from boxwright.builder.report.views import View
from boxwright.pipelines.statistics.sampling import choose_boxes
from boxwright.schemas.geometry import Corners
from boxwright.schemas.objects import CheckedBox
from boxwright.schemas.summary import DrawnBox, FindingImage

_FIGURE_ASPECT = 4 / 3  # A whole picture is fitted into this shape, and a crop into a square.
_SHARPER = 1.3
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
        return f"left:{self.left:.2%};top:{self.top:.2%};width:{self.width:.2%};height:{self.height:.2%}"


_WHOLE = Rectangle(0, 0, 1, 1)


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
    outlines: Sequence[Outline] = ()
    details: Sequence[tuple[str, Rectangle]] = ()  # Sharper parts of the picture, to lay over it when it is enlarged.

    @property
    def with_shapes(self) -> list[Outline]:
        return [outline for outline in self.outlines if outline.overlay and outline.overlay.paths]


class Figures:
    """Lays out the pictures and the crops of one page."""

    def __init__(self, thumbnails: Mapping[Request, Thumbnail], most_boxes: int) -> None:
        self._thumbnails, self._most_boxes = thumbnails, most_boxes
        self._crops: defaultdict[ThumbnailSource, list[Thumbnail]] = defaultdict(list)
        for (source, view), thumbnail in thumbnails.items():
            if view.box and thumbnail.url:
                self._crops[source].append(thumbnail)
        self.urls: dict[str, int] = {}  # Those in use, numbered, so that the file holds each picture once.

    def number(self, url: str) -> int:
        return self.urls.setdefault(url, len(self.urls))

    def whole(self, shown: Shown) -> Figure:
        source, most = thumbnail_source(shown), self._most_boxes
        thumbnail = self._thumbnails[source, View()]
        if not thumbnail.url:
            return Figure(thumbnail, _WHOLE)
        if isinstance(shown, FindingImage):
            outlines = _outlines(shown.others[:most], "other") + _outlines(shown.faulty[:most], "faulty")
        else:
            boxes: Sequence[CheckedBox | DrawnBox] = shown.drawn or shown.image.boxes
            outlines = _outlines(choose_boxes(boxes, most), "record")
        places = [place for outline in outlines for place in (outline.place, *_points_outside(outline))]
        sharper = (crop for crop in self._crops[source] if crop.window.scale >= _SHARPER * thumbnail.window.scale)
        details = [(crop.url, _rectangle(crop.window.fractions)) for crop in sorted(sharper, key=_scale)]
        return Figure(thumbnail, _fit(thumbnail, places, _FIGURE_ASPECT), outlines, details)

    def crop(self, crop: Crop) -> Figure:
        thumbnail = self._thumbnails[crop.request]
        role = "faulty" if isinstance(crop.shown, FindingImage) else "record"
        outlines = _outlines([DrawnBox(crop.box.label, *thumbnail.window.inside(corners_of(crop.box)))], role)
        return Figure(thumbnail, _fit(thumbnail, (), 1), outlines)


def _scale(thumbnail: Thumbnail) -> float:
    return thumbnail.window.scale


def _rectangle(corners: Corners) -> Rectangle:
    x0, y0, x1, y1 = corners
    return Rectangle(x0, y0, x1 - x0, y1 - y0)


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


def _fit(thumbnail: Thumbnail, boxes: Sequence[Rectangle], figure_aspect: float) -> Rectangle:
    """Places the picture in its figure, so that with all its boxes it is centred and as large as it can be."""
    places = [_WHOLE, *boxes]
    left, right = min(place.left for place in places), max(place.left + place.width for place in places)
    top, bottom = min(place.top for place in places), max(place.top + place.height for place in places)
    aspect = thumbnail.window.size[0] / thumbnail.window.size[1] / figure_aspect
    height = min(1 / (bottom - top), 1 / (right - left) / aspect)
    width = height * aspect
    return Rectangle((1 - width * (left + right)) / 2, (1 - height * (top + bottom)) / 2, width, height)
