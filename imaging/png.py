"""Opens a PNG, and proves it whole as strictly as TensorFlow's decoder will ask."""

import io
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile

from PIL import Image

from boxwright.imaging.errors import DamagedError

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_TEXT_CHUNKS = (b"tEXt", b"zTXt", b"iTXt")
_LEFT_OUT = frozenset({b"iCCP", *_TEXT_CHUNKS})
_LENGTH_AND_KIND = struct.Struct(">I4s").unpack_from
_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # By colour type.
_PALETTE = 3
_CRITICAL = (b"IHDR", b"PLTE", b"IDAT", b"IEND")
# Each pass over the picture: first column, first row, column step, row step.
_PLAIN = ((0, 0, 1, 1),)
_INTERLACED = ((0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2))
_ORIENTATION_KEYWORDS = (b"exif\0", b"Raw profile type exif\0", b"XML:com.adobe.xmp\0")
_MOST_TEXT = 16 << 20  # What lies further into one text is not searched for an orientation.
_HEADER_CHUNK = (b"IHDR", 8, 33)
_LAST_FILTER = 4
_STEP = 1 << 20

Chunk = tuple[bytes, int, int]  # Its kind, and where it starts and ends. Length, kind and checksum are included.


def _list_chunks(data: bytes) -> list[Chunk]:
    """Returns the whole chunks, up to IEND or to where the file is cut off."""
    chunks, start, kind, size = [], len(SIGNATURE), b"", len(data)
    while kind != b"IEND" and start + 12 <= size:
        length, kind = _LENGTH_AND_KIND(data, start)
        if (end := start + 12 + length) > size:
            break
        chunks.append((kind, start, end))
        start = end
    return chunks


def open_png(data: bytes, chunks: list[Chunk] | None = None) -> Image.Image:
    """Reads the header, without the profile and the text: Pillow refuses a file that has much of either."""
    view, kept, position = memoryview(data), [], 0
    for kind, start, end in chunks or _list_chunks(data):
        if kind in _LEFT_OUT:
            kept.append(view[position:start])
            position = end
    return Image.open(io.BytesIO(b"".join([*kept, view[position:]]) if kept else data), formats=["PNG"])


def bit_depth(data: bytes) -> int:
    return data[24]


def colour_type(data: bytes) -> int:
    return data[25]


def read_chunks(data: bytes) -> list[Chunk]:
    """Returns the chunks. Raises DamagedError if the file is plainly incomplete."""
    chunks = _list_chunks(data)
    if not chunks or chunks[-1][0] != b"IEND":
        raise DamagedError("the PNG is cut short")
    if chunks[0] != _HEADER_CHUNK:
        raise DamagedError("the PNG does not start with its header")
    return chunks


def orientation_metadata(data: bytes, chunks: list[Chunk]) -> dict[str, bytes | str]:
    """Returns the EXIF and XMP data, which may hold an orientation, under the keys of Pillow's `info`."""
    found = {}
    for kind, start, end in chunks:
        if kind == b"eXIf":
            found[b"exif"] = b"eXIf", data[start + 8 : end - 4]
        elif kind in _TEXT_CHUNKS and data.startswith(_ORIENTATION_KEYWORDS, start + 8, end - 4):
            keyword, _, body = data[start + 8 : end - 4].partition(b"\0")
            found[keyword] = kind, body
    texts = {keyword.decode(): _chunk_text(kind, body) for keyword, (kind, body) in found.items()}
    return {key: text if key == "exif" else text.decode("latin-1") for key, text in texts.items()}


def _chunk_text(kind: bytes, body: bytes) -> bytes:
    if kind == b"iTXt":  # A flag, a method, a language and a translated keyword come first.
        compressed, text = body.startswith(b"\1"), body[2:].split(b"\0", 2)[-1]
    else:
        compressed, text = (True, body[1:]) if kind == b"zTXt" else (False, body)
    with suppress(zlib.error):
        return zlib.decompressobj().decompress(text, _MOST_TEXT) if compressed else text
    return b""


def verify(data: bytes, places: list[Chunk]) -> None:
    """Checks every checksum and inflates every row, in little memory. Raises DamagedError if the picture is damaged.

    Pillow's decoder is not enough: it leaves missing rows black, and ignores the checksums of the picture data.
    """
    chunks = list(_checked_bodies(data, places))
    kinds = [kind for kind, _ in chunks]
    width, height, depth, colour, _, _, interlaced = struct.unpack(">IIBBBBB", chunks[0][1])
    if colour not in _CHANNELS or kinds.count(b"IHDR") > 1:
        raise DamagedError("the PNG's header is not valid")
    if unknown := [kind for kind in kinds if kind[:1].isupper() and kind not in _CRITICAL]:
        raise DamagedError(f"the PNG has the unknown critical chunk {unknown[0].decode('latin-1')}")
    if b"IDAT" not in kinds or (colour == _PALETTE and b"PLTE" not in kinds[: kinds.index(b"IDAT")]):
        raise DamagedError("the PNG lacks its picture data or its palette")
    # Decoders stop at the first other chunk.
    rows = _Inflater(body for _, body in takewhile(lambda chunk: chunk[0] == b"IDAT", chunks[kinds.index(b"IDAT") :]))
    for column, row, across, down in _INTERLACED if interlaced else _PLAIN:
        columns, remaining = len(range(column, width, across)), len(range(row, height, down))
        stride = 1 + (columns * _CHANNELS[colour] * depth + 7) // 8
        while columns and remaining:
            count = min(remaining, 1 + _STEP // stride)
            if max(rows.read(count * stride)[::stride]) > _LAST_FILTER:
                raise DamagedError("a row of the PNG has an unknown filter")
            remaining -= count
    rows.finish()


def _checked_bodies(data: bytes, chunks: list[Chunk]) -> Iterator[tuple[bytes, memoryview]]:
    view = memoryview(data)
    for kind, start, end in chunks:
        if zlib.crc32(view[start + 4 : end - 4]) != int.from_bytes(data[end - 4 : end]):
            raise DamagedError(f"the PNG's checksum is wrong at byte {start}")
        yield kind, view[start + 8 : end - 4]


class _Inflater:
    def __init__(self, bodies: Iterator[memoryview]) -> None:
        self._pieces = (body[start : start + _STEP] for body in bodies for start in range(0, len(body), _STEP))
        self._stream = zlib.decompressobj()

    def read(self, size: int) -> bytes:
        blocks = []
        while size:
            if self._stream.eof:
                raise DamagedError("rows of the PNG are missing")
            blocks.append(self._inflate(size))
            size -= len(blocks[-1])
        return b"".join(blocks)

    def finish(self) -> None:
        """Reads on to the stream's own checksum. Spare rows are harmless."""
        while not self._stream.eof and not self._inflate(_STEP):
            pass

    def _inflate(self, most: int) -> bytes:
        piece = self._stream.unconsumed_tail or next(self._pieces, b"")
        try:
            block = self._stream.decompress(piece, most)
        except zlib.error as error:
            raise DamagedError(str(error)) from None
        if not (piece or block or self._stream.eof):
            raise DamagedError("the PNG's picture data is cut short")
        return block
