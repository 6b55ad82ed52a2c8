"""Operations on local folders that `storage` has no word for. Paths are the system's own, and no link is followed."""

import filecmp
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2  # From Linux's headers.


def is_folder(path: Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def tree(root: Path, name: str) -> dict[str, bool]:
    """Returns `name` and all below it, as paths from `root`, each with whether it is a folder. Parents come first."""
    found = {name: is_folder(root / name)} if os.path.lexists(root / name) else {}
    waiting = [name] if found.get(name) else []
    while waiting:
        with os.scandir(root / (folder := waiting.pop())) as entries:
            inside = {f"{folder}/{entry.name}": entry.is_dir(follow_symlinks=False) for entry in entries}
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
    if os.path.samestat(one.lstat(), other.lstat()):
        return True
    if one.is_symlink() or other.is_symlink():
        return one.is_symlink() and other.is_symlink() and one.readlink() == other.readlink()
    return filecmp.cmp(one, other, shallow=False)


def exchange(one: Path, other: Path) -> bool:
    """Swaps two names in one step, and tells whether it did. Only Linux can, and not on every file system."""
    import ctypes

    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    return rename is not None and rename(_AT_FDCWD, bytes(one), _AT_FDCWD, bytes(other), _RENAME_EXCHANGE) == 0


def copy_attributes(source: Path, target: Path) -> None:
    """Copies the group, owner, mode, times and access lists, as far as this user and this file system may."""
    status = source.stat()
    with suppress(OSError):
        os.chown(target, -1, status.st_gid)
        os.chown(target, status.st_uid, -1)
    with suppress(OSError):
        shutil.copystat(source, target)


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
