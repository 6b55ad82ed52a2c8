"""Rereads a dataset against its manifest."""

from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import partial
from itertools import chain
from typing import NamedTuple

from boxwright import storage
from boxwright.dataset import journal
from boxwright.dataset.manifest import Manifest, read_inventory, read_manifest
from boxwright.dataset.shards import Shards
from boxwright.records.folder import checksum
from boxwright.records.label_map import LABEL_MAP_NAME, encode_label_map
from boxwright.schemas.errors import ConfigError, MissingFileError
from boxwright.schemas.manifest import FileEntry
from boxwright.storage.system import core_count
from boxwright.storage.threads import map_ahead

_REQUESTS_AT_ONCE = 16


class Verdict(NamedTuple):
    files: int
    size: int
    problems: list[str]
    unread: dict[str, str]  # The formats whose records were not counted, each with the reason.


def verify(folder: str) -> Verdict:
    """First finishes a publish that was cut off."""
    journal.settle(folder)
    manifest = read_manifest(folder)
    threads = max(min(storage.concurrency(folder), _REQUESTS_AT_ONCE), core_count())
    problems, files, size = [*_miscounts(manifest), *_strangers(folder, manifest)], 0, 0
    batches = [("", [*manifest.files, *manifest.side_files])]
    while batches:
        prefix, entries = batches.pop()
        found = map_ahead(partial(_damage, start=storage.join(folder, prefix)), entries, threads)
        for entry, damage in zip(entries, found, strict=True):
            files, size = files + 1, size + entry.bytes
            if damage:
                problems.append(f"{prefix}{entry.path} {damage}.")
            elif entry.inventory:
                batches.append((manifest.prefix, read_inventory(storage.join(folder, entry.path))))
    if problems:
        return Verdict(files, size, problems, {})
    problems, unread = list(_wrong_labels(folder, manifest)), {}
    for format in manifest.formats:
        try:
            problems += _shard_problems(Shards(folder, manifest, format), threads)
        except ConfigError as error:  # Without the format's library or plug-in, the checksums have to do.
            unread[format] = str(error)
    return Verdict(files, size, problems, unread)


def _damage(entry: FileEntry, start: str) -> str | None:
    try:
        size, crc = checksum(start + entry.path)
    except MissingFileError:
        return "is missing"
    if size != entry.bytes:
        return f"has {size:,} bytes, not {entry.bytes:,}"
    return None if f"{crc:08x}" == entry.crc32c else f"has the checksum {crc:08x}, not {entry.crc32c}"


def _wrong_labels(folder: str, manifest: Manifest) -> Iterator[str]:
    if storage.read(storage.join(folder, manifest.prefix + LABEL_MAP_NAME)) != encode_label_map(manifest.labels):
        yield f"The labels in the manifest are not those in {LABEL_MAP_NAME}. Correct the manifest."


def _shard_problems(shards: Shards, threads: int) -> Iterator[str]:
    """Yields what intact shards can still lack: the records listed, or the images that an index points at."""
    return chain.from_iterable(map_ahead(list, map(shards.problems, shards.entries), threads))


def _miscounts(manifest: Manifest) -> Iterator[str]:
    records: Counter[tuple[str | None, str | None]] = Counter()
    for entry in manifest.files:
        records[entry.format, entry.split] += entry.records or 0
    for format in manifest.formats:
        for split, counts in manifest.splits.items():
            if (listed := records[format, split]) != counts.images:
                yield f"The manifest lists {listed:,} {format} records for {split}, which has {counts.images:,} images."


def _strangers(folder: str, manifest: Manifest) -> Iterator[str]:
    """Files that are not ours, and that a trainer's pattern would take for shards."""
    listed = {entry.path for entry in (*manifest.files, *manifest.side_files)}
    for format, details in manifest.formats.items():
        shards = [entry.path for entry in manifest.files if entry.format == format]
        patterns = [f"{manifest.prefix}{format}/{glob}" for glob in details.get("patterns", {}).values()]
        for parent in sorted({storage.parent(path) for path in shards}):
            for path in (f"{parent}/{name}" for name in storage.children(storage.join(folder, parent)).files):
                if path not in listed and any(fnmatchcase(path, pattern) for pattern in patterns):
                    yield f"{path} is not in the manifest, and would be read as a shard. Move it away."
