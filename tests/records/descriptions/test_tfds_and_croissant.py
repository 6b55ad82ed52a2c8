"""Real TFDS, mlcroissant and DuckDB, in the environment that `make test-trainers` sets up for them."""

import json
import subprocess

import pytest

from tests.records.descriptions.growing import grow
from tests.records.samples import CAT, LABELS, ODD, record, write_dataset
from tests.records.snippets import snippets
from tests.workspace import REPOSITORY

OFFLINE = """
import json, os, sys

def refuse_the_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        os.write(2, f"{event} {arguments}".encode())
        os._exit(1)

sys.addaudithook(refuse_the_network)
"""
TFDS = """
import tensorflow_datasets as tfds
from tensorflow_datasets.core.utils import gcs_utils

gcs_utils._is_gcs_disabled = True  # TensorFlow's own connections pass no audit hook.

def rows(split, *keys, folder="out"):
    examples = tfds.as_numpy(tfds.builder_from_directory(f"{folder}/tfrecord").as_dataset(split=split))
    return {each["image/filename"].decode(): [each[f"image/{key}"].tolist() for key in keys] for each in examples}
"""


def run(script, folder):
    """Returns the JSON on the last line that the script prints."""
    python = REPOSITORY / ".cache/descriptions/bin/python"
    done = subprocess.run([python, "-c", OFFLINE + script], cwd=folder, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.trainers
def test_tfds_runs_the_docs_example_and_reads_shapes(sample, with_shapes):
    (example,) = snippets("reading.md")["TensorFlow Datasets"]
    keys = "object/mask", "object/keypoint/visibility", "object/is_crowd", "object/bbox/xmax"
    shaped = f"rows('train', *{keys}, folder={str(with_shapes)!r})"
    report = f"print(json.dumps([image.shape.as_list(), names, len(train), {shaped}]))"
    shape, names, count, shaped = run(TFDS + example + report, sample.out.parent)
    assert (shape, names, count) == ([40, 80, 3], ["cat", ODD], 4)
    masks, *columns = shaped["a.jpg"]
    assert [sum(pixel for row in mask for (pixel,) in row) for mask in masks] == [30 * 25, 60 * 40 - 40 * 20]
    assert columns == [[2, 0, 0, 1], [False, True], [0.5, 1]]
    assert shaped["none.jpg"] == [[]] * 4


@pytest.mark.trainers
def test_tfds_reads_a_stable_dataset_with_a_gap_and_tiles(workspace):
    grow(workspace, ["tfrecord"])
    workspace.build(output={"path": "tiled"}, tiles={"size": 80})
    report = "print(json.dumps([rows(split, 'object/class/label') for split in ('all', 'fold0[1:]')] + [TILES]))"
    found = run(TFDS + report.replace("TILES", "rows('train', 'tile/x', folder='tiled')"), workspace.root)
    assert found == [{"a.jpg": [[1]], "c.jpg": [[2]], "v.jpg": [[1]]}, {"c.jpg": [[2]]}, {"a.jpg": [0], "c.jpg": [0]}]


@pytest.mark.trainers
def test_mlcroissant_runs_the_docs_example(sample):
    (example,) = snippets("reading.md")["Croissant"]
    report = "print(json.dumps([image.size, boxes, names, len(list(dataset.records('val')))]))"
    boxes = [[10, 5, 30, 25], [20, 0, 60, 40]]
    assert run(example + report, sample.out.parent) == [[80, 40], boxes, ["cat", ODD], 1]


@pytest.mark.trainers
def test_mlcroissant_validates_and_duckdb_reads_past_the_descriptions(workspace, with_shapes):
    grow(workspace, ["parquet"])
    odd = {name: [[record(workspace.root, 1, f"{name}.jpg")]] for name in ("my set+", "猫")}
    write_dataset(workspace.root / "odd", odd, ["parquet"])
    script = f"""
import duckdb, mlcroissant

found = []
for folder in ("out", "odd", {str(with_shapes)!r}):
    dataset = mlcroissant.Dataset(f"{{folder}}/parquet/_croissant.json")  # It raises if the file is not valid.
    for name in (each.uuid for each in dataset.metadata.record_sets[:-1]):
        found.append(sorted(row[f"{{name}}/filename"].decode() for row in dataset.records(name)))
print(json.dumps([found, duckdb.sql("select count(*) from read_parquet('out/parquet')").fetchall()]))
"""
    found = [["v.jpg"], ["a.jpg", "c.jpg"], ["my set+.jpg"], ["猫.jpg"], ["a.jpg", "none.jpg"]]
    assert run(script, workspace.root) == [found, [[3]]]


def test_a_note_names_the_splits_that_tfds_cannot_read(tmp_path):
    splits = {name: [[record(tmp_path, 1, "a.jpg")]] for name in ("train", "all", "a.b")}
    notes = write_dataset(tmp_path / "out", splits, ["tfrecord"]).formats["tfrecord"]["notes"]
    assert [note.split("'")[1] for note in notes] == ["all", "a.b"]
    info = json.loads((tmp_path / "out/tfrecord/dataset_info.json").read_bytes())
    assert [split["name"] for split in info["splits"]] == ["train"]


@pytest.mark.parametrize("more", [{"two\nlines": 1}, {"far": 2**31 - 1}, {"(unused 0)": 1}])
def test_classes_that_tfds_cannot_name_are_plain_numbers(tmp_path, more):
    write_dataset(
        tmp_path / "out", {"train": [[record(tmp_path, 1, "a.jpg", (CAT,))]]}, ["tfrecord"], labels=LABELS | more
    )
    assert "ClassLabel" not in (tmp_path / "out/tfrecord/features.json").read_text()
    assert not list(tmp_path.glob("out/tfrecord/*.txt"))


def test_compressed_shards_are_not_described(tmp_path):
    write_dataset(tmp_path / "out", {"train": [[record(tmp_path, 1, "a.jpg")]]}, ["tfrecord"], compression="gzip")
    assert not list(tmp_path.glob("out/tfrecord/*.json"))
