"""Decodes an image once, and makes the pictures of many tiles from it."""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL import Image, JpegImagePlugin

from boxwright.imaging import deep, jpeg
from boxwright.imaging.levels import to_eight_bits
from boxwright.imaging.pictures import (
    JPEG_QUALITY,
    PILLOW,
    PIXELS_AT_ONCE,
    Budget,
    eight_bit,
    encode,
    open_picture,
    reserve_pixels,
)
from boxwright.imaging.render import transformed
from boxwright.schemas.geometry import Transform, undoing
from boxwright.schemas.objects import Rendition, Tile

_HALVED_COLOURS = 2  # Pillow's number for 4:2:0.
# Not PIXEL_BUDGET: while an image is held, a format may need that one to convert a tile.
_HELD_PIXELS = Budget(PIXELS_AT_ONCE)


class Cutter:
    """Holds a decoded image, which it never copies whole. Many threads may cut from it at once."""

    def __init__(self, data: bytes, rendition: Rendition, scale: float = 1) -> None:
        """`rendition` is that of any of the image's tiles. A JPEG may be decoded as small as `scale`, for a preview."""
        self._pixels: Image.Image | NDArray[np.uint8]
        with reserve_pixels(data, stored := open_picture(data)):
            self._orientation = 1 if stored.format == "TIFF" else rendition.orientation  # Pillow turns it as it loads.
            self._pixels = pixels = _decoded(data, stored, rendition, scale)
        self._has_halved_colours = JpegImagePlugin.get_sampling(stored) == _HALVED_COLOURS
        if isinstance(pixels, Image.Image):
            self._size = full_size = pixels.size
        else:
            self._size, full_size = (pixels.shape[1], pixels.shape[0]), stored.size
        width, height = Transform(*full_size, self._orientation).size
        self._to_stored = Transform(width, height, undoing(self._orientation))

    @property
    def was_strict(self) -> bool:
        """Tells whether the decoder was one that refuses a picture with missing data."""
        return not isinstance(self._pixels, Image.Image)

    def picture(self, rendition: Rendition) -> Image.Image:
        """Returns the pixels of the tile that `rendition` names."""
        part = self._part(rendition.tile)
        if not isinstance(part, Image.Image):
            part = Image.fromarray(part if part.shape[2] == 3 else part[..., 0])
        transform = Transform(*part.size, self._orientation, scaled=(rendition.width, rendition.height))
        return transformed(eight_bit(part), transform)

    def render(self, rendition: Rendition) -> bytes:
        """Returns the bytes that the tile's record holds."""
        if rendition.encoding != "jpeg":
            return encode(self.picture(rendition), rendition.encoding)
        is_full_size = rendition.tile and rendition.tile.size == rendition.size
        if is_full_size and self._orientation == 1 and not isinstance(self._pixels, Image.Image):
            pixels = np.asarray(self._part(rendition.tile))
        else:
            pixels = np.atleast_3d(np.asarray(self.picture(rendition)))
        # Keeping more colour than the file has would take half as long again.
        subsampling = "420" if is_full_size and self._has_halved_colours else "444"
        colours, subsampling = ("RGB", subsampling) if pixels.shape[2] == 3 else ("GRAY", "Gray")
        encoded: bytes = simplejpeg.encode_jpeg(pixels, JPEG_QUALITY, colours, subsampling, fastdct=False)
        return encoded

    def _part(self, tile: Tile | None) -> Image.Image | NDArray[np.uint8]:
        """Returns the tile as the file has it: not yet turned, shrunk or converted."""
        assert tile, "Only a tile is cut."
        fractions = self._to_stored.fractions(tile.corners)
        left, top, right, bottom = (round(share * side) for share, side in zip(fractions, self._size * 2, strict=True))
        if not isinstance(self._pixels, Image.Image):
            return self._pixels[top:bottom, left:right]
        with PILLOW.applied():
            return self._pixels.crop((left, top, right, bottom))

    def close(self) -> None:
        del self._pixels


@contextmanager
def cutting(data: bytes, rendition: Rendition, scale: float = 1) -> Iterator[Cutter]:
    """Waits until there is room in memory to hold the image. A thread must not nest two of these blocks."""
    with open_picture(data) as header:
        pixels = header.width * header.height
    with _HELD_PIXELS.reserve(pixels), closing(Cutter(data, rendition, scale)) as cutter:
        yield cutter


def _decoded(data: bytes, stored: Image.Image, rendition: Rendition, scale: float) -> Image.Image | NDArray[np.uint8]:
    if rendition.range:
        return to_eight_bits(deep.read_samples(data, stored), rendition.range)
    if deep.is_deep(data, stored):  # Its scale depends on all its values, so tiles cannot be converted one by one.
        return eight_bit(stored)
    if data.startswith(jpeg.SIGNATURE) and stored.mode in ("RGB", "L") and not jpeg.read_header(data).lossless:
        with suppress(ValueError):  # It refuses some rare layouts and harmless flaws, which Pillow takes.
            colours, (width, height) = "RGB" if stored.mode == "RGB" else "GRAY", stored.size
            least = (
                {"min_width": math.ceil(width * scale), "min_height": math.ceil(height * scale)} if scale < 1 else {}
            )
            pixels: NDArray[np.uint8] = simplejpeg.decode_jpeg(data, colours, **least)
            return pixels
    stored.load()
    return stored
