"""Publishing where nothing can be renamed or locked: each build has its own prefix; the manifest is the commit."""

from collections.abc import Collection, Iterable

import msgspec

from boxwright.pipelines.output import layout, ownership
from boxwright.pipelines.output.destination import Published
from boxwright.schemas import storage
from boxwright.schemas.errors import MissingFileError, StorageError
from boxwright.schemas.manifest import MANIFEST_NAME, FileEntry, Manifest
from boxwright.schemas.threads import map_ahead

_CLAIM = ".boxwright"  # Marks a prefix as ours. Once the build is complete, it holds its manifest.
_REQUESTS_AT_ONCE = 16


def claim(folder: str) -> None:
    if not storage.stat(path := storage.join(folder, _CLAIM)):
        storage.write(path, b"")


def commit(output: str, manifest: Manifest, before: Published) -> None:
    """Publish, unless another build did first. The build before stays, for readers that are still running."""
    # Listed before the commit: a build that is still writing one of these can then no longer commit.
    others = {f"{layout.BUILDS}/{name}/" for name in storage.children(storage.join(output, layout.BUILDS)).folders}
    encoded = manifest.encode()
    storage.write(storage.join(output, manifest.prefix + _CLAIM), encoded)
    if not storage.replace(storage.join(output, MANIFEST_NAME), encoded, before.stamp):
        if storage.read(storage.join(output, MANIFEST_NAME)) == encoded:
            return
        raise StorageError(f"Another build published to {output} while this one ran. Run the build again.")
    for prefix in sorted(others - {manifest.prefix, before.prefix}):
        _retire(output, prefix)
    _delete(output, ownership.all_findings_files(output))


def place_findings(output: str, prefix: str, staged: str, files: Collection[FileEntry], ours: set[str]) -> None:
    contents = storage.join(output, prefix + layout.CONTENTS)
    paths = {file.path for file in files}
    # Both the old and the new files are declared first, so that a kill leaves none that is not known as ours.
    storage.write(contents, ownership.encode_contents(path.removeprefix(prefix) for path in ours | paths))
    for path in sorted(paths - {prefix + layout.CONTENTS}):
        storage.duplicate(storage.join(staged, path), storage.join(output, path))
    _delete(output, ours - paths)
    storage.duplicate(storage.join(staged, prefix + layout.CONTENTS), contents)


def _retire(output: str, prefix: str) -> None:
    try:
        claimed = storage.read(storage.join(output, prefix + _CLAIM))
    except MissingFileError:
        return
    if claimed:
        paths = set(ownership.dataset_files(output, msgspec.json.decode(claimed, type=Manifest)))
    else:
        paths = {entry.path[len(output) + 1 :] for entry in storage.walk(storage.join(output, prefix.rstrip("/")))}
    inventories = {path for path in paths if "/.inventory/" in path}
    # In this order, a kill leaves enough for the next build to carry on.
    for group in (paths - inventories - {prefix + _CLAIM}, inventories, {prefix + _CLAIM}):
        _delete(output, (path for path in group if path.startswith(prefix)))


def _delete(output: str, paths: Iterable[str]) -> None:
    """A contents.json goes last: it is what tells that the others are ours."""
    ordered = sorted(storage.join(output, path) for path in paths)
    for last in (False, True):
        group = (path for path in ordered if (storage.name(path) == layout.CONTENTS) is last)
        for _ in map_ahead(storage.delete, group, _REQUESTS_AT_ONCE):
            pass
