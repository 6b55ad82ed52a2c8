"""Draws from the census what the verdict needs beside the findings."""

from boxwright.pipelines.statistics.census import Census
from boxwright.pipelines.statistics.measures import merge_measures
from boxwright.schemas.splits import split_order
from boxwright.schemas.summary import Review


def review(census: Census, labels: dict[str, int]) -> Review:
    by_split = merge_measures([part.measures for part in census.report_parts]).class_boxes
    used = [name for name in labels if any(name in boxes for boxes in by_split.values())]
    missing = {split: tuple(name for name in used if name not in by_split[split]) for split in by_split}
    return Review(
        resolved=dict(sorted(census.resolved.items())),
        disputed_copies=census.disputed_copies,
        empty_classes=len(labels) - len(used),
        missing_classes={split: missing[split] for split in sorted(missing, key=split_order) if missing[split]},
        near_copies=census.in_clusters if census.fingerprinted else None,
    )
