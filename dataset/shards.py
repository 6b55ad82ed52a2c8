"""The shards of one build in one format. Nothing read here comes from any other build of the same folder."""

import os
import threading
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache, partial
from typing import Any, TypeVar

from boxwright import storage
from boxwright.dataset.journal import require_settled
from boxwright.dataset.manifest import Manifest, read_manifest
from boxwright.records.format import ShardReader
from boxwright.records.registry import FORMATS, make_format
from boxwright.schemas.errors import ConfigError, DataError, MissingFileError
from boxwright.schemas.manifest import MANIFEST_NAME, FileEntry
from boxwright.schemas.objects import Record
from boxwright.schemas.text import counted, quoted, suggestion
from boxwright.storage.system import open_file_limit

T = TypeVar("T")

_MOST_OPEN_SHARDS = 1024
# The cheapest to read first. OFRecord may hold converted pixels, and YOLO's text rounds the corners.
_BY_PREFERENCE = ("tfrecord", "hdf5", "parquet", "lance", "webdataset", "coco", "ofrecord", "yolo")


def by_preference(formats: Collection[str]) -> list[str]:
    """Sorts formats by how well they serve to read the labels back."""
    preferred = [name for name in _BY_PREFERENCE if name in formats]
    return preferred + [name for name in formats if name not in preferred]


class Shards:
    """Reads the shards. It pickles, and serves threads and forked processes. `entry` is always one of `entries`."""

    def __init__(self, folder: str, manifest: Manifest, format_name: str | None = None) -> None:
        name = next(iter(manifest.formats), None) if format_name is None else format_name
        if name is None:
            raise ConfigError(f"{folder} holds no records. Run `boxwright build` to write them.")
        if name not in manifest.formats:
            raise ConfigError(f"{folder} holds no {quoted(name)} records. {suggestion(name, manifest.formats)}")
        FORMATS[name].check_installed()
        details = manifest.formats[name]
        self.folder, self.format_name, self._build = folder, name, manifest.build
        self._has_own_folder = bool(manifest.prefix)  # As on an object store: no other build writes there.
        settings = details.get("options", {}), details.get("compression", "none"), details.get("optional_fields", ())
        self.format = make_format(name, manifest.labels, *settings, manifest.shapes)
        self.entries = [entry for entry in manifest.files if entry.format == name]
        self._manifest_seen: storage.Entry | None = None
        # By process id. A forked child leaves its parent's readers alone: even closing them is not safe.
        self._slots: dict[int, Callable[[str], _Slot]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_slots": {}}

    def read(self, entry: FileEntry, index: int) -> Record:
        if (process := os.getpid()) not in self._slots:
            most = min(_MOST_OPEN_SHARDS, files // 4) if (files := open_file_limit()) else _MOST_OPEN_SHARDS
            self._slots[process] = lru_cache(most)(lambda path: _Slot())
        slot = self._slots[process](entry.path)
        with slot.lock:
            slot.reader = slot.reader or self._of_this_build(partial(self._counted_reader, entry))
        return self._explained(partial(slot.reader.read, index))

    def scan(self, entry: FileEntry, start: int = 0) -> Iterator[Record]:
        records = self._explained(lambda: self._reader(entry).scan(start))
        record, position = self._of_this_build(partial(next, records, None)), start
        while record and position < (entry.records or 0):
            yield record
            record, position = self._explained(partial(next, records, None)), position + 1
        if record or position != entry.records:
            raise self._miscounted(entry)

    def problems(self, entry: FileEntry) -> Iterator[str]:
        """Yields, for `verify`, the faults of a shard that its checksum does not show."""
        try:
            yield from self._counted_reader(entry).problems()
        except (DataError, MissingFileError) as error:
            yield str(error)

    def require_same_build(self) -> None:
        """Raises DataError if the folder was rebuilt. If it does not, every file opened so far is of our build.

        A build publishes between writing a journal and removing it, and replaces the manifest in that time.
        """
        require_settled(self.folder)
        seen = storage.stat(storage.join(self.folder, MANIFEST_NAME))
        if seen is None or (seen != self._manifest_seen and read_manifest(self.folder).build != self._build):
            raise DataError(f"{self.folder} was rebuilt or removed after it was opened. Open it again.")
        self._manifest_seen = seen

    def _reader(self, entry: FileEntry) -> ShardReader:
        return self.format.reader(storage.join(self.folder, entry.path))

    def _counted_reader(self, entry: FileEntry) -> ShardReader:
        reader = self._reader(entry)
        if reader.count() != entry.records:
            raise self._miscounted(entry)
        return reader

    def _miscounted(self, entry: FileEntry) -> DataError:
        return DataError(
            f"{storage.join(self.folder, entry.path)} does not hold the {counted(entry.records or 0, 'record')} that "
            "the manifest lists. Restore the file, or build the dataset again."
        )

    def _of_this_build(self, opening: Callable[[], T]) -> T:
        opened = self._explained(opening)
        if not self._has_own_folder:
            self.require_same_build()
        return opened

    def _explained(self, reading: Callable[[], T]) -> T:
        """Reads, and on a failure first checks for a rebuild, which looks like damage but needs another remedy."""
        try:
            return reading()
        except (DataError, MissingFileError):
            self.require_same_build()
            raise


class _Slot:
    """Lets one thread open a shard while others read from shards that are open."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.reader: ShardReader | None = None
