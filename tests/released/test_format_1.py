"""tests/released/format_1 holds a dataset as the first release wrote it. Every release must read it as it is."""

import shutil

import numpy as np
import pytest

import boxwright
from boxwright.dataset.verify import verify
from tests.stores import copy_tree
from tests.workspace import REPOSITORY

FOLDER = REPOSITORY / "tests/released/format_1"
FORMATS_OF_VERSION_1 = ["tfrecord", "ofrecord", "lance", "hdf5", "index", "parquet", "webdataset", "coco", "yolo"]
UNSET = [[False, False], [False], [], [False]]
# Every attribute of the four items, but their pictures.
COLUMNS = {
    "filename": ["a.jpg", "b.png", "d.jpg", "猫 c.jpg"],
    "source": ["images"] * 4,
    "split": ["train", "train", "train", "val"],
    "source_id": [11, 12, 14, 13],
    "width": [80, 80, 80, 40],
    "height": [40, 40, 40, 80],
    "boxes": [[[10, 5, 40, 25], [40, 10, 80, 30]], [[0, 0, 80, 40]], [], [[5, 10, 25, 40]]],
    "labels": [[3, 9], [9], [], [3]],
    "class_index": [[0, 1], [1], [], [0]],
    "area": [[600, 800], [3200], [], [600]],
    "crowd": [[False, True], [False], [], [False]],
    **dict.fromkeys(("difficult", "group_of", "truncated", "occluded"), UNSET),
}


@pytest.fixture(scope="module")
def dataset(s3_server):
    """Its index points at a bucket, as no local path is the same on every machine."""
    s3_server.ask_store("PUT", "/format-1")
    copy_tree(FOLDER / "images", "s3://format-1/images")
    return FOLDER / "dataset"


@pytest.mark.parametrize("format", FORMATS_OF_VERSION_1)
def test_it_opens(dataset, format):
    opened = boxwright.open(dataset, format=format)
    assert opened.labels == {"cat": 3, "狗": 9}
    assert opened[3].filename == "猫 c.jpg"
    found = {name: [np.asarray(getattr(item, name)).tolist() for item in opened] for name in COLUMNS}
    assert found == COLUMNS
    assert [item.image.shape for item in opened] == [(40, 80, 3)] * 3 + [(80, 40, 3)]


def test_it_verifies(dataset):
    verdict = verify(str(dataset))
    assert verdict.problems == []
    assert verdict.files == sum(path.is_file() for path in dataset.rglob("*")) - 1


def test_a_newer_version_is_neither_read_nor_replaced(workspace):
    shutil.copytree(FOLDER / "dataset", workspace.out)
    manifest = workspace.out / "manifest.json"
    manifest.write_bytes(manifest.read_bytes().replace(b'"format_version": 1', b'"format_version": 2'))
    workspace.labelled("a")
    for attempt in (lambda: boxwright.open(workspace.out), lambda: verify(str(workspace.out)), workspace.build):
        with pytest.raises(boxwright.DataError, match=r"format version 2.*Upgrade"):
            attempt()
