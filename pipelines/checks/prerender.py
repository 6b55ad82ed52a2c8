"""Makes records' pictures during inspection, where the decoding for that also proves the file sound.

It only saves time: writing makes the same bytes for every picture that it does not find.
"""

from itertools import product

from boxwright.imaging.cutting import cutting
from boxwright.imaging.errors import is_caused_by_the_file
from boxwright.imaging.inspection import Inspection
from boxwright.imaging.render import shrink_jpeg
from boxwright.pipelines.spool import Renders
from boxwright.pipelines.tiling.grid import Grid, count_tiles, written_size
from boxwright.schemas.config import Config, Tiles
from boxwright.schemas.limits import MAX_TILES_PER_IMAGE
from boxwright.schemas.objects import Rendition


def is_worthwhile(config: Config) -> bool:
    """Tells whether pictures will be encoded again, and nearly all that `prerender` makes will be written."""
    select, tiles = config.select, config.tiles
    takes_all = select.sample is None and select.max_negatives is None and not select.drop_similar
    return bool(config.output.formats and takes_all and (tiles.empty == 1 if tiles else config.images.max_side))


def prerender(renders: Renders, config: Config, data: bytes, found: Inspection) -> bool:
    """Keeps the pictures of an ordinary JPEG's records. Returns whether the strict decoder has read all of it."""
    if not renders.has_room:
        return False
    size = written_size(found.upright_size, config.tiles, config.images.max_side)
    if size == found.upright_size:
        return False
    if config.tiles:
        return _cut(renders, data, found, size, config.tiles)
    rendition = Rendition(*size, "jpeg", True, found.orientation)
    if encoded := shrink_jpeg(data, rendition):
        renders.add(found.sha256, rendition, encoded)
    return encoded is not None


def _cut(renders: Renders, data: bytes, found: Inspection, size: tuple[int, int], tiles: Tiles) -> bool:
    if count_tiles(found.upright_size, tiles) > MAX_TILES_PER_IMAGE:
        return False
    grid = Grid.over(found.upright_size, tiles)
    cells = product(*map(range, grid.shape))
    renditions = [Rendition(*size, "jpeg", True, found.orientation, tile=grid.tile(*cell)) for cell in cells]
    try:
        with cutting(data, renditions[0]) as cutter:
            for rendition in renditions if cutter.was_strict else ():
                if renders.has_room:
                    renders.add(found.sha256, rendition, cutter.render(rendition))
            return cutter.was_strict
    except Exception as error:
        if not is_caused_by_the_file(error):
            raise
        return False  # Inspection will say what is wrong with it.
