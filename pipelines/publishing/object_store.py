"""Publishing where nothing can be renamed or locked: each build has its own prefix; the manifest is the commit."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

import msgspec

from boxwright import storage
from boxwright.dataset import layout
from boxwright.dataset.manifest import Manifest
from boxwright.pipelines import cache
from boxwright.pipelines.publishing import leftovers, ownership
from boxwright.pipelines.publishing.destination import Published, is_overtaken, overtaken
from boxwright.records.folder import INVENTORIES
from boxwright.schemas.errors import MissingFileError, StorageError
from boxwright.schemas.manifest import MANIFEST_NAME, FileEntry
from boxwright.storage.threads import for_each

_CLAIM = ".boxwright"  # Marks a prefix as ours. Once the build is complete, it holds its manifest.
_BUILD_NAME = re.compile(r"[0-9a-f]{16}")
_REQUESTS_AT_ONCE = 16


def claim(folder: str) -> None:
    if not storage.stat(path := storage.join(folder, _CLAIM)):
        storage.write(path, b"")


def build_folders(output: str) -> list[str]:
    """Returns the folders of all builds, published or not."""
    claims = (storage.join(output, prefix + _CLAIM) for prefix in _prefixes(output))
    return [storage.parent(path) for path in claims if storage.stat(path)]


@contextmanager
def giving_way(output: str, folder: str, before: Published) -> Iterator[None]:
    """Files may have gone because another build won, and cleared this one's prefix while it was being written."""
    try:
        yield
    except StorageError as error:
        if not is_overtaken(output, before):
            raise
        claim(folder)  # Again, or no later build would clear what was written since.
        raise overtaken(output) from error


def commit(output: str, manifest: Manifest, before: Published) -> None:
    """Publish, unless another build did first. The build before stays, for readers that are still running."""
    retiring = sorted(_prefixes(output) - {manifest.prefix, before.prefix})
    # Only if listed before any commit: the builds that are still writing these can then no longer commit.
    if retiring and not is_overtaken(output, before):
        cache.store(_retiring(output, manifest), retiring)
    encoded = manifest.encode()
    storage.write(storage.join(output, manifest.prefix + _CLAIM), encoded)
    path = storage.join(output, MANIFEST_NAME)
    if not storage.replace(path, encoded, before.stamp) and storage.read(path) != encoded:
        raise overtaken(output)


def retire_superseded(output: str, manifest: Manifest) -> None:
    """Delete the builds that the commit of this one made useless. If that is cut off, the next run carries on."""
    for prefix in cache.load(_retiring(output, manifest), list[str]) or ():
        _retire(output, prefix)
    storage.delete(_retiring(output, manifest))


def place_findings(output: str, prefix: str, staged: str, files: Collection[FileEntry], ours: set[str]) -> None:
    contents = storage.join(output, prefix + layout.CONTENTS)
    paths = {file.path for file in files}
    # Both the old and the new files are declared first, so that a kill leaves none that is not known as ours.
    storage.write(contents, ownership.encode_contents(path.removeprefix(prefix) for path in ours | paths))
    for path in sorted(paths - {prefix + layout.CONTENTS}):
        storage.duplicate(storage.join(staged, path), storage.join(output, path))
    _delete(output, ours - paths)
    storage.duplicate(storage.join(staged, prefix + layout.CONTENTS), contents)


def _prefixes(output: str) -> set[str]:
    names = storage.children(storage.join(output, layout.BUILDS)).folders
    return {f"{layout.BUILDS}/{name}/" for name in names if _BUILD_NAME.fullmatch(name)}


def _retiring(output: str, manifest: Manifest) -> str:
    return storage.join(output, layout.WORK, "retiring", storage.name(manifest.prefix.rstrip("/")))


def _retire(output: str, prefix: str) -> None:
    try:
        claimed = storage.read(storage.join(output, prefix + _CLAIM))
    except MissingFileError:
        return
    if not claimed:
        leftovers.clear_staging(folder := storage.join(output, prefix.rstrip("/")))
        # What remains may be known to a later build, as the files of a plug-in that is missing now.
        if [entry.path for entry in storage.walk(folder)] == [path := storage.join(folder, _CLAIM)]:
            storage.delete(path)
        return
    try:
        manifest = msgspec.json.decode(claimed, type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return
    if manifest.prefix != prefix:  # Someone's copy of a build.
        return
    paths = set(ownership.dataset_files(output, manifest))
    inventories = {path for path in paths if storage.name(storage.parent(path)) == INVENTORIES}
    # In this order, a kill leaves enough for the next build to carry on.
    for group in (paths - inventories - {prefix + _CLAIM}, inventories, {prefix + _CLAIM}):
        _delete(output, (path for path in group if path.startswith(prefix)))


def _delete(output: str, paths: Iterable[str]) -> None:
    for_each(storage.delete, sorted(storage.join(output, path) for path in paths), _REQUESTS_AT_ONCE)
