"""Decoding and re-encoding pictures within a memory budget."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import Image

from boxwright.records import png
from boxwright.schemas.objects import Encoding, Rendition

JPEG_QUALITY = 95
LONGEST_JPEG_SIDE = 65_500  # libjpeg neither writes nor reads a longer one.
# Only photo formats: Pillow would hand some others, such as EPS, to outside programs.
_FORMATS = ("JPEG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "JPEG2000", "PPM")
_PIXELS_AT_ONCE = 100_000_000
_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

# `images.max_pixels` is checked from the header before any decoding, and takes the place of Pillow's own guard.
Image.MAX_IMAGE_PIXELS = None
# Damaged metadata is not worth a line on the terminal for each image.
warnings.filterwarnings("ignore", module=r"PIL\..*")


class Budget:
    """Lets threads share an amount. A request for more than all of it is served alone."""

    def __init__(self, total: int) -> None:
        self._total = self._free = total
        self._turn, self._changed = threading.Lock(), threading.Condition()

    @contextmanager
    def reserve(self, amount: int) -> Iterator[None]:
        amount = min(amount, self._total)
        with self._turn, self._changed:  # Taking turns keeps small requests from starving a large one.
            self._changed.wait_for(lambda: self._free >= amount)
            self._free -= amount
        try:
            yield
        finally:
            with self._changed:
                self._free += amount
                self._changed.notify()


PIXEL_BUDGET = Budget(_PIXELS_AT_ONCE)


def open_picture(data: bytes) -> Image.Image:
    """Read the header only. Raises what Pillow raises."""
    if data.startswith(png.SIGNATURE):
        return png.open_png(data)
    if not data.startswith(b"\xff\xd8"):
        Image.init()
    Image.preinit()
    picture = Image.open(io.BytesIO(data), formats=[name for name in _FORMATS if name in Image.OPEN])
    if picture.format in ("JPEG", "MPO"):
        # Pillow feeds a decoder 64 kB at a time, and that of an arithmetic-coded JPEG cannot wait for more.
        picture.decodermaxblock = len(data)
    return picture


def render(data: bytes, rendition: Rendition) -> bytes:
    """The bytes that a record holds for an image file."""
    if not rendition.reencode:
        return data
    with open_picture(data) as stored, PIXEL_BUDGET.reserve(stored.width * stored.height):
        picture = eight_bit(stored)
        # Pillow turns a TIFF by itself as it loads.
        picture = picture if stored.format == "TIFF" else upright(picture, rendition.orientation)
        if picture.size != (rendition.width, rendition.height):
            picture = picture.resize((rendition.width, rendition.height), Image.Resampling.LANCZOS, reducing_gap=3)
        return encode(picture, rendition.encoding)


def upright(picture: Image.Image, orientation: int) -> Image.Image:
    """Undo an EXIF orientation."""
    return picture.transpose(_TO_UPRIGHT[orientation]) if orientation in _TO_UPRIGHT else picture


def eight_bit(picture: Image.Image) -> Image.Image:
    """The pixels as 8-bit gray or RGB. Alpha is dropped, as trainers' decoders drop it."""
    picture.load()
    if picture.mode in ("L", "RGB"):
        return picture
    if picture.mode.startswith("I") or picture.mode == "F":
        # Pillow's own conversion clips at 255, which turns a 16-bit picture white.
        values = np.nan_to_num(np.asarray(picture))
        if picture.mode == "F":
            values = values * (65535 if values.max() <= 1 else 257 if values.max() <= 255 else 1)
        return Image.fromarray((values.clip(0, 65535).astype(np.uint16) >> 8).astype(np.uint8))
    return picture.convert("L" if picture.mode in ("1", "LA") else "RGB")


def encode(picture: Image.Image, encoding: Encoding) -> bytes:
    """Encode with no metadata, so with no turning tag."""
    picture.info = {}
    buffer = io.BytesIO()
    if encoding == "jpeg":
        picture.save(buffer, "JPEG", quality=JPEG_QUALITY, subsampling=0)
    else:
        picture.save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()
