"""Zip and tar files as read-only folders.

`export.zip` is always the file. The folder in it is spelled `export.zip!`, and a member `export.zip!/train/a.jpg`.
So an archive is opened only where someone asked for that: WebDataset's shards, for one, stay plain files.
"""

import re
import time
from typing import NamedTuple

from boxwright.storage import system
from boxwright.storage.archives.backend import MARK, ArchiveBackend
from boxwright.storage.backend import Backend

__all__ = ["MARK", "ArchiveBackend"]

SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")

_SUFFIX = f"(?i:{'|'.join(map(re.escape, SUFFIXES))})"
_MARKED = re.compile(rf"{_SUFFIX}(?={MARK}(?:/|$))")
UNMARKED = re.compile(rf"{_SUFFIX}(?=/|$)")
_REMOTE_CHECK_SECONDS = 5  # Asking a store whether an archive was replaced takes as long as reading a member.


class _Known(NamedTuple):
    archive: ArchiveBackend | None
    checked_at: float


_KNOWN: dict[str, _Known] = {}  # By the path of the file.
close_all = _KNOWN.clear  # A temporary file goes when its last reader does.
system.after_fork(close_all)  # A child must not share its parent's locks, connections and temporary files.


def around(path: str, holder: Backend) -> ArchiveBackend | None:
    """Returns the archive that a marked path leads into. `holder` is the storage that the path starts in."""
    for suffix in _MARKED.finditer(path):
        file = path[: suffix.end()]
        known = _KNOWN.get(file)
        is_recent = known and holder.concurrency > 1 and time.monotonic() - known.checked_at < _REMOTE_CHECK_SECONDS
        if archive := known.archive if known and is_recent else current(file, holder):
            return archive
    return None


def current(file: str, holder: Backend) -> ArchiveBackend | None:
    """Returns the archive as it is now. There is none if the file is absent, or a real folder has the marked name."""
    entry, known = holder.stat(file), _KNOWN.get(file)
    if not (known and known.archive and known.archive.file.entry == entry):
        fresh = ArchiveBackend(entry, holder) if entry and not holder.is_folder(file + MARK) else None
        if known:
            _KNOWN.pop(file, None)
        known = _KNOWN.setdefault(file, _Known(fresh, 0))  # Threads that start together get the same one.
    _KNOWN[file] = _Known(known.archive, time.monotonic())
    return known.archive
