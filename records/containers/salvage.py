"""Reads all the sound records of a file that may be damaged, and says where the others are."""

import re
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from boxwright.records.containers.compression import open_decompressed
from boxwright.records.containers.feature import RecordError
from boxwright.records.containers.files import FRAMINGS, RecordFile
from boxwright.records.containers.framing import HEADER_BYTES, ChecksumError, is_tfrecord_header

_BLOCK = 1 << 20
_LIKE_A_LENGTH = re.compile(rb"(?=(?!\0{4}).{4}\0{4})", re.DOTALL)  # Eight bytes, for a number from 1 to 2**32.


class Frame(NamedTuple):
    offset: int  # In a compressed file, it counts the decompressed bytes.
    payload: bytes = b""
    problem: str = ""  # If it is damaged.
    ends_reading: bool = False  # Whatever followed it is lost.


def salvage(file: RecordFile) -> Iterator[Frame]:
    """Yields each record, and one frame for each stretch in which no record can be found."""
    read, offset = FRAMINGS[file.container].read, 0
    can_search = (file.container, file.compression) == ("tfrecord", "none")
    with open_decompressed(file.path, file.compression) as stream:
        while True:
            try:
                if (frame := read(stream)) is None:
                    return
                yield Frame(offset, frame[0])
                offset += frame[1]
            except ChecksumError as error:
                yield Frame(offset, problem=str(error))
                offset += error.frame_size
            except RecordError as error:
                if not (can_search and (found := _next_tfrecord(stream, offset + 1))):
                    yield Frame(offset, problem=f"{error}, and nothing after it can be read", ends_reading=True)
                    return
                yield Frame(offset, problem=f"{error}, and the next record starts {found - offset:,} bytes later")
                offset = stream.seek(found)


def _next_tfrecord(stream: BinaryIO, start: int) -> int | None:
    """Returns the offset of the next length that matches its checksum."""
    header = HEADER_BYTES["tfrecord"]
    while True:
        stream.seek(start)
        if not (block := stream.read(_BLOCK + header)):
            return None
        for match in _LIKE_A_LENGTH.finditer(block):
            if is_tfrecord_header(block[match.start() : match.start() + header]):
                return start + match.start()
        start += _BLOCK
