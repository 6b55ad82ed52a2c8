"""Small datasets and predictions for the audit's tests, made without a build."""

import json
import random

import numpy as np
from PIL import Image, ImageDraw

from boxwright.builder.audit import table as tables
from boxwright.builder.audit.predictions.files import read_predictions
from boxwright.builder.audit.predictions.fit import fit
from boxwright.dataset.item import Item
from tests.workspace import encoded

IDS = {"cat": 1, "dog": 2, "owl": 5}
SIZE = (200, 100)


def make_table(images, splits=None, ids=IDS):
    """`images` gives each file name's boxes: (class, xmin, ymin, xmax, ymax), and then "crowd". Ids count from 1."""
    parts = []
    for number, (name, boxes) in enumerate(images.items(), 1):
        image = tables.Image("source", name, number, (splits or {}).get(name, "val"), *SIZE)
        corners = np.array([box[1:5] for box in boxes], float).reshape(-1, 4)
        crowd = np.array([len(box) > 5 for box in boxes], bool)
        labels = np.array([list(ids).index(box[0]) for box in boxes], int)
        parts.append(tables.Labels(image, corners, labels, crowd, crowd))
    return tables.Table.of(ids, parts)


def scattered(count=20, seed=0):
    """Returns images with one box of each class, at places that differ."""
    chance = random.Random(seed)

    def box(name):
        x, y = chance.randrange(0, 150), chance.randrange(0, 60)
        return name, x, y, x + chance.randrange(20, 50), y + chance.randrange(20, 40)

    return {f"photo{number}.jpg": [box(name) for name in IDS] for number in range(count)}


def result(image_id, box, score=0.9):
    name, xmin, ymin, xmax, ymax = box
    bbox = [xmin, ymin, xmax - xmin, ymax - ymin]
    return {"image_id": image_id, "category_id": IDS[name], "bbox": bbox, "score": score}


def results(images):
    """Returns the COCO results of a model that is always right."""
    return [result(number, box) for number, boxes in enumerate(images.values(), 1) for box in boxes]


def fitted(folder, table, content, keypoints=0):
    """Writes predictions and fits them. `content` is a list of results, the bytes of one, or YOLO's files by name."""
    if isinstance(content, dict):
        path, files = folder / "run", {folder / "run" / name: data for name, data in content.items()}
    else:
        path = folder / "results.json"
        files = {path: content if isinstance(content, bytes) else json.dumps(content)}
    for file, data in files.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data if isinstance(data, bytes) else data.encode())
    return fit(read_predictions(path.as_posix(), keypoints), table)


def scene(seed):
    """Returns a picture with a red disc (a cat) and a blue square (a dog) in its upper half, and their boxes."""
    chance = random.Random(seed)
    noise = np.random.default_rng(seed).integers(110, 140, (SIZE[1] // 4, SIZE[0] // 4, 3), np.uint8)
    picture = Image.fromarray(noise).resize(SIZE)
    pen, boxes = ImageDraw.Draw(picture), []
    for name, draw, left, colour in (("cat", pen.ellipse, 10, "red"), ("dog", pen.rectangle, 110, "blue")):
        x, y, side = left + chance.randrange(40), chance.randrange(5, 15), chance.randrange(28, 34)
        draw((x, y, x + side - 1, y + side - 1), colour)
        boxes.append((name, x, y, x + side, y + side))
    return picture, boxes


class FakeDataset(list):
    """Stands in for `boxwright.open`. `images` gives each file name's picture, or its bytes, and its boxes."""

    seekable, _favours_scans = True, False

    def __init__(self, images, ids=IDS):
        self.labels, self.classes = ids, list(ids)
        table = make_table({name: boxes for name, (_, boxes) in images.items()}, ids=ids)
        for place, (name, (picture, _)) in enumerate(images.items()):
            rows = table.rows(place)
            data, size = (picture, SIZE) if isinstance(picture, bytes) else (encoded(picture), picture.size)
            label, crowd = table.label[rows], table.crowd[rows]
            flags = [np.zeros_like(crowd)] * 4
            boxes = table.corners[rows]
            self.append(Item(name, "source", place + 1, "val", *size, boxes, label, label, label, crowd, *flags, data))

    def _shard_spans(self):
        return [range(len(self))]
