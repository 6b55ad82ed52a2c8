"""Whatever is done to a tool's export, its parser gives fragments or a refusal, and never crashes."""

import csv
import io
import json
import random
from contextlib import suppress

import msgspec
import pytest

from boxwright.annotations.registry import format_of_file
from boxwright.schemas.errors import DataError
from boxwright.schemas.shapes import SHAPE_KINDS
from tests.annotations.reading import Reading
from tests.annotations.writing import createml, keras_yolo
from tests.workspace import CAT, DOG

ODD_VALUES = [None, True, 0, -1, 1e308, 10**400, float("nan"), float("inf"), "", "x", "1,5", "\ud800", [], [[]], {}]
ODD_BYTES = [b"", b'"', b",", b" ", b"\n", b"\r", b"\0", b"\xff", b"[", b"}", b"-", b"9" * 30, b"e999", b"nan"]

PETS = {"a.jpg": [CAT, DOG], "b.jpg": []}
SIZE = {"original_width": 4, "original_height": 3}
VALUES = [
    {"x": 10, "y": 10, "width": 40, "height": 50, "rotation": 30, "rectanglelabels": ["cat"]},
    {"x": 10, "y": 10, "width": 40, "height": 50, "rotation": 30, "choices": ["black", "white"]},
    {"x": 20, "y": 20, "width": 1, "keypointlabels": ["nose"]},
    {"x": 50, "y": 50, "radiusX": 20, "radiusY": 25, "rotation": 10, "ellipselabels": ["dog"]},
    {"points": [[10, 10], [50, 10], [10, 60]], "labels": ["cat"]},
    {"format": "rle", "rle": [0, 0, 0, 48, 57, 27, 255, 229, 255, 224], "brushlabels": ["cat"]},
]
RESULTS = [{"id": "r", "parentID": "r", "from_name": str(n), **SIZE, "value": value} for n, value in enumerate(VALUES)]
ANNOTATIONS = [{"id": n, "completed_by": {"id": n}, "result": RESULTS[n:], "ground_truth": False} for n in range(2)]
FLAT = {"image": "a.jpg", "label": [value | SIZE for value in VALUES], "annotator": 1, "annotation_id": 1}
VIA_SHAPES = [
    {"name": "rect", "x": 8, "y": 4, "width": 32, "height": 20},
    {"name": "ellipse", "cx": 9, "cy": 9, "rx": 4, "ry": 2, "theta": 1},
    {"name": "polygon", "all_points_x": [1, 9, 1], "all_points_y": [1, 1, 9]},
    {"name": "point", "cx": 30, "cy": 20},
]
REGIONS = [{"shape_attributes": shape, "region_attributes": {"class": "cat", "age": "3"}} for shape in VIA_SHAPES]
PROJECT = {"_via_img_metadata": {"a": {"filename": "a.jpg", "size": 9, "regions": REGIONS}}}


def as_csv(entries):
    text = io.StringIO()
    rows = [[json.dumps(cell) if isinstance(cell, list) else cell for cell in entry.values()] for entry in entries]
    csv.writer(text).writerows([FLAT, *rows])
    return text.getvalue()


# The format, the file's ending, the document, and what writes it.
SAMPLES = {
    "tasks": ("label_studio", "json", [{"id": 1, "annotations": ANNOTATIONS, "data": {"image": "a.jpg"}}], json.dumps),
    "json-min": ("label_studio", "json", [FLAT, FLAT], json.dumps),
    "csv": ("label_studio", "csv", FLAT, lambda entry: as_csv([FLAT, entry])),
    "via": ("via", "json", PROJECT, json.dumps),
    "createml": ("createml", "json", json.loads(createml(PETS)["boxes.json"]), json.dumps),
    "keras_yolo": ("keras_yolo", "txt", keras_yolo(PETS)["boxes.txt"], str),
}


def with_odd_values(value, chance, rng):
    def changed(item):
        return rng.choice(ODD_VALUES) if rng.random() < chance else with_odd_values(item, chance, rng)

    if isinstance(value, dict):
        return {key: changed(item) for key, item in value.items() if rng.random() > chance / 2}
    return list(map(changed, value)) if isinstance(value, list) else value


def read_damaged(workspace, sample, seed):
    format, ending, document, write = SAMPLES[sample]
    rng = random.Random(seed)
    data = write(with_odd_values(document, rng.choice([0, 0.01, 0.05, 0.2]), rng)).encode(errors="replace")
    for _ in range(rng.choice([0, 0, 1, 3])):
        at = rng.randrange(len(data) + 1)
        data = data[:at] + rng.choice(ODD_BYTES) + data[at + rng.choice([0, 1, 5]) :]
    format_of_file(workspace.write(f"export.{ending}", data).as_posix())
    include = tuple(kind for kind in SHAPE_KINDS if rng.random() < 0.5)
    with suppress(DataError):
        reading = Reading(workspace, format, f"export.{ending}", include=include, names=["cat", "dog"])
        msgspec.msgpack.encode(reading.fragments)  # They have to cross a shuffle.


@pytest.mark.parametrize("sample", SAMPLES)
def test_damage_is_reported_or_refused(workspace, sample):
    for seed in range(150):
        read_damaged(workspace, sample, seed)
