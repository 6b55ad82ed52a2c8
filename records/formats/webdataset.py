"""WebDataset: a plain tar for each shard, in which each image is followed by its row as JSON."""

import io
import tarfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO

import msgspec

from boxwright import storage
from boxwright.records.fields import to_record
from boxwright.records.folder import FormatFolder
from boxwright.records.format import AddRecord, RecordFormat, Shard, ShardReader, WrittenShard, shard_patterns
from boxwright.records.rows import ROW_DECODER, file_stem, image_name, to_row
from boxwright.records.seeking import OFFSETS_FOLDER, IndexedReader, encode_offsets
from boxwright.schemas.errors import decoding
from boxwright.schemas.manifest import SplitCounts
from boxwright.schemas.objects import Record

_EMPTY_BLOCK = bytes(tarfile.BLOCKSIZE)


class WebDatasetFormat(RecordFormat):
    depends_on_classes = "used"

    @contextmanager
    def writer(self, folder: FormatFolder, shard: Shard) -> Iterator[AddRecord]:
        sizes: list[int] = []
        with folder.create(f"{shard.stem}.tar", shard=shard) as file:

            def add(record: Record) -> None:
                start = file.tell()
                _write_member(file, image_name(record), record.image)
                _write_member(file, f"{file_stem(record)}.json", msgspec.json.encode(to_row(record, self)))
                sizes.append(file.tell() - start)

            yield add
            file.write(2 * _EMPTY_BLOCK)
        folder.write(f"{OFFSETS_FOLDER}/{shard.stem}.idx", encode_offsets(sizes))

    def finish(
        self, folder: FormatFolder, shards: Sequence[WrittenShard], splits: Mapping[str, SplitCounts]
    ) -> dict[str, Any]:
        return {"patterns": shard_patterns(shards, ".tar")}

    def reader(self, path: str) -> ShardReader:
        stem = storage.name(path).removesuffix(".tar")
        return _Reader(path, storage.join(storage.parent(path), OFFSETS_FOLDER, f"{stem}.idx"))


class _Reader(IndexedReader):
    def read(self, index: int) -> Record:
        with decoding(self.path):
            (record,) = _samples(io.BytesIO(self.frame(index) + _EMPTY_BLOCK))
        return record

    def scan(self, start: int = 0) -> Iterator[Record]:
        with storage.open(self.path) as file, decoding(self.path):
            file.seek(self.offset(start))
            yield from _samples(file)


# The tarfile module's own reader and writer keep every header, and copy each image in small blocks.
def _write_member(file: BinaryIO, name: str, data: bytes) -> None:
    member = tarfile.TarInfo(name)
    member.size = len(data)
    file.write(member.tobuf(tarfile.USTAR_FORMAT))
    file.write(data)
    file.write(bytes(-len(data) % tarfile.BLOCKSIZE))


def _members(file: BinaryIO) -> Iterator[bytes]:
    while (header := file.read(tarfile.BLOCKSIZE)) != _EMPTY_BLOCK:
        size = tarfile.TarInfo.frombuf(header, "ascii", "replace").size
        if len(data := file.read(size)) < size:
            raise ValueError("it is cut short")
        file.read(-size % tarfile.BLOCKSIZE)
        yield data


def _samples(file: BinaryIO) -> Iterator[Record]:
    members = _members(file)
    for image in members:
        yield to_record(ROW_DECODER.decode(next(members, b"")), image)
