"""tests/released/format_1 holds a dataset as the first release wrote it. Every release must read it as it is."""

import shutil

import pytest

import boxwright
from boxwright.dataset.verify import verify
from tests.stores import copy_tree
from tests.workspace import REPOSITORY

FOLDER = REPOSITORY / "tests/released/format_1"
FORMATS_OF_VERSION_1 = ["tfrecord", "ofrecord", "lance", "hdf5", "index", "parquet", "webdataset", "coco", "yolo"]
# Split, source id, the pixels' shape, and each box's label, class index, crowd flag and corners.
ITEMS = {
    "a.jpg": ("train", 11, (40, 80, 3), [(3, 0, False, [10, 5, 40, 25]), (9, 1, True, [40, 10, 80, 30])]),
    "b.png": ("train", 12, (40, 80, 3), [(9, 1, False, [0, 0, 80, 40])]),
    "d.jpg": ("train", 14, (40, 80, 3), []),
    "猫 c.jpg": ("val", 13, (80, 40, 3), [(3, 0, False, [5, 10, 25, 40])]),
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
    columns = "labels", "class_index", "crowd", "boxes"
    found = {
        item.filename: (
            item.split,
            item.source_id,
            item.image.shape,
            list(zip(*(getattr(item, name).tolist() for name in columns), strict=True)),
        )
        for item in opened
    }
    assert (found, opened.labels, opened[3].filename) == (ITEMS, {"cat": 3, "狗": 9}, "猫 c.jpg")


def test_it_verifies(dataset):
    verdict = verify(str(dataset))
    assert (verdict.problems, verdict.files) == ([], sum(path.is_file() for path in dataset.rglob("*")) - 1)


def test_a_newer_version_is_neither_read_nor_replaced(workspace):
    shutil.copytree(FOLDER / "dataset", workspace.out)
    manifest = workspace.out / "manifest.json"
    manifest.write_bytes(manifest.read_bytes().replace(b'"format_version": 1', b'"format_version": 2'))
    workspace.labelled("a")
    for attempt in (lambda: boxwright.open(workspace.out), lambda: verify(str(workspace.out)), workspace.build):
        with pytest.raises(boxwright.DataError, match=r"format version 2.*Upgrade"):
            attempt()
