"""Reads CVAT's <mask>, whose run lengths go along the rows of a crop and start with the background."""

from collections.abc import Mapping

import numpy as np

from boxwright.annotations.crops import check_crop
from boxwright.annotations.text import UnreadableError
from boxwright.annotations.values import integer_of, text_of
from boxwright.imaging.masks import mask_from_bitmap
from boxwright.imaging.pictures import PIXEL_BUDGET
from boxwright.schemas.shapes import Mask
from boxwright.schemas.text import quoted


def read_mask(values: Mapping[str, str | None], picture: tuple[float, float]) -> Mask:
    """Takes the element's XML attributes. Raises UnreadableError."""
    left, top, width, height = (_whole(values.get(name), name) for name in ("left", "top", "width", "height"))
    check_crop(left, top, width, height, picture)
    if not (written := text_of(values.get("rle")).strip(",")):
        raise UnreadableError("The mask has no run lengths in `rle`.")
    runs = [_whole(run, "run length") for run in written.split(",")]
    if min(runs) < 0:
        raise UnreadableError(f"The mask has a run of {min(runs)} pixels.")
    if (total := sum(runs)) != (pixels := width * height):
        raise UnreadableError(f"The mask's runs add up to {total:,} pixels, and {width} × {height} is {pixels:,}.")
    with PIXEL_BUDGET.reserve(pixels):
        return mask_from_bitmap(np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(height, width), (left, top))


def _whole(value: str | None, name: str) -> int:
    if (number := integer_of(value)) is None:
        raise UnreadableError(f"The mask's {name} is {quoted(text_of(value))}, not a whole number of pixels.")
    return number
