"""The stages that join the images with the catalog of the dataset that the build replaces."""

from collections.abc import Iterator, Sequence
from functools import partial

import apache_beam as beam
from msgspec import Struct

from boxwright.dataset import catalog
from boxwright.dataset.catalog import Entry, Part
from boxwright.dataset.manifest import Manifest, read_manifest
from boxwright.pipelines.planning import stable
from boxwright.pipelines.planning.changes import find_changes
from boxwright.pipelines.planning.grouping import group_of
from boxwright.pipelines.publishing.destination import concurrent_publish
from boxwright.pipelines.publishing.history_files import ChangeLine
from boxwright.pipelines.statistics.collector import FindingCollector
from boxwright.pipelines.transforms.shuffle import Group, as_lists, gather, rows_of, spread
from boxwright.pipelines.transforms.steps import MAIN, Send, Steps
from boxwright.schemas.config import Config, Output, Splits
from boxwright.schemas.objects import CheckedImage

IDS, HISTORY = "ids", "history"
CHANGES, REMOVED = 0, 1  # The numbers of the groups of `HISTORY`.
_ENTRIES, _GROUPED = "entries", "grouped"


class _Image(Struct, frozen=True, array_like=True, gc=False, tag=1):
    image: CheckedImage


def read_catalog(pipeline: beam.Pipeline, steps: Steps, config: Config, build: str) -> beam.PCollection:
    """Returns batches of the `Entry`s of the published dataset, by their `short_name`."""
    output = config.output.path
    start = pipeline | "Previous" >> beam.Impulse()
    parts = steps.shuffle("ListCatalog", start, partial(_list, output=output, build=build, buckets=steps.buckets))
    read = partial(_read, output=output, build=build, splits=config.splits, buckets=steps.buckets)
    return steps.run("ReadCatalog", parts, read, routes=[_ENTRIES])[_ENTRIES]


def keep_splits(images: beam.PCollection, entries: beam.PCollection, steps: Steps, splits: Splits) -> beam.PCollection:
    """Gives images, and the new members of their groups, the split that they had."""
    sent = steps.scatter("ByName", images, lambda image: _by_name([image], steps.buckets))
    keep = partial(_keep_splits, splits=splits, buckets=steps.buckets)
    kept = steps.run("KeepSplits", gather("WithSplits", sent, entries), keep, routes=[_GROUPED])
    joined = steps.run("JoinGroups", gather("KeptGroups", kept[_GROUPED]), partial(_join_groups, splits=splits))
    return (kept[MAIN], joined[MAIN]) | "SplitsKept" >> beam.Flatten()


def compare(
    lists: beam.PCollection, entries: beam.PCollection, steps: Steps, output: Output
) -> dict[str, beam.PCollection]:
    """Finds what has changed, and in a stable build gives records the id and the shard that they had.

    `MAIN` has lists of the records, `IDS` the ids that are used up, and `HISTORY` the changes and the removed records.
    """
    sent = steps.scatter("RecordsByName", lists, partial(_by_name, buckets=steps.buckets))
    work = partial(_compare, output=output, buckets=steps.buckets)
    outputs = steps.run("FindChanges", gather("WithPlaces", sent, entries), work, routes=[IDS, HISTORY])
    return outputs | {MAIN: as_lists(outputs[MAIN])}


def _published(output: str, build: str) -> Manifest:
    if (manifest := read_manifest(output)).build != build:
        raise concurrent_publish(output)
    return manifest


def _list(_: object, output: str, build: str, buckets: int) -> Iterator[tuple[int, Part]]:
    return ((number % buckets, part) for number, part in enumerate(catalog.list_parts(_published(output, build))))


def _read(
    group: Group, collector: FindingCollector, output: str, build: str, splits: Splits, buckets: int
) -> Iterator[Send]:
    for part in rows_of(group, Part):
        if (entries := catalog.read_part(output, part)) is None:
            entries = catalog.read_shard(output, manifest := _published(output, build), part)
            entries = entries and stable.with_likely_settings(entries, manifest, splits)
        if entries is None:
            collector.census.history.lost.add(part.shard.stem if part.shard else catalog.REMOVED)
        yield from (Send(_ENTRIES, spread(stable.short_name(entry), buckets), entry) for entry in entries or ())


def _by_name(images: Sequence[CheckedImage], buckets: int) -> list[tuple[int, _Image]]:
    return [(spread(stable.short_name(image), buckets), _Image(image)) for image in images]


def _images_and_entries(group: Group) -> tuple[list[CheckedImage], list[Entry]]:
    rows = rows_of(group, _Image | Entry)
    return [row.image for row in rows if isinstance(row, _Image)], [row for row in rows if isinstance(row, Entry)]


def _keep_splits(group: Group, _: FindingCollector, splits: Splits, buckets: int) -> Iterator[Send | CheckedImage]:
    for image in stable.with_earlier_splits(*_images_and_entries(group), splits):
        name = None if image.declared else group_of(image, splits)
        yield image if name is None else Send(_GROUPED, spread(name, buckets), image)


def _join_groups(group: Group, _: FindingCollector, splits: Splits) -> Iterator[CheckedImage]:
    return stable.with_splits_of_groups(rows_of(group, CheckedImage), splits)


def _compare(
    group: Group, collector: FindingCollector, output: Output, buckets: int
) -> Iterator[Send | list[CheckedImage]]:
    history, records = collector.census.history, []
    for image, entry in stable.match(*_images_and_entries(group)):
        for record, line in find_changes(entry, catalog.entry_of(image) if image else None):
            history.add_change(record)
            yield Send(HISTORY, CHANGES, ChangeLine(record.source, record.filename, record.tile or (), line))
        if entry and output.stable:
            history.highest_id = max(history.highest_id, entry.source_id)
            yield Send(IDS, entry.source_id % buckets, entry.source_id)
            if image:
                image = stable.with_earlier_place(image, entry, rebalance=output.rebalance)
            else:
                yield Send(HISTORY, REMOVED, entry.as_removed())
        if image:
            records.append(image)
    yield records
