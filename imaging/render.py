"""Makes the picture that a record holds."""

import math

import simplejpeg
from PIL import Image

from boxwright.imaging import jpeg
from boxwright.imaging.deep import read_samples
from boxwright.imaging.levels import to_eight_bits
from boxwright.imaging.pictures import PIXEL_BUDGET, eight_bit, encode, open_picture, reserve_pixels
from boxwright.imaging.resampling import shrink
from boxwright.schemas.geometry import Transform
from boxwright.schemas.objects import Rendition

RENDER_VERSION = 2  # Raise it when `render` gives other bytes for the same rendition: cached shards depend on it.
_SCALES = (1 / 8, 1 / 4, 1 / 2)  # The decoder's other scales are slow.
_REDUCING_GAP = 3  # The filter gets this many pixels a side for each new one. With fewer, detail loses over 1 dB.
_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def render(data: bytes, rendition: Rendition) -> bytes:
    """Returns the bytes that a record holds for an image file. `cutting` makes those of a tile."""
    if not rendition.reencode:
        return data
    if data.startswith(jpeg.SIGNATURE) and (shrunk := shrink_jpeg(data, rendition)):
        return shrunk
    with open_picture(data) as stored, reserve_pixels(data, stored):
        picture = to_eight_bits(read_samples(data, stored), rendition.range) if rendition.range else eight_bit(stored)
        orientation = 1 if stored.format == "TIFF" else rendition.orientation  # Pillow turns a TIFF as it loads.
        transform = Transform(*picture.size, orientation, scaled=(rendition.width, rendition.height))
        return encode(transformed(picture, transform), rendition.encoding)


def shrink_jpeg(data: bytes, rendition: Rendition) -> bytes | None:
    """Renders from one strict decoding, at the smallest scale that will do. That reads every coded bit.

    Returns None unless the JPEG is an ordinary one that is to be shrunk, and has no flaw at all.
    """
    header = jpeg.read_header(data)
    size = Transform(*rendition.size, rendition.orientation).size  # Turning comes last, when the picture is small.
    if not header.ordinary or size == (header.width, header.height):
        return None
    least = _REDUCING_GAP * max(size) / max(header.width, header.height)
    scale = next((scale for scale in _SCALES if scale >= least), 1)
    width, height = header.width * scale, header.height * scale
    with PIXEL_BUDGET.reserve(header.width * header.height):
        try:
            colours = "GRAY" if header.channels == 1 else "RGB"
            pixels = simplejpeg.decode_jpeg(data, colours, min_width=math.ceil(width), min_height=math.ceil(height))
        except ValueError:
            return None
        return encode(upright(shrink(pixels, size, (width, height)), rendition.orientation), "jpeg")


def transformed(picture: Image.Image, transform: Transform) -> Image.Image:
    picture = upright(picture, transform.orientation)
    if transform.crop:
        picture = picture.crop(transform.crop)
    if picture.size == transform.size:
        return picture
    return picture.resize(transform.size, Image.Resampling.LANCZOS, reducing_gap=_REDUCING_GAP)


def upright(picture: Image.Image, orientation: int) -> Image.Image:
    """Undoes an EXIF orientation."""
    return picture.transpose(_TO_UPRIGHT[orientation]) if orientation in _TO_UPRIGHT else picture
