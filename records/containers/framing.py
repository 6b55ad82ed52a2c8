"""How records follow each other in a file. In a compressed file, offsets count the decompressed bytes."""

import io
import struct
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import BinaryIO

import google_crc32c

from boxwright.records.containers.feature import RecordError
from boxwright.schemas.errors import DataError

MAX_RECORD_BYTES = (1 << 31) - 1  # The largest message that protobuf parses.
_LENGTH = struct.Struct("<Q")


class Framing(ABC):
    """Damage raises DataError, which names `path` and the offset."""

    @abstractmethod
    def write(self, file: BinaryIO, pieces: Sequence[bytes]) -> int:
        """Write one record without joining its pieces, and return the size of its frame."""

    @abstractmethod
    def _read(self, file: BinaryIO) -> tuple[bytes, int] | None:
        """The next payload and the size of its frame, or None at the end. Raises RecordError."""

    def stream(self, file: BinaryIO, path: str, offset: int = 0) -> Iterator[tuple[int, bytes]]:
        """The offset and the payload of each record from `offset`, where the file must stand."""
        try:
            while frame := self._read(file):
                yield offset, frame[0]
                offset += frame[1]
        except RecordError as error:
            raise damaged(path, offset, error) from None

    def unframe(self, frame: bytes, path: str, offset: int) -> bytes:
        """The payload of the frame that was read from `offset`."""
        for _, payload in self.stream(io.BytesIO(frame), path, offset):
            return payload
        raise damaged(path, offset, "the file ends before this record")


class _TFRecordFraming(Framing):
    def write(self, file: BinaryIO, pieces: Sequence[bytes]) -> int:
        size = sum(map(len, pieces))
        length, crc = _LENGTH.pack(size), 0
        file.write(length + _masked(google_crc32c.value(length)))
        for piece in pieces:
            crc = google_crc32c.extend(crc, piece)
            file.write(piece)
        file.write(_masked(crc))
        return size + 16

    def _read(self, file: BinaryIO) -> tuple[bytes, int] | None:
        if not (header := file.read(12)):
            return None
        if not is_tfrecord_header(_whole(header, 12)):
            raise RecordError("the record's length does not match its checksum")
        payload = _read_payload(file, header)
        if _whole(file.read(4), 4) != _masked(google_crc32c.value(payload)):
            raise RecordError("the record does not match its checksum")
        return payload, len(payload) + 16


class _OFRecordFraming(Framing):
    def write(self, file: BinaryIO, pieces: Sequence[bytes]) -> int:
        size = sum(map(len, pieces))
        file.write(_LENGTH.pack(size))
        for piece in pieces:
            file.write(piece)
        return size + 8

    def _read(self, file: BinaryIO) -> tuple[bytes, int] | None:
        if not (header := file.read(8)):
            return None
        # With no checksum, this is all that tells a run of zeros from records.
        if not (payload := _read_payload(file, _whole(header, 8))):
            raise RecordError("the record's length is 0")
        return payload, len(payload) + 8


class _LineFraming(Framing):
    def write(self, file: BinaryIO, pieces: Sequence[bytes]) -> int:
        for piece in (*pieces, b"\n"):
            file.write(piece)
        return sum(map(len, pieces)) + 1

    def _read(self, file: BinaryIO) -> tuple[bytes, int] | None:
        size = 0
        while line := file.readline(MAX_RECORD_BYTES):
            size += len(line)
            if payload := line.removeprefix(b"\xef\xbb\xbf").strip():
                return payload, size
        return None


TFRECORD: Framing = _TFRecordFraming()
OFRECORD: Framing = _OFRecordFraming()
LINES: Framing = _LineFraming()  # A blank line belongs to the frame of the record after it.


def is_tfrecord_header(start: bytes) -> bool:
    return start[8:12] == _masked(google_crc32c.value(start[:8]))


def damaged(path: str, offset: int, problem: RecordError | str) -> DataError:
    return DataError(f"{path} is damaged at offset {offset}: {problem}. Restore the file, or write it again.")


def _masked(crc: int) -> bytes:
    return (((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF).to_bytes(4, "little")


def _read_payload(file: BinaryIO, header: bytes) -> bytes:
    (size,) = _LENGTH.unpack_from(header)
    if size > MAX_RECORD_BYTES:
        raise RecordError(f"the record claims to be {size:,} bytes long")
    return _whole(file.read(size), size)


def _whole(data: bytes, size: int) -> bytes:
    if len(data) < size:
        raise RecordError("the file ends inside the record")
    return data
