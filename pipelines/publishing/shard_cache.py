"""Remembers each finished shard, so that no later run writes it again."""

from collections.abc import Collection
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from boxwright import storage
from boxwright.dataset import layout
from boxwright.dataset.manifest import walk_files
from boxwright.pipelines import cache
from boxwright.records.folder import checksum
from boxwright.records.format import WrittenShard
from boxwright.schemas.manifest import FileEntry
from boxwright.storage.threads import map_ahead


class Reusable(Struct, frozen=True):
    """What is known of the published dataset's files."""

    prefix: str = ""
    intact: frozenset[FileEntry] = frozenset()  # Entries of its manifest whose files need no checksum to be trusted.


class _Receipt(Struct, frozen=True):
    written: WrittenShard
    classes: list[str]  # Those that the shard lists, if its format lists them.


def store(output: str, key: str, written: WrittenShard, classes: list[str]) -> None:
    cache.store(storage.join(output, layout.SHARD_CACHE, key), _Receipt(written, classes))


def load(output: str, key: str, classes: list[str], folder: str, reusable: Reusable) -> WrittenShard | None:
    """Returns the shard if all its files are now intact in `folder`: left by a killed run, or taken from `output`.

    The classes that it lists must be the first of `classes`.
    """
    receipt = cache.load(storage.join(output, layout.SHARD_CACHE, key), _Receipt)
    if receipt is None or receipt.classes != classes[: len(receipt.classes)]:
        return None
    published = storage.join(output, reusable.prefix).rstrip("/")
    for entry in receipt.written.files:
        trusted = replace(entry, path=reusable.prefix + entry.path) in reusable.intact
        reuse = partial(_reuse, folder=folder, published=published, trusted=trusted)
        files = walk_files(folder, [entry])  # An inventory is read from `folder`, so it has to get there first.
        if not (reuse(next(files)) and all(map_ahead(reuse, files, storage.concurrency(folder)))):
            return None
    return receipt.written


def clear(output: str, keeping: Collection[str]) -> None:
    cache.clear(storage.join(output, layout.SHARD_CACHE), "[0-9a-f]{32}", keeping)


def is_intact(file: FileEntry, path: str) -> bool:
    return _has_size(file, path) and checksum(path) == (file.bytes, int(file.crc32c, 16))


def _has_size(file: FileEntry, path: str) -> bool:
    return (entry := storage.stat(path)) is not None and entry.size == file.bytes


def _reuse(file: FileEntry, folder: str, published: str, trusted: bool) -> bool:
    """Links the published file into `folder`, or has the store copy it, unless it is there already."""
    target, source = storage.join(folder, file.path), storage.join(published, file.path)
    # Objects appear whole, in a folder that is named after its content. Fetching one costs as much as writing it.
    is_there = is_intact if storage.local_path(target) else _has_size
    if not trusted and is_there(file, target):
        return True
    if not (trusted or is_intact(file, source)):
        return False
    storage.duplicate(source, target)
    return True
