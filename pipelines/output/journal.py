"""Swaps staged files into a local output folder, in a way that any later command can finish.

The commit is one rename, of the staged files to `.publishing/new`. From then on the state of the folders tells
what is left to do: each name in `new` still has to replace its namesake, which moves to `old`. The manifest goes last.
"""

import fcntl
import json
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from boxwright.pipelines.output import layout
from boxwright.schemas import storage
from boxwright.schemas.errors import DataError, StorageError
from boxwright.schemas.manifest import MANIFEST_NAME
from boxwright.schemas.storage.local import as_native, explained, sync_folder


class BusyError(StorageError):
    """Another build holds the output folder."""


@contextmanager
def locked(output: str) -> Iterator[None]:
    """Hold the folder, and first finish a publish that was cut off. The system frees a dead process's lock."""
    if storage.is_remote(output):
        yield
        return
    with explained("write", output):
        os.makedirs(as_native(output), exist_ok=True)
        descriptor = os.open(as_native(output), os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BusyError(f"Another build is writing to {output}. Wait for it, or choose another folder.") from None
        except OSError as error:
            raise StorageError(f"Cannot lock {output}: {error.strerror}. Build on a file system with locks.") from error
        _finish(output)
        yield
    finally:
        os.close(descriptor)


def settle(output: str) -> None:
    """Finish a publish that was cut off, or wait for one that is under way."""
    while not storage.is_remote(output) and _journal(output).exists():
        try:
            with locked(output):
                return
        except BusyError:
            time.sleep(0.05)


def require_settled(output: str) -> None:
    if not storage.is_remote(output) and (_journal(output) / "new" / MANIFEST_NAME).exists():
        raise DataError(
            f"{output} is between two builds: publishing is under way, or was cut off. "
            "Run `boxwright verify` on the folder, which finishes it."
        )


def commit(output: str, staged: str, replaced: Iterable[str]) -> None:
    """Move the files below `staged` into `output`, and delete `replaced`. Any other file stays. Needs the lock."""
    journal, draft = _journal(output), Path(as_native(layout.staging_root(output)), "journal")
    with explained("publish to", output):
        shutil.rmtree(draft, ignore_errors=True)
        (draft / "old").mkdir(parents=True)
        storage.write(f"{draft}/replaced.json", json.dumps(sorted(map(as_native, replaced))).encode())
        for folder, _, _ in os.walk(as_native(staged)):
            sync_folder(folder)
        sync_folder(str(draft))
        draft.rename(journal)
        try:
            os.rename(as_native(staged), journal / "new")
        finally:
            _finish(output)


def _journal(output: str) -> Path:
    return Path(as_native(output), layout.PUBLISHING)


def _finish(output: str) -> None:
    journal = _journal(output)
    if not journal.exists():
        return
    root, new, old = journal.parent, journal / "new", journal / "old"
    with explained("publish to", output):
        if new.exists():
            _sync(journal, root)
            replaced = set(json.loads((journal / "replaced.json").read_bytes()))
            # Decided before the first rename: afterwards an arrived name looks like one that is to go.
            if not (arriving := journal / "arriving.json").exists():
                storage.write(str(arriving), json.dumps(os.listdir(new)).encode())
            leaving = {path.partition("/")[0] for path in replaced} - set(json.loads(arriving.read_bytes()))
            _swap(root, new, old, leaving)
            _empty(old, root, replaced)
            new.rmdir()
        shutil.rmtree(journal)


def _swap(root: Path, new: Path, old: Path, leaving: set[str]) -> None:
    arriving = set(os.listdir(new))
    for name in sorted((arriving | leaving) - {MANIFEST_NAME}):
        if os.path.lexists(root / name) and not os.path.lexists(old / name):
            (root / name).rename(old / name)
        if name in arriving:
            (new / name).rename(root / name)
    _sync(root)
    if MANIFEST_NAME in arriving:
        (new / MANIFEST_NAME).replace(root / MANIFEST_NAME)
        _sync(root)


def _empty(old: Path, root: Path, replaced: set[str]) -> None:
    """Delete our own files, and put back everyone else's."""
    for folder, folders, files in os.walk(old, topdown=False):
        for path in (Path(folder, name) for name in files + folders):
            relative = path.relative_to(old)
            if path.is_dir() and not path.is_symlink():
                with suppress(FileNotFoundError):
                    path.rmdir()
            elif relative.as_posix() in replaced:
                path.unlink()
            else:
                (root / relative).parent.mkdir(parents=True, exist_ok=True)
                path.rename(_free_name(root / relative))


def _free_name(path: Path) -> Path:
    """For a file that someone put in the way after the check for that."""
    while os.path.lexists(path):
        path = path.with_name(f"kept-{path.name}")
    return path


def _sync(*folders: Path) -> None:
    for folder in folders:
        sync_folder(str(folder))
