"""Rereads a dataset against its manifest."""

from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import partial
from itertools import chain
from typing import NamedTuple

from boxwright import storage
from boxwright.dataset import journal
from boxwright.dataset.manifest import Manifest, read_manifest, walk_files
from boxwright.dataset.shards import Shards
from boxwright.records.folder import checksum
from boxwright.records.label_map import LABEL_MAP_NAME, encode_label_map
from boxwright.schemas.errors import ConfigError, MissingFileError
from boxwright.schemas.manifest import FileEntry
from boxwright.storage.system import core_count
from boxwright.storage.threads import map_ahead

_REQUESTS_AT_ONCE = 16


class Verification(NamedTuple):
    files: int
    size: int
    problems: list[str]
    unread: dict[str, str]  # The formats whose records were not counted, each with the reason.
    manifest: Manifest


def verify(folder: str) -> Verification:
    """Finishes a publish that was cut off, then checks every file and counts every shard's records."""
    journal.settle(folder)
    manifest = read_manifest(folder)
    threads = max(min(storage.concurrency(folder), _REQUESTS_AT_ONCE), core_count())
    listed, check = [*manifest.files, *manifest.side_files], partial(_damage, folder)
    damage = list(map_ahead(check, listed, threads))
    intact = (entry for entry, problem in zip(listed, damage, strict=True) if entry.inventory and not problem)
    loose = [file for file in walk_files(folder, intact, manifest.prefix) if not file.inventory]
    damage += map_ahead(check, loose, threads)
    problems, unread = [*_miscounts(manifest), *_unlisted_shards(folder, manifest), *filter(None, damage)], {}
    if not problems:
        if storage.read(storage.join(folder, manifest.prefix + LABEL_MAP_NAME)) != encode_label_map(manifest.labels):
            problems.append(f"The labels in the manifest are not those in {LABEL_MAP_NAME}. Correct the manifest.")
        for format in manifest.formats:
            try:
                # An intact shard can still lack the records listed, or the images that an index points at.
                shards = Shards(folder, manifest, format)
                problems += chain.from_iterable(map_ahead(list, map(shards.problems, shards.entries), threads))
            except ConfigError as error:  # Without the format's library or plug-in, the checksums have to do.
                unread[format] = str(error)
    return Verification(len(damage), sum(file.bytes for file in (*listed, *loose)), problems, unread, manifest)


def _damage(folder: str, file: FileEntry) -> str | None:
    try:
        size, crc = checksum(storage.join(folder, file.path))
    except MissingFileError:
        return f"{file.path} is missing."
    if size != file.bytes:
        return f"{file.path} has {size:,} bytes, not {file.bytes:,}."
    return None if f"{crc:08x}" == file.crc32c else f"{file.path} has the checksum {crc:08x}, not {file.crc32c}."


def _miscounts(manifest: Manifest) -> Iterator[str]:
    records: Counter[tuple[str | None, str | None]] = Counter()
    for entry in manifest.files:
        records[entry.format, entry.split] += entry.records or 0
    if (total := sum(counts.images for counts in manifest.splits.values())) != manifest.records:
        yield f"The manifest gives {manifest.records:,} records in all, and its splits add up to {total:,}."
    for format in manifest.formats:
        for split, counts in manifest.splits.items():
            if (listed := records[format, split]) != counts.images:
                yield f"The manifest lists {listed:,} {format} records for {split}, which has {counts.images:,} images."


def _unlisted_shards(folder: str, manifest: Manifest) -> Iterator[str]:
    """Yields a problem for each file that is not ours, and that a trainer's pattern would take for a shard."""
    listed = {entry.path for entry in (*manifest.files, *manifest.side_files)}
    for format, details in manifest.formats.items():
        shards = [entry.path for entry in manifest.files if entry.format == format]
        patterns = [f"{manifest.prefix}{format}/{glob}" for glob in details.get("patterns", {}).values()]
        for parent in sorted({storage.parent(path) for path in shards}):
            for path in (f"{parent}/{name}" for name in storage.children(storage.join(folder, parent)).files):
                if path not in listed and any(fnmatchcase(path, pattern) for pattern in patterns):
                    yield f"{path} is not in the manifest, and would be read as a shard. Move it away."
