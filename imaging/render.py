"""Makes the picture that a record holds."""

from PIL import Image

from boxwright.imaging.deep import read_samples
from boxwright.imaging.levels import to_eight_bits
from boxwright.imaging.pictures import eight_bit, encode, open_picture, reserve_pixels
from boxwright.schemas.geometry import Transform
from boxwright.schemas.objects import Rendition

RENDER_VERSION = 1  # Raise it when `render` gives other bytes for the same rendition: cached shards depend on it.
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
    with open_picture(data) as stored, reserve_pixels(data, stored):
        picture = to_eight_bits(read_samples(data, stored), rendition.range) if rendition.range else eight_bit(stored)
        orientation = 1 if stored.format == "TIFF" else rendition.orientation  # Pillow turns a TIFF as it loads.
        transform = Transform(*picture.size, orientation, scaled=(rendition.width, rendition.height))
        return encode(transformed(picture, transform), rendition.encoding)


def transformed(picture: Image.Image, transform: Transform) -> Image.Image:
    picture = upright(picture, transform.orientation)
    if transform.crop:
        picture = picture.crop(transform.crop)
    if picture.size == transform.size:
        return picture
    return picture.resize(transform.size, Image.Resampling.LANCZOS, reducing_gap=3)


def upright(picture: Image.Image, orientation: int) -> Image.Image:
    """Undoes an EXIF orientation."""
    return picture.transpose(_TO_UPRIGHT[orientation]) if orientation in _TO_UPRIGHT else picture
