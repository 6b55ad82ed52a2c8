"""Stratified splitting: ranks within each stratum, taken from counts per hash prefix."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import AsDict

from boxwright.pipelines.planning import splitting
from boxwright.pipelines.planning.hashing import prefix
from boxwright.pipelines.transforms.shuffle import Group, Shuffle
from boxwright.schemas.config import Splits
from boxwright.schemas.objects import CheckedImage


class Stratify(beam.PTransform):
    """Give each `CheckedImage` a split, in exact ratios for each rarest class."""

    def __init__(self, splits: Splits, buckets: int) -> None:
        super().__init__()
        self._splits, self._buckets = splits, buckets

    def expand(self, images: beam.PCollection) -> beam.PCollection:
        splits, buckets = self._splits, self._buckets
        class_sizes = AsDict(
            images
            | "Classes" >> beam.FlatMap(lambda image: {box.label for box in image.boxes})
            | beam.combiners.Count.PerElement()
        )
        groups = images | "ByUnit" >> Shuffle(lambda image: prefix(splitting.unit_hash(image, splits), buckets))
        starts = (
            groups
            | "CountStrata" >> beam.FlatMap(_count, class_sizes, splits=splits)  # (stratum, (prefix, images))
            | beam.GroupByKey()
            | "Accumulate" >> beam.Map(_starts, buckets)
        )
        return groups | "Assign" >> beam.FlatMap(_assign, class_sizes, AsDict(starts), splits=splits)


def _count(group: Group, class_sizes: Mapping[str, int], splits: Splits) -> Iterator[Any]:
    for stratum, units in splitting.strata(group.rows(CheckedImage), splits, class_sizes).items():
        yield stratum, (group.number, sum(map(len, units)))


def _starts(counts: tuple[str, Iterable[tuple[int, int]]], buckets: int) -> Any:
    stratum, sizes = counts[0], dict(counts[1])
    return stratum, list(accumulate((sizes.get(bucket, 0) for bucket in range(buckets)), initial=0))


def _assign(
    group: Group, class_sizes: Mapping[str, int], starts: Mapping[str, list[int]], splits: Splits
) -> Iterator[Any]:
    for stratum, units in splitting.strata(group.rows(CheckedImage), splits, class_sizes).items():
        yield from splitting.split_stratum(units, starts[stratum][group.number], starts[stratum][-1], splits.ratios)
