"""Where the tiles of an image lie."""

import math
from bisect import bisect_left, bisect_right
from typing import NamedTuple, Self

from boxwright.schemas import geometry
from boxwright.schemas.config import Tiles
from boxwright.schemas.objects import Tile

# A tile's share of a span, which is exactly 1 for all of it; the tile's number; and where that part starts and ends.
Span = tuple[float, int, float, float]


class Axis(NamedTuple):
    """The columns of tiles, or the rows."""

    origins: tuple[int, ...]
    side: int  # Of every tile. It is less than `tiles.size` only where the image is.

    @classmethod
    def along(cls, length: int, tiles: Tiles) -> Self:
        """The last tile moves inward, so that it ends with the image."""
        side = min(length, tiles.size)
        return cls((*range(0, length - side, tiles.stride), length - side), side)

    def overlapping(self, low: float, high: float) -> range:
        """Returns the numbers of the tiles that show some of this span. Touching an edge does not count."""
        return range(bisect_right(self.origins, low - self.side), bisect_left(self.origins, high))

    def spans(self, low: float, high: float) -> list[Span]:
        """Returns what each tile shows of this span, if it shows any."""
        origins, side = self
        spans = []
        for number in self.overlapping(low, high):
            origin = origins[number]
            start, end = low if low > origin else origin, high if high < origin + side else origin + side
            spans.append(((end - start) / (high - low), number, start, end))
        return spans


class Grid(NamedTuple):
    columns: Axis
    rows: Axis

    @classmethod
    def over(cls, size: tuple[int, int], tiles: Tiles) -> Self:
        return cls(Axis.along(size[0], tiles), Axis.along(size[1], tiles))

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return len(self.rows.origins), len(self.columns.origins)

    def tile(self, row: int, column: int) -> Tile:
        return Tile(self.columns.origins[column], self.rows.origins[row], self.columns.side, self.rows.side)


def count_tiles(size: tuple[int, int], tiles: Tiles) -> int:
    return math.prod(Grid.over(size, tiles).shape)


def written_size(size: tuple[int, int], tiles: Tiles | None, max_side: int | None) -> tuple[int, int]:
    """Returns the size of the picture in each record of an upright image of this size."""
    width, height = (min(side, tiles.size) for side in size) if tiles else size
    return geometry.fitted(width, height, max_side)
