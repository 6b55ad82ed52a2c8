"""Decodes a brush stroke's `rle`: a stream of bits that packs the RGBA values of the whole picture, row by row."""

import numpy as np
from numpy.typing import NDArray

from boxwright.annotations.boxes import Place, shapeless
from boxwright.annotations.crops import check_crop
from boxwright.annotations.text import UnreadableError
from boxwright.imaging.masks import mask_from_bitmap
from boxwright.imaging.pictures import PIXEL_BUDGET
from boxwright.schemas.objects import Box
from boxwright.schemas.text import quoted

_CHANNELS = 4  # The last is alpha, which is the mask.


def brush_box(label: str, rle: object, size: tuple[float, float], at: Place, *, with_mask: bool) -> Box:
    """Returns the box around the painted pixels. Raises UnreadableError."""
    width, height = map(round, size)
    check_crop(0, 0, width, height, size)
    with PIXEL_BUDGET.reserve(width * height):
        painted = _painted(_Bits(rle), width, height)
        rows, columns = np.flatnonzero(painted.any(1)), np.flatnonzero(painted.any(0))
        if not len(rows):
            return shapeless(label, at, "is a brush stroke that was erased")
        left, top, right, bottom = int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1
        crop = painted[top:bottom, left:right]
        mask = mask_from_bitmap(crop, (left, top))
    corners = float(left), float(top), float(right), float(bottom)
    return Box(label, *corners, at, shape_hash=int(crop.sum()), mask=mask if with_mask else None)


class _Bits:
    """Reads whole numbers of any width from a list of bytes, the high bit first."""

    def __init__(self, written: object) -> None:
        try:
            self._data = bytes(written) if isinstance(written, list) else b""
        except (TypeError, ValueError):
            self._data = b""
        if not self._data:
            raise UnreadableError(f"The brush's `rle` is {quoted(written, 40)}, not a list of bytes.")
        self._at = 0

    def take(self, count: int) -> int:
        start, self._at = self._at, self._at + count
        if self._at > 8 * len(self._data):
            raise UnreadableError("The brush's `rle` ends before its picture does.")
        return int.from_bytes(self._data[start // 8 : (self._at + 7) // 8]) >> (-self._at % 8) & ((1 << count) - 1)


def _painted(bits: _Bits, width: int, height: int) -> NDArray[np.bool_]:
    total, word = bits.take(32), bits.take(5) + 1
    length_widths = [bits.take(4) + 1 for _ in range(4)]
    if total != _CHANNELS * width * height:
        raise UnreadableError(f"The brush's `rle` has {total:,} values, not 4 for each of {width} × {height} pixels.")
    painted, start = np.zeros(width * height, bool), 0
    while start < total:
        is_repeated = bits.take(1)
        end = start + bits.take(length_widths[bits.take(2)]) + 1
        if end > total:
            raise UnreadableError("The brush's `rle` runs past the end of its picture.")
        pixels = slice(start // _CHANNELS, end // _CHANNELS)  # Those whose alpha lies in this block.
        if not is_repeated:
            painted[pixels] = [bits.take(word) for _ in range(start, end)][(-1 - start) % _CHANNELS :: _CHANNELS]
        elif bits.take(word):
            painted[pixels] = True
        start = end
    return painted.reshape(height, width)
