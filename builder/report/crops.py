"""Chooses the boxes that are shown from the real pixels, as a thumbnail turns a small one into a smudge."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from boxwright.builder.report.thumbnails import Request, ThumbnailSource
from boxwright.builder.report.views import View
from boxwright.pipelines.statistics.sampling import Sample
from boxwright.schemas import geometry
from boxwright.schemas.geometry import Corners
from boxwright.schemas.objects import CheckedBox
from boxwright.schemas.summary import DrawnBox, FindingImage

_CROP_SIDE, _FAULT_SIDE = 160, 320
_PER_CLASS = 8
_FURTHER_IMAGES = 40  # Beside the gallery's. Each has to be read and decoded.
_SMALL = 0.05  # Of the picture's sides: 24 pixels of a thumbnail.

Shown = Sample | FindingImage


class Crop(NamedTuple):
    shown: Shown
    box: CheckedBox | DrawnBox
    side: int = _CROP_SIDE

    @property
    def request(self) -> Request:
        return thumbnail_source(self.shown), View(geometry.clipped(corners_of(self.box), 1, 1), self.side)


def thumbnail_source(shown: Shown) -> ThumbnailSource:
    if isinstance(shown, FindingImage):
        return ThumbnailSource(shown.file, shown.orientation)
    return ThumbnailSource(shown.image.file, rendition=shown.image.rendition, sha256=shown.image.sha256)


def corners_of(box: CheckedBox | DrawnBox) -> Corners:
    return geometry.ordered((box.xmin, box.ymin, box.xmax, box.ymax))


def of_fault(picture: FindingImage) -> Crop | None:
    """Returns the crop of a finding's box, if that touches the picture."""
    return next((Crop(picture, box, _FAULT_SIDE) for box in picture.faulty if _touches_picture(box)), None)


def by_class(gallery: Sequence[Sample], samples: Sequence[Sample], most: int) -> dict[str, list[Crop]]:
    """Returns up to `most` crops. The classes take turns, and so do the images of a class."""
    found: defaultdict[str, list[tuple[int, Crop]]] = defaultdict(list)  # With each box's turn within its image.
    turns: Counter[tuple[str, str, str]] = Counter()  # By image, as its tiles may show one object several times.
    for sample in _to_decode(gallery, samples):
        for box in sample.image.boxes:
            key = sample.image.source, sample.image.filename, box.label
            found[box.label].append((turns[key], Crop(sample, box)))
            turns[key] += 1
    each = min(_PER_CLASS, max(1, most // max(1, len(found))))
    return {
        label: [crop for _, crop in heapq.nsmallest(each, found[label], key=lambda pair: pair[0])]
        for label in sorted(found)[:most]
    }


def requests(pictures: Iterable[Shown], class_crops: Mapping[str, Sequence[Crop]], details: int) -> list[Request]:
    """Returns all that has to be made: each picture, its faulty box and its smallest boxes, and the classes' crops."""
    wanted = [crop.request for crops in class_crops.values() for crop in crops]
    for shown in pictures:
        boxes = shown.others if isinstance(shown, FindingImage) else shown.image.boxes
        small = (box for box in boxes if _extent(box) < _SMALL and _touches_picture(box))
        wanted += [(thumbnail_source(shown), View())]
        wanted += [Crop(shown, box).request for box in heapq.nsmallest(details, small, key=_extent)]
        if isinstance(shown, FindingImage) and (crop := of_fault(shown)):
            wanted.append(crop.request)
    return wanted


def _to_decode(gallery: Sequence[Sample], samples: Sequence[Sample]) -> list[Sample]:
    """Returns the gallery, which is decoded anyway, and a few more samples with classes that it lacks."""
    chosen, covered = list(gallery), {box.label for sample in gallery for box in sample.image.boxes}
    for sample in samples:
        labels = {box.label for box in sample.image.boxes}
        if len(chosen) < len(gallery) + _FURTHER_IMAGES and not labels <= covered:
            chosen.append(sample)
            covered |= labels
    return chosen


def _extent(box: CheckedBox | DrawnBox) -> float:
    return max(abs(box.xmax - box.xmin), abs(box.ymax - box.ymin))


def _touches_picture(box: CheckedBox | DrawnBox) -> bool:
    x0, y0, x1, y1 = corners_of(box)
    return x0 <= 1 and y0 <= 1 and x1 >= 0 and y1 >= 0
