"""Takes a picture's fingerprint: a gray thumbnail of 32 by 32 bytes, without the bars that pad the picture."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from PIL import Image

SIDE = 32
LEAST_DECODED_SIDE = 48  # A JPEG that is decoded at a smaller scale loses detail that the fingerprint needs.
FLAT = b""  # The fingerprint of a picture that has too little detail to be recognised.

_BAR_TOLERANCE = 6  # Gray levels. JPEG leaves a flat bar slightly uneven.
_LEAST_SHARE_INSIDE_BARS = 0.2  # Anything smaller is an object on a plain background.
_PLAIN_RANK, _LEAST_DETAIL = 3, 1.0


def take_fingerprint(picture: Image.Image) -> bytes:
    """Returns the thumbnail's rows, or `FLAT`. `picture` is gray, RGB or RGBA."""
    gray = picture.convert("L").reduce(max(1, min(picture.size) // (2 * LEAST_DECODED_SIDE)))
    thumbnail = gray.resize((SIDE, SIDE), Image.Resampling.BILINEAR, _inside_bars(np.asarray(gray)))
    return FLAT if _is_flat(np.asarray(thumbnail, float)) else thumbnail.tobytes()


def as_thumbnails(fingerprints: Iterable[bytes]) -> NDArray[np.uint8]:
    return np.frombuffer(b"".join(fingerprints), np.uint8).reshape(-1, SIDE, SIDE)


def _inside_bars(pixels: NDArray[np.uint8]) -> tuple[float, float, float, float]:
    height, width = pixels.shape
    left, top, right, bottom = 0, 0, width, height
    for _ in range(2):  # Inside the bars of a letterbox, the picture may have a plain edge of its own.
        inside = pixels[top:bottom, left:right]
        (above, below), (before, after) = _bars(inside), _bars(inside.T)
        if not (above or below or before or after):
            break
        rest = max(0, right - left - before - after) * max(0, bottom - top - above - below)
        if rest < _LEAST_SHARE_INSIDE_BARS * width * height:
            break
        left, top, right, bottom = left + before, top + above, right - after, bottom - below
    # The pixel next to a bar is partly bar.
    return left + (left > 0) / 2, top + (top > 0) / 2, right - (right < width) / 2, bottom - (bottom < height) / 2


def _bars(pixels: NDArray[np.uint8]) -> tuple[int, int]:
    """Returns how many rows at the top, and how many at the bottom, have one shade."""
    darkest, brightest = pixels.min(axis=1).astype(int), pixels.max(axis=1).astype(int)

    def count(low: NDArray[np.int_], high: NDArray[np.int_]) -> int:
        shade = (low[0] + high[0]) // 2
        return int(np.argmax((low < shade - _BAR_TOLERANCE) | (high > shade + _BAR_TOLERANCE)))

    return count(darkest, brightest), count(darkest[::-1], brightest[::-1])


def _is_flat(thumbnail: NDArray[np.float64]) -> bool:
    """Tells whether a matrix of low rank gives the picture to within a gray level.

    That holds for a plain colour, a gradient, stripes, a horizon, and a rectangle or a dot on a plain background.
    Unrelated pictures of those kinds would match each other.
    """
    energies = np.linalg.eigvalsh(thumbnail @ thumbnail.T)  # The squares of the singular values, smallest first.
    return bool(energies[:-_PLAIN_RANK].sum() < _LEAST_DETAIL**2 * thumbnail.size)
