"""Decodes and encodes pictures within a memory budget."""

import io
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import numpy as np
from PIL import Image

from boxwright.imaging import deep, heif, png, tiff
from boxwright.imaging.levels import Samples, to_eight_bits
from boxwright.imaging.patching import Patches, skip
from boxwright.schemas.objects import Encoding

JPEG_QUALITY = 95
LONGEST_JPEG_SIDE = 65_500  # libjpeg neither writes nor reads a longer one.
# Only photo formats: Pillow would hand some others, such as EPS, to outside programs.
_FORMATS = ("JPEG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "JPEG2000", "PPM")
PIXELS_AT_ONCE = 100_000_000
_NEGLIGIBLE_SHARE = 1 / 200  # Smaller requests skip the lock: it would take 200 at once to fill a budget.

# Pillow's limit and Python's warning filters belong to the whole program, so we bypass them for our own calls only.
PILLOW = Patches(
    {
        # `images.max_pixels` is checked from the header before any decoding, and takes the place of this guard.
        "PIL.Image:_decompression_bomb_check": skip,
        # Damaged metadata is not worth a line on the terminal for each image.
        "PIL.Image:warnings.warn": skip,
        **{f"PIL.{kind}ImagePlugin:warnings.warn": skip for kind in ("Jpeg", "Png", "Tiff")},
    }
)


class Budget:
    """Lets threads share an amount. A request for more than all of it is served alone."""

    def __init__(self, total: int) -> None:
        self._total = self._free = total
        self._turn, self._changed = threading.Lock(), threading.Condition()

    def reserve(self, amount: int) -> AbstractContextManager[None]:
        return nullcontext() if amount < self._total * _NEGLIGIBLE_SHARE else self._holding(min(amount, self._total))

    @contextmanager
    def _holding(self, amount: int) -> Iterator[None]:
        with self._turn, self._changed:  # Taking turns keeps small requests from starving a large one.
            self._changed.wait_for(lambda: self._free >= amount)
            self._free -= amount
        try:
            yield
        finally:
            with self._changed:
                self._free += amount
                self._changed.notify()


PIXEL_BUDGET = Budget(PIXELS_AT_ONCE)


@PILLOW.applied()
def open_picture(data: bytes) -> Image.Image:
    """Reads the header only. Raises what Pillow raises, DamagedError or UnsupportedError."""
    if data.startswith(png.SIGNATURE):
        return png.open_png(data)
    if data.startswith(tiff.SIGNATURES):
        return tiff.TiffFile(data)
    if heif.is_heif(data):
        return heif.open_heif(data)
    if not data.startswith(b"\xff\xd8"):
        Image.init()
    Image.preinit()
    picture = Image.open(io.BytesIO(data), formats=[name for name in _FORMATS if name in Image.OPEN])
    if picture.format in ("JPEG", "MPO"):
        # Pillow feeds a decoder 64 kB at a time, and that of an arithmetic-coded JPEG cannot wait for more.
        picture.decodermaxblock = len(data)
    return picture


@contextmanager
def reserve_pixels(data: bytes, picture: Image.Image) -> Iterator[None]:
    """Waits until there is room in memory to decode the opened picture. Pillow's own limit is off in the block."""
    # An ordinary pixel takes up to 8 bytes on its way, and a deep one up to three times its own size.
    weight = 1 + deep.pixel_bytes(picture) // 3 if deep.is_deep(data, picture) else 1
    with PIXEL_BUDGET.reserve(picture.width * picture.height * weight), PILLOW.applied():
        yield


@PILLOW.applied()
def eight_bit(picture: Image.Image) -> Image.Image:
    """Returns the pixels as 8-bit gray or RGB. Alpha is dropped, as trainers' decoders drop it."""
    if isinstance(picture, tiff.TiffFile) and deep.is_deep(picture.data, picture):
        return to_eight_bits(deep.tiff_samples(picture), None)
    picture.load()
    if picture.mode in ("L", "RGB"):
        return picture
    if picture.mode.startswith(("I", "F")):  # Pillow's own conversion clips at 255, which turns 16 bits white.
        return to_eight_bits(Samples(np.atleast_3d(np.asarray(picture))), None)
    return picture.convert("L" if picture.mode in ("1", "LA") else "RGB")


def encode(picture: Image.Image, encoding: Encoding) -> bytes:
    """Encodes with no metadata, so with no orientation tag."""
    picture.info = {}
    buffer = io.BytesIO()
    if encoding == "jpeg":
        picture.save(buffer, "JPEG", quality=JPEG_QUALITY, subsampling=0)
    else:
        picture.save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()
