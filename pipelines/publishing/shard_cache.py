"""Proof that a shard was finished, so that no later run writes it again."""

from boxwright import storage
from boxwright.dataset.manifest import read_inventory
from boxwright.pipelines import cache
from boxwright.records.folder import checksum
from boxwright.records.format import WrittenShard
from boxwright.schemas.manifest import FileEntry


def store(path: str, written: WrittenShard) -> None:
    cache.store(path, written)


def load(path: str, folder: str, output: str) -> WrittenShard | None:
    """The shard, if all its files are now intact in `folder`: left by a killed run, or linked from the dataset."""
    written = cache.load(path, WrittenShard)
    if written is None or not all(_secure(file, folder, output) for file in written.files):
        return None
    inventories = (storage.join(folder, file.path) for file in written.files if file.inventory)
    loose = (file for inventory in inventories for file in read_inventory(inventory))
    return written if all(_secure(file, folder, output) for file in loose) else None


def is_intact(file: FileEntry, path: str) -> bool:
    entry = storage.stat(path)
    return entry is not None and entry.size == file.bytes and checksum(path) == (file.bytes, int(file.crc32c, 16))


def _secure(file: FileEntry, folder: str, output: str) -> bool:
    target = storage.join(folder, file.path)
    if storage.is_remote(folder):
        # Objects appear whole, in a folder that is named after its content. Fetching one costs as much as writing it.
        entry = storage.stat(target)
        return entry is not None and entry.size == file.bytes
    if is_intact(file, target):
        return True
    if not is_intact(file, published := storage.join(output, file.path)):
        return False
    storage.duplicate(published, target)
    return True
