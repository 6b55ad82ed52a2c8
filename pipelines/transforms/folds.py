"""The stage that deals the groups out to folds. One task decides, from a few counts for each group."""

from collections.abc import Iterator, Sequence
from functools import partial

import apache_beam as beam
from msgspec import Struct
from msgspec.structs import replace

from boxwright.pipelines.planning import folds
from boxwright.pipelines.planning.grouping import copies_key
from boxwright.pipelines.planning.splitting import group_hash
from boxwright.pipelines.statistics.collector import FindingCollector
from boxwright.pipelines.transforms.shuffle import Group, gather, rows_of, spread
from boxwright.pipelines.transforms.steps import Send, Steps
from boxwright.schemas.config import Splits
from boxwright.schemas.objects import CheckedImage

_ROUTES = _DECLARED, _WAITING, _COUNTS = "declared", "waiting", "counts"


class _Waiting(Struct, frozen=True, array_like=True, gc=False, tag=0):
    group: int
    image: CheckedImage


class _Dealt(Struct, frozen=True, array_like=True, gc=False, tag=1):
    group: int
    fold: str


def deal_folds(lists: beam.PCollection, steps: Steps, splits: Splits) -> beam.PCollection:
    """Returns all images as `Group`s by content, each with its split."""
    buckets = steps.buckets
    counted = steps.run("CountGroups", lists, partial(_count, splits=splits, buckets=buckets), routes=_ROUTES)
    deal = partial(_deal, names=list(splits.ratios), buckets=buckets)
    dealt = steps.scatter("Deal", gather("AllGroups", counted[_COUNTS]), deal)
    assigned = steps.scatter("Assign", gather("ByGroup", counted[_WAITING], dealt), partial(_assign, buckets=buckets))
    return gather("ByContentAgain", counted[_DECLARED], assigned)


def _count(images: Sequence[CheckedImage], _: FindingCollector, splits: Splits, buckets: int) -> Iterator[Send]:
    numbers = {name: number for number, name in enumerate(splits.ratios)}
    for image in images:
        if image.split:
            yield Send(_DECLARED, spread(copies_key(image), buckets), image)
            if image.split_kept and image.split in numbers:
                yield Send(_COUNTS, 0, folds.count_classes(0, image, numbers[image.split]))
        else:
            group = group_hash(image, splits.seed)
            yield Send(_WAITING, group % buckets, _Waiting(group, image))
            yield Send(_COUNTS, 0, folds.count_classes(group, image))


def _deal(counts: Group, names: list[str], buckets: int) -> Iterator[tuple[int, _Dealt]]:
    for group, number in folds.deal(rows_of(counts, folds.ImageClasses), len(names)).items():
        yield group % buckets, _Dealt(group, names[number])


def _assign(group: Group, buckets: int) -> Iterator[tuple[int, CheckedImage]]:
    rows = rows_of(group, _Waiting | _Dealt)
    dealt = {row.group: row.fold for row in rows if isinstance(row, _Dealt)}
    for row in (row for row in rows if isinstance(row, _Waiting)):
        yield spread(copies_key(row.image), buckets), replace(row.image, split=dealt[row.group])
