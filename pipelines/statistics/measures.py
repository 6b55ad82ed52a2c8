"""Counts images and boxes. All counts are integers, so the order of adding cannot change them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from operator import attrgetter
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple
from numpy.typing import NDArray

from boxwright.schemas.objects import CheckedImage
from boxwright.schemas.splits import TRAIN

# A histogram has one bin more than it has edges, and a value on an edge goes to the bin above.
BOX_SIDE_EDGES = (8, 16, 32, 48, 64, 96, 128, 192, 256, 384, 512)  # The square root of the area, in pixels.
ASPECT_EDGES = (0.21, 0.3, 0.42, 0.6, 0.84, 1.19, 1.68, 2.38, 3.36, 4.76)  # Half octaves around 1:4, 1:2, 1:1...
IMAGE_SIDE_EDGES = (128, 256, 384, 512, 768, 1024, 1536, 2048, 3072, 4096)  # The longer side, in pixels.
GRID = 24  # Cells along each side of the map of box centres.

Counts = tuple[int, ...]


class Measures(Struct, frozen=True):
    class_boxes: dict[str, dict[str, int]] = {}  # By split, then by class.
    class_images: dict[str, dict[str, int]] = {}
    boxes_per_image: dict[int, int] = {}  # How many images have each number of boxes.
    box_sides: Counts = (0,) * (len(BOX_SIDE_EDGES) + 1)
    box_aspects: Counts = (0,) * (len(ASPECT_EDGES) + 1)
    box_centres: Counts = (0,) * GRID**2  # Row by row, from the top left.
    image_sides: Counts = (0,) * (len(IMAGE_SIDE_EDGES) + 1)
    # The fields above are added up in a merge. These two hold the least and the greatest, if there are images.
    widths: tuple[int, ...] = ()
    heights: tuple[int, ...] = ()


def measure(images: Sequence[CheckedImage]) -> Measures:
    boxes = list(chain.from_iterable(image.boxes for image in images))
    xmin, ymin, xmax, ymax, area = (
        np.fromiter(map(attrgetter(name), boxes), np.float64, len(boxes))
        for name in ("xmin", "ymin", "xmax", "ymax", "area")
    )
    box_counts = [len(image.boxes) for image in images]
    widths = [image.rendition.width for image in images]
    heights = [image.rendition.height for image in images]
    aspects = (xmax - xmin) / (ymax - ymin) * np.divide(widths, heights).repeat(box_counts)
    columns, rows = (((low + high) * (GRID / 2)).astype(np.intp) for low, high in ((xmin, xmax), (ymin, ymax)))
    class_boxes, class_images = _count_classes(images)
    return Measures(
        class_boxes=class_boxes,
        class_images=class_images,
        boxes_per_image=dict(Counter(box_counts)),
        box_sides=_histogram(area, [side**2 for side in BOX_SIDE_EDGES]),
        box_aspects=_histogram(aspects, ASPECT_EDGES),
        box_centres=tuple(np.bincount(rows * GRID + columns, minlength=GRID**2).tolist()),
        image_sides=_histogram(np.maximum(widths, heights), IMAGE_SIDE_EDGES),
        widths=_extremes(widths),
        heights=_extremes(heights),
    )


def merge_measures(parts: Sequence[Measures]) -> Measures:
    *counts, widths, heights = zip(*map(astuple, parts or [Measures()]), strict=True)
    return Measures(*map(_add, counts), *(_extremes([*chain(*sides)]) for sides in (widths, heights)))


def _count_classes(images: Iterable[CheckedImage]) -> tuple[dict[str, dict[str, int]], dict[str, dict[str, int]]]:
    by_split: defaultdict[str, list[list[str]]] = defaultdict(list)
    for image in images:
        by_split[image.split or TRAIN].append([box.label for box in image.boxes])
    return (
        {split: dict(Counter(chain.from_iterable(labels))) for split, labels in by_split.items()},
        {split: dict(Counter(chain.from_iterable(map(set, labels)))) for split, labels in by_split.items()},
    )


def _histogram(values: NDArray[Any], edges: Sequence[float]) -> Counts:
    return tuple(np.bincount(np.searchsorted(edges, values, side="right"), minlength=len(edges) + 1).tolist())


def _extremes(values: Sequence[int]) -> tuple[int, ...]:
    return (min(values), max(values)) if values else ()


def _add(parts: Sequence[Any]) -> Any:
    """Adds up numbers, or histograms bin by bin, or dictionaries of either key by key."""
    if isinstance(parts[0], int):
        return sum(parts)
    if isinstance(parts[0], tuple):
        return tuple(map(sum, zip(*parts, strict=True)))
    by_key = defaultdict(list)
    for part in parts:
        for key, value in part.items():
            by_key[key].append(value)
    return {key: _add(values) for key, values in by_key.items()}
