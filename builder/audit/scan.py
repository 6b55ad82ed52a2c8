"""Reads a dataset once, and keeps its boxes and their looks."""

from functools import partial
from typing import NamedTuple

import numpy as np

from boxwright.builder.audit import looks
from boxwright.builder.audit.crops import Pixels, cut
from boxwright.builder.audit.table import Floats, Image, Integers, Labels, Table, joined, overlaps
from boxwright.dataset.item import Item
from boxwright.dataset.loader import Loader
from boxwright.dataset.reader import Dataset
from boxwright.schemas.hashing import as_fraction, seeded

_BACKGROUND_TRIES = 3000  # In the whole dataset. Those that land on an object are dropped.
_MOST_TRIES_PER_BOX = 20
_OFF_OBJECT = 0.3  # IoU.
_CROPS_AT_ONCE = 128


class Crops(NamedTuple):
    """The boxes that hold one object, and patches of background. Each array has a row for each."""

    row: Integers  # In the table; -1 for background.
    image: Integers  # The tiles of an image count as one, or an object in an overlap would vouch for itself.
    label: Integers  # -1 for background.
    geometry: Floats
    looks: Floats


class Scan(NamedTuple):
    table: Table
    crops: Crops
    undecodable: list[str]  # File names.


class _Cut(NamedTuple):
    labels: Labels
    corners: Floats  # Of the boxes that hold one object, and then of the background.
    pixels: Pixels | None


def scan(dataset: Dataset, boxes: int, threads: int) -> Scan:
    tries = min(_MOST_TRIES_PER_BOX, _BACKGROUND_TRIES / max(boxes, 1))
    parts: list[Labels] = []
    undecodable: list[str] = []
    images, rows, corners, described, waiting, start = [], [], [], [], [], 0
    for batch in Loader(dataset, 4, threads=threads, preprocess=partial(_cut, tries=tries)):
        for labels, places, pixels in batch:
            if pixels is not None:
                single = (start + np.flatnonzero(~labels.several)).tolist()
                rows += single + [-1] * (len(places) - len(single))
                images += [len(parts)] * len(places)
                corners.append(places)
                waiting += list(pixels)
            elif len(places):
                undecodable.append(labels.image.name)
            parts.append(labels)
            start += len(labels.label)
        while len(waiting) >= _CROPS_AT_ONCE:
            described.append(looks.describe(np.array(waiting[:_CROPS_AT_ONCE])))
            del waiting[:_CROPS_AT_ONCE]
    if waiting:
        described.append(looks.describe(np.array(waiting)))
    table = Table.of({name: dataset.labels[name] for name in dataset.classes}, parts)
    row, image = np.array(rows, int), np.array(images, int)
    label = np.where(row < 0, -1, table.label[row])
    geometry = looks.geometry(joined(corners, float, 4), table.sizes[image])
    first: dict[tuple[str, str], int] = {}
    whole = np.array([first.setdefault((each.source, each.filename), at) for at, each in enumerate(table.images)], int)
    crops = Crops(row, whole[image], label, geometry, joined(described, np.float16, looks.LENGTH))
    return Scan(table, crops, undecodable)


def _cut(item: Item, tries: float) -> _Cut:
    image = Image(item.source, item.filename, item.source_id, item.split, item.width, item.height, item.tile)
    labels = Labels(image, item.boxes.astype(float), item.class_index, item.crowd, item.crowd | item.group_of)
    corners = labels.corners[~labels.several]
    if not len(corners):
        return _Cut(labels, corners, None)
    seed = seeded(0, "audit", image.source, image.name)
    if count := int(tries * len(corners) + as_fraction(seed)):  # Rounds up or down by chance.
        corners = np.vstack([corners, _background(labels, count, np.random.default_rng(seed))])
    return _Cut(labels, corners, cut(item.encoded, looks.with_margin(corners), looks.SIDE))


def _background(labels: Labels, tries: int, random: np.random.Generator) -> Floats:
    """Returns boxes of the sizes that the image has, at places where it has none."""
    like = random.choice(labels.corners[~labels.several], tries)
    size = like[:, 2:] - like[:, :2]
    origin = random.random((tries, 2)) * ((labels.image.width, labels.image.height) - size)
    corners = np.hstack([origin, origin + size])
    return corners.compress(overlaps(corners, labels.corners, labels.several).max(axis=1) < _OFF_OBJECT, axis=0)
