"""Describes how a box looks, in a few numbers that need no model."""

import numpy as np

from boxwright.builder.audit.crops import Pixels
from boxwright.builder.audit.table import Floats

SIDE = 32
_GRID, _DIRECTIONS = 4, 8
COLOURS = _GRID * _GRID * 3
LENGTH = COLOURS + _GRID * _GRID * _DIRECTIONS
_MARGIN = 0.15  # A box that sits on its object has the object's outline just inside it, and background outside.
# YCbCr, with the two colour differences doubled.
_TO_YCC = np.array([[0.299, 0.587, 0.114], [-0.337, -0.663, 1], [1, -0.837, -0.163]], np.float32).T
_BAND = np.arange(SIDE) * _GRID // SIDE
_CELL = _BAND[:, None] * _GRID + _BAND
_CELL_MEANS = (np.arange(_GRID * _GRID)[:, None] == _CELL.ravel()).astype(np.float32) * (_GRID / SIDE) ** 2


def with_margin(corners: Floats) -> Floats:
    """Returns the windows to describe, each at least a pixel wide and high."""
    centre = (corners[:, :2] + corners[:, 2:]) / 2
    half = np.maximum(corners[:, 2:] - corners[:, :2], 1) * (0.5 + _MARGIN)
    return np.hstack([centre - half, centre + half])


def describe(crops: Pixels) -> Floats:
    """Returns, for each crop, the mean colour of each cell of a grid, and then each cell's edges by direction."""
    count, pixels = len(crops), crops.astype(np.float32)
    colours = _CELL_MEANS @ pixels.reshape(count, SIDE * SIDE, 3) @ _TO_YCC
    down, across = np.gradient(pixels @ _TO_YCC[:, 0], axis=(1, 2))
    direction = np.rint(np.arctan2(down, across) * (_DIRECTIONS / 2 / np.pi)).astype(int) & (_DIRECTIONS - 1)
    length = LENGTH - COLOURS
    bins = np.arange(count)[:, None, None] * length + _CELL * _DIRECTIONS + direction
    strength = np.sqrt(down * down + across * across)
    edges = np.bincount(bins.ravel(), strength.ravel(), count * length).reshape(count, length)
    edges = np.sqrt(edges / np.maximum(edges.sum(axis=1, keepdims=True), 1))
    return np.hstack([colours.reshape(count, COLOURS), edges]).astype(np.float16)


def geometry(corners: Floats, sizes: Floats) -> Floats:
    """Returns the logarithms of each box's size, as a share of its picture's, and of the root of its aspect ratio."""
    width, height = np.log(np.maximum(corners[:, 2:] - corners[:, :2], 1)).T
    return np.column_stack([(width + height - np.log(sizes).sum(axis=1)) / 2, (width - height) / 2])
