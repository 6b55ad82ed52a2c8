"""Swaps staged files into a local output folder, in a way that any later command can finish.

The commit is one rename, of the staged files to `.publishing/new`. From then on the state of the folders tells
what is left to do: each name in `new` still has to replace its namesake, which moves to `old`. The manifest goes last.
"""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from boxwright import storage
from boxwright.dataset import layout
from boxwright.dataset.journal.files import JournalFiles
from boxwright.dataset.journal.swap import Swap, unmark
from boxwright.schemas.errors import DataError, StorageError
from boxwright.schemas.manifest import MANIFEST_NAME
from boxwright.storage.folders import is_folder, require_closed
from boxwright.storage.local import as_native, explained
from boxwright.storage.system import change, lock_folder, sync_folders


class BusyError(StorageError):
    """Another build holds the output folder."""


@contextmanager
def locked(output: str) -> Iterator[None]:
    """Holds the folder, and first finishes a publish that was cut off. The system frees a dead process's lock."""
    if not storage.backend(output).can_rename:
        yield
        return
    with explained("write", output):
        os.makedirs(as_native(output), exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(lock_folder(as_native(output)))
        except BlockingIOError:
            raise BusyError(f"Another build is writing to {output}. Wait for it, or choose another folder.") from None
        except OSError as error:
            raise StorageError(f"Cannot lock {output}: {error.strerror}. Build on a file system with locks.") from error
        _finish(output)
        yield


def settle(output: str) -> None:
    """Finishes a publish that was cut off, or waits for one that is under way."""
    with explained("read", storage.join(output, layout.PUBLISHING)):
        while storage.backend(output).can_rename and JournalFiles(output).our_files():
            with suppress(BusyError), locked(output):
                return
            time.sleep(0.05)


def require_settled(output: str) -> None:
    if storage.backend(output).can_rename and (JournalFiles(output).new / MANIFEST_NAME).exists():
        raise DataError(
            f"{output} is between two builds: publishing is under way, or was cut off. "
            "Run `boxwright verify` on the folder, which finishes it."
        )


def commit(output: str, staged: str, replaced: Iterable[str]) -> None:
    """Moves the files below `staged` into `output`, and deletes `replaced`. Other files stay. Needs the lock."""
    journal, paths = JournalFiles(output), sorted(map(as_native, replaced))
    with explained("publish to", output):
        journal.require_vacant()
        for name in layout.top_names(paths).union(os.listdir(as_native(staged))):
            unmark(journal.folder.parent / name)  # One is left if someone deleted an unfinished journal.
            require_closed(journal.folder.parent, name)  # Now, while the old dataset is still whole.
        sync_folders(*(folder for folder, _, _ in os.walk(as_native(staged))))
        try:
            journal.write(JournalFiles.REPLACED, paths)
            sync_folders(journal.folder)
            change(os.rename, as_native(staged), journal.new)
        finally:
            _finish(output)


def _finish(output: str) -> None:
    journal = JournalFiles(output)
    with explained("publish to", output):
        if is_folder(journal.new) and (replaced := journal.read(JournalFiles.REPLACED)) is not None:
            _carry_out(journal, replaced)
        journal.clear()


def _carry_out(journal: JournalFiles, replaced: list[str]) -> None:
    root, swap = journal.folder.parent, Swap(journal, replaced)
    journal.old.mkdir(exist_ok=True)
    sync_folders(journal.folder, root)
    # Decided before the first rename: afterwards an arrived name looks like one that is to go.
    if (arriving := journal.read(JournalFiles.ARRIVING)) is None:
        journal.write(JournalFiles.ARRIVING, arriving := os.listdir(journal.new))
    names = sorted(layout.top_names(replaced).union(arriving) - {MANIFEST_NAME})
    for name in names:
        swap.replace(name, leaving=name not in arriving)
    sync_folders(root)
    for name in names:
        unmark(root / name)
    if (journal.new / MANIFEST_NAME).exists():
        change(os.replace, journal.new / MANIFEST_NAME, root / MANIFEST_NAME)
        sync_folders(root)
    for name in names:
        swap.delete_old(name)
    change(os.rmdir, journal.old)
    change(os.rmdir, journal.new)
