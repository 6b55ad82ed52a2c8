"""The summary's notes on what a build did, where that may not be what was meant."""

from collections.abc import Iterator

from boxwright import storage
from boxwright.pipelines.planning.files import filter_notes
from boxwright.pipelines.planning.origins import merged_class_notes
from boxwright.pipelines.statistics.census import MOST_NOTES, Census
from boxwright.records.registry import FORMATS
from boxwright.schemas.config import Config
from boxwright.schemas.limits import SMALLEST_LEARNT_SIDE
from boxwright.schemas.remedies import setting
from boxwright.schemas.splits import split_order
from boxwright.schemas.text import quoted

_MANY_TINY_BOXES = 0.1
_SMALLEST_TILE = 32


def build_notes(census: Census, config: Config) -> Iterator[str]:
    for index, source in enumerate(config.sources):
        if index not in census.read_sources:
            yield f"There is no {source.format} annotation file in {quoted(storage.name(source.annotations))}."
    if len(census.notes) > MOST_NOTES:
        yield f"There were more notes than these {len(census.notes):,}."
    if config.limit:
        yield f"This is a trial: --limit kept a sample of at most {config.limit:,} images."
        if census.skipped + census.rejected and not config.select.sample:
            remedy = setting("select.sample", config.limit)
            yield f"--limit samples before any image is left out. To sample what remains, replace it with {remedy}"
    yield from filter_notes(config.select, census)
    yield from merged_class_notes(census, config)
    if census.shrunk_too_far > _MANY_TINY_BOXES * census.sound_boxes:
        side = max(_SMALLEST_TILE, config.images.max_side or 0)
        yield (
            f"After shrinking, {census.shrunk_too_far:,} of {census.sound_boxes:,} boxes have a side under "
            f"{SMALLEST_LEARNT_SIDE} pixels, which is too small to learn. To cut the images into tiles at their full "
            f"resolution instead, use {setting('tiles.size', side)}"
        )
    if census.clashing_names:
        yield f"{census.clashing_names:,} exported images share a name with another of their split, and got a suffix."
    if census.splits:
        for name in () if config.splits.folds else config.output.formats:  # Their remedies are ratios.
            yield from FORMATS[name].notes(census.splits)
        yield from _split_notes(census, config)


def _split_notes(census: Census, config: Config) -> Iterator[str]:
    splits = config.splits
    if splits.ratios and not census.undeclared:
        yield (
            f"`splits.{'folds' if splits.folds else 'ratios'}` had no effect, because every image has a declared "
            f"split. To split them anew, use {setting('splits.declared', 'ignore')}"
        )
    expected = {source.split for source in config.sources if splits.keeps(source.split)} | census.lost_splits
    expected |= set(splits.ratios if census.undeclared else ())
    for name in sorted(filter(None, expected), key=split_order):
        if name not in census.splits:
            cause = " There are too few images or groups for every fold." * bool(splits.folds and name in splits.ratios)
            yield f"The split {quoted(name)} is empty, so it has no shards.{cause}"
