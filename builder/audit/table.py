"""A dataset's images and boxes as columns, without pixels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from hotcoco.mask import bbox_iou
from numpy.typing import NDArray

from boxwright.schemas.text import tile_name

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


class Image(NamedTuple):
    source: str
    filename: str
    source_id: int
    split: str
    width: int
    height: int
    tile: tuple[int, int] | None = None  # Its origin, if the record is a tile.

    @property
    def name(self) -> str:
        return tile_name(self.filename, self.tile)


class Labels(NamedTuple):
    """One image's part of each column of a `Table`."""

    image: Image
    corners: Floats
    label: Integers
    crowd: Flags
    several: Flags


@dataclass(frozen=True)
class Table:
    """The arrays have a row for each box, in the order of the records. An image is known by its place in `images`."""

    ids: dict[str, int]  # The label map, by class index.
    images: list[Image]
    starts: Integers  # The first row of each image, and then the number of rows.
    image: Integers
    corners: Floats  # N x 4: xmin, ymin, xmax, ymax in pixels.
    label: Integers  # The class index.
    crowd: Flags
    several: Flags  # A crowd or a group: the box holds many objects.

    @classmethod
    def of(cls, ids: dict[str, int], parts: Sequence[Labels]) -> "Table":
        counts = np.array([len(part.label) for part in parts], int)
        return cls(
            ids,
            [part.image for part in parts],
            np.concatenate([[0], counts.cumsum()]),
            np.repeat(np.arange(len(parts)), counts),
            joined((part.corners for part in parts), float, 4),
            joined((part.label for part in parts), int),
            joined((part.crowd for part in parts), bool),
            joined((part.several for part in parts), bool),
        )

    @property
    def classes(self) -> list[str]:
        return list(self.ids)

    @property
    def sizes(self) -> Floats:
        """The width and height of each image."""
        return np.array([(image.width, image.height) for image in self.images], float).reshape(-1, 2)

    def rows(self, image: int) -> slice:
        return slice(self.starts[image], self.starts[image + 1])


def joined(arrays: Iterable[NDArray[Any]], dtype: Any, *columns: int) -> NDArray[Any]:
    """Concatenates any number of arrays, even none."""
    return np.concatenate([np.empty((0, *columns), dtype), *arrays], dtype=dtype)


def groups(values: Integers) -> dict[int, Integers]:
    """Returns the places that hold each value. Values and places both ascend."""
    order = np.argsort(values, kind="stable")
    distinct, starts = np.unique(values[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(order, starts)[1:], strict=True))


def as_coco(corners: Floats) -> Floats:
    """Returns x, y, width and height."""
    return np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])


def overlaps(boxes: Floats, others: Floats, several: Flags | None = None) -> Floats:
    """Returns the IoU of each box with each of the others. Where one holds `several`, it is the share inside that."""
    if not len(boxes) or not len(others):
        return np.zeros((len(boxes), len(others)))
    return bbox_iou(as_coco(boxes), as_coco(others), np.zeros(len(others), bool) if several is None else several)
