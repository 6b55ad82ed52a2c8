"""Turns the census into the plan: everything that the writers need to know."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from boxwright import storage
from boxwright.dataset.layout import SIMILAR
from boxwright.pipelines.planning.labels import number_classes
from boxwright.pipelines.planning.refusal import refusal
from boxwright.pipelines.planning.shapes import plan_shapes, shape_notes
from boxwright.pipelines.planning.sharding import SplitLayout, plan_shards
from boxwright.pipelines.planning.versions import rendering_versions
from boxwright.pipelines.statistics.census import MOST_NOTES, Census
from boxwright.records.registry import FORMATS
from boxwright.schemas.config import Config, Output
from boxwright.schemas.hashing import fingerprint
from boxwright.schemas.manifest import ImageCounts, SplitCounts
from boxwright.schemas.splits import split_order
from boxwright.schemas.summary import Summary
from boxwright.schemas.text import counted, quoted

# Raise it when the same images give another report, statistics or manifest. Until then a rebuild is "unchanged".
BUILD_VERSION = 2


class Plan(Struct, frozen=True):
    build: str  # A digest of everything that decides the output.
    summary: Summary
    layouts: dict[str, SplitLayout]
    optional_fields: tuple[str, ...]  # Those that some box uses.
    lists_similar: bool  # similar.jsonl is to be written.


class OutputFolder(Struct, frozen=True):
    """What the plan needs to know about the output folder as it is."""

    labels: dict[str, int] = {}  # Those of the published dataset.
    has_foreign_similar: bool = False  # Someone else's file is called similar.jsonl.


def make_plan(census: Census, config: Config, folder: OutputFolder, buckets: int) -> Plan:
    shapes = plan_shapes(census.shapes, config.objects.include)
    splits = {name: census.splits[name] for name in sorted(census.splits, key=split_order)}
    written = sum(split.images for split in splits.values())
    images = ImageCounts(written + census.rejected + census.skipped, written, census.rejected, census.skipped)
    layouts = plan_shards(splits, config.output, buckets, own_ids=not census.ids_unusable)
    labels, label_note = number_classes(census, config, folder.labels)
    tallies = sorted(census.tallies.values(), key=lambda t: (t.example.action.severity, -t.count, t.example.code))
    summary = Summary(
        images,
        labels,
        {name: SplitCounts(s.images, s.boxes, s.max_boxes, layouts[name].shards) for name, s in splits.items()},
        tuple(tallies),
        (*sorted(census.notes), *shape_notes(census.shapes, shapes), *_warnings(census, config, folder)),
        refusal(census, images, tallies, config),
        complete=not census.unreadable,
        shapes=shapes,
        leaked={name: census.leaked[name] for name in splits if census.leaked[name]},
    )
    formats = [format_settings(name, config.output) for name in config.output.formats]
    settings = BUILD_VERSION, config.splits.seed, formats, census.fingerprinted
    build = fingerprint(str(census.digest), summary, settings)  # Without the note, which is about the build before.
    if label_note:
        summary = replace(summary, notes=(*summary.notes, label_note))
    lists_similar = census.fingerprinted and not folder.has_foreign_similar
    return Plan(build, summary, layouts, tuple(sorted(census.optional_fields)), lists_similar)


def format_settings(name: str, output: Output) -> tuple[object, ...]:
    """Returns all that decides a format's bytes, apart from the records."""
    return name, FORMATS[name].version, output.options.get(name), output.compression, rendering_versions()


def _warnings(census: Census, config: Config, folder: OutputFolder) -> Iterator[str]:
    for index, source in enumerate(config.sources):
        if index not in census.read_sources:
            yield f"There is no {source.format} annotation file in {quoted(storage.name(source.annotations))}."
    if len(census.notes) > MOST_NOTES:
        yield f"There were more notes than these {len(census.notes):,}."
    if config.limit:
        yield f"This is a trial: --limit kept a sample of at most {config.limit:,} images."
    if census.dropped_similar:
        yield f"`select.drop_similar` left out {counted(census.dropped_similar, 'image')}."
    if census.fingerprinted and folder.has_foreign_similar:
        yield f"The output folder has a {SIMILAR} that boxwright did not write. It stays, and ours is left out."
    if not census.splits:
        return
    for name in config.output.formats:
        yield from FORMATS[name].notes(census.splits)
    if config.splits.ratios and not census.undeclared:
        yield "`splits.ratios` had no effect, because every image has a declared split."
    expected = {source.split for source in config.sources} | census.lost_splits
    expected |= set(config.splits.ratios if census.undeclared else ())
    for name in sorted(filter(None, expected), key=split_order):
        if name not in census.splits:
            yield f"The split {quoted(name)} is empty, so it has no shards."
