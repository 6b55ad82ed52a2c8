"""Goes through a shard of a built dataset, past any damage."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import repeat

from boxwright import storage
from boxwright.dataset.manifest import read_manifest
from boxwright.dataset.shards import Shards
from boxwright.records.format import RecordFormat, ReferringReader, ShardReader
from boxwright.schemas.errors import ConfigError, DataError, MissingFileError
from boxwright.schemas.objects import Record
from boxwright.storage.threads import map_ahead

Damage = DataError | MissingFileError

_AGAIN = "Restore the file, or build the dataset again."


def open_shard(format: RecordFormat, path: str) -> ShardReader | Damage:
    try:
        return format.reader(path)
    except (DataError, MissingFileError) as error:
        return error


def scan(reader: ShardReader | Damage, count: int, *, seekable: bool, threads: int = 1) -> Iterator[Record | Damage]:
    """Yields, for each of the `count` records that the manifest lists, the record or why it is lost."""
    if not isinstance(reader, ShardReader):
        return repeat(reader, count)
    if isinstance(reader, ReferringReader):
        return map_ahead(partial(_read, reader), range(count), threads)
    return _in_order(reader, count, seekable)


def images_of_shard(path: str) -> Iterator[bytes]:
    """Yields nothing if no manifest above the shard lists it any longer."""
    folder = path
    while folder != (folder := storage.parent(folder)):
        with suppress(ConfigError):
            manifest = read_manifest(folder)
            if entry := next((each for each in manifest.files if storage.join(folder, each.path) == path), None):
                format = Shards(folder, manifest, entry.format).format
                records = scan(open_shard(format, path), entry.records or 0, seekable=format.compression == "none")
                return (record.image if isinstance(record, Record) else b"" for record in records)
    return iter(())


def _read(reader: ShardReader, index: int) -> Record | Damage:
    try:
        return reader.read(index) if index < reader.count() else DataError(f"The shard ends before it. {_AGAIN}")
    except (DataError, MissingFileError) as error:
        return error


def _in_order(reader: ShardReader, count: int, seekable: bool) -> Iterator[Record | Damage]:
    records: Iterator[Record] | None = None
    for index in range(count):
        try:
            records = records or reader.scan(index)
            if (record := next(records, None)) is None:
                raise DataError(f"The shard ends before it. {_AGAIN}")
        except (DataError, MissingFileError) as error:
            if not seekable:
                yield from repeat(error, count - index)
                return
            records = None
            yield error
        else:
            is_intact = hashlib.sha256(record.image).hexdigest() == record.sha256
            yield record if is_intact else DataError(f"Its image does not match its SHA-256. {_AGAIN}")
