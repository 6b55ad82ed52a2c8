"""Remembers each finished shard, so that no later run writes it again."""

from collections.abc import Collection

from boxwright import storage
from boxwright.dataset import layout
from boxwright.dataset.manifest import walk_files
from boxwright.pipelines import cache
from boxwright.records.folder import checksum
from boxwright.records.format import WrittenShard
from boxwright.schemas.manifest import FileEntry


def store(output: str, key: str, written: WrittenShard) -> None:
    cache.store(storage.join(output, layout.SHARD_CACHE, key), written)


def load(output: str, key: str, folder: str) -> WrittenShard | None:
    """Returns the shard if all its files are now intact in `folder`: left by a killed run, or linked from `output`."""
    written = cache.load(storage.join(output, layout.SHARD_CACHE, key), WrittenShard)
    return written if written and all(_reuse(f, folder, output) for f in walk_files(folder, written.files)) else None


def clear(output: str, keeping: Collection[str]) -> None:
    cache.clear(storage.join(output, layout.SHARD_CACHE), "[0-9a-f]{32}", keeping)


def is_intact(file: FileEntry, path: str) -> bool:
    return _has_size(file, path) and checksum(path) == (file.bytes, int(file.crc32c, 16))


def _has_size(file: FileEntry, path: str) -> bool:
    return (entry := storage.stat(path)) is not None and entry.size == file.bytes


def _reuse(file: FileEntry, folder: str, output: str) -> bool:
    target = storage.join(folder, file.path)
    if storage.local_path(target) is None:
        # Objects appear whole, in a folder that is named after its content. Fetching one costs as much as writing it.
        return _has_size(file, target)
    if is_intact(file, target):
        return True
    if not is_intact(file, published := storage.join(output, file.path)):
        return False
    storage.duplicate(published, target)
    return True
