"""The stages that group images and give them their splits. Both give lists that hold all copies of their images."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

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

_Counts = tuple[int, Mapping[str | None, int]]


class _Stratum(NamedTuple):
    starts: list[int]  # For each hash prefix: how many of the images that need a split come before it.
    shares: dict[str, int]  # How many of them each split takes.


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
    collector.census.undeclared += sum(image.split is None or image.split_kept for image in images)
    yield images


def _split_by_hash(images: Any, splits: Splits) -> Any:
    return [image if image.split else splitting.split_by_hash(image, splits) for image in images]


def _stratify(lists: beam.PCollection, steps: Steps, splits: Splits) -> beam.PCollection:
    """Ranks the groups within each stratum, from counts for each hash prefix. Returns `Group`s by content."""
    separate = partial(_separate, seed=splits.seed, buckets=steps.buckets)
    separated = steps.run("Undeclared", lists, separate, routes=[_DECLARED, _UNDECLARED])
    class_sizes = AsDict(separated[MAIN] | beam.combiners.Count.PerElement())
    undeclared = gather("ByGroup", separated[_UNDECLARED])
    strata = (
        undeclared
        | "CountStrata" >> beam.FlatMap(_count, class_sizes, splits.seed)  # (stratum, (prefix, images by split))
        | "ByStratum" >> beam.GroupByKey()
        | "Accumulate" >> beam.Map(_plan_stratum, steps.buckets, splits.ratios)
    )
    assign = partial(_assign, splits=splits, buckets=steps.buckets)
    assigned = steps.scatter("Assign", undeclared, assign, class_sizes, AsDict(strata))
    return gather("ByContentAgain", separated[_DECLARED], assigned)


def _separate(images: Sequence[CheckedImage], _: FindingCollector, seed: int, buckets: int) -> Iterator[Send | str]:
    """Sends each image on its way, and yields the classes of those that are still to be split."""
    for image in images:
        if image.split and not image.split_kept:
            yield Send(_DECLARED, spread(grouping.copies_key(image), buckets), image)
        else:
            yield Send(_UNDECLARED, prefix(splitting.group_hash(image, seed), buckets), image)
            yield from {box.label for box in image.boxes}


def _count(group: Any, class_sizes: Mapping[str, int], seed: int) -> Iterator[tuple[str, _Counts]]:
    for stratum, groups in splitting.strata(rows_of(group, CheckedImage), seed, class_sizes).items():
        yield stratum, (group[0], Counter(image.split for members in groups for image in members))


def _plan_stratum(counts: Any, buckets: int, ratios: Any) -> Any:
    stratum, sizes = counts[0], defaultdict(Counter, {bucket: Counter(each) for bucket, each in counts[1]})
    starts = list(accumulate((sizes[bucket][None] for bucket in range(buckets)), initial=0))
    return stratum, _Stratum(starts, splitting.shares_of_new(sum(sizes.values(), Counter()), ratios))


def _assign(
    group: Group, class_sizes: Mapping[str, int], strata: Mapping[str, _Stratum], splits: Splits, buckets: int
) -> Iterator[tuple[int, CheckedImage]]:
    for stratum, groups in splitting.strata(rows_of(group, CheckedImage), splits.seed, class_sizes).items():
        for image in splitting.split_stratum(groups, strata[stratum].starts[group[0]], strata[stratum].shares):
            yield spread(grouping.copies_key(image), buckets), image
