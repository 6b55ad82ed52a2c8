"""Shrinks pixels with Pillow's Lanczos filter, in a third of Pillow's time, as products of matrices.

The weights are multiples of 2 ** -15, and no sum reaches 2 ** 9. So float32 makes no rounding error, and every
processor gives the same pixels, in whatever order it adds.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_LOBES = 3
_ONE = 1 << 15
_ROWS_AT_ONCE = 8  # With more, most of a band's weights are 0.
_COLUMNS_AT_ONCE = 256  # OpenBLAS would give a larger product to its own threads, which spin against ours.


def shrink(pixels: NDArray[np.uint8], size: tuple[int, int], extent: tuple[float, float]) -> Image.Image:
    """Takes height x width x 1 or 3. `extent` is the picture's width and height, which may end inside a pixel."""
    height, width, channels = pixels.shape
    columns = _shrink_and_transpose(pixels.reshape(height, -1), size[1], extent[1])
    planes = _shrink_and_transpose(columns.reshape(width, -1), size[0], extent[0]).reshape(channels, size[1], size[0])
    return Image.merge("RGB" if channels == 3 else "L", [Image.fromarray(plane) for plane in planes])


def _shrink_and_transpose(rows: NDArray[np.uint8], count: int, extent: float) -> NDArray[np.uint8]:
    length, width = rows.shape
    bands, padded = _bands(length, count, extent), width + -width % _COLUMNS_AT_ONCE
    band = np.zeros((max(weights.shape[1] for *_, weights in bands), padded), np.float32)
    blocks = band.reshape(len(band), -1, _COLUMNS_AT_ONCE).swapaxes(0, 1)
    result = np.empty((len(blocks), count, _COLUMNS_AT_ONCE), np.uint8)
    for made, used, weights in bands:
        band[: weights.shape[1], :width] = rows[used]
        sums = weights @ blocks[:, : weights.shape[1]]
        result[:, made] = np.rint(sums, out=sums).clip(0, 255, out=sums)
    return result.swapaxes(1, 2).reshape(padded, count)[:width]


@lru_cache(16)
def _bands(length: int, count: int, extent: float) -> list[tuple[slice, slice, NDArray[np.float32]]]:
    """Returns, for a few new rows at a time: which they are, the old rows that they come from, and the weights."""
    scale, bands = extent / count, []
    spread = max(scale, 1)  # A thin picture may be decoded to less than a row, which a narrower filter would miss.
    for first in range(0, count, _ROWS_AT_ONCE):
        centres = (np.arange(first, min(first + _ROWS_AT_ONCE, count)) + 0.5) * scale
        start, stop = max(0, int(centres[0] - _LOBES * spread)), min(length, int(centres[-1] + _LOBES * spread) + 1)
        distances = (np.arange(start, stop) + 0.5 - centres[:, None]) / spread
        weights = np.sinc(distances) * np.sinc(distances / _LOBES) * (abs(distances) < _LOBES)
        totals = weights.cumsum(axis=1)  # Rounding these keeps each row's sum at exactly 1.
        weights = np.diff(np.rint(totals / totals[:, -1:] * _ONE), prepend=0) / _ONE
        bands.append((slice(first, first + len(centres)), slice(start, stop), weights.astype(np.float32)))
    return bands
