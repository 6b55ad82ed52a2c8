"""Coarse copies of masks, for small pictures. They take any run lengths, since no library decodes them here."""

import numpy as np
from numpy.typing import NDArray

from boxwright.imaging.mask_checks import checked_lengths
from boxwright.schemas.shapes import Runs


def sampled(parts: tuple[Runs, ...], size: tuple[int, int], grid: tuple[int, int]) -> NDArray[np.bool_]:
    """Lays a grid of columns x rows over a picture of this size, and marks each cell whose centre the parts cover.

    Parts whose runs are not sound are left out. One of another size than the picture starts at its top left corner.
    """
    marked = np.zeros(grid[::-1], np.bool_)
    xs, ys = (
        ((np.arange(cells) + 0.5) * side / cells).astype(np.int64) for side, cells in zip(size, grid, strict=True)
    )
    for runs in parts:
        if (ends := _ends(runs)) is None:
            continue
        left, top = runs.origin or (0, 0)
        columns = np.flatnonzero((xs - left >= ends[0] // runs.height) & (xs - left <= (ends[-1] - 1) // runs.height))
        rows = np.flatnonzero((ys >= top) & (ys < top + runs.height))
        places = (xs[columns, None] - left) * runs.height + ys[rows] - top
        marked[np.ix_(rows, columns)] |= np.searchsorted(ends, places, side="right").T % 2 == 1
    return marked


def _ends(runs: Runs) -> NDArray[np.int64] | None:
    """Returns where each run ends, up to the last that marks pixels. Returns None if it is unsound or empty."""
    try:
        lengths = checked_lengths(runs)
    except ValueError:
        return None
    return lengths[: len(lengths) // 2 * 2].cumsum() if len(lengths) > 1 else None
