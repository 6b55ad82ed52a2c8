"""The index: each image's row and the path of its file, as JSON Lines, with no copy of the pixels."""

import hashlib
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import Annotated, Any, NotRequired

import msgspec
from msgspec.structs import replace

from boxwright.annotations.registry import read_image
from boxwright.imaging.cutting import Cutter
from boxwright.imaging.render import render
from boxwright.records.fields import Row
from boxwright.records.folder import FormatFolder
from boxwright.records.format import (
    AddRecord,
    RecordFormat,
    ReferringReader,
    Shard,
    ShardReader,
    WrittenShard,
    shard_patterns,
)
from boxwright.records.rows import RowLines, row_decoder, to_row
from boxwright.schemas.errors import DataError, MissingFileError
from boxwright.schemas.manifest import SplitCounts
from boxwright.schemas.objects import ImageFile, Record, Rendition
from boxwright.schemas.text import printable
from boxwright.storage.system import core_count
from boxwright.storage.threads import map_ahead

_Count = Annotated[int, msgspec.Meta(ge=0)]
# Beside the fields, a row has what `ImageFile` and `Rendition` need to give the picture again.
_DECODER = row_decoder(
    {"path": str, "embedded_by": str, "file_sha256": str, "reencode": bool, "orientation": int}
    | {"range": NotRequired[tuple[float, float] | None]}
    | {"offset": NotRequired[_Count], "size": NotRequired[_Count], "packed": NotRequired[tuple[_Count, _Count]]}
)


class IndexFormat(RecordFormat):
    depends_on_classes = "used"
    refers_to_images = True
    file_per_image = True

    @contextmanager
    def writer(self, folder: FormatFolder, shard: Shard) -> Iterator[AddRecord]:
        with folder.create(f"{shard.stem}.jsonl", shard=shard) as file:

            def add(record: Record) -> None:
                origin = record.origin
                assert origin, "The pipeline gives every record its origin."
                row = to_row(record, self) | {
                    "path": origin.file.path,
                    "embedded_by": origin.file.embedded_by,
                    "file_sha256": origin.sha256,
                    "reencode": origin.rendition.reencode,
                    "orientation": origin.rendition.orientation,
                    **origin.file.place,
                }
                if origin.rendition.range:
                    row["range"] = origin.rendition.range
                file.write(msgspec.json.encode(row) + b"\n")

            yield add

    def finish(
        self, folder: FormatFolder, shards: Sequence[WrittenShard], splits: Mapping[str, SplitCounts]
    ) -> dict[str, Any]:
        return {"patterns": shard_patterns(shards, ".jsonl")}

    def reader(self, path: str) -> ShardReader:
        return _Reader(path, self._last_image)

    @cached_property
    def _last_image(self) -> "_LastImage":
        return _LastImage()


class _LastImage:
    """Keeps the image that a tile was last cut from, for all shards together. The next tile is most likely its own."""

    def __init__(self) -> None:
        self._slot = _Slot(None)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(self), ()

    def cutter(self, row: Row, rendition: Rendition) -> Cutter:
        key = os.getpid(), row["path"], row["file_sha256"]  # A forked child may find its parent's lock taken.
        if (slot := self._slot).key != key:
            slot = self._slot = _Slot(key)
        with slot.lock:
            slot.cutter = slot.cutter or Cutter(_unchanged_image(row), rendition)
            return slot.cutter


class _Slot:
    def __init__(self, key: object) -> None:
        self.key, self.lock = key, threading.Lock()
        self.cutter: Cutter | None = None


class _Reader(ReferringReader):
    def __init__(self, path: str, last_image: _LastImage) -> None:
        self._rows, self._last_image = RowLines(path, _DECODER), last_image

    def count(self) -> int:
        return len(self._rows)

    def read(self, index: int) -> Record:
        row, record = self._rows.read(index)
        size = record.width, record.height
        rendition = Rendition(
            *size, record.encoding, row["reencode"], row["orientation"], row.get("range"), record.tile
        )
        if rendition.tile and rendition.reencode:
            image = self._last_image.cutter(row, rendition).render(rendition)
        else:
            image = render(_unchanged_image(row), rendition)
        # Another version of Pillow may encode the same pixels to other bytes.
        sha256 = hashlib.sha256(image).hexdigest() if rendition.reencode else record.sha256
        return replace(record, image=image, sha256=sha256)

    def image_file(self, index: int) -> ImageFile | None:
        row, _ = self._rows.read(index)
        return None if row["reencode"] else _image_file(row)

    def problems(self) -> Iterator[str]:
        rows = (self._rows.read(index)[0] for index in range(self.count()))
        one_of_each_image = (next(tiles) for _, tiles in groupby(rows, itemgetter("path", "file_sha256")))
        return filter(None, map_ahead(_problem, one_of_each_image, core_count()))


def _problem(row: Row) -> str | None:
    try:
        _unchanged_image(row)
    except DataError as error:
        return str(error)
    return None


def _image_file(row: Row) -> ImageFile:
    return ImageFile(row["path"], row.get("size", 0), "", row["embedded_by"], row.get("offset"), row.get("packed"))


def _unchanged_image(row: Row) -> bytes:
    try:
        data = read_image(_image_file(row))
    except MissingFileError:
        fate = "is gone"
    else:
        if hashlib.sha256(data).hexdigest() == row["file_sha256"]:
            return data
        fate = "has changed"
    raise DataError(f"{printable(row['path'])} {fate} since the index was built. Restore the image, or build again.")
