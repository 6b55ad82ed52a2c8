"""Compares the labels of copies, and describes each copy for the report."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from boxwright.pipelines.statistics.collector import picture_of
from boxwright.schemas.objects import CheckedImage
from boxwright.schemas.summary import Copy, FindingImage

MOST_COPIES_SHOWN = 6
_ROUNDING = 1.5  # In pixels. Formats round differently, and VOC may count from 1.


def labels_differ(copies: Sequence[CheckedImage]) -> bool:
    """Near-copies may be mirrored or cropped, so of those only the classes and their counts are compared."""
    first_with: dict[str, CheckedImage] = {}  # By content.
    return any(
        _classes(image) != _classes(copies[0]) or _edges_differ(image, first_with.setdefault(image.sha256, image))
        for image in copies
    )


def pictures_of_copies(copies: Sequence[CheckedImage], keep: int) -> tuple[FindingImage, ...]:
    """Returns a few of them: one of the first `keep`, which `skip` keeps, then one of the others, then the rest."""
    order = sorted(range(len(copies)), key=lambda index: index not in (0, keep))[:MOST_COPIES_SHOWN]
    return tuple(
        replace(picture_of(copies[index]), copy=Copy(copies[index].source, _classes(copies[index]), index < keep))
        for index in order
    )


def _classes(image: CheckedImage) -> tuple[tuple[str, int], ...]:
    return tuple(sorted(Counter(box.label for box in image.boxes).items()))


def _edges_differ(one: CheckedImage, other: CheckedImage) -> bool:
    """Sorts each kind of edge on its own, so that neither the boxes' order nor rounding can pair the wrong ones."""
    for edge, pixels in zip(("xmin", "ymin", "xmax", "ymax"), one.rendition.size * 2, strict=True):
        ours, theirs = (sorted((box.label, getattr(box, edge)) for box in image.boxes) for image in (one, other))
        if any(abs(a - b) * pixels > _ROUNDING for (_, a), (_, b) in zip(ours, theirs, strict=True)):
            return True
    return False
