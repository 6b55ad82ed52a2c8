"""The catalog: what a rebuild needs to know about each record, in a small file for each shard.

It is only a shortcut for the records that the dataset holds. Where a file is missing, the shard itself is read.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from boxwright import storage
from boxwright.dataset import layout
from boxwright.dataset.manifest import Manifest
from boxwright.dataset.sameness import boxes_of
from boxwright.dataset.shards import Shards, by_preference
from boxwright.records.folder import file_entry
from boxwright.records.format import Shard
from boxwright.schemas.errors import ConfigError, DataError, MissingFileError
from boxwright.schemas.hashing import fingerprint
from boxwright.schemas.manifest import FileEntry
from boxwright.schemas.objects import CheckedBox, CheckedImage, Record
from boxwright.schemas.shapes import DatasetShapes

REMOVED = "removed"  # The file of the records that a stable dataset once held.
DECLARED = "declared"

encode_boxes = msgspec.msgpack.Encoder(order="deterministic").encode


class Entry(Struct, frozen=True, array_like=True, gc=False, tag=0):
    """Datasets hold these and their `CheckedBox`es by position, so only ever add fields at the end."""

    source: str
    filename: str
    tile: tuple[int, int] | None  # Its origin.
    source_id: int
    split: str
    shard: int | None  # Its number in the split. None for a record that was removed.
    size: tuple[int, int]
    encoded_boxes: bytes
    sha256: str  # Of the image file. If the entry was read from a shard, of the picture there.
    # A shard tells neither of the next two, so they are None if the entry was read from one.
    rendering: str | None = None  # A digest of how the picture was made from the file. Empty if it was copied.
    split_by: str | None = None  # `DECLARED`, or a digest of the settings that chose the split.

    @property
    def boxes(self) -> tuple[CheckedBox, ...]:
        return msgspec.msgpack.decode(self.encoded_boxes, type=tuple[CheckedBox, ...])

    def as_removed(self) -> "Entry":
        return replace(self, shard=None, encoded_boxes=encode_boxes(()))


class Part(Struct, frozen=True):
    """The entries of one shard, or with no `shard` those of the removed records."""

    file: FileEntry | None
    shard: Shard | None = None
    position: int = 0  # Among the shards of any one format.


def entry_of(image: CheckedImage, source_id: int = 0, shard: int = 0, settings: str = "") -> Entry:
    """`settings` is a digest of the config's `splits`."""
    rendition = image.rendition
    return Entry(
        image.source,
        image.filename,
        rendition.tile and rendition.tile[:2],
        source_id,
        image.split or "",
        shard,
        rendition.size,
        encode_boxes(image.boxes),
        image.sha256,
        fingerprint(rendition)[:16] if rendition.reencode else "",
        DECLARED if image.declared else settings,
    )


def write_part(folder: str, name: str, entries: Iterable[Entry]) -> FileEntry:
    path, data = f"{layout.CATALOG}/{name}", msgspec.msgpack.encode(list(entries))
    storage.write(storage.join(folder, path), data)
    return file_entry(path, data)


def list_parts(manifest: Manifest) -> Iterator[Part]:
    folder = f"{manifest.prefix}{layout.CATALOG}/"
    files = {file.path.removeprefix(folder): file for file in manifest.side_files if file.path.startswith(folder)}
    if REMOVED in files:
        yield Part(files[REMOVED])
    for position, shard in enumerate(_shards(manifest)):
        yield Part(files.get(shard.stem), shard, position)


def read_part(folder: str, part: Part) -> list[Entry] | None:
    """Returns None if the part's file is missing or damaged."""
    if part.file:
        with suppress(MissingFileError):
            data = storage.read(storage.join(folder, part.file.path))
            if file_entry(part.file.path, data) == part.file:
                return msgspec.msgpack.decode(data, type=list[Entry])
    return None


def read_shard(folder: str, manifest: Manifest, part: Part) -> list[Entry] | None:
    """Makes a part's entries from its shard. Returns None if no format can give the records."""
    if part.shard is None:
        return None
    for format in by_preference(manifest.formats):
        with suppress(ConfigError, DataError, MissingFileError):
            shards = Shards(folder, manifest, format)
            records = shards.scan(shards.entries[part.position])
            return [_scanned(record, part.shard, manifest.shapes, format) for record in records]
    return None


def _shards(manifest: Manifest) -> Iterator[Shard]:
    for split, counts in manifest.splits.items():
        numbers = manifest.stable.shards[split] if manifest.stable else range(counts.shards)
        yield from (Shard(split, number, 0 if manifest.stable else counts.shards, 0) for number in numbers)


def _scanned(record: Record, shard: Shard, shapes: DatasetShapes, format: str) -> Entry:
    boxes = encode_boxes(boxes_of(record, shapes))
    sha256 = "" if format == "ofrecord" else record.sha256  # It may hold converted pixels.
    place = record.source_id, shard.split, shard.index
    tile = record.tile and record.tile[:2]
    return Entry(record.source, record.filename, tile, *place, (record.width, record.height), boxes, sha256)
