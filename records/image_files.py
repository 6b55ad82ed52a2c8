"""What COCO and YOLO share: a file for each image, and for each shard a hidden file of rows.

The rows say which images make up the shard, and keep what the format has no place for, such as the flags.
A row has its image's `file` unless that is the usual one, so a shard can be read without the options that wrote it.
With shapes, which an annotation file may not hold exactly, a row also has digests of what the files say.
"""

import hashlib
import re
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import Annotated, NamedTuple, NotRequired

import msgspec

from boxwright import storage
from boxwright.records.fields import Row
from boxwright.records.file_names import keeps_names
from boxwright.records.folder import FormatFolder
from boxwright.records.format import AddRecord, RecordFormat, ReferringReader, Shard
from boxwright.records.rows import RowLines, image_name, row_decoder, to_row
from boxwright.schemas.errors import DataError, MissingFileError
from boxwright.schemas.objects import Box, CheckedBox, ImageFile, Record
from boxwright.schemas.source_info import License

_WRITES_AT_ONCE = 16
_TOO_LARGE_TO_QUEUE = 8 << 20
_PIXEL_TOLERANCE = 0.1  # Far more than the annotation files' rounding.
_ANNOUNCEMENTS = ".names"  # In a format's folder.
_SHARD_NUMBER = re.compile(r"-\d{5,}(-of-\d{5,})?\.jsonl$")
_ImagePath = Annotated[str, msgspec.Meta(pattern=r"^(images/)?[^./\\:\x00][^/\\:\x00]*/[^./\\:\x00][^/\\:\x00]*$")]
ROW_DECODER = row_decoder(
    {"digests": NotRequired[list[str]], "file": NotRequired[_ImagePath]}
    | {"padding": NotRequired[int], "license": NotRequired[License], "without_crowds": NotRequired[bool]}
)


class Companions(NamedTuple):
    """What a format writes for a record, beside its image and its row."""

    files: Mapping[str, bytes]
    digests: Sequence[str]  # What `ImageFilesReader.digests` must find. With none, the parsed boxes are compared.
    padding: bytes = b""  # To follow the image in its file. Our reader takes it off again.
    license: License | None = None
    without_crowds: bool = False  # The annotation file leaves them out.


def rows_folder(format_name: str) -> str:
    return f".{format_name}-shards"


def usual_folder(split: str) -> str:
    return f"images/{split}"


def image_path(row: Row, record: Record, split: str) -> str:
    """Returns where a row's image lies, below the format's folder."""
    return row.get("file") or f"{usual_folder(split)}/{image_name(record)}"


def announce(format: RecordFormat, folder: FormatFolder, shard: Shard, paths: Iterable[str]) -> None:
    """Lists a shard's files before they are written, if nothing in their names tells them from a user's own."""
    if keeps_names(format.options):
        folder.write(f"{_ANNOUNCEMENTS}/{shard.stem}.jsonl", msgspec.json.Encoder().encode_lines(paths))


def announced_files(build: str, paths: Iterable[str]) -> set[str]:
    """Returns the files that the lists among these paths announce. All paths start at the build's folder."""
    files: set[str] = set()
    for path in paths:
        format, _, inside = path.partition("/")
        if storage.parent(inside) == _ANNOUNCEMENTS and _SHARD_NUMBER.search(inside):
            with suppress(MissingFileError, msgspec.DecodeError, UnicodeDecodeError):
                names = msgspec.json.Decoder(str).decode_lines(storage.read(storage.join(build, path)))
                files.update(f"{format}/{name}" for name in names)
    return files


@contextmanager
def writing_images(
    format: RecordFormat, folder: FormatFolder, shard: Shard, images: str, annotate: Callable[[Record, str], Companions]
) -> Iterator[AddRecord]:
    """Writes a shard's images into the subfolder `images`. `annotate` gets each record with its image's path.

    It writes several files at once, because each waits for the disk to sync or for the store to answer.
    """
    pending: deque[Future[None]] = deque()
    original_names = iter(folder.export_names) if keeps_names(format.options) else None

    def wait_until(most: int) -> None:
        while len(pending) > most:
            pending.popleft().result()

    with (
        folder.create(f"{rows_folder(folder.format)}/{shard.stem}.jsonl", shard=shard) as rows,
        ThreadPoolExecutor(_WRITES_AT_ONCE) as pool,
    ):

        def add(record: Record) -> None:
            path = f"{images}/{next(original_names) if original_names else image_name(record)}"
            other_files, digests, padding, license, without_crowds = annotate(record, path)
            unusual = path if path != image_path({}, record, shard.split) else None
            extras = {"digests": digests, "file": unusual, "padding": len(padding), "license": license}
            extras["without_crowds"] = without_crowds
            row = to_row(record, format) | {key: value for key, value in extras.items() if value}
            rows.write(msgspec.json.encode(row) + b"\n")
            files = {path: record.image + padding, **other_files}
            pending.extend(pool.submit(folder.write_loose, name, data) for name, data in files.items())
            wait_until(_WRITES_AT_ONCE if len(record.image) < _TOO_LARGE_TO_QUEUE else 0)

        yield add
        wait_until(0)


class ImageFilesReader(ReferringReader):
    """Gives a record only if its image and its annotations, which trainers see, are what its row says."""

    def __init__(self, path: str) -> None:
        self._rows = RowLines(path, ROW_DECODER)
        self.folder = storage.parent(storage.parent(path))
        self.split = _SHARD_NUMBER.sub("", storage.name(path))

    @abstractmethod
    def parsed(self, record: Record, image: str) -> tuple[str, Sequence[Box]]:
        """Returns the annotation file, and the boxes that it gives the image. `image` is as `image_path` gives it."""

    @abstractmethod
    def digests(self, record: Record, image: str) -> Mapping[str, str]:
        """Returns, for each annotation file, a digest of what it now says about the image."""

    def count(self) -> int:
        return len(self._rows)

    def read(self, index: int) -> Record:
        row, record = self._rows.read(index)
        image = image_path(row, record, self.split)
        data = storage.read(path := storage.join(self.folder, image))
        record = msgspec.structs.replace(record, image=data[: len(data) - row.get("padding", 0)])
        if hashlib.sha256(record.image).hexdigest() != record.sha256:
            raise _changed(path)
        if changed := self._changed_annotation_file(row, record, image):
            raise _changed(changed)
        return record

    def image_file(self, index: int) -> ImageFile:
        row, record = self._rows.read(index)
        path = storage.join(self.folder, image_path(row, record, self.split))
        return ImageFile(path, offset=0 if "padding" in row else None)

    def license(self, index: int) -> License | None:
        return self._rows.read(index)[0].get("license")

    def _changed_annotation_file(self, row: Row, record: Record, image: str) -> str | None:
        if digests := row.get("digests"):
            found = self.digests(record, image)
            return next((path for path, digest in found.items() if digest not in digests), None)
        path, boxes = self.parsed(record, image)
        stored = [box for box in record.boxes if not (box.crowd and row.get("without_crowds"))]
        is_same = len(boxes) == len(stored) and all(map(partial(_alike, record), boxes, stored))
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
