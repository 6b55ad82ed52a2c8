"""What the summary says about tiles."""

from collections.abc import Iterator
from enum import StrEnum

from boxwright.pipelines.statistics.census import Census
from boxwright.schemas.findings import Code
from boxwright.schemas.remedies import setting
from boxwright.schemas.text import counted


class TileCount(StrEnum):
    """The keys of `Census.tiles`."""

    ONLY_PARTS = "only parts"  # It shows objects, and none of them is kept.
    EMPTY = "empty"
    EMPTY_WRITTEN = "empty, written"


def keeping_remedy(share: float) -> str:
    return f"Use a larger `tiles.size`, or keep smaller parts with {setting('tiles.min_visible', share)}"


def tile_notes(census: Census) -> Iterator[str]:
    if lost := census.tallies.get(Code.BOX_FITS_NO_TILE):
        remedy = f" {keeping_remedy(min(census.enough_visible))}" if census.enough_visible else ""
        yield f"{counted(lost.count, 'object')} {'fits' if lost.count == 1 else 'fit'} no tile.{remedy}"
    if count := census.tiles[TileCount.ONLY_PARTS]:
        yield f"Left out {counted(count, 'tile')} with only dropped objects or parts too small to keep."
    empty, written = census.tiles[TileCount.EMPTY], census.tiles[TileCount.EMPTY_WRITTEN]
    if written < empty:
        yield (
            f"Left out {empty - written:,} of {counted(empty, 'tile')} with no objects. "
            f"To keep them all, use {setting('tiles.empty', 1)}"
        )
