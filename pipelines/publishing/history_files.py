"""The files that tell of earlier builds: changes.jsonl, and the catalog's list of removed records."""

from collections.abc import Iterable
from operator import attrgetter

from msgspec import Struct

from boxwright import storage
from boxwright.dataset import catalog, layout
from boxwright.records.folder import file_entry
from boxwright.schemas.manifest import FileEntry


class ChangeLine(Struct, frozen=True, array_like=True, gc=False, order=True):
    source: str
    filename: str
    tile: tuple[int, ...]
    text: bytes


def write_changes_file(lines: Iterable[ChangeLine], folder: str) -> FileEntry:
    data = b"".join(line.text for line in sorted(lines))
    storage.write(storage.join(folder, layout.CHANGES), data)
    return file_entry(layout.CHANGES, data)


def write_removed_file(entries: Iterable[catalog.Entry], folder: str) -> FileEntry:
    return catalog.write_part(folder, catalog.REMOVED, sorted(entries, key=attrgetter("source_id")))
