"""The stage that leaves out sound images: near-copies, surplus negatives, and those that are not in the sample."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import AsList

from boxwright.pipelines.checks.copies import drop_copies, keep_one
from boxwright.pipelines.planning import selection
from boxwright.pipelines.planning.grouping import sets_of_copies
from boxwright.pipelines.similarity.members import list_members
from boxwright.pipelines.statistics.collector import FindingCollector
from boxwright.pipelines.transforms.shuffle import as_lists, rows_of
from boxwright.pipelines.transforms.steps import MAIN, Send, Steps
from boxwright.schemas.config import Config
from boxwright.schemas.hashing import prefix
from boxwright.schemas.objects import CheckedImage

_MEMBERS = "members"

_Results = Iterator[Send | list[CheckedImage]]


def select_images(lists: beam.PCollection, steps: Steps, config: Config) -> tuple[beam.PCollection, list[Any]]:
    """Returns the lists of the images that stay, and batches of the `Member`s that were left out."""
    select, seed, members = config.select, config.splits.seed, []
    is_drawn = select.max_negatives is not None or select.sample is not None
    if select.drop_similar or is_drawn:
        outputs = steps.run("DropCopies", lists, partial(_drop_copies, config=config), routes=[_MEMBERS])
        lists, members = as_lists(outputs[MAIN]), [outputs[_MEMBERS]]
    if is_drawn:
        draws = steps.shuffle("Draw", lists, partial(_draw, seed=seed, buckets=steps.buckets))
        counts = AsList(draws | "CountDraws" >> beam.Map(_count))
        cutoffs = AsList(draws | "FindCutoffs" >> beam.FlatMap(_find_cutoffs, counts, select))
        outputs = steps.run("Select", lists, partial(_sample, seed=seed), cutoffs, routes=[_MEMBERS])
        lists, members = as_lists(outputs[MAIN]), [*members, outputs[_MEMBERS]]
    return lists, members


def _drop_copies(images: Sequence[CheckedImage], collector: FindingCollector, config: Config) -> _Results:
    kept = []
    for copies in sets_of_copies(images):
        if len(copies) > 1:
            copies = (
                [keep_one(copies, collector)] if config.select.drop_similar else drop_copies(copies, collector, config)
            )
        kept += copies
    return _keeping(kept, images, collector)


def _draw(images: Sequence[CheckedImage], seed: int, buckets: int) -> list[tuple[int, selection.Draw]]:
    return [(prefix(draw[1], buckets), draw) for draw in (selection.draw(image, seed) for image in images)]


def _count(group: Any) -> Any:
    return group[0], Counter(stratum for stratum, _ in rows_of(group, selection.Draw))


def _find_cutoffs(group: Any, counts: Any, select: Any) -> Any:
    return selection.find_cutoffs(rows_of(group, selection.Draw), group[0], counts, select)


def _sample(images: Sequence[CheckedImage], collector: FindingCollector, found: list[Any], seed: int) -> _Results:
    cutoffs, kept = dict(found), []
    for image in images:
        if reason := selection.why_left_out(image, seed, cutoffs):
            collector.skip(reason, image)
            collector.census.classes.update(box.label for box in image.boxes)  # A sample has the whole set's ids.
        else:
            kept.append(image)
    return _keeping(kept, images, collector)


def _keeping(kept: list[CheckedImage], images: Sequence[CheckedImage], collector: FindingCollector) -> _Results:
    staying = set(map(id, kept))
    dropped = [image for image in images if id(image) not in staying]
    yield from (Send(_MEMBERS, 0, member) for member in list_members(dropped, (), collector.census))
    yield kept
