"""What COCO and YOLO share: a file for each image, and for each shard a hidden file of rows.

The rows say which images make up the shard, and keep what the format has no place for, such as the flags.
"""

import hashlib
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import msgspec

from boxwright.records.folder import FormatFolder
from boxwright.records.format import AddRecord, Shard, ShardReader
from boxwright.records.rows import Row, RowLines, image_name
from boxwright.schemas import storage
from boxwright.schemas.errors import DataError
from boxwright.schemas.objects import Box, CheckedBox, Record

_PIXEL_TOLERANCE = 0.1  # Far more than the annotation files' rounding.


def rows_folder(format_name: str) -> str:
    return f".{format_name}-shards"


@contextmanager
def writing_images(folder: FormatFolder, shard: Shard, describe: Callable[[Record], Row]) -> Iterator[AddRecord]:
    with folder.create(f"{rows_folder(folder.format)}/{shard.stem}.jsonl", shard=shard) as file:

        def add(record: Record) -> None:
            row = describe(record)
            folder.write_loose(f"images/{shard.split}/{image_name(row)}", record.image)
            file.write(msgspec.json.encode(row) + b"\n")

        yield add


class ImageFilesReader(ShardReader):
    """Gives a record only if its image and its parsed annotations, which trainers see, are what its row says."""

    def __init__(self, path: str) -> None:
        self._rows = RowLines(path, Row)
        self.folder = storage.parent(storage.parent(path))
        self.split = storage.name(path).rsplit("-", 3)[0]
        self.images = storage.join(self.folder, "images", self.split)

    @abstractmethod
    def parsed(self, row: Row) -> tuple[str, Sequence[Box]]:
        """The annotation file, and the boxes that it gives the image."""

    def count(self) -> int:
        return len(self._rows)

    def read(self, index: int) -> Record:
        row = self._rows[index]
        path = storage.join(self.images, image_name(row))
        record = row.record(storage.read(path))
        if hashlib.sha256(record.image).hexdigest() != row.sha256:
            raise _changed(path)
        annotation_path, boxes = self.parsed(row)
        if len(boxes) != len(record.boxes) or not all(map(partial(_alike, row), boxes, record.boxes)):
            raise _changed(annotation_path)
        return record


def _alike(row: Row, parsed: Box, stored: CheckedBox) -> bool:
    across, down = (1, 1) if parsed.normalized else (row.width, row.height)
    drift = max(
        abs(parsed.xmin / across - stored.xmin) * row.width,
        abs(parsed.xmax / across - stored.xmax) * row.width,
        abs(parsed.ymin / down - stored.ymin) * row.height,
        abs(parsed.ymax / down - stored.ymax) * row.height,
    )
    return parsed.label == stored.label and drift < _PIXEL_TOLERANCE


def _changed(path: str) -> DataError:
    return DataError(f"{path} has changed since the build. Restore the file, or build the dataset again.")
