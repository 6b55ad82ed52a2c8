"""Measures how far each box is from its own class, from the other classes and from the background.

Each box is compared with a sample of bounded size, so the time grows in step with the number of boxes.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from boxwright.builder.audit.looks import COLOURS
from boxwright.builder.audit.scan import Crops
from boxwright.builder.audit.table import Floats, Integers, groups, joined
from boxwright.storage.threads import for_each

_NEIGHBOURS = 8
_MOST_OWN, _MOST_OTHERS, _MOST_BACKGROUND, _MOST_FITTED = 2000, 4000, 1500, 10_000
_ROWS_AT_ONCE = 512
_DAMPING = 10  # Only directions with many times the mean variance are scaled down.
_GEOMETRY_WEIGHT = 0.5
_LEAST_DISTANCE = 0.02  # Below it, rounding would decide between boxes that look the same.
_LEAST_VARIANCE = 1e-6


class Distances(NamedTuple):
    """A row for each crop. A distance is infinite where no other image has anything to compare with."""

    own: Floats
    other: Floats
    background: Floats
    nearest_class: Integers  # Of the other classes.


class _References(NamedTuple):
    points: Floats
    squares: Floats  # Of each point's length.
    image: Integers
    label: Integers


def measure(crops: Crops, threads: int) -> Distances:
    count = len(crops.label)
    found = Distances(np.full(count, np.inf), np.full(count, np.inf), np.full(count, np.inf), np.full(count, -1))
    if not count:
        return found
    random = np.random.default_rng(0)
    members = {label: random.permutation(rows) for label, rows in groups(crops.label).items()}
    space = _Space(crops, np.sort(random.permutation(count)[:_MOST_FITTED]))
    background = space.references(members.pop(-1, np.empty(0, int))[:_MOST_BACKGROUND])
    everyone = space.references(_even_sample(list(members.values())))

    def tasks() -> Iterator[tuple[Integers, _References, _References]]:
        for label, rows in members.items():
            own = space.references(rows[:_MOST_OWN])
            others = _References._make(column[everyone.label != label] for column in everyone)
            for start in range(0, len(rows), _ROWS_AT_ONCE):
                yield rows[start : start + _ROWS_AT_ONCE], own, others

    def work(task: tuple[Integers, _References, _References]) -> None:
        rows, own, others = task
        asked = space.references(rows)
        found.own[rows] = _nearest(asked, own)[0]
        found.other[rows], found.nearest_class[rows] = _nearest(asked, others)
        found.background[rows] = _nearest(asked, background)[0]

    for_each(work, tasks(), threads)
    return found


class _Space:
    """Places crops so that colour and edges count alike, and what varies much within a class counts less."""

    def __init__(self, crops: Crops, sample: Integers) -> None:
        self._crops = crops
        points = crops.looks[sample].astype(float)
        self._centre = points.mean(axis=0)
        points -= self._centre
        scale = np.empty(points.shape[1])
        for part in (slice(COLOURS), slice(COLOURS, None)):
            scale[part] = 1 / _spread(points[:, part])
        within = points * scale
        for label, rows in groups(crops.label[sample]).items():
            within[rows] = 0 if label < 0 else within[rows] - within[rows].mean(axis=0)
        variances, directions = np.linalg.eigh(within.T @ within / len(within))
        matrix = scale[:, None] * directions / np.sqrt(variances + _DAMPING * variances.mean() + _LEAST_VARIANCE)
        self._matrix = matrix * np.sqrt(2) / _spread(points @ matrix)

    def references(self, rows: Integers) -> _References:
        crops = self._crops
        parts = (crops.looks[rows] - self._centre) @ self._matrix, crops.geometry[rows] * _GEOMETRY_WEIGHT
        points = np.hstack(parts, dtype=np.float32)
        return _References(points, (points * points).sum(axis=1), crops.image[rows], crops.label[rows])


def _spread(points: Floats) -> float:
    return float(np.sqrt(points.var(axis=0).sum() + _LEAST_VARIANCE))


def _even_sample(classes: list[Integers]) -> Integers:
    """Takes from each class in turn, so that a large one does not crowd out the small."""
    turns = joined((np.arange(len(rows)) for rows in classes), int)
    return joined(classes, int)[np.argsort(turns, kind="stable")[:_MOST_OTHERS]]


def _nearest(asked: _References, known: _References) -> tuple[Floats, Integers]:
    """Returns the mean distance to the nearest references in other images, and the class of the very nearest."""
    if not len(known.label):
        return np.full(len(asked.label), np.inf), np.full(len(asked.label), -1)
    squares = (-2 * asked.points) @ known.points.T
    squares += known.squares
    squares[asked.image[:, None] == known.image] = np.inf  # Boxes of one image share its light, and often its fault.
    label = known.label[squares.argmin(axis=1)]
    squares.partition(min(_NEIGHBOURS, len(known.label)) - 1, axis=1)
    distances = np.sqrt(np.maximum(squares[:, :_NEIGHBOURS] + asked.squares[:, None], _LEAST_DISTANCE**2))
    count = np.isfinite(distances).sum(axis=1)
    total = np.nan_to_num(distances, posinf=0).sum(axis=1)
    return np.where(count, total / np.maximum(count, 1), np.inf), label
