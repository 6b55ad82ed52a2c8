"""Proves a mask sound before a library sees it: on bad run lengths, decoders crash or give what was in memory.

The text of each check's ValueError can follow "The object has".
"""

import math

import numpy as np
from numpy.typing import NDArray

from boxwright.schemas.limits import MAX_OUTLINE_PIXELS, MAX_PIXELS
from boxwright.schemas.shapes import Mask, Runs
from boxwright.schemas.text import counted, quoted


def check_mask(mask: Mask, width: int, height: int) -> None:
    """Raises ValueError unless the mask can be filled in a picture of this size."""
    _check_polygons(mask.polygons)
    for runs in mask.runs:
        if runs.origin is None and (runs.width, runs.height) != (width, height):
            raise ValueError(f"a mask of {runs.width} × {runs.height} pixels in a picture of {width} × {height}")
        if width * height > MAX_PIXELS:
            raise ValueError(f"a mask in a picture of {width} × {height}, past the limit of {MAX_PIXELS:,} pixels")
        checked_lengths(runs)


def checked_lengths(runs: Runs) -> NDArray[np.int64]:
    """Returns the lengths if they fill their bitmap exactly, or raises ValueError."""
    size, pixels = f"{runs.width} × {runs.height}", runs.width * runs.height
    if min(runs.width, runs.height) < 1 or max(pixels, *map(abs, runs.origin or (0,))) > MAX_PIXELS:
        raise ValueError(f"a mask of {size} pixels" + (f" at {runs.origin}" if runs.origin else ""))
    try:
        lengths = run_lengths(runs)
    except (ValueError, OverflowError):
        raise ValueError(f"a mask with the run lengths {quoted(runs.counts)}, which are not COCO's") from None
    if lengths.min(initial=0) < 0:
        raise ValueError(f"a mask with a run of {lengths.min()} pixels")
    if (total := sum(lengths.tolist())) != pixels:  # Python's integers cannot overflow.
        raise ValueError(f"a mask whose runs add up to {total:,} pixels, and {size} is {pixels:,}")
    return lengths


def run_lengths(runs: Runs) -> NDArray[np.int64]:
    """Returns the lengths as numbers, whatever they add up to. Raises ValueError if text is not COCO's."""
    if not isinstance(runs.counts, str):
        return np.array(runs.counts, np.int64)
    # A number is written in groups of five bits, lowest first. 32 says that more follow, and 16 in the last is a sign.
    codes = np.frombuffer(runs.counts.encode("ascii"), np.uint8).astype(np.int64) - 48
    ends = np.flatnonzero(codes < 32) + 1
    sizes = np.diff(ends, prepend=0)
    if not len(ends) or ends[-1] < len(codes) or codes.min() < 0 or codes.max() > 63 or sizes.max() > 7:
        raise ValueError("The text is not COCO's run-length encoding.")
    places = np.arange(len(codes)) - np.repeat(ends - sizes, sizes)
    lengths: NDArray[np.int64] = np.add.reduceat((codes & 31) << 5 * places, ends - sizes)
    lengths -= (codes[ends - 1] >> 4) << 5 * sizes
    for first in (1, 2):  # From the fourth on, each is the difference from the one that lies two back.
        lengths[first::2] = lengths[first::2].cumsum()
    return lengths


def _check_polygons(polygons: list[list[float]]) -> None:
    length = 0.0
    for points in polygons:
        if len(points) < 6 or len(points) % 2:
            raise ValueError(
                f"a polygon of {counted(len(points), 'number')}, and needs x and y for three points or more"
            )
        # No side is longer than the way from its start to (0, 0) and on to its end. This bound is quick to work out.
        if 2 * math.sqrt(len(points)) * math.hypot(*points) * len(polygons) <= MAX_OUTLINE_PIXELS:
            continue
        if not all(map(math.isfinite, points)):
            raise ValueError("a polygon with a number that is not finite")
        if (reach := max(max(points), -min(points))) > MAX_OUTLINE_PIXELS:
            raise ValueError(f"a polygon with a point {reach:.3g} pixels away")
        vertices = list(map(complex, points[::2], points[1::2]))
        length += sum(abs(vertex - vertices[index - 1]) for index, vertex in enumerate(vertices))
    if length > MAX_OUTLINE_PIXELS:
        raise ValueError(f"an outline of {length:,.0f} pixels, past the limit of {MAX_OUTLINE_PIXELS:,}")
