"""Proves a PNG whole, as strictly as TensorFlow's decoder will ask."""

import struct
import zlib
from collections.abc import Iterator
from itertools import takewhile

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # By colour type.
_PALETTE = 3
_CRITICAL = (b"IHDR", b"PLTE", b"IDAT", b"IEND")
# Each pass over the picture: first column, first row, column step, row step.
_PLAIN = ((0, 0, 1, 1),)
_INTERLACED = ((0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2))
_METADATA_KEYWORDS = (b"exif", b"Raw profile type exif", b"XML:com.adobe.xmp")
_LAST_FILTER = 4
_STEP = 1 << 20


def bit_depth(data: bytes) -> int:
    return data[24]


def may_be_turned(data: bytes) -> bool:
    return any(
        kind == b"eXIf" or (kind.endswith(b"Xt") and bytes(body[:32]).startswith(_METADATA_KEYWORDS))
        for kind, body in _chunks(data, verify=False)
    )


def decode(data: bytes) -> None:
    """Check every checksum and inflate every row, in little memory. Raises if the picture is damaged.

    Pillow's decoder is not enough: it leaves missing rows black, and ignores the checksums of the picture data.
    """
    chunks = list(_chunks(data, verify=True))
    kinds = [kind for kind, _ in chunks]
    width, height, depth, colour, _, _, interlaced = struct.unpack(">IIBBBBB", chunks[0][1])
    if unknown := [kind for kind in kinds if kind[:1].isupper() and kind not in _CRITICAL]:
        raise ValueError(f"the PNG has the unknown critical chunk {unknown[0].decode('latin-1')}")
    if b"IDAT" not in kinds or (colour == _PALETTE and b"PLTE" not in kinds[: kinds.index(b"IDAT")]):
        raise ValueError("the PNG lacks its picture data or its palette")
    # Decoders stop at the first other chunk.
    rows = _Inflater(body for _, body in takewhile(lambda chunk: chunk[0] == b"IDAT", chunks[kinds.index(b"IDAT") :]))
    for column, row, across, down in _INTERLACED if interlaced else _PLAIN:
        columns, remaining = len(range(column, width, across)), len(range(row, height, down))
        stride = 1 + (columns * _CHANNELS[colour] * depth + 7) // 8
        while columns and remaining:
            count = min(remaining, 1 + _STEP // stride)
            if max(rows.read(count * stride)[::stride]) > _LAST_FILTER:
                raise ValueError("a row of the PNG has an unknown filter")
            remaining -= count
    rows.finish()


def _chunks(data: bytes, *, verify: bool) -> Iterator[tuple[bytes, memoryview]]:
    view, position, kind = memoryview(data), len(SIGNATURE), b""
    while kind != b"IEND":
        end = position + 8 + int.from_bytes(data[position : position + 4])
        if end + 4 > len(data):
            raise ValueError("the PNG is cut short")
        kind = data[position + 4 : position + 8]
        if verify and zlib.crc32(view[position + 4 : end]) != int.from_bytes(data[end : end + 4]):
            raise ValueError(f"the PNG's checksum is wrong at byte {position}")
        yield kind, view[position + 8 : end]
        position = end + 4


class _Inflater:
    def __init__(self, bodies: Iterator[memoryview]) -> None:
        self._pieces = (body[start : start + _STEP] for body in bodies for start in range(0, len(body), _STEP))
        self._stream = zlib.decompressobj()

    def read(self, size: int) -> bytes:
        blocks = []
        while size:
            if self._stream.eof:
                raise ValueError("rows of the PNG are missing")
            blocks.append(self._inflate(size))
            size -= len(blocks[-1])
        return b"".join(blocks)

    def finish(self) -> None:
        """Read on to the stream's own checksum. Spare rows are harmless."""
        while not self._stream.eof and not self._inflate(_STEP):
            pass

    def _inflate(self, most: int) -> bytes:
        piece = self._stream.unconsumed_tail or next(self._pieces, b"")
        block = self._stream.decompress(piece, most)
        if not (piece or block or self._stream.eof):
            raise ValueError("the PNG's picture data is cut short")
        return block
