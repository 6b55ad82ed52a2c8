"""Reads a deep image's values as its file holds them. Deep means more than 8 bits a sample, or a sign."""

import math
import re
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile

from boxwright.imaging import png, tiff
from boxwright.imaging.errors import DamagedError, UnsupportedError
from boxwright.imaging.levels import Samples
from boxwright.imaging.orientation import read_orientation

_GDAL_NO_DATA = 42113
_JPEG2000_START = b"\xff\x4f\xff\x51"


def is_deep(data: bytes, picture: Image.Image) -> bool:
    """Tells whether the image is deep. In this module, `picture` is `data`, opened and not yet loaded."""
    if isinstance(picture, tiff.TiffFile) and picture.layout:
        return True
    return picture.mode.startswith(("I", "F")) or _bits(data, picture) > 8


def pixel_bytes(picture: Image.Image) -> int:
    """Returns the size of a deep image's pixel, unpacked."""
    if isinstance(picture, tiff.TiffFile) and picture.layout:
        return picture.layout.samples * picture.layout.sample.itemsize
    return 4 if picture.mode in ("I", "F") else 2 * len(picture.getbands())


def read_samples(data: bytes, picture: Image.Image) -> Samples:
    if isinstance(picture, tiff.TiffFile):
        return tiff_samples(picture)
    if picture.format == "PNG" and picture.mode in ("RGB", "RGBA"):
        return Samples(_png_colours(data))
    if picture.format == "PPM" and picture.mode != "F":
        return _netpbm_samples(data, picture)
    if picture.format == "JPEG2000":
        bits = _bits(data, picture)
        if picture.mode != "I;16":  # Pillow rounds all else to 8 bits, and white overflows to black.
            raise UnsupportedError(f"a {bits}-bit JPEG 2000 ({picture.mode}), which boxwright cannot read")
        bits = min(16, bits)
        return Samples(np.atleast_3d(np.asarray(picture)) >> 16 - bits, (1 << bits) - 1)  # Pillow shifts gray up.
    return Samples(np.atleast_3d(np.asarray(picture)))


def tiff_samples(picture: tiff.TiffFile) -> Samples:
    tags, no_data = picture.tag_v2, None
    with suppress(ValueError):
        no_data = float(str(tags.get(_GDAL_NO_DATA)))
    values = tiff.read_values(picture, read_orientation(picture)) if picture.layout else np.asarray(picture)
    white = {8: 255, 12: 4095}.get(tiff.number(tags, ExifTags.Base.BitsPerSample, 16))
    inverted = tiff.number(tags, ExifTags.Base.PhotometricInterpretation, 1) == tiff.WHITE_IS_ZERO
    return Samples(np.atleast_3d(values), white, no_data, inverted)


def _bits(data: bytes, picture: Image.Image) -> int:
    """Returns the bits of a sample, for the formats of which Pillow gives deep colour as 8-bit."""
    if picture.format == "PNG":
        return png.bit_depth(data)
    if picture.format == "PPM":
        return _maxval(picture).bit_length()
    if picture.format == "JPEG2000" and (start := data.find(_JPEG2000_START)) >= 0:
        return (int.from_bytes(data[start + 42 : start + 43]) & 0x7F) + 1
    return 8


def _png_colours(data: bytes) -> NDArray[Any]:
    """Pillow keeps the high byte of each sample. Told that the samples are little-endian, it keeps the low one."""

    def decoded(raw_mode: str) -> NDArray[np.uint8]:
        with png.open_png(data) as picture:
            assert isinstance(picture, ImageFile.ImageFile)
            picture.tile = [tile._replace(args=raw_mode) for tile in picture.tile]
            return np.asarray(picture)

    colours = {2: "RGB", 6: "RGBA"}.get(png.colour_type(data))
    if not colours:  # Gray and alpha are four bytes, as 8-bit RGBA is.
        return decoded("RGBA").view(">u2")[..., :1].astype(np.uint16)
    return decoded(f"{colours};16B")[..., :3].astype(np.uint16) << 8 | decoded(f"{colours};16L")[..., :3]


def _maxval(picture: Image.Image) -> int:
    assert isinstance(picture, ImageFile.ImageFile)
    arguments = picture.tile[0].args
    return int(arguments[-1]) if isinstance(arguments, tuple) else 65535 if picture.mode == "I" else 255


def _netpbm_samples(data: bytes, picture: Image.Image) -> Samples:
    """Pillow would scale the values to 8 or 16 bits."""
    assert isinstance(picture, ImageFile.ImageFile)
    shape, maxval = (picture.height, picture.width, len(picture.getbands())), _maxval(picture)
    count, body = math.prod(shape), data[picture.tile[0].offset :]
    if picture.tile[0].codec_name == "ppm_plain":
        picture.load()  # It checks the numbers.
        values = np.array([int(word) for word in re.sub(rb"#[^\r\n]*[\r\n]?", b"", body).split()[:count]])
    else:
        values = np.frombuffer(body, ">u2", min(count, len(body) // 2))
    if len(values) < count:
        raise DamagedError("the file is cut short")
    return Samples(values.astype(np.uint16).reshape(shape), maxval)
