"""Stratified splitting: ranks within each stratum, taken from counts per hash prefix."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import accumulate
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import AsDict

from boxwright.pipelines.planning import splitting
from boxwright.pipelines.statistics.collector import FindingCollector
from boxwright.pipelines.transforms.shuffle import Group, gather, rows_of, spread
from boxwright.pipelines.transforms.steps import MAIN, Send, Steps
from boxwright.schemas.config import Splits
from boxwright.schemas.hashing import prefix
from boxwright.schemas.objects import CheckedImage

_DECLARED, _UNDECLARED = "declared", "undeclared"


def stratify(by_content: beam.PCollection, steps: Steps, splits: Splits) -> tuple[beam.PCollection, ...]:
    """Takes groups of `CheckedImage`s, numbered by their content. Returns such batches, with every split given."""
    sort = partial(_sort, splits=splits, buckets=steps.buckets)
    sorted_ = steps.run("Undeclared", by_content, sort, routes=[_DECLARED, _UNDECLARED])
    class_sizes = AsDict(sorted_[MAIN] | beam.combiners.Count.PerElement())
    groups = gather("ByUnit", sorted_[_UNDECLARED])
    starts = (
        groups
        | "CountStrata" >> beam.FlatMap(_count, class_sizes, splits)  # (stratum, (prefix, images))
        | "ByStratum" >> beam.GroupByKey()
        | "Accumulate" >> beam.Map(_starts, steps.buckets)
    )
    assign = partial(_assign, splits=splits, buckets=steps.buckets)
    return sorted_[_DECLARED], steps.scatter("Assign", groups, assign, class_sizes, AsDict(starts))


def _sort(group: Group, collector: FindingCollector, splits: Splits, buckets: int) -> Iterator[Send | str]:
    """Beside each image itself, yields the classes of one that is still to be split."""
    for image in splitting.with_declared_twins(rows_of(group, CheckedImage), splits):
        if image.split:
            yield Send(_DECLARED, spread(image.sha256, buckets), image)
        else:
            collector.census.undeclared += 1
            yield Send(_UNDECLARED, prefix(splitting.unit_hash(image, splits), buckets), image)
            yield from {box.label for box in image.boxes}


def _count(group: Any, class_sizes: Mapping[str, int], splits: Splits) -> Iterator[tuple[str, tuple[int, int]]]:
    for stratum, units in splitting.strata(rows_of(group, CheckedImage), splits, class_sizes).items():
        yield stratum, (group[0], sum(map(len, units)))


def _starts(counts: tuple[str, Iterable[tuple[int, int]]], buckets: int) -> tuple[str, list[int]]:
    stratum, sizes = counts[0], dict(counts[1])
    return stratum, list(accumulate((sizes.get(bucket, 0) for bucket in range(buckets)), initial=0))


def _assign(
    group: Group, class_sizes: Mapping[str, int], starts: Mapping[str, list[int]], splits: Splits, buckets: int
) -> Iterator[tuple[int, CheckedImage]]:
    for stratum, units in splitting.strata(rows_of(group, CheckedImage), splits, class_sizes).items():
        for image in splitting.split_stratum(units, starts[stratum][group[0]], starts[stratum][-1], splits.ratios):
            yield spread(image.sha256, buckets), image
