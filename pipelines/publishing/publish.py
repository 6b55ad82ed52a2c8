"""Turns a staged build into the output folder's dataset, or into its findings."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from operator import call

import google_crc32c
from msgspec import UNSET, Struct
from msgspec.structs import replace

from boxwright import storage
from boxwright.dataset import journal, layout
from boxwright.dataset.manifest import Manifest, read_inventory
from boxwright.pipelines.publishing import leftovers, object_store, ownership
from boxwright.pipelines.publishing.destination import Destination, Published, current_manifest, seal
from boxwright.pipelines.publishing.shard_writer import StagedFormat
from boxwright.pipelines.statistics.report_data import ReportData
from boxwright.records.label_map import LABEL_MAP_NAME, encode_label_map
from boxwright.schemas.errors import StorageError
from boxwright.schemas.manifest import MANIFEST_NAME, FileEntry
from boxwright.schemas.summary import Summary
from boxwright.storage.threads import for_each, map_ahead


class Outcome(Struct, frozen=True):
    """What the Beam job has staged. It grows with shards and classes, never with images."""

    build: str
    summary: Summary
    report_data: ReportData
    destination: Destination
    formats: tuple[StagedFormat, ...]
    error_files: tuple[FileEntry, ...]


def publish_dataset(outcome: Outcome, extras: Mapping[str, bytes], output: str, before: Published) -> Manifest:
    """`extras` are further files for the dataset's top level. A local folder must be locked."""
    folder, prefix = outcome.destination.folder, outcome.destination.prefix
    contents = {LABEL_MAP_NAME: encode_label_map(outcome.summary.labels), **extras}
    files = [file for format in outcome.formats for file in format.files]
    # Builds of the same content share a prefix, though not their reports. The other may have published it already.
    files += [*outcome.error_files, *_write(folder, contents, unless_there=extras if storage.is_remote(output) else ())]
    manifest = _manifest(outcome, [replace(file, path=prefix + file.path) for file in files])
    if storage.is_remote(output):
        with object_store.giving_way(output, folder, before):
            _take_stock(folder, files)
        object_store.commit(output, manifest, before)
    else:
        staged, previous = _take_stock(folder, files), current_manifest(output)
        ours = ownership.findings_beside(output) | set(ownership.dataset_files(output, previous) if previous else ())
        ours = ownership.clear_the_way(output, staged, ours)
        storage.write(storage.join(folder, MANIFEST_NAME), manifest.encode())
        journal.commit(output, folder, ours)
    wanted = {name for format in outcome.formats for name in format.receipts}
    chores = partial(seal, output, manifest), partial(leftovers.clear_receipts, output, wanted)
    # Locally one at a time: tidying would take the seal's partial file for a leftover.
    for_each(call, (*chores, partial(tidy, output, manifest)), 3 if storage.is_remote(output) else 1)
    return manifest


def publish_findings(outcome: Outcome, extras: Mapping[str, bytes], output: str, prefix: str) -> None:
    """Put errors/ and `extras` below `prefix`, in place of the last ones there, and touch no dataset."""
    staged, files = f"{outcome.destination.folder}-findings", []
    for file in outcome.error_files:
        storage.duplicate(storage.join(outcome.destination.folder, file.path), storage.join(staged, prefix + file.path))
        files.append(replace(file, path=prefix + file.path))
    extras = {**extras, layout.CONTENTS: ownership.encode_contents([*extras, *(f.path for f in outcome.error_files)])}
    files += _write(staged, {prefix + name: data for name, data in extras.items()})
    ours = ownership.clear_the_way(output, _take_stock(staged, files), ownership.findings_files(output, prefix))
    if storage.is_remote(output):
        object_store.place_findings(output, prefix, staged, files, ours)
    else:
        journal.commit(output, staged, ours)
    leftovers.clear_staging(staged)
    leftovers.clear_staging(outcome.destination.folder)


def tidy(output: str, manifest: Manifest) -> None:
    """Clear what other runs left beside a dataset that is up to date."""
    ownership.delete_findings(output)
    if storage.is_remote(output):  # With no lock, what lies in _work may be a running build's.
        object_store.retire_superseded(output, manifest)
    else:
        leftovers.clear_work(output)


def _write(folder: str, contents: Mapping[str, bytes], unless_there: Collection[str] = ()) -> list[FileEntry]:
    def write(name: str) -> FileEntry:
        path, data = storage.join(folder, name), contents[name]
        if name not in unless_there:
            storage.write(path, data)
        elif not storage.replace(path, data, None):
            data = storage.read(path)
        return FileEntry(name, len(data), f"{google_crc32c.value(data):08x}")

    return list(map_ahead(write, contents, len(contents)))


def _take_stock(folder: str, files: Sequence[FileEntry]) -> list[FileEntry]:
    """Every file of the build, each known to be there. Locally, what abandoned attempts left is removed."""
    loose = [file for entry in files if entry.inventory for file in read_inventory(storage.join(folder, entry.path))]
    sizes = {entry.path[len(folder) + 1 :]: entry.size for entry in storage.walk(folder)}
    for file in (*files, *loose):
        if sizes.pop(file.path, None) != file.bytes:
            raise StorageError(
                f"{storage.join(folder, file.path)} is not as the workers wrote it. Check that they see the same "
                "storage as this machine and that no other build is clearing the folder, then run the build again."
            )
    if sizes and not storage.is_remote(folder):
        leftovers.clear_strays(folder, {file.path for file in (*files, *loose)})
    return [*files, *loose]


def _manifest(outcome: Outcome, files: Sequence[FileEntry]) -> Manifest:
    summary = outcome.summary
    return Manifest(
        build=outcome.build,
        prefix=outcome.destination.prefix,
        images=summary.images,
        objects=summary.shapes if summary.shapes.include else UNSET,
        labels=summary.labels,
        splits=summary.splits,
        findings={str(tally.example.code): tally.count for tally in summary.findings},
        formats={format.name: format.details for format in outcome.formats},
        files=tuple(file for file in files if file.records is not None),
        side_files=tuple(sorted((file for file in files if file.records is None), key=lambda file: file.path)),
    )
