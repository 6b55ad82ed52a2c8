"""Turns the census into the plan: everything that the writers need to know."""

from collections import Counter
from collections.abc import Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from boxwright.dataset.layout import SIMILAR
from boxwright.pipelines.planning.history import (
    OutputFolder,
    first_free_id,
    history_notes,
    plan_stable,
    summarize_changes,
    uneven_notes,
)
from boxwright.pipelines.planning.labels import number_classes
from boxwright.pipelines.planning.notes import build_notes
from boxwright.pipelines.planning.origins import classes_by_origin
from boxwright.pipelines.planning.provenance import encode_provenance
from boxwright.pipelines.planning.refusal import refusal
from boxwright.pipelines.planning.shapes import plan_shapes, shape_notes
from boxwright.pipelines.planning.sharding import SplitLayout, plan_shards
from boxwright.pipelines.planning.source_info import plan_source_info
from boxwright.pipelines.planning.stable import settings_digest
from boxwright.pipelines.planning.versions import rendering_versions
from boxwright.pipelines.statistics.census import Census
from boxwright.pipelines.statistics.review import review
from boxwright.pipelines.tiling.notes import tile_notes
from boxwright.records.registry import FORMATS
from boxwright.schemas.config import Config, Output
from boxwright.schemas.hashing import fingerprint
from boxwright.schemas.manifest import ImageCounts, SplitCounts, Stable
from boxwright.schemas.source_info import SourceInfo
from boxwright.schemas.splits import is_scored_on, split_order
from boxwright.schemas.summary import Summary

# Raise it when the same images give another report, statistics or manifest. Until then a rebuild is "unchanged".
BUILD_VERSION = 3


class Plan(Struct, frozen=True):
    build: str  # A digest of everything that decides the output.
    summary: Summary
    layouts: dict[str, SplitLayout]
    optional_fields: tuple[str, ...]  # Those that some record uses.
    lists_similar: bool  # similar.jsonl is to be written.
    split_settings: str  # A digest.
    stable: Stable | None = None
    passing_notes: tuple[str, ...] = ()  # Those of the summary that the same build would not give again.
    source_info: SourceInfo = SourceInfo()
    provenance: bytes = b""
    taken: frozenset[str] = frozenset()  # See `OutputFolder`.


def make_plan(census: Census, config: Config, folder: OutputFolder, buckets: int) -> Plan:
    output, history = config.output, census.history
    first_id = first_free_id(history, folder) if output.stable else 1
    own_ids = not (census.ids_unusable or (output.stable and history.lost))  # A lost record may have had any id.
    layouts = plan_shards(census, output, buckets, None if own_ids else first_id)
    labels, label_note = number_classes(census, config, folder.labels)
    summary = _summarize(census, config, folder, layouts, labels)
    formats = [format_settings(name, output) for name in output.formats]
    settings = BUILD_VERSION, config.splits, formats, census.fingerprinted, output.stable and (True, output.rebalance)
    provenance, source_info = encode_provenance(census, config, labels), plan_source_info(census, config)
    content = fingerprint(str(census.digest), summary, settings, provenance, source_info)
    split_settings = settings_digest(config.splits)
    build, stable = plan_stable(content, split_settings, layouts, census, folder) if output.stable else (content, None)
    label_notes, passing = [label_note] if label_note else [], tuple(history_notes(history, folder, output))
    notes = *summary.notes, *label_notes, *passing, *uneven_notes(layouts, output)
    changes = summarize_changes(history, folder) if output.formats and summary.refusal is None else None
    return Plan(
        build,
        replace(summary, notes=notes, changes=changes),
        layouts,
        tuple(sorted(census.optional_fields)),
        _lists_similar(census, folder),
        split_settings,
        stable,
        passing_notes=passing if config.labels.map is None else (*label_notes, *passing),
        source_info=source_info,
        provenance=provenance,
        taken=folder.taken,
    )


def format_settings(name: str, output: Output) -> tuple[object, ...]:
    """Returns all that decides a format's bytes, apart from the records."""
    return name, FORMATS[name].version, output.options.get(name), output.compression, rendering_versions()


def _summarize(
    census: Census, config: Config, folder: OutputFolder, layouts: Mapping[str, SplitLayout], labels: dict[str, int]
) -> Summary:
    """Says nothing yet about the build before, as the build's digest is taken from it."""
    shapes = plan_shapes(census.shapes, config.objects.include)
    splits = {name: census.splits[name] for name in sorted(census.splits, key=split_order)}
    tiled = {name: census.tiled_images[name] for name in splits if config.tiles}
    written = sum(tiled.get(name, split.images) for name, split in splits.items())
    images = ImageCounts(written + census.rejected + census.skipped, written, census.rejected, census.skipped)
    tallies = sorted(census.tallies.values(), key=lambda t: (t.example.action.severity, -t.count, t.example.code))
    return Summary(
        images,
        labels,
        {name: SplitCounts(s.images, s.boxes, s.max_boxes, len(layouts[name].sizes)) for name, s in splits.items()},
        tuple(tallies),
        (
            *sorted(census.notes),
            *shape_notes(census.shapes, shapes),
            *tile_notes(census),
            *build_notes(census, config),
            *_folder_notes(census, folder),
        ),
        refusal(census, images, tallies, config),
        complete=not census.unreadable,
        shapes=shapes,
        leaked={name: census.leaked[name] for name in splits if census.leaked[name]},
        left_out=dict(sorted(census.reasons.items(), key=lambda pair: (-pair[1], pair[0]))),
        source_classes=classes_by_origin(census, config.sources),
        same_scene=_same_scene(census),
        has_similar_file=_lists_similar(census, folder) and census.in_clusters > 0,
        tiled_images=tiled,
        review=review(census, labels),
        limit=config.limit,
    )


def _lists_similar(census: Census, folder: OutputFolder) -> bool:
    return census.fingerprinted and SIMILAR not in folder.taken


def _same_scene(census: Census) -> dict[str, int]:
    """Counts, by split that is scored on, the images whose chain reaches into another split."""
    splits_reached, counts = Counter(chain for chain, _ in census.chained), Counter[str]()
    for (chain, split), images in census.chained.items():
        counts[split] += images if splits_reached[chain] > 1 and is_scored_on(split) else 0
    return {split: counts[split] for split in sorted(+counts, key=split_order)}


def _folder_notes(census: Census, folder: OutputFolder) -> Iterator[str]:
    for name in sorted(folder.taken if census.fingerprinted else folder.taken - {SIMILAR}):
        yield f"The output folder has a {name} that boxwright did not write. It stays, and ours is left out."
