"""Opens HEIC and other HEIF files, if the `heif` extra is installed. No plug-in is registered with Pillow."""

import io
import struct
from contextlib import suppress
from importlib import metadata
from importlib.util import find_spec

from PIL import Image

from boxwright.imaging.errors import DamagedError, UnsupportedError

_HEVC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"hevm", b"hevs")
_GENERAL_BRANDS = (b"mif1", b"msf1")  # AVIF may have these too.


def is_heif(data: bytes) -> bool:
    if data[4:8] != b"ftyp":
        return False
    return data[8:12] in _HEVC_BRANDS or (data[8:12] in _GENERAL_BRANDS and b"avi" not in data[16:64])


def decoder_version() -> str | None:
    """Returns the version, or None without the extra. It does not import the decoder, which is slow to load."""
    with suppress(metadata.PackageNotFoundError):
        return metadata.version("pillow-heif") if find_spec("pillow_heif") else None
    return None


def open_heif(data: bytes) -> Image.Image:
    """Reads the header only. The picture is upright."""
    if _is_cut_short(data):
        raise DamagedError("the file is cut short")
    try:
        from pillow_heif import HeifImageFile
    except ImportError:
        remedy = "In boxwright's folder, run: pip install '.[heif]'"
        raise UnsupportedError("a HEIC or HEIF picture, which needs the 'heif' extra", remedy) from None
    picture: Image.Image = HeifImageFile(io.BytesIO(data))
    picture.info = {}  # libheif turns the picture as its container says. The EXIF tag only repeats that.
    return picture


def _is_cut_short(data: bytes) -> bool:
    """A HEIF file is a row of boxes, each of which starts with its length. Some phones add other data after them."""
    position = 0
    while position + 8 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, position)
        length = int.from_bytes(data[position + 8 : position + 16]) if length == 1 else length or len(data) - position
        position += max(8, length)
        if kind == b"mdat":  # It holds the pixels.
            break
    return position > len(data)
