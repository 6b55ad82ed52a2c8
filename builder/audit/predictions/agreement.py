"""Measures, on a sample of images, how well one reading of the predictions agrees with the labels."""

from typing import NamedTuple

import numpy as np

from boxwright.builder.audit.comparison import SAME_OBJECT
from boxwright.builder.audit.table import Floats, Integers, Table, groups, joined, overlaps

_MOST_IMAGES = 1000


class Pairs(NamedTuple):
    """The predictions that fit each image best, as many as it has labels, each with the label it overlaps most."""

    prediction: Integers
    row: Integers
    overlap: Floats

    @property
    def fit(self) -> float:
        """The mean IoU."""
        return float(self.overlap.mean()) if len(self.overlap) else 0

    def on_labels(self) -> "Pairs":
        return Pairs._make(column[self.overlap >= SAME_OBJECT] for column in self)


def sample(table: Table, image: Integers, score: Floats) -> dict[int, Integers]:
    """Returns the strongest predictions for images that have labels, the strongest first.

    They are more than the labels, since a strong one may well show an object that has none.
    """
    counts = np.bincount(table.image[~table.several], minlength=len(table.images))
    labelled = [(place, found) for place, found in groups(image).items() if counts[place]]
    return {
        place: found[np.argsort(-score[found], kind="stable")[: 2 * counts[place] + 3]]
        for place, found in labelled[:: len(labelled) // _MOST_IMAGES + 1]
    }


def pair(table: Table, chosen: dict[int, Integers], corners: Floats) -> Pairs:
    predictions, rows, best = [], [], []
    for image, found in chosen.items():
        labels = table.rows(image)
        overlap = overlaps(corners[found], table.corners[labels]) * ~table.several[labels]
        fitting = np.argsort(-overlap.max(axis=1), kind="stable")[: np.count_nonzero(~table.several[labels])]
        predictions.append(found[fitting])
        rows.append(labels.start + overlap[fitting].argmax(axis=1))
        best.append(overlap[fitting].max(axis=1))
    return Pairs(joined(predictions, int), joined(rows, int), joined(best, float))
