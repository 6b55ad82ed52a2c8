"""Readers notice a shape that was changed in a COCO or YOLO export."""

import json
import subprocess
import sys

import pytest

import boxwright
from boxwright.dataset.verify import verify
from boxwright.records.locate import read_alone
from boxwright.schemas.errors import DataError
from tests.records.shape_samples import BOXES, write

JSON, LABELS = "annotations/instances_train.json", "labels/train/000000000001.txt"


@pytest.mark.parametrize(
    ("task", "path", "old", "new"),
    [
        ("segment", LABELS, "0.5 0.125 0.5 0.75", "0.25 0.125 0.5 0.75"),
        ("pose", LABELS, "0.25 0.5 2", "0.25 0.5 1"),
        ("obb", LABELS, "0.5 0.375", "0.5 0.5"),
        ("detect", LABELS, "0 0.3125", "1 0.3125"),
        ("segment", "data.yaml", '"cat"', '"dog"'),
        ("pose", "data.yaml", "[2, 3]", "[3, 2]"),
        (None, JSON, "[[10.0, 5.0, 40.0", "[[10.0, 5.0, 39.0"),
        (None, JSON, "[800, 410", "[801, 409"),
        (None, JSON, "[20.0, 20.0, 2", "[20.0, 20.0, 1"),
        (None, JSON, '"corners": [10.0', '"corners": [11.0'),
        (None, JSON, '"age": 3', '"age": 4'),
        (None, JSON, '"nose"', '"ear"'),
        (None, JSON, '"image_id": 1', '"image_id": 2'),
        (None, JSON, '{"id": 1, "file_name"', '{"id": 9, "file_name"'),
    ],
)
def test_a_changed_file_is_named(tmp_path, task, path, old, new):
    name = "yolo" if task else "coco"
    out = write(tmp_path, formats=[name], options={"yolo": {"task": task}})
    file = out / name / path
    file.write_bytes(file.read_bytes().replace(old.encode(), new.encode()))
    for read in (lambda: boxwright.open(out)[0], lambda: next(read_alone(str(out / name)))):
        with pytest.raises(DataError, match=f"{path} has changed"):
            read()
    (problem,) = verify(str(out)).problems
    assert path in problem


@pytest.mark.parametrize(("name", "path"), [("coco", JSON), ("yolo", "data.yaml")])
@pytest.mark.parametrize("content", [b"", b"[1]", b"{\xff"])
def test_a_damaged_file_is_named(tmp_path, name, path, content):
    out = write(tmp_path, formats=[name])
    (out / name / path).write_bytes(content)
    with pytest.raises(DataError, match=f"{path} is damaged"):
        boxwright.open(out)[0]


def test_a_file_that_says_the_same_is_read(tmp_path):
    out = write(tmp_path, formats=["coco", "yolo"])
    document, labels, data = out / "coco" / JSON, out / "yolo" / LABELS, out / "yolo/data.yaml"
    document.write_text(json.dumps(json.loads(document.read_bytes()), indent=2, sort_keys=True))
    labels.write_bytes(labels.read_bytes().replace(b"\n", b"\r\n"))
    data.write_bytes(b"path: /data\n" + data.read_bytes())
    assert [next(read_alone(str(out / name))).boxes for name in ("coco", "yolo")] == [BOXES, BOXES]


def test_reading_traces_no_mask(with_shapes):
    script = "import sys, boxwright; boxwright.open(sys.argv[1], format='yolo')[0]; print('shapely' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script, with_shapes], text=True).strip() == "False"
