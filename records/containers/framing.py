"""How records follow each other in a file. In a compressed file, offsets count the decompressed bytes."""

import io
import struct
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import google_crc32c

from boxwright.records.containers.feature import RecordError
from boxwright.schemas.errors import DataError

if TYPE_CHECKING:
    from _typeshed import SupportsWrite

MAX_RECORD_BYTES = (1 << 31) - 1  # The largest message that protobuf parses.
HEADER_BYTES = {"tfrecord": 12, "ofrecord": 8}  # Before a record's payload.
_LENGTH = struct.Struct("<Q")


class ChecksumError(RecordError):
    """A record's payload is damaged. Its length is sound, so the next record can still be read."""

    def __init__(self, frame_size: int) -> None:
        super().__init__("the record does not match its checksum")
        self.frame_size = frame_size


class Framing(NamedTuple):
    """A frame is a record's bytes, its payload, with what surrounds them. Reading a damaged one raises DataError."""

    frame: Callable[[Sequence[bytes]], Sequence[bytes]]  # Adds what goes before and after the pieces of a payload.
    read: Callable[[BinaryIO], tuple[bytes, int] | None]  # Gives the next payload and its frame's size, if any.

    def write(self, file: "SupportsWrite[bytes]", pieces: Sequence[bytes]) -> int:
        """Writes one record without joining its pieces, and returns the size of its frame."""
        for piece in (frame := self.frame(pieces)):
            file.write(piece)
        return sum(map(len, frame))

    def stream(self, file: BinaryIO, path: str, offset: int = 0) -> Iterator[tuple[int, bytes]]:
        """Yields the offset and the payload of each record. `offset` is the file's current position."""
        try:
            while frame := self.read(file):
                yield offset, frame[0]
                offset += frame[1]
        except RecordError as error:
            raise damaged(path, offset, error) from None

    def unframe(self, frame: bytes, path: str, offset: int) -> bytes:
        """Returns the payload of the frame that was read from `offset`."""
        for _, payload in self.stream(io.BytesIO(frame), path, offset):
            return payload
        raise damaged(path, offset, "the file ends before this record")


def _tfrecord_frame(pieces: Sequence[bytes]) -> Sequence[bytes]:
    length = _LENGTH.pack(sum(map(len, pieces)))
    return length + _checksum(length), *pieces, _checksum(*pieces)


def _read_tfrecord(file: BinaryIO) -> tuple[bytes, int] | None:
    if not (header := file.read(12)):
        return None
    if not is_tfrecord_header(_require_size(header, 12)):
        raise RecordError("the record's length does not match its checksum")
    payload = _read_payload(file, header)
    if _require_size(file.read(4), 4) != _checksum(payload):
        raise ChecksumError(len(payload) + 16)
    return payload, len(payload) + 16


def _read_ofrecord(file: BinaryIO) -> tuple[bytes, int] | None:
    if not (header := file.read(8)):
        return None
    # With no checksum, this is all that tells a run of zeros from records.
    if not (payload := _read_payload(file, _require_size(header, 8))):
        raise RecordError("the record's length is 0")
    return payload, len(payload) + 8


def _read_line(file: BinaryIO) -> tuple[bytes, int] | None:
    size = 0  # A blank line belongs to the frame of the record after it.
    while line := file.readline(MAX_RECORD_BYTES):
        size += len(line)
        if payload := line.removeprefix(BOM_UTF8).strip():
            return payload, size
    return None


TFRECORD = Framing(_tfrecord_frame, _read_tfrecord)
OFRECORD = Framing(lambda pieces: (_LENGTH.pack(sum(map(len, pieces))), *pieces), _read_ofrecord)
LINES = Framing(lambda pieces: (*pieces, b"\n"), _read_line)


def is_tfrecord_header(start: bytes) -> bool:
    return start[8:12] == _checksum(start[:8])


def damaged(path: str, offset: int, problem: RecordError | str) -> DataError:
    return DataError(f"{path} is damaged at offset {offset}: {problem}. Restore the file, or write it again.")


def _checksum(*pieces: bytes) -> bytes:
    """Returns the CRC-32C of the joined pieces, masked as TFRecord stores it."""
    crc: int = reduce(google_crc32c.extend, pieces, 0)
    return (((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF).to_bytes(4, "little")


def _read_payload(file: BinaryIO, header: bytes) -> bytes:
    (size,) = _LENGTH.unpack_from(header)
    if size > MAX_RECORD_BYTES:
        raise RecordError(f"the record claims to be {size:,} bytes long")
    return _require_size(file.read(size), size)


def _require_size(data: bytes, size: int) -> bytes:
    if len(data) < size:
        raise RecordError("the file ends inside the record")
    return data
