"""Shapes come back from every format, through every reader."""

import h5py
import numpy as np
import pytest
from msgspec.structs import replace

import boxwright
from boxwright import Keypoints, Mask, mask_from_bitmap
from boxwright.dataset.diff import compare
from tests.records.samples import ALL_FORMATS, record, write_dataset
from tests.records.shape_samples import BOXES, CORNERS, KEYPOINTS, RING, SHAPES, SQUARE, write


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write(tmp_path_factory.mktemp("shapes"))


@pytest.mark.parametrize("format", ALL_FORMATS)
def test_open_and_the_loader_give_them(folder, format):
    ((item, none),) = boxwright.Loader(boxwright.open(folder, format=format), batch_size=2, shuffle=False)
    assert item.masks.dtype == np.uint8
    assert np.array_equal(item.masks, [SQUARE, RING])
    assert item.keypoints.tolist() == KEYPOINTS
    assert item.corners.tolist() == CORNERS
    assert repr(item.attributes) == repr([BOXES[0].attributes, {}])  # 4.0 is not 4, and True is not 1.
    assert [none.masks.shape, none.keypoints.shape, none.corners.shape] == [(0, 40, 80), (0, 2, 3), (0, 4, 2)]
    assert none.attributes == []


@pytest.mark.parametrize("format", ["tfrecord", "parquet"])
def test_tensorflow_gives_them(folder, format):
    element, none = boxwright.tf_dataset(folder, format=format).as_numpy_iterator()
    assert np.array_equal(element["masks"], [SQUARE, RING])
    assert element["keypoints"].tolist() == KEYPOINTS
    assert element["corners"].tolist() == CORNERS
    assert element["attributes"].tolist() == ['{"age":3,"kg":4.0,"name":"no: \\"犬\\"","tame":true}'.encode(), b"{}"]
    assert [none[key].shape for key in ("masks", "keypoints", "corners")] == [(0, 40, 80), (0, 2, 3), (0, 4, 2)]


def test_a_dataset_of_boxes_has_none(tmp_path):
    write_dataset(tmp_path / "out", {"train": [[record(tmp_path, 1, "a.jpg")]]}, ["tfrecord"])
    (item,) = boxwright.open(tmp_path / "out")
    assert [item.masks, item.keypoints, item.corners, item.attributes] == [None] * 4


@pytest.mark.parametrize(
    ("change", "relabelled"),
    [
        ({}, 0),
        ({"mask": mask_from_bitmap(SQUARE)}, 0),
        ({"mask": Mask.from_polygons([[10, 5, 40, 5, 40, 30]])}, 1),
        ({"keypoints": Keypoints((0.25, 0.5, 1, 0, 0, 0))}, 1),
        ({"corners": (0.125, 0.375, 0.375, 0.125, 0.5, 0.5, 0.25, 0.75)}, 1),
        ({"attributes": {"age": 4}}, 1),
    ],
)
def test_diff_sees_a_changed_shape(tmp_path, change, relabelled):
    before = write(tmp_path / "before", formats=["tfrecord"])
    after = write(tmp_path / "after", (replace(BOXES[0], **change), BOXES[1]), ["lance"])
    assert len(compare(str(before), str(after)).relabelled) == relabelled


def test_diff_takes_keypoints_by_their_names(tmp_path):
    before = write(tmp_path / "before", formats=["tfrecord"])
    swapped = replace(SHAPES, keypoint_names=SHAPES.keypoint_names | {"cat": ("tail", "nose")})
    renamed = write(tmp_path / "renamed", formats=["tfrecord"], shapes=swapped)
    reordered = replace(BOXES[0], keypoints=Keypoints((0, 0, 0, 0.25, 0.5, 2)))
    same = write(tmp_path / "same", (reordered, BOXES[1]), ["tfrecord"], swapped)
    assert [len(compare(str(before), str(after)).relabelled) for after in (renamed, same)] == [1, 0]


@pytest.mark.parametrize("damaged", ['{"size":[40,80],"counts":"5"}', '{"size":[1,5],"counts":"5"}', "[[1,2,3]]"])
def test_a_damaged_mask_in_a_shard_is_an_error(tmp_path, damaged):
    out = write(tmp_path, formats=["hdf5"])
    with h5py.File(min(out.glob("hdf5/*")), "r+") as shard:
        shard["segmentation"][0] = damaged
    with pytest.raises(boxwright.DataError, match=r"a (mask|polygon)"):
        list(boxwright.open(out))
