"""Operations on local folders that `storage` has no word for. Paths are the system's own, and no link is followed."""

import filecmp
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from boxwright.storage.system import PROTECTS_FILES, change, identity, is_link


def is_folder(path: Path) -> bool:
    return os.path.isdir(path) and not is_link(path)


def tree(root: Path, name: str) -> dict[str, bool]:
    """Returns `name` and all below it, as paths from `root`, each with whether it is a folder. Parents come first."""
    found = {name: is_folder(root / name)} if os.path.lexists(root / name) else {}
    waiting = [name] if found.get(name) else []
    while waiting:
        with os.scandir(root / (folder := waiting.pop())) as entries:
            inside = {f"{folder}/{e.name}": e.is_dir(follow_symlinks=False) and not is_link(e.path) for e in entries}
        found |= inside
        waiting += filter(inside.get, inside)
    return found


def parents(path: str) -> Iterator[str]:
    """Yields the folders above a relative path, the nearest first."""
    while path := path.rpartition("/")[0]:
        yield path


def remove_if_empty(*folders: Path) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def is_same_file(one: Path, other: Path) -> bool:
    """Tells whether both are names of one file, or were until someone copied the folder that holds them."""
    if not os.path.lexists(other):
        return False
    if identity(one, one.lstat()) == identity(other, other.lstat()):
        return True
    if is_link(one) or is_link(other):
        return is_link(one) and is_link(other) and one.readlink() == other.readlink()
    return filecmp.cmp(one, other, shallow=False)


def require_closed(root: Path, name: str) -> None:
    """Raises OSError if an open file would keep `name` from being renamed. Renaming a file to itself shows that."""
    for path in reversed(tree(root, name)) if PROTECTS_FILES else ():
        change(os.rename, root / path, root / path)


@contextmanager
def writable(folder: Path) -> Iterator[None]:
    """Lets the block change a folder that its owner has made read-only."""
    if os.access(folder, os.W_OK):
        yield
        return
    mode = folder.stat().st_mode
    folder.chmod(mode | stat.S_IWUSR)
    try:
        yield
    finally:
        folder.chmod(mode)
