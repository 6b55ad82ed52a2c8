import subprocess
import sys
from itertools import product

import numpy as np
import psutil
import pytest
from PIL import Image

import boxwright
from boxwright.dataset import layout, shards
from boxwright.dataset.manifest import read_manifest
from boxwright.schemas.errors import ConfigError, DataError
from tests.records.samples import ALL_FORMATS, ODD, awkward_shards, numbered_shards, write_dataset
from tests.workspace import CAT, DOG, encoded, picture


@pytest.fixture
def out(tmp_path):
    write_dataset(tmp_path / "out", awkward_shards(tmp_path), ["tfrecord", "index", "lance", "coco", "yolo"])
    return tmp_path / "out"


def ids(items):
    return [item.source_id for item in items]


def test_it_is_a_sequence_over_all_splits_or_one(out):
    whole = boxwright.open(out)
    assert (whole.format, whole.classes, whole.labels["007"]) == ("tfrecord", ["cat", "007", ODD], 7)
    assert [item.split for item in whole] == ["train"] * 4 + ["val"]
    assert ids([whole[-1], whole[np.int64(2)], *whole[3:0:-2]]) == [1 << 24, 13, 14, 0]
    assert ids(boxwright.open(out, split="Validation")) == [1 << 24]
    for index in (5, -6):
        with pytest.raises(IndexError):
            whole[index]


def test_it_stays_with_its_folder_when_the_working_folder_changes(out, monkeypatch):
    monkeypatch.chdir(out.parent)
    dataset = boxwright.open("out")
    monkeypatch.chdir("/")
    assert dataset[0].source_id == 11


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"split": "trian"}, "no split 'trian'. Did you mean 'train'"),
        ({"split": ""}, "Choose from: train, val"),
        ({"split": "../val"}, "no split"),
        ({"format": "hdf5"}, "no 'hdf5' records. Choose from: coco, index"),
    ],
)
def test_a_wrong_choice_is_explained(out, arguments, complaint):
    with pytest.raises(ConfigError, match=complaint):
        boxwright.open(out, **arguments)


def test_compressed_shards_iterate_only(tmp_path):
    write_dataset(tmp_path, numbered_shards(tmp_path, [2, 1]), ["tfrecord", "hdf5"], compression="gzip")
    dataset = boxwright.open(tmp_path)
    assert (len(dataset), ids(dataset), dataset.seekable) == (3, [0, 1, 2], False)
    assert not list(tmp_path.rglob("*.idx"))
    with pytest.raises(ConfigError, match="can only be read in order"):
        dataset[0]
    assert boxwright.open(tmp_path, format="hdf5")[2].source_id == 2


def test_random_access_reads_nothing_before_its_record(out):
    with (out / "tfrecord/train-00000-of-00002.tfrecord").open("r+b") as shard:
        shard.write(bytes(100))
    dataset = boxwright.open(out)
    assert dataset[1].source_id == 0
    with pytest.raises(DataError, match="damaged at offset 0"):
        dataset[0]


def test_a_folder_between_two_builds_is_not_read(out):
    dataset = boxwright.open(out)
    (out / layout.PUBLISHING / "new").mkdir(parents=True)
    (out / layout.PUBLISHING / "new/manifest.json").touch()
    for read in (lambda: boxwright.open(out), lambda: dataset[0], lambda: list(dataset)):
        with pytest.raises(DataError, match="between two builds"):
            read()


def test_only_so_many_shards_stay_open(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "_MOST_OPEN_SHARDS", 3)
    write_dataset(tmp_path, numbered_shards(tmp_path, [1] * 10), ["tfrecord"])

    def open_shards():
        return sum(file.path.startswith(str(tmp_path)) for file in psutil.Process().open_files())

    dataset = boxwright.open(tmp_path)
    assert (ids(dataset[:]), open_shards()) == (list(range(10)), 3)
    del dataset
    assert open_shards() == 0


@pytest.mark.parametrize(
    ("name", "path", "old", "new"),
    [
        ("yolo", "labels/train/000000000011.txt", b"0 0.3125", b"1 0.3125"),
        ("yolo", "labels/train/000000000011.txt", b"0.3125", b"0.4"),
        ("yolo", "images/train/000000000011.jpg", b"JFIF", b"JFIX"),
        ("coco", "annotations/instances_train.json", b'"image_id": 11', b'"image_id": 13'),
    ],
)
def test_an_edited_export_is_named(out, name, path, old, new):
    file = out / name / path
    file.write_bytes(file.read_bytes().replace(old, new))
    with pytest.raises(DataError, match=f"{path} has changed"):
        boxwright.open(out, format=name)[0]


@pytest.mark.posix
def test_reading_tfrecords_imports_nothing_heavy_and_a_fork_with_lance_is_refused(out):
    script = """
import os, sys, boxwright
boxwright.open(".")[0].image
print(sorted({"apache_beam", "pandas", "pyarrow", "PIL", "tensorflow"} & set(sys.modules)), flush=True)
dataset = boxwright.open(".", format="lance")
for _ in range(2):
    if not os.fork():
        try:
            print(dataset[0].source_id, flush=True)
        except Exception as error:
            print("spawn" in str(error), flush=True)
        os._exit(0)
    os.wait()
    dataset[0]
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=out, capture_output=True, text=True, timeout=120)
    assert done.stdout.split() == ["[]", "11", "True"], done.stderr


def test_a_build_in_every_format_gives_the_same_items_here_and_on_s3(workspace, s3_bucket):
    workspace.labelled("plain", (CAT, DOG))
    workspace.labelled("negative", ())
    exif = Image.Exif()
    exif[274] = 6
    workspace.labelled("turned").write_bytes(encoded(picture(1).transpose(Image.Transpose.ROTATE_90), exif=exif))
    workspace.labelled("large", (("dog", 0, 0, 160, 40),), (160, 80)).write_bytes(encoded(picture(2, (160, 80))))
    places = str(workspace.out), f"{s3_bucket}/out"
    for place in places:
        workspace.build(images={"max_side": 80}, output={"path": place, "formats": list(ALL_FORMATS), "num_shards": 2})
    reference = list(boxwright.open(workspace.out))
    assert {item.filename: item.boxes.round(3).tolist() for item in reference} == {
        "plain.jpg": [[8, 4, 40, 24], [32, 16, 72, 36]],
        "negative.jpg": [],
        "turned.jpg": [[8, 4, 40, 24]],
        "large.jpg": [[0, 0, 80, 20]],
    }
    for place, name in product(places, ALL_FORMATS):
        for item, expected in zip(boxwright.open(place, format=name), reference, strict=True):
            np.testing.assert_equal(vars(item), vars(expected), name)


@pytest.mark.parametrize("name", ["coco", "yolo"])
def test_an_export_can_be_built_from(workspace, out, name):
    workspace.run("build", out / name, "-o", "again")
    again = {item.filename.rpartition("/")[2]: item for item in boxwright.open(workspace.root / "again")}
    for item in boxwright.open(out):
        twin = again.pop(f"{item.source_id:012}.jpg")
        assert (twin.split, twin.encoded, twin.boxes.tolist()) == (item.split, item.encoded, item.boxes.tolist())
        assert twin.class_index.tolist() == item.class_index.tolist()
    assert not again


def test_the_index_names_images_that_changed_or_went(out):
    dataset = boxwright.open(out, format="index")
    (out.parent / "11.image").write_bytes(encoded(picture("other")))
    (out.parent / "0.image").unlink()
    for index, complaint in enumerate(["11.image has changed", "0.image is gone"]):
        with pytest.raises(DataError, match=complaint):
            dataset[index]
    assert dataset[2].source_id == 13
    stored = shards.Shards(str(out), read_manifest(str(out)), "index")
    assert [len(list(stored.problems(entry))) for entry in stored.entries] == [2, 0, 0]
