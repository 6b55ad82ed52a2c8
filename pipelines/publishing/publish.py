"""The steps around a job, in order: `open_output`, `prepare` and `publish`.

What depends on the kind of storage is left to a publisher.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from operator import call

from msgspec import UNSET, Struct
from msgspec.structs import replace

from boxwright import storage
from boxwright.dataset import journal, layout
from boxwright.dataset.manifest import Manifest, with_prefix
from boxwright.pipelines.planning.history import OutputFolder
from boxwright.pipelines.planning.plan import Plan
from boxwright.pipelines.publishing import destination, ownership, shard_cache
from boxwright.pipelines.publishing.destination import Destination, Published
from boxwright.pipelines.publishing.input_guard import require_inputs_outside
from boxwright.pipelines.publishing.local_publisher import LocalPublisher
from boxwright.pipelines.publishing.shard_cache import Reusable
from boxwright.pipelines.publishing.shard_writer import StagedFormat
from boxwright.pipelines.publishing.store_publisher import StorePublisher
from boxwright.pipelines.statistics.report_data import ReportData
from boxwright.records.folder import file_entry
from boxwright.records.label_map import LABEL_MAP_NAME, encode_label_map
from boxwright.schemas.config import Config
from boxwright.schemas.errors import ConfigError
from boxwright.schemas.manifest import FileEntry, Stable
from boxwright.schemas.summary import Summary
from boxwright.storage.threads import for_each, map_ahead

Publisher = LocalPublisher | StorePublisher


class StagedBuild(Struct, frozen=True):
    """What the Beam job has written. It grows with shards and classes, never with images."""

    build: str
    summary: Summary
    report_data: ReportData
    destination: Destination
    formats: tuple[StagedFormat, ...]
    side_files: tuple[FileEntry, ...]  # Those of no format: the findings, and of a dataset its catalog and changes.
    stable: Stable | None
    passing_notes: tuple[str, ...]  # See `Plan`.


@contextmanager
def open_output(config: Config, extras: Collection[str] = (), *, locked: bool) -> Iterator[Publisher]:
    """Finishes a publish that was cut off, and raises if the build may not use the folder.

    With `locked`, it holds the folder's lock until the block ends.
    `extras` are the top-level files, such as a report, that the caller will add to the dataset.
    """
    output = config.output.path
    if storage.stat(output):
        raise ConfigError(f"The output path {output} is a file. Give a folder.")
    if not locked:
        journal.settle(output)
    with journal.locked(output) if locked else nullcontext():
        stamp, manifest = destination.current_manifest(output)
        taken = ownership.taken_names(config, manifest)
        before = Published(stamp, folder=OutputFolder(taken, has_damaged_manifest=stamp is not None))
        if manifest:
            untouched = config.output.cache and destination.is_untouched(output, manifest, extras)
            folder = OutputFolder(taken, manifest.labels, manifest.build, manifest.stable or None)
            before = Published(stamp, manifest.prefix, untouched, folder)
        publisher: Publisher = StorePublisher(output, before)
        if storage.backend(output).can_rename:
            publisher = LocalPublisher(output, before, locked)
            publisher.require_usable()

        def list_replaced() -> list[str]:
            findings = [storage.join(output, path) for path in ownership.all_findings_files(output)]
            return findings + publisher.replaced_places(manifest) if config.output.formats else findings

        require_inputs_outside(config, list_replaced)
        if isinstance(publisher, StorePublisher) and config.output.formats and not config.output.allow_unsafe_publish:
            publisher.require_conditional_writes()
        yield publisher


def prepare(publisher: Publisher, plan: Plan, *, is_check: bool) -> Destination:
    """Returns where the job is to write. The folder is named after the content, so a killed run can be resumed."""
    before, staging = publisher.before, storage.join(publisher.output, layout.STAGING, f"{plan.build}-findings")
    if is_check:
        return Destination(staging, "" if before.stamp is None else f"{layout.CHECKED}/", findings_only=True)
    if plan.summary.refusal is not None:
        return Destination(staging, f"{layout.FAILED}/", findings_only=True)
    if before.untouched and before.folder.build == plan.build:
        return Destination(publisher.output, before.prefix, unchanged=True)
    stamp, manifest = destination.current_manifest(publisher.output) if before.untouched else (None, None)
    intact = frozenset((*manifest.files, *manifest.side_files) if manifest and stamp == before.stamp else ())
    return replace(publisher.start(plan.build), reusable=Reusable(before.prefix, intact))


def publish(publisher: Publisher, staged: StagedBuild, extras: Mapping[str, bytes]) -> Manifest | None:
    """Publishes the dataset and returns its manifest, or publishes only the findings. It needs the folder's lock."""
    output, place = publisher.output, staged.destination
    if place.findings_only:
        listing = ownership.encode_contents([*extras, *(file.path for file in staged.side_files)])
        files = [*staged.side_files, *_write(place.folder, {**extras, layout.CONTENTS: listing})]
        publisher.commit_findings(place, with_prefix(place.prefix, files))
        return None
    if place.unchanged or publisher.is_too_late():
        return keep_published(publisher, staged.build)
    contents = {LABEL_MAP_NAME: encode_label_map(staged.summary.labels), **extras}
    files = [*(file for format in staged.formats for file in format.files), *staged.side_files]
    files += _write(place.folder, contents, unless_there=extras if publisher.keeps_first_report else ())
    publisher.commit(place, files, manifest := _manifest(staged, with_prefix(place.prefix, files)))
    in_use = {key for format in staged.formats for key in format.cache_keys}
    chores = (
        partial(destination.remember_stamps, output, manifest),
        partial(shard_cache.clear, output, keeping=in_use),
        partial(publisher.clean_up, manifest),
    )
    # Locally they run one at a time, or `clean_up` would take the digest's partial file for a leftover.
    for_each(call, chores, storage.concurrency(output))
    return manifest


def keep_published(publisher: Publisher, build: str) -> Manifest:
    """Ends a build whose dataset is there already, and returns its manifest."""
    _, manifest = destination.current_manifest(publisher.output)
    if manifest is None or manifest.build != build:
        raise destination.concurrent_publish(publisher.output)
    publisher.clean_up(manifest)
    return manifest


def _write(folder: str, contents: Mapping[str, bytes], unless_there: Collection[str] = ()) -> list[FileEntry]:
    def write(name: str) -> FileEntry:
        path, data = storage.join(folder, name), contents[name]
        if name not in unless_there:
            storage.write(path, data)
        elif not storage.replace(path, data, None):
            data = storage.read(path)
        return file_entry(name, data)

    return list(map_ahead(write, contents, len(contents)))


def _manifest(staged: StagedBuild, files: Collection[FileEntry]) -> Manifest:
    return Manifest(
        build=staged.build,
        prefix=staged.destination.prefix,
        images=staged.summary.images,
        left_out=staged.summary.left_out,
        limit=staged.summary.limit or UNSET,
        labels=staged.summary.labels,
        splits=staged.summary.splits,
        findings={str(tally.example.code): tally.count for tally in staged.summary.findings},
        formats={format.name: format.details for format in staged.formats},
        objects=staged.summary.shapes if staged.summary.shapes.include else UNSET,
        stable=staged.stable or UNSET,
        files=tuple(file for file in files if file.records is not None),
        side_files=tuple(sorted((file for file in files if file.records is None), key=lambda file: file.path)),
    )
