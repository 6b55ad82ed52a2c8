"""The stage that cuts images into tiles. It follows the split, so that an image's tiles share theirs."""

from collections.abc import Iterator, Sequence
from functools import partial

import apache_beam as beam

from boxwright.pipelines.statistics.collector import FindingCollector
from boxwright.pipelines.tiling.tiles import TileOptions, cut_image
from boxwright.pipelines.transforms.shuffle import as_lists
from boxwright.pipelines.transforms.steps import MAIN, Steps
from boxwright.schemas.config import Config
from boxwright.schemas.objects import CheckedImage

_TILES_AT_ONCE = 2000


def tile_images(images: beam.PCollection, steps: Steps, config: Config) -> beam.PCollection:
    """Takes lists of images, and returns lists of what becomes a record each."""
    if config.tiles is None:
        return images
    return as_lists(steps.run("Tile", images, partial(_tile, options=TileOptions.of(config.tiles, config)))[MAIN])


def _tile(
    images: Sequence[CheckedImage], collector: FindingCollector, options: TileOptions
) -> Iterator[list[CheckedImage]]:
    tiles: list[CheckedImage] = []
    for image in images:
        tiles += cut_image(image, options, collector)
        if len(tiles) >= _TILES_AT_ONCE:
            yield tiles
            tiles = []
    if tiles:
        yield tiles
