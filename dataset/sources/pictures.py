"""Looks into the pictures that records hold, where their labels cannot be read without that."""

import numpy as np
from msgspec.structs import replace

from boxwright.annotations.boxes import with_fault
from boxwright.imaging import png
from boxwright.imaging.inspection import InspectionOptions, inspect_bytes
from boxwright.imaging.masks import mask_from_bitmap
from boxwright.imaging.pictures import PILLOW
from boxwright.schemas.findings import Code
from boxwright.schemas.limits import MAX_PIXELS
from boxwright.schemas.objects import Box


def size_of(image: bytes) -> tuple[int, int] | None:
    found = inspect_bytes(image, InspectionOptions(False, MAX_PIXELS, None))
    return None if found.fault else found.upright_size


def with_png_mask(box: Box, data: bytes) -> Box:
    """Gives the box the pixels that are not 0."""
    # Pillow alone would pass over missing rows, and decode a picture of any size.
    if not data.startswith(png.SIGNATURE) or inspect_bytes(data, InspectionOptions(True, MAX_PIXELS, None)).fault:
        return with_fault(box, Code.MASK_UNREADABLE, "The mask is not a sound PNG file.")
    with PILLOW.applied(), png.open_png(data) as picture:
        values = np.asarray(picture.convert("RGB") if len(picture.getbands()) > 1 else picture)
    return replace(box, mask=mask_from_bitmap(values.any(axis=2) if values.ndim == 3 else values))
