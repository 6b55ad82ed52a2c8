"""Replaces the top-level files and folders of a local dataset, while other people's files in them stay in place.

A folder is replaced whole, so that a glob never sees a part of a build. Before that, the new folder takes on the old
one's mode, its other subfolders, and a hard link to each file that is not ours. Every step may be cut off and repeated.
"""

import os
from collections.abc import Collection
from contextlib import suppress
from os.path import lexists
from pathlib import Path

from boxwright.dataset.journal.files import JournalFiles
from boxwright.storage import folders, system
from boxwright.storage.folders import is_folder, writable
from boxwright.storage.local import as_native

# An exchange leaves the same names as before. This file in the new folder tells which of the two that is.
_MARK = ".boxwright-arriving"


def unmark(folder: Path) -> None:
    if is_folder(folder) and lexists(folder / _MARK):
        system.change(os.unlink, folder / _MARK)


class Swap:
    """Moves names from the journal's `new` to the output folder, and what they replace to the journal's `old`."""

    def __init__(self, journal: JournalFiles, replaced: Collection[str]) -> None:
        self._journal, self._root, self._our_files = journal, journal.folder.parent, set(replaced)
        self._our_folders = {parent for path in replaced for parent in folders.parents(path)}

    def replace(self, name: str, *, leaving: bool) -> None:
        """Puts the new `name` in place. One that is `leaving` has no successor."""
        current, new, old = self._root / name, self._journal.new / name, self._journal.old / name
        if (leaving or lexists(new)) and lexists(current) and not lexists(old):
            exchanged = is_folder(current) and (lexists(current / _MARK) or self._exchange(name))
            system.change(os.rename, new if exchanged else current, old)
        if lexists(new):
            if lexists(current):
                system.change(os.rename, current, _free_name(current))
            system.change(os.rename, new, current)
        self._put_back(folders.tree(self._journal.old, name))

    def delete_old(self, name: str) -> None:
        """Deletes our own old files, and the old names of everyone else's."""
        old = self._journal.old
        self._put_back(tree := folders.tree(old, name))
        for folder in (old / path for path in tree if tree[path]):
            if is_folder(folder) and not os.access(folder, os.W_OK):
                folder.chmod(0o700)
        for path in reversed(tree):
            with suppress(FileNotFoundError):  # It was put back.
                if tree[path]:
                    system.change(os.rmdir, old / path)
                elif path in self._our_files or folders.is_same_file(old / path, self._root / path):
                    system.change(os.unlink, as_native(f"{old}/{path}"))

    def _exchange(self, name: str) -> bool:
        """Prepares the new folder, and tells whether it could then be exchanged with the current one."""
        new, tree = self._journal.new, folders.tree(self._root, name)
        others = self._others(tree)
        if others and not lexists(new / name):
            (new / name).mkdir()
        if not is_folder(new / name):
            return False
        (new / name / _MARK).touch()
        if not system.PROTECTS_FILES:  # Or deleting the old name of a read-only file would make the new one writable.
            self._link(name, others)
        for path in reversed(tree):
            if tree[path] and is_folder(new / path):
                system.copy_attributes(self._root / path, new / path)
                if path in self._our_folders:
                    os.utime(new / path)
                if path == name or path in others:
                    system.sync_folders(new / path)
        return system.exchange(new / name, self._root / name)

    def _link(self, name: str, others: dict[str, bool]) -> None:
        new = self._journal.new
        # The files that an earlier attempt linked may have been replaced or deleted since.
        for path in self._journal.read(JournalFiles.LINKED) or ():
            if path.startswith(f"{name}/") and lexists(new / path):
                with writable((new / path).parent):
                    (new / path).unlink()
        if wanted := [path for path in others if not lexists(new / path)]:
            self._journal.write(JournalFiles.LINKED, [path for path in wanted if not others[path]])
        for path in wanted:
            with suppress(OSError), writable((new / path).parent):  # What cannot be linked is put back afterwards.
                if others[path]:
                    (new / path).mkdir()
                else:
                    os.link(self._root / path, new / path, follow_symlinks=False)

    def _put_back(self, tree: dict[str, bool]) -> None:
        """Moves to the output folder whatever in this part of `old` is neither ours nor there already."""
        for path, is_a_folder in self._others(tree).items():
            source, target = self._journal.old / path, self._root / path
            if not lexists(source) or (is_folder(target) if is_a_folder else folders.is_same_file(source, target)):
                continue
            with writable(source.parent), writable(target.parent):
                if is_a_folder and not lexists(target):
                    target.mkdir()
                    system.copy_attributes(source, target)
                else:
                    system.change(os.rename, source, _free_name(target))

    def _others(self, tree: dict[str, bool]) -> dict[str, bool]:
        """Returns the part of a tree that is not ours, with the folders that lead to it."""
        others = {path for path in tree if path not in (self._our_folders if tree[path] else self._our_files)}
        others |= {parent for path in others for parent in folders.parents(path)}
        return {path: tree[path] for path in sorted(others)}


def _free_name(path: Path) -> Path:
    """Returns a name for a file that someone put in the way after the check for that."""
    while lexists(path):
        path = path.with_name(f"kept-{path.name}")
    return path
