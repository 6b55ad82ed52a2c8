"""Decodes a record's image. Both decoders release the interpreter's lock, so threads decode side by side."""

from contextlib import suppress

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from boxwright.schemas.errors import decoding
from boxwright.schemas.text import quoted


def decode_rgb(image: bytes, filename: str) -> NDArray[np.uint8]:
    if simplejpeg.is_jpeg(image):
        with suppress(ValueError):  # It refuses some rare layouts and harmless flaws, which Pillow takes.
            pixels: NDArray[np.uint8] = simplejpeg.decode_jpeg(image)
            return pixels
    from boxwright.imaging import pictures

    with decoding(f"The image {quoted(filename)}"), pictures.PILLOW.applied(), pictures.open_picture(image) as picture:
        return np.array(pictures.eight_bit(picture).convert("RGB"))
