"""Publishing where folders can be locked and renamed: a build is staged in `_work`, and the journal swaps it in."""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from boxwright import storage
from boxwright.annotations.listing import is_clutter
from boxwright.dataset import journal, layout
from boxwright.dataset.journal.files import JournalFiles
from boxwright.dataset.manifest import Manifest, walk_files
from boxwright.pipelines import cache
from boxwright.pipelines.publishing import destination, ownership
from boxwright.pipelines.publishing.destination import Destination, Published
from boxwright.schemas.errors import ConfigError
from boxwright.schemas.manifest import MANIFEST_NAME, FileEntry
from boxwright.storage import folders, system
from boxwright.storage.local import as_native, as_text, explained

_STAGING = re.compile(r"[0-9a-f]{32}(-findings)?")
_WORK_FOLDERS = layout.WORK, layout.INSPECTIONS, layout.SHARD_CACHE, layout.JOB_RESULTS


class LocalPublisher(Struct, frozen=True):
    output: str
    before: Published
    locked: bool  # The lock is held for the whole build, and not only while publishing.
    keeps_first_report = False  # See `StorePublisher`.

    def require_usable(self) -> None:
        """Raises ConfigError if a file is in the place of a folder that a build works in, or staging is elsewhere."""
        if self.locked:  # Otherwise the journal may be that of a running build.
            JournalFiles(self.output).require_vacant()
        for path in map(self._path, (*_WORK_FOLDERS, layout.STAGING)):
            if os.path.lexists(as_native(path)) and not storage.is_folder(path):
                raise layout.in_the_way(path)
        for path in filter(storage.is_folder, map(self._path, (layout.WORK, layout.STAGING))):
            if _device(path) != _device(self.output):
                raise ConfigError(
                    f"{path} is on another file system than {self.output}, so files cannot be published from it. "
                    "Remove the link or mount, or choose an output folder on that file system."
                )

    def replaced_places(self, manifest: Manifest | None) -> list[str]:
        """Returns the files and folders that a new dataset replaces or deletes."""
        names = layout.top_names(entry.path for entry in (*manifest.files, *manifest.side_files)) if manifest else ()
        return [*self._staging_folders(), *map(self._path, names)]

    def start(self, build: str) -> Destination:
        """Returns the folder for a new dataset. To make room, it clears what builds of other content left."""
        folder = storage.join(self.output, layout.STAGING, build)
        for other in self._staging_folders() if self.locked else ():
            if other != folder:
                _clear_staging(other)
        return Destination(folder)

    def is_too_late(self) -> bool:
        """Tells whether another build, or an earlier attempt of this task, published while the lock was not held."""
        return not self.locked and destination.manifest_stamp(self.output) != self.before.stamp

    def commit(self, place: Destination, files: list[FileEntry], manifest: Manifest) -> None:
        """Replaces the dataset and all findings."""
        _, previous = destination.current_manifest(self.output)
        ours = ownership.all_findings_files(self.output)
        ours.update(ownership.dataset_files(self.output, previous) if previous else ())
        replaced = self._check(place.root, files, ours)
        storage.write(storage.join(place.root, MANIFEST_NAME), manifest.encode())
        journal.commit(self.output, place.root, replaced)

    def commit_findings(self, place: Destination, files: list[FileEntry]) -> None:
        """Replaces the findings below the prefix, and touches no dataset."""
        ours = ownership.findings_files(self.output, place.prefix)
        journal.commit(self.output, place.root, self._check(place.root, files, ours))

    def clean_up(self, manifest: Manifest) -> None:
        """Deletes what other runs left beside a dataset that is up to date: findings, and all in `_work` but caches."""
        # A contents.json goes last, because it tells that the other files are ours.
        for path in sorted(ownership.all_findings_files(self.output), key=lambda path: path.endswith(layout.CONTENTS)):
            above = [_native(self.output, parent) for parent in folders.parents(path)]
            if all(map(folders.is_folder, above)):  # A link may lead to the findings of another output.
                storage.delete(self._path(path))
                folders.remove_if_empty(*above)
        for folder in self._staging_folders():
            _clear_staging(folder)
        with suppress(OSError):
            JournalFiles(self.output, f"{layout.STAGING}/journal").clear()  # Release 0.1 drafted the journal here.
        cache.clear(self._path(layout.JOB_RESULTS), "[0-9a-f]{16}", header=0)
        for folder in map(self._path, _WORK_FOLDERS):
            for name in filter(layout.PARTIAL.fullmatch, storage.children(folder).files):
                storage.delete(storage.join(folder, name))
        folders.remove_if_empty(_native(self.output, layout.STAGING), _native(self.output, layout.JOB_RESULTS))

    def _path(self, name: str) -> str:
        return storage.join(self.output, name)

    def _staging_folders(self) -> list[str]:
        root = self._path(layout.STAGING)
        return [storage.join(root, name) for name in storage.children(root).folders if _STAGING.fullmatch(name)]

    def _check(self, staging: str, files: list[FileEntry], ours: set[str]) -> set[str]:
        """Leaves only the build's files in `staging`, and returns those to replace. Raises if one is in the way."""
        arriving = {file.path: file for file in walk_files(staging, files)}
        destination.require_staged(staging, arriving.values())
        with explained("list", staging):
            strays = [path for path, is_folder in _tree(staging).items() if not is_folder and path not in arriving]
        for path in strays:
            if ownership.is_build_file(path):
                storage.delete(storage.join(staging, path))
            elif not is_clutter(path):
                raise layout.in_the_way(storage.join(staging, path))
        return ownership.replaceable_files(self.output, arriving, ours, lambda top: self._files_at(top, arriving))

    def _files_at(self, top: str, arriving: Collection[str]) -> list[str]:
        """Returns the files and links at or below a top-level name. Raises for a folder that could not be replaced."""
        if system.is_link(as_native(path := self._path(top))):
            raise layout.in_the_way(path)
        with explained("list", path):
            tree = folders.tree(_native(self.output), as_native(top))
            for name in map(as_text, filter(tree.get, tree)):
                if name in arriving:
                    raise layout.in_the_way(self._path(name))
                _require_movable(self._path(name), is_top=name == top)
        return [as_text(name) for name, is_folder in tree.items() if not is_folder]


def _require_movable(path: str, *, is_top: bool) -> None:
    """Refuses a folder that would stop a publish half way. A read-only subfolder that our user owns would not."""
    if os.path.ismount(folder := _native(path)):
        problem = "is a mount point"
    elif not os.access(folder, os.W_OK) and (is_top or not system.is_owned_by_user(folder)):
        problem = "is read-only"
    else:
        return
    raise ConfigError(
        f"{path} {problem}, so the dataset there cannot be replaced. Change that, or choose another output folder."
    )


def _clear_staging(folder: str) -> None:
    """Deletes the files of a build that will not be published from here, and the folders that this empties."""

    def delete(paths: list[str]) -> None:
        for path in paths:
            system.change(os.unlink, _native(folder, path))

    with suppress(OSError):  # It only takes up room, and the next build tries again.
        tree = _tree(folder)
        ownership.delete_build_files(folder, [path for path, is_folder in tree.items() if not is_folder], delete)
        folders.remove_if_empty(*(_native(folder, path) for path in reversed(tree) if tree[path]))
        os.rmdir(as_native(folder))


def _tree(folder: str) -> dict[str, bool]:
    """Returns the paths inside the folder, each with whether it is a folder. Parents come first."""
    tree = folders.tree(_native(folder).parent, _native(folder).name)
    return {as_text(path.partition("/")[2]): is_folder for path, is_folder in tree.items() if "/" in path}


def _native(*parts: str) -> Path:
    return Path(*map(as_native, parts))


def _device(path: str) -> int:
    return os.stat(as_native(path)).st_dev
