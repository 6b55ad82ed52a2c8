"""The stages that group images and give them their splits. Both give lists that hold all copies of their images."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import AsDict, AsSingleton

from boxwright.pipelines.planning import grouping, splitting
from boxwright.pipelines.statistics.collector import FindingCollector
from boxwright.pipelines.transforms.folds import deal_folds
from boxwright.pipelines.transforms.shuffle import Group, as_lists, gather, rows_of, spread
from boxwright.pipelines.transforms.steps import MAIN, Send, Steps
from boxwright.schemas.config import Splits
from boxwright.schemas.hashing import prefix
from boxwright.schemas.objects import CheckedImage

_DECLARED, _UNDECLARED = "declared", "undeclared"


def group_images(by_content: beam.PCollection, steps: Steps, splits: Splits) -> beam.PCollection:
    """`by_content` holds the `Group`s that `find_near_copies` returns."""
    side = []
    if splits.keep_similar_together or splits.folds:
        ties = by_content | "FindTies" >> beam.Map(_find_ties, splits) | beam.combiners.ToList()
        side = [AsSingleton(ties | "JoinTies" >> beam.Map(_join_ties))]
    return as_lists(steps.run("Group", by_content, partial(_group, splits=splits), *side)[MAIN])


def split_images(lists: beam.PCollection, steps: Steps, splits: Splits) -> beam.PCollection:
    if splits.method == "stratified" and splits.ratios:
        groups = deal_folds(lists, steps, splits) if splits.folds else _stratify(lists, steps, splits)
        return as_lists(groups | "Split" >> beam.Map(rows_of, CheckedImage))
    return as_lists(lists | "Split" >> beam.Map(_split_by_hash, splits))


def _find_ties(group: Any, splits: Any) -> Any:
    return grouping.find_ties(rows_of(group, CheckedImage), splits)


def _join_ties(ties: Any) -> Any:
    return grouping.join_ties(ties)


def _group(
    group: Group, collector: FindingCollector, ties: Mapping[str, grouping.Tie] = {}, *, splits: Splits
) -> Iterator[Sequence[CheckedImage]]:
    images = grouping.grouped(grouping.without_lone_clusters(rows_of(group, CheckedImage)), splits, ties)
    collector.census.undeclared += sum(image.split is None for image in images)
    yield images


def _split_by_hash(images: Any, splits: Splits) -> Any:
    return [image if image.split else splitting.split_by_hash(image, splits) for image in images]


def _stratify(lists: beam.PCollection, steps: Steps, splits: Splits) -> beam.PCollection:
    """Ranks the groups within each stratum, from counts for each hash prefix. Returns `Group`s by content."""
    separate = partial(_separate, seed=splits.seed, buckets=steps.buckets)
    separated = steps.run("Undeclared", lists, separate, routes=[_DECLARED, _UNDECLARED])
    class_sizes = AsDict(separated[MAIN] | beam.combiners.Count.PerElement())
    undeclared = gather("ByGroup", separated[_UNDECLARED])
    starts = (
        undeclared
        | "CountStrata" >> beam.FlatMap(_count, class_sizes, splits.seed)  # (stratum, (prefix, images))
        | "ByStratum" >> beam.GroupByKey()
        | "Accumulate" >> beam.Map(_starts, steps.buckets)
    )
    assign = partial(_assign, splits=splits, buckets=steps.buckets)
    assigned = steps.scatter("Assign", undeclared, assign, class_sizes, AsDict(starts))
    return gather("ByContentAgain", separated[_DECLARED], assigned)


def _separate(images: Sequence[CheckedImage], _: FindingCollector, seed: int, buckets: int) -> Iterator[Send | str]:
    """Sends each image on its way, and yields the classes of those that are still to be split."""
    for image in images:
        if image.split:
            yield Send(_DECLARED, spread(grouping.copies_key(image), buckets), image)
        else:
            yield Send(_UNDECLARED, prefix(splitting.group_hash(image, seed), buckets), image)
            yield from {box.label for box in image.boxes}


def _count(group: Any, class_sizes: Mapping[str, int], seed: int) -> Iterator[tuple[str, tuple[int, int]]]:
    for stratum, groups in splitting.strata(rows_of(group, CheckedImage), seed, class_sizes).items():
        yield stratum, (group[0], sum(map(len, groups)))


def _starts(counts: tuple[str, Iterable[tuple[int, int]]], buckets: int) -> tuple[str, list[int]]:
    stratum, sizes = counts[0], dict(counts[1])
    return stratum, list(accumulate((sizes.get(bucket, 0) for bucket in range(buckets)), initial=0))


def _assign(
    group: Group, class_sizes: Mapping[str, int], starts: Mapping[str, list[int]], splits: Splits, buckets: int
) -> Iterator[tuple[int, CheckedImage]]:
    for stratum, groups in splitting.strata(rows_of(group, CheckedImage), splits.seed, class_sizes).items():
        for image in splitting.split_stratum(groups, starts[stratum][group[0]], starts[stratum][-1], splits.ratios):
            yield spread(grouping.copies_key(image), buckets), image
