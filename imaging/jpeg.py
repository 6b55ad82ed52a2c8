"""Reads a JPEG's header, and proves that all of its picture data is there."""

import math
import re
import struct
from typing import Any, NamedTuple

import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL import Image

from boxwright.imaging.errors import DamagedError
from boxwright.imaging.pictures import eight_bit, open_picture

SIGNATURE = b"\xff\xd8\xff"
JPEG_LS = 0xF7
HUFFMAN_FRAMES = (0xC0, 0xC1, 0xC2)
_SEGMENT = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]..", re.DOTALL)  # The markers left out have no segment.
_MARKER_AND_LENGTH = struct.Struct(">xBH")
_START_OF_SCAN, _END_OF_IMAGE, _APP1, _ADOBE, _COMMENT = 0xDA, 0xD9, 0xE1, 0xEE, 0xFE
_FRAMES = frozenset({*range(0xC0, 0xD0), JPEG_LS}) - {0xC4, 0xC8, 0xCC}
_LOSSLESS_FRAMES = (0xC3, 0xC7, 0xCB, 0xCF)
_METADATA = frozenset({*range(0xE0, 0xF0), _COMMENT}) - {_ADOBE}
# The decoder's words for lost picture data. Its other warnings, such as spare bytes before a marker, are harmless.
_DATA_LOST = re.compile("premature end|bad huffman|bad arithmetic|instead of rst|inconsistent progression", re.I)


class JpegHeader(NamedTuple):
    width: int
    height: int
    channels: int
    bits: int
    coding: int  # The frame's marker.
    may_have_orientation: bool
    tables: list[slice]  # The segments that decoding needs.
    scan: int  # Where the picture data starts.

    @property
    def lossless(self) -> bool:
        return self.coding in _LOSSLESS_FRAMES

    @property
    def ordinary(self) -> bool:
        """Every trainer's decoder reads it."""
        return self.bits == 8 and self.coding in HUFFMAN_FRAMES and self.channels != 4


def read_header(data: bytes) -> JpegHeader:
    """Reads the header, ten times as fast as Pillow. Raises DamagedError if the file is plainly incomplete."""
    frame, coding, may_have_orientation, tables, position = b"", 0, False, [], 2
    while found := _SEGMENT.search(data, position):
        marker, length = _MARKER_AND_LENGTH.unpack(found[0])
        body = found.end() - 2
        if marker in (_START_OF_SCAN, _END_OF_IMAGE):
            break
        position = body + (length if length > 2 else 2)
        if marker in _FRAMES and not coding:  # Decoders go by the first.
            frame, coding = data[body + 2 : position], marker
        if marker == _APP1:
            may_have_orientation |= data.startswith(b"Exif", body + 2) or data.find(b"Orientation", body, position) > 0
        if marker not in _METADATA:
            tables.append(slice(found.start(), position))
    if not found or marker != _START_OF_SCAN or len(frame) < 6:
        raise DamagedError("the JPEG ends before its picture data begins")
    if data.rfind(b"\xff\xd9", body) < 0:
        raise DamagedError("the JPEG is cut short before its end marker")
    height, width = int.from_bytes(frame[1:3]), int.from_bytes(frame[3:5])
    return JpegHeader(width, height, frame[5], frame[0], coding, may_have_orientation, tables, found.start())


def decode(data: bytes, header: JpegHeader, *, with_pillow: bool, least_side: int = 1) -> NDArray[np.uint8]:
    """Decodes to gray at an eighth of the size, or the first larger scale that keeps `least_side` pixels a side.

    That still reads every coded bit. Raises if the picture is damaged.
    """
    try:
        pixels: NDArray[np.uint8] = _decode_strictly(data, header, least_side)
        if not with_pillow:
            return pixels[..., 0]
    except ValueError:
        _require_all_data(data, header)
    with open_picture(data) as picture:  # Pillow reads more layouts, but passes over missing data.
        draft(picture, header, (least_side, least_side))
        return np.asarray(eight_bit(picture).convert("L"))


def draft(picture: Image.Image, header: JpegHeader, size: tuple[int, int]) -> tuple[float, float, float, float] | None:
    """Asks for decoding at a half, a quarter or an eighth of the size. Returns which part of that is the picture.

    Use this in place of `picture.draft`: libjpeg cannot scale a lossless JPEG, and writes past the smaller buffer.
    """
    drafted = None if header.lossless else picture.draft(None, size)
    return drafted[1] if drafted else None


def _require_all_data(data: bytes, header: JpegHeader) -> None:
    """Decodes without the metadata. The decoder tells only its first error, and a harmless one could hide another."""
    bare = b"".join((data[:2], *(data[table] for table in header.tables), data[header.scan :]))
    try:
        _decode_strictly(bare, header, 1)
    except ValueError as error:
        if _DATA_LOST.search(str(error)):
            raise DamagedError(f"picture data is missing or damaged ({error})") from None


def _decode_strictly(data: bytes, header: JpegHeader, least_side: int) -> Any:
    if header.lossless:  # It can be neither scaled, as in `draft`, nor converted to other colours.
        return simplejpeg.decode_jpeg(data, {1: "GRAY", 4: "CMYK"}.get(header.channels, "RGB"))
    factor = next((factor for factor in (8, 4, 2) if min(header.width, header.height) >= factor * least_side), 1)
    height, width = math.ceil(header.height / factor), math.ceil(header.width / factor)
    return simplejpeg.decode_jpeg(data, "CMYK" if header.channels == 4 else "GRAY", min_height=height, min_width=width)
