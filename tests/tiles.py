"""Takes one image through the checks and the tiling, with no pipeline."""

import io
from typing import NamedTuple

import numpy as np
from PIL import Image

from boxwright.imaging.cutting import Cutter
from boxwright.imaging.inspection import Inspection, InspectionOptions, inspect_bytes
from boxwright.pipelines.checks.image import check_image
from boxwright.pipelines.checks.options import CheckOptions
from boxwright.pipelines.statistics.collector import FindingCollector
from boxwright.pipelines.tiling.tiles import TileOptions, cut_image
from boxwright.schemas.config import Images, Labels, Tiles, Validation
from boxwright.schemas.objects import AnnotatedImage, Annotation, ImageFile


class Tiled(NamedTuple):
    tiles: dict  # By origin, in the order of the records.
    findings: list
    census: object

    def boxes(self):
        """Returns each tile's boxes as (class, xmin, ymin, xmax, ymax), to a hundredth of a pixel."""
        return {at: [(box.label, *pixels(box, tile)) for box in tile.boxes] for at, tile in self.tiles.items()}


def pixels(box, tile):
    return tuple(np.multiply((box.xmin, box.ymin, box.xmax, box.ymax), tile.rendition.size * 2).round(2).tolist())


def tiled(picture, boxes=(), *, include=(), max_side=None, min_box_side=0, policy=None, seed=0, name="a.jpg", **given):
    """`picture` is a file's bytes, or only a size. `given` are the `tiles` settings, `labels` and `formats`."""
    others = {"labels": given.pop("labels", Labels()), "formats": given.pop("formats", ())}
    tiles, validation = Tiles(**{"size": 100, "overlap": 0, "empty": 1} | given), Validation(policy=policy or {})
    if isinstance(picture, bytes):
        inspection = inspect_bytes(picture, InspectionOptions(True, 10**7, None, tiled=True))
    else:
        inspection = Inspection("sha", *picture)
    images, collector = Images(max_side=max_side), FindingCollector(validation)
    options = CheckOptions(
        images=images, validation=validation, include=include, min_box_side=min_box_side, tiles=tiles, **others
    )
    image = AnnotatedImage("s", name, ImageFile(name), (Annotation(name, tuple(boxes), split="train"),))
    checked = check_image(image, inspection, options, collector)
    cut = cut_image(checked, TileOptions(tiles, max_side, min_box_side, seed), collector) if checked else []
    for finding in (findings := collector.drain()):
        collector.census.add_finding(finding)
    return Tiled({tile.rendition.tile[:2]: tile for tile in cut}, findings, collector.census)


def pictures(data, tiles):
    """Returns the pixels that each tile's record would hold."""
    cutter = Cutter(data, next(iter(tiles.values())).rendition)
    return {at: np.asarray(Image.open(io.BytesIO(cutter.render(tile.rendition)))) for at, tile in tiles.items()}
