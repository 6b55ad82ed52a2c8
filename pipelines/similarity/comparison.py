"""Lays one thumbnail over another, and tells whether they show the same picture.

Every function takes a stack of pairs at once. All is in float64, so that how a processor rounds decides nothing.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxwright.imaging.fingerprint import SIDE

Floats = NDArray[np.float64]

# These two only save time. Most unrelated pairs end after the coarse fit, and most copies need no finer one.
_LEAST_COARSE_CORRELATION, _EXACT_FIT = 0.8, 0.999
_LEAST_CORRELATION = 0.8  # Unrelated photos stay below 0.5.
_MOST_BLOCK_DIFFERENCE = 0.0025  # As a share of the detail in the whole thumbnail.
_BLOCK, _RIM = 4, 2  # In pixels.
_LIMITS = np.array([0.15, 0.2])  # Of the shift, as a share of the side, and of the change of scale.
_STEPS, _SETTLED = 4, 0.002
_UNMOVED = 0.015


class Likeness(NamedTuple):
    alike: NDArray[np.bool_]
    alike_everywhere: NDArray[np.bool_]  # No small part differs, as it would with another object in the same scene.
    unmoved: NDArray[np.bool_]  # They fit with next to no shift or change of scale.


class _Detail:
    """Keeps the detail between two sizes, given in pixels of the thumbnail: a difference of Gaussians."""

    def __init__(self, finest: float, coarsest: float, side: int = SIDE) -> None:
        offsets = (_places(side)[:, None] - _places(SIDE)) * SIDE
        blurs = (np.exp(-0.5 * (offsets / sigma) ** 2) for sigma in (finest, coarsest))
        self._fine, self._coarse = (blur / blur.sum(axis=1, keepdims=True) for blur in blurs)

    def of(self, thumbnails: Floats) -> Floats:
        detail: Floats = self._fine @ thumbnails @ self._fine.T - self._coarse @ thumbnails @ self._coarse.T
        return detail


def _places(side: int) -> Floats:
    """Returns the pixels' centres, from -0.5 to 0.5."""
    return (np.arange(side) + 0.5) / side - 0.5


_COARSE, _FINE = _Detail(1.33, 5.33, SIDE // 2), _Detail(0.5, 2)


def compare(firsts: NDArray[np.uint8], seconds: NDArray[np.uint8]) -> Likeness:
    """Compares two stacks of thumbnails, pair by pair. They must have the same orientation."""
    likeness = Likeness(*np.zeros((3, len(firsts)), bool))
    first, second = firsts.astype(float), seconds.astype(float)

    fixed, moving = _COARSE.of(first), _COARSE.of(second)
    moves = _align(fixed, moving, np.zeros((len(first), 2, 2)))
    correlations = _dot(*_overlaid(fixed, moving, moves))
    likely = correlations >= _LEAST_COARSE_CORRELATION

    fixed, moving, moves = _FINE.of(first[likely]), _FINE.of(second[likely]), moves[likely]
    rough = correlations[likely] < _EXACT_FIT
    moves[rough] = _align(fixed[rough], moving[rough], moves[rough])
    fixed, moving = _overlaid(fixed, moving, moves)
    alike = _dot(_softened(fixed), _softened(moving)) >= _LEAST_CORRELATION
    blocks = np.square(fixed - moving).reshape(-1, *(SIDE // _BLOCK, _BLOCK) * 2).sum(axis=(2, 4))
    likeness.alike[likely] = alike
    likeness.alike_everywhere[likely] = alike & (blocks.max(axis=(1, 2)) <= _MOST_BLOCK_DIFFERENCE)
    likeness.unmoved[likely] = abs(moves).max(axis=(1, 2)) <= _UNMOVED
    return likeness


def _align(fixed: Floats, moving: Floats, moves: Floats) -> Floats:
    """Improves `moves` by Gauss-Newton steps. A move holds (shift, change of scale) down, and then across."""
    count, side, _ = fixed.shape
    down, across = np.gradient(_unit(fixed), 1 / side, axis=(1, 2))
    slopes = np.stack([down, down * _places(side)[:, None], across, across * _places(side)], axis=1)
    slopes = slopes.reshape(count, 4, side * side)
    inverses = np.linalg.inv(slopes @ slopes.swapaxes(1, 2) + 1e-3 * np.eye(4))  # Stripes have no slope along them.
    moves, active = moves.copy(), np.arange(count)
    for _ in range(_STEPS):
        errors = np.subtract(*_overlaid(fixed[active], moving[active], moves[active]))
        steps = inverses[active] @ (slopes[active] @ errors.reshape(len(active), side * side, 1))
        moves[active] = (moves[active] + steps.reshape(-1, 2, 2)).clip(-_LIMITS, _LIMITS)
        active = active[abs(steps).max(axis=(1, 2)) > _SETTLED]
    return moves


def _overlaid(fixed: Floats, moving: Floats, moves: Floats) -> tuple[Floats, Floats]:
    """Returns the overlap of both after the move, each scaled to a length of one."""
    side = fixed.shape[-1]
    sources = (_places(side) * (1 + moves[..., 1:]) + moves[..., :1] + 0.5) * side - 0.5  # By pair, axis, pixel.
    # The outermost pixels are left out: their detail depends on what lies beyond, which only one of the two may show.
    inside = (sources > 0.7) & (sources < side - 1.7) & (abs(_places(side)) < 0.5 - 1 / side)
    # Each axis is interpolated by a matrix, which is many times quicker than indexing.
    weights = (1 - abs(sources.clip(0, side - 1)[..., None] - np.arange(side))).clip(0) * inside[..., None]
    moved = weights[:, 0] @ moving @ weights[:, 1].swapaxes(1, 2)
    return _unit(fixed * (inside[:, 0, :, None] & inside[:, 1, None, :])), _unit(moved)


def _softened(detail: Floats) -> Floats:
    """Keeps a few strong edges from deciding alone: those of a caption, and of what is left of a frame or a bar."""
    return _unit(np.tanh(1.5 * SIDE * _unit(detail[:, _RIM:-_RIM, _RIM:-_RIM])))


def _dot(first: Floats, second: Floats) -> Floats:
    products: Floats = np.einsum("nij,nij->n", first, second)
    return products


def _unit(stack: Floats) -> Floats:
    return stack / np.sqrt(_dot(stack, stack) + 1e-9)[:, None, None]
