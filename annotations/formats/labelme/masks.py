"""Reads LabelMe's `mask`: a base64 PNG of the crop between two corners, both of which are pixels of it."""

import base64

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from boxwright.annotations.crops import check_crop
from boxwright.annotations.text import UnreadableError
from boxwright.imaging import png
from boxwright.imaging.errors import DamagedError, is_caused_by_the_file
from boxwright.imaging.masks import mask_from_bitmap
from boxwright.imaging.pictures import open_picture, reserve_pixels
from boxwright.schemas.objects import Box
from boxwright.schemas.shapes import Mask
from boxwright.schemas.text import quoted


def read_mask(written: object, corners: Box, picture: tuple[float, float]) -> Mask:
    """Returns a mask with one `Runs`. Raises UnreadableError."""
    data = _png_bytes(written)
    try:
        chunks = png.read_chunks(data)
        with open_picture(data) as crop:
            origin = int(corners.xmin), int(corners.ymin)  # LabelMe cuts off the fractions of a mask that was moved.
            check_crop(*origin, *crop.size, picture)
            width, height = corners.xmax - corners.xmin + 1, corners.ymax - corners.ymin + 1
            if max(abs(width - crop.width), abs(height - crop.height)) >= 1:
                sizes = f"{crop.width} × {crop.height} pixels, and its corners span {width:g} × {height:g}"
                raise UnreadableError(f"The mask's PNG is {sizes}.")
            with reserve_pixels(data, crop):
                png.verify(data, chunks)
                return mask_from_bitmap(_marked(crop), origin)
    except Exception as error:
        if not is_caused_by_the_file(error):
            raise
        reason = error if isinstance(error, DamagedError) else "it is damaged"
        raise UnreadableError(f"The mask's PNG cannot be decoded: {reason}.") from None


def _png_bytes(written: object) -> bytes:
    try:  # It may be a data URL.
        data = base64.b64decode(written.rpartition(",")[2]) if isinstance(written, str) else b""
    except ValueError:
        data = b""
    if not data.startswith(png.SIGNATURE):
        raise UnreadableError(f"The shape's `mask` is {quoted(written, 40)}, not a PNG in base64.")
    return data


def _marked(crop: Image.Image) -> NDArray[np.bool_]:
    """Marks the pixels that are neither black nor transparent. LabelMe writes one channel of 0 and 1."""
    values = np.atleast_3d(np.asarray(crop))
    if crop.mode in ("LA", "RGBA"):
        return np.asarray(values[..., :-1].any(2) & (values[..., -1] != 0))
    return np.asarray(values.any(2))
