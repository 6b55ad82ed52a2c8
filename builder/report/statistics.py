"""The content of statistics.json, from which the page's tables and charts are drawn too."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

from msgspec import Struct

from boxwright.builder.report.verdict import Verdict
from boxwright.pipelines.statistics.measures import ASPECT_EDGES, BOX_SIDE_EDGES, GRID, IMAGE_SIDE_EDGES, Measures
from boxwright.schemas.splits import split_order
from boxwright.schemas.summary import Summary

# COCO's evaluation calls a box small below 32 x 32 pixels, and large from 96 x 96.
FIRST_MEDIUM_BIN = BOX_SIDE_EDGES.index(32) + 1
FIRST_LARGE_BIN = BOX_SIDE_EDGES.index(96) + 1


class Histogram(Struct, frozen=True):
    edges: Sequence[float]  # Between the bins. A value on an edge counts in the bin above.
    counts: Sequence[int]


class ClassCounts(Struct, frozen=True):
    id: int
    name: str
    boxes: dict[str, int]  # By split; a split with none is left out.
    images: dict[str, int]

    @property
    def total(self) -> int:
        return sum(self.boxes.values())


def compile_statistics(
    summary: Summary, verdict: Verdict, measures: Measures, patterns: Mapping[str, Mapping[str, str]]
) -> dict[str, Any]:
    splits = sorted(summary.splits.items(), key=lambda item: split_order(item[0]))
    per_image = dict(sorted(measures.boxes_per_image.items()))
    return {
        "format_version": 1,
        "verdict": verdict.level,
        "problems": {problem.name: problem.amount for problem in verdict.problems},
        "refusal": summary.refusal,
        "notes": summary.notes,
        "images": summary.images,
        "records": summary.records,
        **({"tiled_images": summary.tiled_images} if summary.tiled_images else {}),
        "left_out": summary.left_out,
        "boxes": sum(split.boxes for _, split in splits),
        "splits": {
            name: {"images": split.images, "boxes": split.boxes, "max_boxes": split.max_boxes} for name, split in splits
        },
        "leaked": summary.leaked,
        "same_scene": summary.same_scene,
        "findings": {
            found.example.code: {"count": found.count, "action": found.example.action} for found in summary.findings
        },
        "num_classes": len(summary.labels),
        "max_label_id": max(summary.labels.values(), default=0),
        "shard_patterns": {name: dict(by_split) for name, by_split in patterns.items()},
        **({"objects": summary.shapes} if summary.shapes.include else {}),
        "classes": _class_counts(summary.labels, measures),
        "source_classes": summary.source_classes,
        "boxes_per_image": {"median": quantile(per_image, 0.5), "max": max(per_image, default=0), "images": per_image},
        "box_sizes": {
            "small": sum(measures.box_sides[:FIRST_MEDIUM_BIN]),
            "medium": sum(measures.box_sides[FIRST_MEDIUM_BIN:FIRST_LARGE_BIN]),
            "large": sum(measures.box_sides[FIRST_LARGE_BIN:]),
            "sqrt_area": Histogram(BOX_SIDE_EDGES, measures.box_sides),
        },
        "box_aspect_ratios": Histogram(ASPECT_EDGES, measures.box_aspects),
        "box_centres": [measures.box_centres[start : start + GRID] for start in range(0, GRID**2, GRID)],
        "image_sizes": {
            "width": measures.widths,
            "height": measures.heights,
            "longer_side": Histogram(IMAGE_SIDE_EDGES, measures.image_sides),
        },
    }


def quantile(counts: Mapping[int, int], share: float) -> int:
    """Returns the least value that at least `share` of the counted things do not exceed, or 0 if there are none."""
    values = sorted(counts)
    wanted = share * sum(counts.values())
    reached = accumulate(counts[value] for value in values)
    return next((value for value, so_far in zip(values, reached, strict=True) if so_far >= wanted), 0)


def _class_counts(labels: Mapping[str, int], measures: Measures) -> list[ClassCounts]:
    splits = sorted(measures.class_boxes, key=split_order)

    def by_split(table: Mapping[str, Mapping[str, int]], name: str) -> dict[str, int]:
        return {split: table[split][name] for split in splits if name in table[split]}

    return [
        ClassCounts(label_id, name, by_split(measures.class_boxes, name), by_split(measures.class_images, name))
        for name, label_id in labels.items()
    ]
