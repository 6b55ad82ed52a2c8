"""A mask as the PNG that TensorFlow's detection libraries read: 8-bit gray, of the picture's size, with 0 and 1.

Most rows of most masks are empty. They are compressed once and reused, which an image library cannot do.
"""

import struct
import zlib
from functools import lru_cache

import numpy as np

from boxwright.imaging import masks, png
from boxwright.schemas.shapes import Mask

_ROWS_AT_ONCE = 32
_ADLER_MODULUS = 65521
_ZLIB_HEADER, _LAST_BLOCK = b"\x78\x01", b"\x03\x00"


def encode_mask(mask: Mask, width: int, height: int) -> bytes:
    (left, top, right, bottom), bitmap = masks.cropped_bitmap(mask, width, height)
    rows = np.zeros((bottom - top, 1 + width), np.uint8)  # Each starts with its filter, which is 0 for none.
    rows[:, 1 + left : 1 + right] = bitmap
    checksum = _after_zeros(
        zlib.adler32(rows.data, _after_zeros(1, top * (1 + width))), (height - bottom) * (1 + width)
    )
    blocks = _empty_rows(top, width), _compressed(rows.tobytes()), _empty_rows(height - bottom, width), _LAST_BLOCK
    header = _chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
    pixels = _chunk(b"IDAT", b"".join((_ZLIB_HEADER, *blocks, checksum.to_bytes(4))))
    return b"".join((png.SIGNATURE, header, pixels, _chunk(b"IEND", b"")))


def decode_mask(data: bytes) -> Mask:
    """Raises OSError or ValueError if it is no PNG of one channel."""
    with png.open_png(data) as picture:
        return masks.mask_from_bitmap(np.asarray(picture.getchannel(0)))


def _empty_rows(count: int, width: int) -> bytes:
    whole, rest = divmod(count, _ROWS_AT_ONCE)
    return _compressed_zeros(_ROWS_AT_ONCE * (1 + width)) * whole + _compressed_zeros(rest * (1 + width))


@lru_cache(maxsize=4096)
def _compressed_zeros(count: int) -> bytes:
    return _compressed(bytes(count))


def _compressed(data: bytes) -> bytes:
    """Returns deflate blocks that refer to nothing before them and end on a whole byte, so others can follow."""
    compressor = zlib.compressobj(wbits=-zlib.MAX_WBITS, strategy=zlib.Z_RLE)
    return compressor.compress(data) + compressor.flush(zlib.Z_FULL_FLUSH)


def _after_zeros(adler32: int, count: int) -> int:
    """Returns the checksum after so many more zeros. Each adds the lower sum, which stays, to the upper sum."""
    upper, lower = divmod(adler32, 1 << 16)
    return (upper + count * lower) % _ADLER_MODULUS << 16 | lower


def _chunk(kind: bytes, data: bytes) -> bytes:
    return len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)
