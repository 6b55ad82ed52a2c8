"""Reads the rows of a Parquet file, and finds where their images lie."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq
from msgspec.structs import replace

from boxwright import storage
from boxwright.annotations.json_stream import with_plain_keys
from boxwright.annotations.text import UnreadableError
from boxwright.annotations.values import text_of
from boxwright.dataset.sources.entries import RESTORE
from boxwright.dataset.sources.finder import Finder
from boxwright.dataset.sources.huggingface.columns import FILE_NAMES, KNOWN, Row
from boxwright.schemas.errors import StorageError
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.objects import ImageFile
from boxwright.schemas.text import printable, quoted, some

_ROWS_AT_ONCE, _BUFFER_BYTES = 16, 1 << 20
_LFS_POINTER = b"version https://git-lfs"
_MOST_ROWS_A_BYTE = 10  # A damaged footer may claim billions of rows, each of which would be a finding.


def parquet_rows(path: str) -> Iterator[Row]:
    """A damaged row group costs its own rows. Raises UnreadableError if the file's footer is of no use."""
    found, numbers = storage.stat(path), count()
    with storage.open(path) as stream, storage.open(path) as raw:
        table = _Table(stream, path)
        table.require_images()
        for group, size in enumerate(table.group_sizes()):
            whole = ImageFile(path, 0, found.stamp if found else "", "huggingface")
            finder, position = None, 0
            try:
                for values in table.rows(group, table.columns):
                    finder = finder if position else table.finder(group, raw)
                    packed = replace(whole, packed=(group, position))
                    yield _row(f"row {next(numbers)}", values, values.pop(table.image_column, None), packed, finder)
                    position += 1
                if position < size:
                    raise UnreadableError("rows are missing")
            except UnreadableError as error:
                fault = table.damage(error)
                yield from (Row(f"row {next(numbers)}", {}, fault=fault) for _ in range(position, size))


def images_of_group(path: str, group: int) -> Iterator[bytes]:
    with storage.open(path) as stream, suppress(UnreadableError):
        table = _Table(stream, path)
        yield from (_image(values[table.image_column])[1] for values in table.rows(group, [table.image_column]))


def features_of(path: str) -> object:
    """Returns what `datasets` wrote about the columns, if it wrote the file."""
    with storage.open(path) as stream, suppress(KeyError, RecursionError, ValueError):
        return json.loads(_Table(stream, path).metadata[b"huggingface"])
    return None


class _WatchedFile:
    """Notes where Arrow reads, as a damaged file's footer cannot safely be asked where a row group lies."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.lowest_offset: int | None = None

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.lowest_offset = offset if self.lowest_offset is None else min(offset, self.lowest_offset)
        return self._file.seek(offset, whence)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)


class _Table:
    def __init__(self, stream: BinaryIO, path: str) -> None:
        self._stream = _WatchedFile(stream)
        try:
            with _decoding(path):
                self._file = pq.ParquetFile(
                    self._stream, pre_buffer=False, buffer_size=_BUFFER_BYTES, page_checksum_verification=True
                )
                schema = self._file.schema_arrow
                self._names, self.metadata = schema.names, schema.metadata or {}
                pictures = [field.name for field in schema if _holds_pictures(field.type)]
        except UnreadableError as error:
            if storage.read(path, 0, len(_LFS_POINTER)) == _LFS_POINTER:
                raise UnreadableError("It is only a pointer of Git LFS.", "Run `git lfs pull` in its folder.") from None
            raise UnreadableError(f"It is cut short or damaged: {error.problem}.", RESTORE) from None
        # Other pictures beside the image are its masks or its previews.
        self.image_column: str = next((name for name in pictures if name.lower() == "image" or len(pictures) == 1), "")
        self.columns = [name for name in self._names if name.lower() in KNOWN or name == self.image_column]
        self._path, self._size = path, stream.seek(0, io.SEEK_END)

    def require_images(self) -> None:
        present = {name.lower() for name in self._names}
        if not (self.image_column or present.intersection(FILE_NAMES)):
            problem = f"It has no column `image` or `file_name`, only {some([*map(quoted, self._names)], 10)}."
            raise UnreadableError(problem, "Give a dataset of images, with their boxes in `objects`.")

    def group_sizes(self) -> list[int]:
        sizes = [self._file.metadata.row_group(group).num_rows for group in range(self._file.num_row_groups)]
        if (
            min(sizes, default=0) < 0
            or not sum(sizes) == self._file.metadata.num_rows <= _MOST_ROWS_A_BYTE * self._size
        ):
            raise UnreadableError("Its footer is damaged: the numbers of rows do not add up.", RESTORE)
        return sizes

    def rows(self, group: int, columns: list[str]) -> Iterator[dict[str, Any]]:
        self._stream.lowest_offset = None
        with _decoding(self._path):
            # Arrow's threads do not survive a fork.
            for batch in self._file.iter_batches(_ROWS_AT_ONCE, [group], columns, use_threads=False):
                batch.validate(full=True)
                yield from batch.to_pylist()

    def damage(self, error: UnreadableError) -> Fault:
        """Describes the group whose `rows` have just failed."""
        offset = self._stream.lowest_offset
        place = "The footer's entry for its row group" if offset is None else f"The row group at offset {offset}"
        return Fault(Code.ANNOTATION_UNREADABLE, f"{place} is damaged: {error.problem}.", RESTORE)

    def finder(self, group: int, raw: BinaryIO) -> Finder | None:
        """Returns None if the group's images are compressed.

        Read a row of the group first. That proves its entry in the footer sound, and on a damaged one Arrow would
        end the process here.
        """
        with _decoding(self._path):
            for index, column in enumerate(self._file.schema):
                if column.path in (self.image_column, f"{self.image_column}.bytes"):
                    chunk = self._file.metadata.row_group(group).column(index)
                    start, size = chunk.dictionary_page_offset or chunk.data_page_offset, chunk.total_compressed_size
                    is_whole = chunk.compression == "UNCOMPRESSED" and 0 < start < start + size <= self._size
                    return Finder(raw, start, size) if is_whole else None
        return None


@contextmanager
def _decoding(path: str) -> Iterator[None]:
    """Tells what Arrow raises about the file's content from a failure to read it."""
    try:
        yield
    except (pa.ArrowException, OSError, OverflowError, ValueError) as error:
        if isinstance(error, OSError) and error.errno:
            raise StorageError(f"Cannot read {path}: {error.strerror}. Check the disk, then try again.") from error
        raise UnreadableError(printable(str(error).strip())[:200].rstrip(".")) from None


def _holds_pictures(kind: Any) -> bool:
    if pa.types.is_struct(kind):
        return bool(kind.get_field_index("bytes") >= 0)
    return kind in (pa.binary(), pa.large_binary())


def _image(cell: object) -> tuple[str, bytes]:
    """Returns the path and the bytes in a cell. Either may be empty."""
    path, data = (cell.get("path"), cell.get("bytes")) if isinstance(cell, dict) else (None, cell)
    return text_of(path), data if isinstance(data, bytes) else b""


def _row(at: str, values: dict[str, Any], cell: object, packed: ImageFile, finder: Finder | None) -> Row:
    (path, data), values = _image(cell), with_plain_keys(values)
    name = next(filter(None, (text_of(values.get(key)) for key in FILE_NAMES)), path)
    if not data:
        return Row(at, values, name)
    offset = finder.find(data) if finder else None
    file = packed if offset is None else replace(packed, offset=offset, packed=None)
    return Row(at, values, name, data, replace(file, size=len(data)))
