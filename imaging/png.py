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
BIT_DEPTH_AT, COLOUR_TYPE_AT = 24, 25  # Offsets in the file.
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
    view = memoryview(data)
    for _, start, end in places:
        if zlib.crc32(view[start + 4 : end - 4]) != int.from_bytes(data[end - 4 : end]):
            raise DamagedError(f"the PNG's checksum is wrong at byte {start}")
    chunks = [(kind, view[start + 8 : end - 4]) for kind, start, end in places]
    kinds = [kind for kind, _ in chunks]
    width, height, depth, colour, _, _, interlaced = struct.unpack(">IIBBBBB", chunks[0][1])
    if colour not in _CHANNELS or kinds.count(b"IHDR") > 1:
        raise DamagedError("the PNG's header is not valid")
    if unknown := [kind for kind in kinds if kind[:1].isupper() and kind not in _CRITICAL]:
        raise DamagedError(f"the PNG has the unknown critical chunk {unknown[0].decode('latin-1')}")
    if b"IDAT" not in kinds or (colour == _PALETTE and b"PLTE" not in kinds[: kinds.index(b"IDAT")]):
        raise DamagedError("the PNG lacks its picture data or its palette")
    # Decoders stop at the first other chunk.
    pixel_chunks = takewhile(lambda chunk: chunk[0] == b"IDAT", chunks[kinds.index(b"IDAT") :])
    blocks, block = _inflated(body for _, body in pixel_chunks), b""
    for column, row, across, down in _INTERLACED if interlaced else _PLAIN:
        columns = len(range(column, width, across))
        stride = 1 + (columns * _CHANNELS[colour] * depth + 7) // 8  # A row starts with the number of its filter.
        remaining = stride * len(range(row, height, down)) if columns else 0
        while remaining:
            if not (block := block or next(blocks, b"")):
                raise DamagedError("rows of the PNG are missing")
            if max(block[remaining % stride : remaining : stride], default=0) > _LAST_FILTER:
                raise DamagedError("a row of the PNG has an unknown filter")
            block, remaining = block[remaining:], max(0, remaining - len(block))
    if not block:  # This reads on to the stream's own checksum. Spare rows are harmless.
        next(blocks, None)


def _inflated(bodies: Iterator[memoryview]) -> Iterator[bytes]:
    """Yields the picture data in blocks that are neither empty nor large."""
    pieces = (body[start : start + _STEP] for body in bodies for start in range(0, len(body), _STEP))
    stream = zlib.decompressobj()
    while not stream.eof:
        piece = stream.unconsumed_tail or next(pieces, b"")
        try:
            block = stream.decompress(piece, _STEP)
        except zlib.error as error:
            raise DamagedError(str(error)) from None
        if block:
            yield block
        elif not (piece or stream.eof):
            raise DamagedError("the PNG's picture data is cut short")
