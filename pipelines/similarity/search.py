"""Finds each picture's nearest vectors, without comparing all pairs.

K-means cuts the space of vectors into cells. A picture belongs to the nearest cell, and is looked up in a few.

It is compared only with pictures that have lower ids. So no pair is found twice. And the first picture of a tight
cluster finds its neighbours outside that cluster, which its own copies would otherwise crowd out.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from boxwright.pipelines.similarity.vectors import (
    LENGTH,
    ORIENTATIONS,
    Vectors,
    as_vectors,
    in_every_orientation,
    squared_distances,
)

NEIGHBOURS = 3

_CELL_SIZE = 2000
_MOST_CELLS = 2048
_MOST_MEMBERS = 8 * _CELL_SIZE  # Only copies of one picture crowd a cell so, and any of them is as good as the rest.
_SAMPLE_SIZE = 8 * _MOST_CELLS
_K_MEANS_ROUNDS = 5
_LOOKUPS = 12
_LEAST_COSINE = 0.6
_FARTHEST = 2 * (1 - _LEAST_COSINE) * LENGTH**2
_ROWS_AT_ONCE = 256

_LOOKUP = np.dtype([("id", "<i8"), ("orientation", "u1"), ("is_member", "?"), ("vector", "i1", 64)])
CANDIDATE = np.dtype(
    [("id", "<i8"), ("distance", "<i4"), ("other", "<i8"), ("orientation", "u1"), ("other_orientation", "u1")]
)


class Described(Struct, frozen=True, array_like=True, gc=False):
    id: int  # A hash of the fingerprint. Images with the same one count as one picture.
    vector: bytes
    split: str | None  # As declared.


class Sample(NamedTuple):
    """What the cells are made from. Its size is bounded."""

    vectors: dict[int, bytes]  # Those with the lowest ids.
    pictures: int
    images: Counter[str | None]  # By declared split.


def take_sample(images: Sequence[Described]) -> Sample:
    """`images` must hold every image of each id that it holds."""
    vectors = {image.id: image.vector for image in images}
    return merge_samples([Sample(vectors, len(vectors), Counter(image.split for image in images))])


def merge_samples(samples: Iterable[Sample]) -> Sample:
    parts = list(samples)
    vectors = sorted(item for part in parts for item in part.vectors.items())[:_SAMPLE_SIZE]
    return Sample(dict(vectors), sum(part.pictures for part in parts), sum((part.images for part in parts), Counter()))


def find_centres(sample: Sample) -> Vectors:
    """Returns the cells' centres, in whole numbers."""
    turned = in_every_orientation(vectors := as_vectors(sample.vectors.values()))
    centres = vectors[: min(_MOST_CELLS, math.ceil(sample.pictures / _CELL_SIZE))]
    for _ in range(_K_MEANS_ROUNDS):
        orientations, cells = np.divmod(_nearest_cells(turned, centres, 1)[:, 0], len(centres))
        sums = centres.astype(float)  # With its old centre as a member, no cell is empty.
        np.add.at(sums, cells, turned[range(len(turned)), orientations])
        lengths = np.sqrt(np.square(sums).sum(axis=1, keepdims=True)).clip(1)
        centres = np.rint(sums * LENGTH / lengths).astype(np.float32)
    return centres


def look_up(images: Sequence[Described], centres: Vectors) -> Iterator[tuple[int, bytes]]:
    """Yields the number of each cell in which some of the pictures are to be looked up, with those pictures."""
    pictures = list({image.id: image for image in images}.values())
    turned = in_every_orientation(as_vectors(map(attrgetter("vector"), pictures)))
    count = min(_LOOKUPS, ORIENTATIONS * len(centres))
    orientations, cells = np.divmod(_nearest_cells(turned, centres, count), len(centres))
    lookups = np.zeros(cells.shape, _LOOKUP)
    lookups["id"] = [[picture.id] for picture in pictures]
    lookups["orientation"] = orientations
    lookups["is_member"][:, 0] = True
    lookups["vector"] = np.take_along_axis(turned, orientations[..., None], axis=1)
    for cell in np.unique(cells).tolist():
        yield cell, lookups[cells == cell].tobytes()


def search_cell(batches: Iterable[bytes]) -> NDArray[np.void]:
    """Returns `CANDIDATE`s: for each picture that is looked up in one cell, the nearest members with lower ids."""
    lookups = np.frombuffer(b"".join(batches), _LOOKUP)
    lookups = lookups[np.argsort(lookups["id"])]
    members = lookups[lookups["is_member"]][:_MOST_MEMBERS]
    vectors, found = members["vector"].astype(np.float32), [np.zeros(0, CANDIDATE)]
    for start in range(0, len(lookups), _ROWS_AT_ONCE):
        block = lookups[start : start + _ROWS_AT_ONCE]
        earlier = np.searchsorted(members["id"], block["id"])
        if earlier[-1]:
            distances = squared_distances(block["vector"].astype(np.float32), vectors[: earlier[-1]])
            distances[:, earlier[0] :][np.arange(earlier[0], earlier[-1]) >= earlier[:, None]] = np.inf
            columns, nearest = _smallest(distances, NEIGHBOURS)
            close = nearest <= _FARTHEST
            pictures, others = block[close.nonzero()[0]], members[columns[close]]
            fields = pictures["id"], nearest[close], others["id"], pictures["orientation"], others["orientation"]
            found.append(np.rec.fromarrays(fields, CANDIDATE))
    return np.concatenate(found)


def _nearest_cells(turned: NDArray[np.float32], centres: Vectors, count: int) -> NDArray[np.intp]:
    """Returns a row for each picture, the nearest first. A value is orientation * number of cells + cell."""
    blocks = (turned[start : start + _ROWS_AT_ONCE] for start in range(0, len(turned), _ROWS_AT_ONCE))
    distances = (squared_distances(np.concatenate(block), centres).reshape(len(block), -1) for block in blocks)
    return np.concatenate([_smallest(block, count)[0] for block in distances])


def _smallest(values: NDArray[np.float32], count: int) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """Takes the smallest values out of each row, and returns their columns and the values. Ties go to the first."""
    rows, columns, found = np.arange(len(values)), [], []
    for _ in range(count):
        columns.append(values.argmin(axis=1))
        found.append(values[rows, columns[-1]])
        values[rows, columns[-1]] = np.inf
    return np.stack(columns, axis=1), np.stack(found, axis=1)
