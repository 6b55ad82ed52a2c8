"""What COCO and YOLO share: a file for each image, and for each shard a hidden file of rows.

The rows say which images make up the shard, and keep what the format has no place for, such as the flags.
With shapes, which an annotation file may not hold exactly, a row also has digests of what the files say.
"""

import hashlib
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, NotRequired

import msgspec

from boxwright import storage
from boxwright.records.folder import FormatFolder
from boxwright.records.format import AddRecord, RecordFormat, ReferringReader, Shard
from boxwright.records.rows import RowLines, image_name, row_decoder, to_row
from boxwright.schemas.errors import DataError
from boxwright.schemas.objects import Box, CheckedBox, ImageFile, Record

_WRITES_AT_ONCE = 16
_TOO_LARGE_TO_QUEUE = 8 << 20
_PIXEL_TOLERANCE = 0.1  # Far more than the annotation files' rounding.
_DECODER = row_decoder({"digests": NotRequired[list[str]]})


class Annotated(NamedTuple):
    """What a format writes for a record, beside its image and its row."""

    files: Mapping[str, bytes]
    digests: Sequence[str]  # What `ImageFilesReader.digests` must find. With none, the parsed boxes are compared.


def rows_folder(format_name: str) -> str:
    return f".{format_name}-shards"


@contextmanager
def writing_images(
    format: RecordFormat, folder: FormatFolder, shard: Shard, annotate: Callable[[Record], Annotated]
) -> Iterator[AddRecord]:
    """Writes several files at once, because each waits for the disk to sync or for the store to answer."""
    pending: deque[Future[None]] = deque()

    def wait_until(most: int) -> None:
        while len(pending) > most:
            pending.popleft().result()

    with (
        folder.create(f"{rows_folder(folder.format)}/{shard.stem}.jsonl", shard=shard) as rows,
        ThreadPoolExecutor(_WRITES_AT_ONCE) as pool,
    ):

        def add(record: Record) -> None:
            other_files, digests = annotate(record)
            rows.write(msgspec.json.encode(to_row(record, format) | ({"digests": digests} if digests else {})) + b"\n")
            files = {f"images/{shard.split}/{image_name(record)}": record.image, **other_files}
            pending.extend(pool.submit(folder.write_loose, name, data) for name, data in files.items())
            wait_until(_WRITES_AT_ONCE if len(record.image) < _TOO_LARGE_TO_QUEUE else 0)

        yield add
        wait_until(0)


class ImageFilesReader(ReferringReader):
    """Gives a record only if its image and its annotations, which trainers see, are what its row says."""

    def __init__(self, path: str) -> None:
        self._rows = RowLines(path, _DECODER)
        self.folder = storage.parent(storage.parent(path))
        self.split = storage.name(path).rsplit("-", 3)[0]
        self.images = storage.join(self.folder, "images", self.split)

    @abstractmethod
    def parsed(self, record: Record) -> tuple[str, Sequence[Box]]:
        """Returns the annotation file, and the boxes that it gives the image."""

    @abstractmethod
    def digests(self, record: Record) -> Mapping[str, str]:
        """Returns, for each annotation file, a digest of what it now says about the image."""

    def count(self) -> int:
        return len(self._rows)

    def read(self, index: int) -> Record:
        row, record = self._rows.read(index)
        path = self._image_path(record)
        record = msgspec.structs.replace(record, image=storage.read(path))
        if hashlib.sha256(record.image).hexdigest() != record.sha256:
            raise _changed(path)
        if changed := self._changed_annotation_file(record, row.get("digests")):
            raise _changed(changed)
        return record

    def image_file(self, index: int) -> ImageFile:
        return ImageFile(self._image_path(self._rows.read(index)[1]))

    def _image_path(self, record: Record) -> str:
        return storage.join(self.images, image_name(record))

    def _changed_annotation_file(self, record: Record, digests: Sequence[str] | None) -> str | None:
        if digests:
            return next((path for path, digest in self.digests(record).items() if digest not in digests), None)
        path, boxes = self.parsed(record)
        is_same = len(boxes) == len(record.boxes) and all(map(partial(_alike, record), boxes, record.boxes))
        return None if is_same else path


def _alike(record: Record, parsed: Box, stored: CheckedBox) -> bool:
    across, down = (1, 1) if parsed.normalized else (record.width, record.height)
    drift = max(
        abs(parsed.xmin / across - stored.xmin) * record.width,
        abs(parsed.xmax / across - stored.xmax) * record.width,
        abs(parsed.ymin / down - stored.ymin) * record.height,
        abs(parsed.ymax / down - stored.ymax) * record.height,
    )
    return parsed.label == stored.label and drift < _PIXEL_TOLERANCE


def _changed(path: str) -> DataError:
    return DataError(f"{path} has changed since the build. Restore the file, or build the dataset again.")
