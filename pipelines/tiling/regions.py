"""The pixels that a mask or a rotated box covers, and the part of them that lies in a tile."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from boxwright.imaging import masks, outlines
from boxwright.imaging.mask_checks import run_lengths
from boxwright.schemas import geometry
from boxwright.schemas.geometry import Corners
from boxwright.schemas.objects import Tile
from boxwright.schemas.shapes import Mask, Runs

if TYPE_CHECKING:
    from shapely import Geometry

_DECIMALS = 6  # Of a pixel. Subtracting leaves noise in the last digits.


class Part(NamedTuple):
    share: float  # Of the region's area.
    # Returns its bounds in the image, and its mask in the tile. Many parts are too small to be worth that work.
    cut: Callable[[], tuple[Corners, Mask]]


class Region(Protocol):
    bounds: Corners  # Inside the image.

    def part(self, tile: Tile) -> Part | None:
        """Returns None if the tile shows none of it."""


def region_of(mask: Mask, width: int, height: int) -> Region:
    """Takes a checked mask, or any polygons, in an image of this size."""
    if mask.runs:
        return _Bitmap(mask.runs[0])
    return _Polygons(mask.polygons, width, height)


class _Polygons:
    def __init__(self, polygons: list[list[float]], width: int, height: int) -> None:
        self._polygons, self._size = polygons, (width, height)
        self.bounds = geometry.clipped(_bounds(polygons), width, height)

    def part(self, tile: Tile) -> Part | None:
        if geometry.contains(tile.corners, self.bounds):
            return Part(1, lambda: (self.bounds, _moved(self._polygons, tile)))
        import shapely

        if not (whole := shapely.area(self._covered)):  # A line has no area to share out, and may still fill pixels.
            return self._filled.part(tile)
        left = shapely.intersection(self._covered, shapely.box(*tile.corners))
        share = float(shapely.area(left) / whole)
        return Part(share, partial(_outlined, left, tile)) if share else None

    @cached_property
    def _covered(self) -> "Geometry":
        return outlines.united(self._polygons, *self._size)

    @cached_property
    def _filled(self) -> "_Bitmap":
        return _Bitmap(masks.filled(Mask.from_polygons(self._polygons), *self._size))


def _outlined(shape: "Geometry", tile: Tile) -> tuple[Corners, Mask]:
    polygons = outlines.polygons_of(shape)
    return _bounds(polygons) if polygons else (0, 0, 0, 0), _moved(polygons, tile)


def _bounds(polygons: Sequence[Sequence[float]]) -> Corners:
    return geometry.bounds([value for points in polygons for value in geometry.bounds(points)])


def _moved(polygons: Sequence[Sequence[float]], tile: Tile) -> Mask:
    return Mask(tuple((np.reshape(points, (-1, 2)) - tile[:2]).round(_DECIMALS).tobytes() for points in polygons))


class _Bitmap:
    """Holds the runs as strips that each lie in one column. Decoded, every mask would be as large as its image."""

    def __init__(self, runs: Runs) -> None:
        borders = run_lengths(runs).cumsum()
        starts, ends = borders[:-1:2], borders[1::2]
        starts, ends = starts[starts < ends], ends[starts < ends]
        first, counts = starts // runs.height, (ends - 1) // runs.height - starts // runs.height + 1
        self._columns = np.arange(counts.sum()) + (first - counts.cumsum() + counts).repeat(counts)
        self._tops = (starts.repeat(counts) - self._columns * runs.height).clip(min=0)
        self._bottoms = (ends.repeat(counts) - self._columns * runs.height).clip(max=runs.height)
        self._area = masks.pixel_count(runs)
        self.bounds: Corners = masks.window(runs)

    def part(self, tile: Tile) -> Part | None:
        strips = slice(*self._columns.searchsorted((tile.x, tile.x + tile.width)))
        tops, bottoms = ((ends[strips] - tile.y).clip(0, tile.height) for ends in (self._tops, self._bottoms))
        if not (area := int((bottoms - tops).sum())):
            return None

        def cut() -> tuple[Corners, Mask]:
            offsets = (self._columns[strips] - tile.x) * tile.height
            borders, repeats = np.unique(np.hstack([offsets + tops, offsets + bottoms]), return_counts=True)
            # Where one strip ends and another starts, or one is empty, nothing changes.
            lengths = np.diff(borders[repeats % 2 == 1], prepend=0, append=tile.width * tile.height)
            counts = tuple(np.trim_zeros(lengths, "b").tolist())
            runs = masks.filled(Mask(runs=(Runs(counts, *tile.size),)), *tile.size)
            left, top, right, bottom = masks.window(runs)
            return (tile.x + left, tile.y + top, tile.x + right, tile.y + bottom), Mask(runs=(runs,))

        return Part(area / self._area, cut)
