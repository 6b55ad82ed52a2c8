"""Publishing where nothing can be renamed or locked: each build has its own prefix; the manifest is the commit."""

import re
import secrets
from collections.abc import Iterable

import msgspec
from msgspec import Struct

from boxwright import storage
from boxwright.dataset import layout
from boxwright.dataset.manifest import Manifest, walk_files
from boxwright.pipelines import cache
from boxwright.pipelines.planning.versions import writer_versions
from boxwright.pipelines.publishing import destination, ownership
from boxwright.pipelines.publishing.destination import Destination, Published
from boxwright.records.folder import INVENTORIES
from boxwright.schemas.errors import ConfigError, MissingFileError, StorageError
from boxwright.schemas.hashing import fingerprint
from boxwright.schemas.manifest import MANIFEST_NAME, FileEntry
from boxwright.schemas.remedies import setting
from boxwright.storage.threads import for_each

_MARKER = ".boxwright"  # Marks a prefix as ours. Once the build is complete, it holds its manifest.
_BUILD_NAME = re.compile(r"[0-9a-f]{16}")


class StorePublisher(Struct, frozen=True):
    output: str
    before: Published
    # Builds of the same content share a prefix, though not their reports. The other may have published it already.
    keeps_first_report = True

    def require_conditional_writes(self) -> None:
        scratch = storage.join(self.output, layout.JOB_RESULTS, secrets.token_hex(8))
        if not storage.has_conditional_writes(scratch, replacing=self.before.stamp is not None):
            raise ConfigError(
                f"The store of {self.output} does not honour conditional writes. If two builds run at once into this "
                "folder, both may report success, and one may replace or delete the other's dataset. "
                f"If yours never do, add {setting('output.allow_unsafe_publish', True)}"
            )

    def replaced_places(self, manifest: Manifest | None) -> list[str]:
        """Returns the folders of all builds, published or not. This build or the next deletes each."""
        markers = (storage.join(self.output, prefix + _MARKER) for prefix in self._prefixes())
        return [storage.parent(path) for path in markers if storage.stat(path)]

    def start(self, build: str) -> Destination:
        """Returns the folder for a new dataset, and marks it as ours."""
        # It is never the prefix that is being read, nor that of another build which would write other bytes.
        name = fingerprint(build, self.before.prefix, writer_versions())[:16]
        _mark(place := Destination(self.output, f"{layout.BUILDS}/{name}/"))
        return place

    def is_too_late(self) -> bool:
        """Returns False: only the conditional write in `commit` can tell, and it may be repeated."""
        return False

    def commit(self, place: Destination, files: list[FileEntry], manifest: Manifest) -> None:
        """Publishes, unless another build did first. The build before stays, for readers that are still running."""
        try:
            destination.require_staged(place.folder, list(walk_files(place.folder, files)))
        except StorageError as error:
            if destination.manifest_stamp(self.output) == self.before.stamp:
                raise
            # Another build won, and cleared this prefix. Without a marker, what was written since would stay for ever.
            _mark(place)
            raise destination.concurrent_publish(self.output) from error
        self._write_manifest(manifest)

    def commit_findings(self, place: Destination, files: list[FileEntry]) -> None:
        """Replaces the findings below the prefix, and touches no dataset."""
        destination.require_staged(place.root, files)
        arriving, contents = {file.path: file for file in files}, place.prefix + layout.CONTENTS
        ours = ownership.findings_files(self.output, place.prefix)
        ours = ownership.replaceable_files(self.output, arriving, ours, self._files_at)
        # Both the old and the new files are declared first, so that a kill leaves none that is not known as ours.
        declared = ownership.encode_contents(path.removeprefix(place.prefix) for path in ours.union(arriving))
        storage.write(storage.join(self.output, contents), declared)
        for path in sorted(arriving.keys() - {contents}):
            storage.duplicate(storage.join(place.root, path), storage.join(self.output, path))
        _delete(self.output, ours.difference(arriving))
        storage.duplicate(storage.join(place.root, contents), storage.join(self.output, contents))
        _delete(place.root, filter(ownership.is_build_file, _list(place.root)))

    def clean_up(self, manifest: Manifest) -> None:
        """Deletes findings, and the builds that this one replaced. What lies in `_work` may be a running build's."""
        findings = ownership.all_findings_files(self.output)
        lists = {path for path in findings if path.endswith(layout.CONTENTS)}
        _delete(self.output, findings - lists)
        _delete(self.output, lists)  # They go last, because they tell that the other files are ours.
        for prefix in cache.load(self._obsolete_list(manifest), list[str]) or ():
            self._delete_build(prefix)
        storage.delete(self._obsolete_list(manifest))

    def _write_manifest(self, manifest: Manifest) -> None:
        obsolete = sorted(self._prefixes() - {manifest.prefix, self.before.prefix})
        # They may go only if they were listed before any commit. Builds that still write them can then not commit.
        if obsolete and destination.manifest_stamp(self.output) == self.before.stamp:
            cache.store(self._obsolete_list(manifest), obsolete)
        encoded, path = manifest.encode(), storage.join(self.output, MANIFEST_NAME)
        storage.write(storage.join(self.output, manifest.prefix + _MARKER), encoded)
        if not storage.replace(path, encoded, self.before.stamp) and storage.read(path) != encoded:
            raise destination.concurrent_publish(self.output)

    def _prefixes(self) -> set[str]:
        names = storage.children(storage.join(self.output, layout.BUILDS)).folders
        return {f"{layout.BUILDS}/{name}/" for name in names if _BUILD_NAME.fullmatch(name)}

    def _obsolete_list(self, manifest: Manifest) -> str:
        """Returns the file that lists the builds to delete, so that the next run can go on after a kill."""
        return storage.join(self.output, layout.WORK, "retiring", storage.name(manifest.prefix.rstrip("/")))

    def _files_at(self, top: str) -> list[str]:
        path = storage.join(self.output, top)
        return [top] if storage.stat(path) else [f"{top}/{name}" for name in _list(path)]

    def _delete_build(self, prefix: str) -> None:
        folder = storage.join(self.output, prefix.rstrip("/"))
        try:
            marker = storage.read(storage.join(folder, _MARKER))
            manifest = msgspec.json.decode(marker, type=Manifest) if marker else None
        except (MissingFileError, msgspec.DecodeError, UnicodeDecodeError):
            return
        if manifest is None:  # The build was abandoned.
            ownership.delete_build_files(folder, _list(folder), lambda paths: _delete(folder, paths))
            # A later build may know what remains, such as the files of a plug-in that is missing now.
            if _list(folder) == [_MARKER]:
                _delete(folder, [_MARKER])
        elif manifest.prefix == prefix:  # Otherwise it is someone's copy of a build.
            paths = {path for path in ownership.dataset_files(self.output, manifest) if path.startswith(prefix)}
            inventories = {path for path in paths if storage.name(storage.parent(path)) == INVENTORIES}
            # In this order, a kill leaves enough for the next build to carry on.
            for group in (paths - inventories - {prefix + _MARKER}, inventories, {prefix + _MARKER}):
                _delete(self.output, group)


def _mark(place: Destination) -> None:
    """Writes an empty marker, but never over the one that a build of the same content has just filled."""
    storage.replace(storage.join(place.folder, _MARKER), b"", None)


def _list(folder: str) -> list[str]:
    return [entry.path[len(folder) + 1 :] for entry in storage.walk(folder)]


def _delete(folder: str, paths: Iterable[str]) -> None:
    for_each(storage.delete, sorted(storage.join(folder, path) for path in paths), storage.concurrency(folder))
