"""Turns a staged build into the output folder's dataset, or into its findings."""

import shutil
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from operator import call

import google_crc32c
from msgspec import Struct
from msgspec.structs import replace

from boxwright.pipelines.output import journal, layout, object_store, ownership, receipts
from boxwright.pipelines.output.destination import Destination, Published, current_manifest, seal
from boxwright.pipelines.output.shards import StagedFormat
from boxwright.pipelines.survey import Survey
from boxwright.records.label_map import LABEL_MAP_NAME, encode_label_map
from boxwright.schemas import storage
from boxwright.schemas.errors import StorageError
from boxwright.schemas.manifest import MANIFEST_NAME, FileEntry, Manifest, read_inventory
from boxwright.schemas.storage.local import PARTIAL_PREFIX, as_native
from boxwright.schemas.summary import Summary
from boxwright.schemas.threads import for_each, map_ahead


class Outcome(Struct, frozen=True):
    """What the Beam job has staged. It grows with shards and classes, never with images."""

    build: str
    summary: Summary
    survey: Survey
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
    wanted = [name for format in outcome.formats for name in format.receipts]
    chores = partial(seal, output, manifest), partial(receipts.discard_all_but, output, wanted)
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
    remove_tree(staged)
    remove_tree(outcome.destination.folder)


def tidy(output: str, manifest: Manifest) -> None:
    """Clear what other runs left beside a dataset that is up to date."""
    # A contents.json goes last: it is what tells that the others are ours.
    for path in sorted(ownership.findings_beside(output), key=lambda path: path.endswith(layout.CONTENTS)):
        storage.delete(storage.join(output, path))
    if storage.is_remote(output):  # With no lock, what lies in _work may be a running build's.
        object_store.retire_superseded(output, manifest)
        return
    for folder in (storage.join(output, name) for name in (layout.FAILED, layout.CHECKED)):
        if not any(storage.walk(folder)):
            remove_tree(folder)
    remove_tree(layout.staging_root(output))
    remove_tree(layout.outcomes(output))
    for entry in list(storage.walk(storage.join(output, layout.WORK))):
        if storage.name(entry.path).startswith(PARTIAL_PREFIX):
            storage.delete(entry.path)


def clear_other_staging(folder: str) -> None:
    """Make room before writing: what builds of other content left beside `folder` is of no use to this one."""
    for name in storage.children(storage.parent(folder)).folders:
        if name != storage.name(folder):
            remove_tree(storage.join(storage.parent(folder), name))


def remove_tree(folder: str) -> None:
    if storage.is_remote(folder):
        for entry in list(storage.walk(folder)):
            storage.delete(entry.path)
    else:
        shutil.rmtree(as_native(folder), ignore_errors=True)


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
    for stray in () if storage.is_remote(folder) else sizes:
        storage.delete(storage.join(folder, stray))
    return [*files, *loose]


def _manifest(outcome: Outcome, files: Sequence[FileEntry]) -> Manifest:
    summary = outcome.summary
    return Manifest(
        build=outcome.build,
        prefix=outcome.destination.prefix,
        images=summary.images,
        labels=summary.labels,
        splits=summary.splits,
        findings={str(tally.example.code): tally.count for tally in summary.findings},
        formats={format.name: format.details for format in outcome.formats},
        files=tuple(file for file in files if file.records is not None),
        side_files=tuple(sorted((file for file in files if file.records is None), key=lambda file: file.path)),
    )
