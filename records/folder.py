"""The folder that a format writes into. It keeps the sizes and checksums for the manifest."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, BinaryIO, cast

import google_crc32c
import msgspec

from boxwright import storage
from boxwright.schemas.manifest import FileEntry
from boxwright.storage.local import explained

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

    from boxwright.records.format import Shard

_READ_SIZE = 1 << 20

INVENTORIES = ".inventory"  # In a format's folder.


class FormatFolder:
    """One task's view of `<build>/<format>/`. Names are relative to it, with forward slashes."""

    def __init__(self, build: str, format: str) -> None:
        self.build, self.format = build, format
        self.path = storage.join(build, format)
        self.note = ""  # For a shard's writer to pass to `RecordFormat.finish`.
        self.export_names: Sequence[str] = ()  # Those of the shard's records, known before the first arrives.
        self._listed: list[FileEntry] = []
        self._loose: list[FileEntry] = []

    @contextmanager
    def create(self, name: str, *, shard: "Shard | None" = None) -> Iterator[BinaryIO]:
        """Opens a stream that cannot seek. With `shard`, this is the file that the manifest lists for that shard."""
        with storage.create(self._place(name)) as file:
            stream = _Checksumming(file, self._place(name))
            yield cast(BinaryIO, stream)
        self._list(name, stream.size, stream.crc, shard)

    def write(self, name: str, data: bytes) -> None:
        with self.create(name) as file:
            file.write(data)

    def write_loose(self, name: str, data: bytes) -> None:
        """Writes one of a shard's many small files, from any thread. An inventory lists them, not the manifest."""
        storage.write(self._place(name), data)
        self._loose.append(file_entry(f"{self.format}/{name}", data))

    def adopt(self, name: str, *, shard: "Shard | None" = None) -> None:
        """Lists a file that a library wrote below `path` by itself. Files that are not listed are not published."""
        self._list(name, *checksum(self._place(name)), shard)

    def close(self, task: str) -> tuple[FileEntry, ...]:
        """Returns the entries for the manifest. The pipeline calls this; `task` names the inventory."""
        if self._loose:
            loose = sorted(self._loose, key=lambda entry: entry.path)
            self.write(f"{INVENTORIES}/{task}.jsonl", msgspec.json.Encoder().encode_lines(loose))
            self._listed[-1] = msgspec.structs.replace(self._listed[-1], inventory=True)
        return tuple(self._listed)

    def _place(self, name: str) -> str:
        if not storage.stays_inside(name):
            raise ValueError(f"The {self.format} format tried to write {name!r}, which is outside its folder.")
        return storage.join(self.path, name)

    def _list(self, name: str, size: int, crc: int, shard: "Shard | None") -> None:
        split, records = (shard.split, shard.records) if shard else (None, None)
        self._listed.append(FileEntry(f"{self.format}/{name}", size, f"{crc:08x}", self.format, split, records))


def file_entry(path: str, data: bytes) -> FileEntry:
    return FileEntry(path, len(data), f"{google_crc32c.value(data):08x}")


def write_in_pieces(folder: str, name: str, pieces: Iterable[bytes]) -> FileEntry:
    """Writes a file of no format, without holding all of it."""
    with storage.create(path := storage.join(folder, name)) as file:
        (stream := _Checksumming(file, path)).writelines(pieces)
    return FileEntry(name, stream.size, f"{stream.crc:08x}")


def checksum(path: str) -> tuple[int, int]:
    """Returns a file's size and CRC32C."""
    size = crc = 0
    with storage.open(path) as file:
        while block := file.read(_READ_SIZE):
            size, crc = size + len(block), google_crc32c.extend(crc, block)
    return size, crc


class _Checksumming(io.RawIOBase):
    def __init__(self, file: BinaryIO, path: str) -> None:
        self._file, self._path, self.size, self.crc = file, path, 0, 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self.size

    def write(self, data: "ReadableBuffer", /) -> int:
        block = bytes(data)  # No copy if it already is bytes, which the CRC library insists on.
        try:
            self._file.write(block)
        except OSError:
            # Name the file now. Further up, the error would be blamed on another format's open file.
            with explained("write", self._path):
                raise
        self.size, self.crc = self.size + len(block), google_crc32c.extend(self.crc, block)
        return len(block)
