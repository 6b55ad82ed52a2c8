"""Decides which tiles of an image become records."""

import math
from collections import defaultdict
from typing import NamedTuple, Self

import numpy as np
from msgspec.structs import replace

from boxwright.pipelines.statistics.collector import FindingCollector, picture_of
from boxwright.pipelines.statistics.drawn_shapes import drawn_boxes
from boxwright.pipelines.tiling.grid import Grid, written_size
from boxwright.pipelines.tiling.notes import TileCount, keeping_remedy
from boxwright.pipelines.tiling.pieces import Cell, PieceCutter
from boxwright.schemas.config import Config, Tiles
from boxwright.schemas.findings import Action, Code, Fault
from boxwright.schemas.hashing import as_fraction, seeded
from boxwright.schemas.objects import CheckedBox, CheckedImage
from boxwright.schemas.text import quoted


class TileOptions(NamedTuple):
    tiles: Tiles
    max_side: int | None = None
    min_box_side: float = 0
    seed: int = 0

    @classmethod
    def of(cls, tiles: Tiles, config: Config) -> Self:
        return cls(tiles, config.images.max_side, config.select.min_box_side, config.splits.seed)


def cut_image(image: CheckedImage, options: TileOptions, collector: FindingCollector) -> list[CheckedImage]:
    """Returns the tiles to write, row by row. `image` has its full size. The collector learns what is left out."""
    tiles, size = options.tiles, image.rendition.size
    grid, written = Grid.over(size, tiles), written_size(size, tiles, options.max_side)
    cutter = PieceCutter(size, grid, written, tiles.min_visible, options.min_box_side)
    boxes: defaultdict[Cell, list[CheckedBox]] = defaultdict(list)
    lost = []
    for box in image.boxes:
        pieces, largest_share = cutter.cut(box)
        for cell, piece in pieces:
            boxes[cell].append(piece)
        if not pieces:
            lost.append((box, largest_share))
    if lost and _report(image, lost, cutter, tiles, collector) is not Action.DROP_BOX:
        collector.leave_out([Code.BOX_FITS_NO_TILE], image.sha256, [image.split])
        return []
    for corners in image.dropped:
        cutter.mark(cutter.pixels(corners))
    empty = [(row, column) for row, column in np.argwhere(~cutter.shows_object).tolist()]
    backgrounds = _chosen(empty, image, options)

    census = collector.census
    census.classes.update(box.label for box, _ in lost)  # The ids must not depend on the size of the tiles.
    census.tiles[TileCount.ONLY_PARTS] += cutter.shows_object.size - len(empty) - len(boxes)
    census.tiles[TileCount.EMPTY] += len(empty)
    census.tiles[TileCount.EMPTY_WRITTEN] += len(backgrounds)
    if not (cells := sorted([*boxes, *backgrounds])):
        collector.skip("tiles.empty" if empty and not image.boxes else "tiles.min_visible", image)
        return []
    census.tiled_images[image.split or ""] += 1
    whole = replace(image.rendition, width=written[0], height=written[1])
    whole = replace(whole, reencode=whole.reencode or written != size)
    return [
        replace(
            image,
            rendition=replace(whole, tile=grid.tile(*cell)),
            boxes=tuple(boxes.get(cell, ())),
            image_id=None,  # All the tiles would share it.
            dropped=(),
        )
        for cell in cells
    ]


def _chosen(empty: list[Cell], image: CheckedImage, options: TileOptions) -> list[Cell]:
    """Returns the share `tiles.empty` of an image's empty tiles. A draw decides whether to round up or down."""

    def draw(*cell: int) -> int:
        return seeded(options.seed, "empty", image.source, image.filename, *map(str, cell))

    count = math.floor(options.tiles.empty * len(empty) + as_fraction(draw()))
    return sorted(empty, key=lambda cell: draw(*cell))[:count]


def _report(
    image: CheckedImage,
    lost: list[tuple[CheckedBox, float]],
    cutter: PieceCutter,
    tiles: Tiles,
    collector: FindingCollector,
) -> Action:
    """Reports the objects that fit no tile, each with the largest share of it that a tile shows."""
    picture = picture_of(image)
    for box, share in lost:
        corners = cutter.box_of(box)
        problem = "The box {} from ({:.6g}, {:.6g}) to ({:.6g}, {:.6g}) fits no tile".format(
            quoted(box.label), *corners
        )
        if share < tiles.min_visible:
            enough = _rounded_down(share)
            collector.census.enough_visible.add(enough)
            fault = Fault(
                Code.BOX_FITS_NO_TILE, f"{problem}: at most {share:.0%} of it lies in one.", keeping_remedy(enough)
            )
        else:
            fault = Fault(Code.BOX_FITS_NO_TILE, f"{problem}: each piece of it is too thin to keep.")
        marked = replace(picture, faulty=drawn_boxes([box], image.rendition))
        action = collector.report(fault, source=image.source, image=image.filename, pictures=(marked,))
    return action


def _rounded_down(share: float) -> float:
    return math.floor(share * 100) / 100
