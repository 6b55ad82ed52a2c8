"""A dataset with every kind of shape: an image of 80 x 40 pixels with two objects, and one with none."""

import numpy as np
from msgspec.structs import replace

from boxwright import Keypoints, Mask, mask_from_bitmap
from boxwright.schemas.shapes import SHAPE_KINDS, DatasetShapes
from tests.records.samples import ALL_FORMATS, CAT, CROWD, ODD, record, write_dataset

NAMES = {"cat": ("nose", "tail"), ODD: ("left", "right")}
SHAPES = DatasetShapes(SHAPE_KINDS, 2, NAMES, {"cat": ((0, 1),)}, {}, {"age": ("number",)})
RING = np.pad(np.pad(np.zeros((20, 40)), 10, constant_values=1), ((0, 0), (20, 0)))
SQUARE = np.pad(np.ones((25, 30)), ((5, 10), (10, 40)))
BOXES = (
    replace(
        CAT,
        mask=Mask.from_polygons([[10, 5, 40, 5, 40, 30, 10, 30]]),
        keypoints=Keypoints((0.25, 0.5, 2, 0, 0, 0)),
        corners=(0.125, 0.5, 0.25, 0.125, 0.5, 0.375, 0.375, 0.75),
        attributes={"age": 3, "kg": 4.0, "name": 'no: "犬"', "tame": True},
    ),
    replace(
        CROWD,
        mask=mask_from_bitmap(RING),
        keypoints=Keypoints((0, 0, 0, 1, 0.25, 1)),
        corners=(0.25, 0, 1.25, 0, 1.25, 1, 0.25, 1),
        attributes={},
    ),
)
KEYPOINTS = [[[20, 20, 2], [0, 0, 0]], [[0, 0, 0], [80, 10, 1]]]
CORNERS = [[[10, 20], [20, 5], [40, 15], [30, 30]], [[20, 0], [100, 0], [100, 40], [20, 40]]]


def write(folder, boxes=BOXES, formats=ALL_FORMATS, shapes=SHAPES, **settings):
    shards = [[record(folder / "images", 1, "a.jpg", boxes)], [record(folder / "images", 2, "none.jpg", ())]]
    write_dataset(folder / "out", {"train": shards}, formats, shapes=shapes, **settings)
    return folder / "out"
