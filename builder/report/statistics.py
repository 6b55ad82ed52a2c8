"""The figures of a dataset: statistics.json, and what the page's tables and charts are drawn from."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

from msgspec import Struct

from boxwright.pipelines.statistics.measures import ASPECT_EDGES, BOX_SIDE_EDGES, GRID, IMAGE_SIDE_EDGES, Measures
from boxwright.schemas.findings import Action, Code
from boxwright.schemas.manifest import ImageCounts
from boxwright.schemas.splits import split_order
from boxwright.schemas.summary import Summary

# COCO's evaluation calls a box small below 32 x 32 pixels, and large from 96 x 96.
FIRST_MEDIUM_BIN = BOX_SIDE_EDGES.index(32) + 1
FIRST_LARGE_BIN = BOX_SIDE_EDGES.index(96) + 1


class Histogram(Struct, frozen=True):
    edges: Sequence[float]  # Between the bins. A value on an edge counts in the bin above.
    counts: Sequence[int]


class SplitFigures(Struct, frozen=True):
    images: int
    boxes: int
    max_boxes: int


class FindingFigures(Struct, frozen=True):
    count: int
    action: Action


class ClassFigures(Struct, frozen=True):
    id: int
    name: str
    boxes: dict[str, int]  # By split; a split with none is left out.
    images: dict[str, int]

    @property
    def total(self) -> int:
        return sum(self.boxes.values())


class BoxesPerImage(Struct, frozen=True):
    median: int  # The lower one, where two share the middle.
    max: int
    images: dict[int, int]  # By their number of boxes.


class BoxSizes(Struct, frozen=True):
    small: int
    medium: int
    large: int
    sqrt_area: Histogram


class ImageSizes(Struct, frozen=True):
    width: Sequence[int]  # The least and the greatest; empty if there are no images.
    height: Sequence[int]
    longer_side: Histogram


class Statistics(Struct, frozen=True, kw_only=True):
    format_version: int = 1
    refusal: str | None
    notes: Sequence[str]
    images: ImageCounts
    boxes: int
    splits: dict[str, SplitFigures]
    findings: dict[Code, FindingFigures]
    num_classes: int
    max_label_id: int
    shard_patterns: dict[str, dict[str, str]]
    classes: list[ClassFigures]
    boxes_per_image: BoxesPerImage
    box_sizes: BoxSizes
    box_aspect_ratios: Histogram
    box_centres: list[Sequence[int]]
    image_sizes: ImageSizes

    def classes_lacked_by(self, split: str) -> list[str]:
        """Those that only other splits have. An empty split is a fault of its own, and lacks nothing."""
        if not self.splits[split].images:
            return []
        return [figures.name for figures in self.classes if figures.boxes and split not in figures.boxes]

    def classes_with_gaps(self) -> set[str]:
        """Those that any split lacks."""
        return {name for split in self.splits for name in self.classes_lacked_by(split)}


def compile_statistics(summary: Summary, measures: Measures, patterns: Mapping[str, Mapping[str, str]]) -> Statistics:
    splits = sorted(summary.splits.items(), key=lambda item: split_order(item[0]))
    per_image = dict(sorted(measures.boxes_per_image.items()))
    sides = measures.box_sides
    return Statistics(
        refusal=summary.refusal,
        notes=summary.notes,
        images=summary.images,
        boxes=sum(split.boxes for _, split in splits),
        splits={name: SplitFigures(split.images, split.boxes, split.max_boxes) for name, split in splits},
        findings={tally.example.code: FindingFigures(tally.count, tally.example.action) for tally in summary.findings},
        num_classes=len(summary.labels),
        max_label_id=max(summary.labels.values(), default=0),
        shard_patterns={name: dict(by_split) for name, by_split in patterns.items()},
        classes=_classes(summary.labels, measures),
        boxes_per_image=BoxesPerImage(quantile(per_image, 0.5), max(per_image, default=0), per_image),
        box_sizes=BoxSizes(
            small=sum(sides[:FIRST_MEDIUM_BIN]),
            medium=sum(sides[FIRST_MEDIUM_BIN:FIRST_LARGE_BIN]),
            large=sum(sides[FIRST_LARGE_BIN:]),
            sqrt_area=Histogram(BOX_SIDE_EDGES, sides),
        ),
        box_aspect_ratios=Histogram(ASPECT_EDGES, measures.box_aspects),
        box_centres=[measures.box_centres[start : start + GRID] for start in range(0, GRID**2, GRID)],
        image_sizes=ImageSizes(measures.widths, measures.heights, Histogram(IMAGE_SIDE_EDGES, measures.image_sides)),
    )


def quantile(counts: Mapping[int, int], share: float) -> int:
    """The least value that this share of the counted things do not exceed; 0 if there are none."""
    values = sorted(counts)
    wanted = share * sum(counts.values())
    reached = accumulate(counts[value] for value in values)
    return next((value for value, so_far in zip(values, reached, strict=True) if so_far >= wanted), 0)


def _classes(labels: Mapping[str, int], measures: Measures) -> list[ClassFigures]:
    splits = sorted(measures.class_boxes, key=split_order)

    def by_split(table: Mapping[str, Mapping[str, int]], name: str) -> dict[str, int]:
        return {split: table[split][name] for split in splits if name in table[split]}

    return [
        ClassFigures(label_id, name, by_split(measures.class_boxes, name), by_split(measures.class_images, name))
        for name, label_id in labels.items()
    ]
