"""Opens a PNG without its profile and its text. Pillow refuses a file with much of either, and pixels need neither."""

import io
import struct

from PIL import Image

SIGNATURE = b"\x89PNG\r\n\x1a\n"
TEXT_CHUNKS = (b"tEXt", b"zTXt", b"iTXt")
_LEFT_OUT = frozenset({b"iCCP", *TEXT_CHUNKS})
_LENGTH_AND_KIND = struct.Struct(">I4s").unpack_from

Chunk = tuple[bytes, int, int]  # Its kind, and where it starts and ends. Length, kind and checksum are included.


def list_chunks(data: bytes) -> list[Chunk]:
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
    """Reads the header only. A caller that has listed the chunks can pass them, to save time."""
    view, kept, position = memoryview(data), [], 0
    for kind, start, end in chunks or list_chunks(data):
        if kind in _LEFT_OUT:
            kept.append(view[position:start])
            position = end
    return Image.open(io.BytesIO(b"".join([*kept, view[position:]]) if kept else data), formats=["PNG"])


def bit_depth(data: bytes) -> int:
    return data[24]


def colour_type(data: bytes) -> int:
    return data[25]
