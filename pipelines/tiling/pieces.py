"""Cuts one object into the pieces that tiles hold."""

from array import array
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from boxwright.pipelines.tiling.grid import Grid
from boxwright.schemas import geometry
from boxwright.schemas.geometry import Corners, Transform
from boxwright.schemas.objects import CheckedBox, Tile
from boxwright.schemas.shapes import Keypoints, Mask, Points

if TYPE_CHECKING:
    from boxwright.pipelines.tiling.regions import Region

Cell = tuple[int, int]  # A tile's row and column.

_FLOAT32_ERROR = 2**-24  # Of a fraction below 1.
_SLACK = 1e-9  # A share of exactly `min_visible` must not be lost to rounding.


class PieceCutter:
    """Serves one image, and marks in `shows_object` the tiles that show any part of one, kept or not."""

    def __init__(
        self, size: tuple[int, int], grid: Grid, written: tuple[int, int], min_visible: float, min_side: float
    ) -> None:
        """`size` is the image's. `written` is the size of a tile's picture, in whose pixels `min_side` counts."""
        self._size, self._grid, self._least_share, self._min_side = size, grid, min_visible - _SLACK, min_side
        self._shrinking = Transform(grid.columns.side, grid.rows.side, scaled=written)
        self._area_scale = self._shrinking.area_scale
        self._tile = cache(grid.tile)
        self.shows_object = np.zeros(grid.shape, np.bool_)

    def pixels(self, fractions: Sequence[float]) -> list[float]:
        """Returns x, y, x, y and so on in the image's pixels, without the error that float32 gave them.

        With that error, a box that ends on a tile's edge would reach into the next tile.
        """
        pixels = []
        for fraction, side in zip(fractions, cycle(self._size)):
            near = round((exact := fraction * side) * 100) / 100
            pixels.append(near if abs(near - exact) <= side * _FLOAT32_ERROR else exact)
        return pixels

    def box_of(self, box: CheckedBox) -> Corners:
        fractions = box.xmin, box.ymin, box.xmax, box.ymax
        x0, y0, x1, y1 = self.pixels(fractions)
        return (x0, y0, x1, y1) if x0 < x1 and y0 < y1 else geometry.bounds(geometry.scaled(fractions, *self._size))

    def mark(self, corners: Sequence[float]) -> None:
        x0, y0, x1, y1 = corners
        rows, columns = self._grid.rows.overlapping(y0, y1), self._grid.columns.overlapping(x0, x1)
        self.shows_object[rows.start : rows.stop, columns.start : columns.stop] = True

    def cut(self, box: CheckedBox) -> tuple[list[tuple[Cell, CheckedBox]], float]:
        """Returns the pieces that are kept, and the largest share of the object that any tile shows."""
        corners = self.box_of(box)
        if region := self._region(box):
            return self._cut_region(box, corners, region)
        left, top, right, bottom = corners
        rows, columns = self._grid.rows.spans(top, bottom), self._grid.columns.spans(left, right)
        (_, first_row, _, _), (_, first_column, _, _) = rows[0], columns[0]
        self.shows_object[first_row : first_row + len(rows), first_column : first_column + len(columns)] = True
        (tallest, _, _, _), (widest, _, _, _), pieces = max(rows), max(columns), []
        for down, row, y0, y1 in rows:
            if down * widest < self._least_share:  # So a box far larger than a tile costs no work for each tile.
                continue
            for across, column, x0, x1 in columns:
                is_enough = (share := down * across) >= self._least_share
                if is_enough and (piece := self._piece(box, self._tile(row, column), (x0, y0, x1, y1), share)):
                    pieces.append(((row, column), piece))
        return pieces, tallest * widest

    def _region(self, box: CheckedBox) -> "Region | None":
        """Returns what the object covers, unless that is its box."""
        shape = box.mask
        if shape is None and box.corners and not _is_upright(box.corners):
            shape = Mask.from_polygons([self.pixels(box.corners)])
        if shape is None:
            return None
        from boxwright.pipelines.tiling.regions import region_of  # Boxes alone need no mask library.

        return region_of(shape, *self._size)

    def _cut_region(
        self, box: CheckedBox, corners: Corners, region: "Region"
    ) -> tuple[list[tuple[Cell, CheckedBox]], float]:
        pieces, largest = [], 0.0
        for cell in self._cells(region.bounds):
            if (part := region.part(tile := self._tile(*cell))) is None:
                continue
            self.shows_object[cell], largest = True, max(largest, part.share)
            if part.share < self._least_share:
                continue
            bounds, mask = part.cut()
            share, own = part.share if part.share < 1 - _SLACK else 1, geometry.intersection(corners, tile.corners)
            if share == 1 and own[0] < own[2] and own[1] < own[3]:
                bounds = own
            if (piece := self._piece(box, tile, bounds, share)) and box.mask:
                piece = self._with_mask(piece, mask, is_cut=share < 1)
            if piece:
                pieces.append((cell, piece))
        return pieces, largest

    def _cells(self, bounds: Corners) -> Iterator[Cell]:
        columns = self._grid.columns.overlapping(*bounds[::2])
        return ((row, column) for row in self._grid.rows.overlapping(*bounds[1::2]) for column in columns)

    def _piece(self, box: CheckedBox, tile: Tile, bounds: Corners, share: float) -> CheckedBox | None:
        """Returns the object with the box `bounds`, which lie in the tile, or None if they are too small."""
        (x, y, width, height), (x0, y0, x1, y1) = tile, bounds
        fractions = (x0 - x) / width, (y0 - y) / height, (x1 - x) / width, (y1 - y) / height
        xmin, ymin, xmax, ymax = fractions = geometry.as_float32(fractions)
        if not (xmin < xmax and ymin < ymax):
            return None
        box = replace(box, xmin=xmin, ymin=ymin, xmax=xmax, ymax=ymax, area=box.area * self._area_scale)
        if share < 1:
            written = self._shrinking.size
            across, down = (x1 - x0) * written[0] / width, (y1 - y0) * written[1] / height
            if min(across, down) < self._min_side:
                return None
            box = replace(box, area=min(box.area * share, across * down), truncated=True)
        if box.keypoints:
            box = replace(box, keypoints=self._keypoints(box.keypoints, tile))
        if box.corners and share < 1 and _is_upright(box.corners):
            box = replace(box, corners=_fitted_to(box.corners, fractions))
        elif box.corners:
            box = replace(box, corners=tuple(array("f", self._in_tile(box.corners, tile))))
        return box

    def _with_mask(self, piece: CheckedBox, mask: Mask, *, is_cut: bool) -> CheckedBox | None:
        from boxwright.imaging import masks

        if not (count := masks.pixel_count(masks.filled(mask, *self._shrinking[:2]))):
            return None
        area = count * self._area_scale if is_cut else piece.area
        return replace(piece, mask=masks.transformed(mask, self._shrinking), area=area)

    def _keypoints(self, keypoints: Keypoints, tile: Tile) -> Keypoints:
        values: list[float] = []
        for at in range(0, len(keypoints.values), 3):
            (x, y), visibility = self._in_tile(keypoints.values[at : at + 2], tile), keypoints.values[at + 2]
            values += (x, y, visibility) if visibility and 0 <= x <= 1 and 0 <= y <= 1 else (0, 0, 0)
        return replace(keypoints, values=tuple(array("f", values)))

    def _in_tile(self, fractions: Sequence[float], tile: Tile) -> list[float]:
        """Maps x, y, x, y and so on from fractions of the image to fractions of the tile."""
        return Transform(*self._size, crop=tile.corners).points(self.pixels(fractions))


def _is_upright(corners: Points) -> bool:
    return len(set(corners[::2])) == len(set(corners[1::2])) == 2


def _fitted_to(corners: Points, box: Corners) -> Points:
    """Moves the corners of an upright box to those of another, and keeps their order."""
    least = geometry.bounds(corners)
    return tuple(box[index % 2 + 2 * (value > least[index % 2])] for index, value in enumerate(corners))
