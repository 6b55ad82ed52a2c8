"""Each format as its own ecosystem's reader sees it. TensorFlow's readers are in test_tensorflow.py."""

import hashlib
import json

import numpy as np
import pytest
import yaml

from boxwright.imaging.pictures import open_picture
from boxwright.records.containers.framing import OFRECORD, TFRECORD
from boxwright.records.containers.messages import decode_example, decode_ofrecord
from tests.records.samples import ODD, record, write_dataset
from tests.records.shape_samples import BOXES, RING, SQUARE


def test_the_offsets_lead_to_each_tfrecord(sample):
    shard = (sample.out / "tfrecord/train-00001-of-00002.tfrecord").read_bytes()
    first = int.from_bytes(shard[:8], "little") + 16
    assert (
        sample.out / "tfrecord/train-00001-of-00002.idx"
    ).read_text() == f"0 {first}\n{first} {len(shard) - first}\n"
    assert decode_example(TFRECORD.unframe(shard[first:], "", 0))["image/source_id"] == ("bytes", [b"14"])


def test_ofrecord_parts_are_named_as_asked_and_hold_only_rgb_jpeg(tmp_path):
    rgb, gray = record(tmp_path, 1, "rgb", ()), record(tmp_path, 2, "gray", mode="L")
    png = record(tmp_path, 3, "png", kind="PNG", mode="P")
    naming = {"part_name_prefix": "p", "part_name_suffix_length": 3}
    manifest = write_dataset(tmp_path, {"train": [[rgb, gray], [png]]}, ["ofrecord"], options={"ofrecord": naming})
    assert manifest.formats["ofrecord"] == naming | {
        "patterns": {"train": "train/p*"},
        "splits": {"train": {"data_part_num": 2, "records": 3, "max_boxes": 1}},
    }
    parts = sorted((tmp_path / "ofrecord/train").iterdir())
    assert [part.name for part in parts] == ["p000", "p001"]
    stored = []
    for part in parts:
        with part.open("rb") as file:
            stored += [decode_ofrecord(payload) for _, payload in OFRECORD.stream(file, "")]
    assert [features["image/object/count"] for features in stored] == [("int64", [0]), ("int64", [1]), ("int64", [1])]
    assert stored[0]["image/encoded"][1] == [rgb.image]
    for features, original in zip(stored, (rgb, gray, png), strict=True):
        (image,) = features["image/encoded"][1]
        picture = open_picture(image)
        assert (picture.format, picture.mode, features["image/format"][1]) == ("JPEG", "RGB", [b"jpeg"])
        assert features["image/key/sha256"][1] == [hashlib.sha256(image).hexdigest().encode()]
        assert np.abs(np.asarray(picture, int) - open_picture(original.image).convert("RGB")).mean() < 4


def test_pylance_selects_columns_and_filters_by_split(sample):
    import lance

    dataset = lance.dataset(sample.out / "lance")
    dataset.validate()
    assert (dataset.version, dataset.data_storage_version) == (1, "2.1")
    assert [(part.fragment_id, part.count_rows()) for part in dataset.get_fragments()] == [(0, 2), (1, 2), (2, 1)]
    assert sample.manifest.formats["lance"]["fragments"] == {"train": [0, 1], "val": [2]}
    assert dataset.to_table(columns=["image", "xmax", "class_name"], filter="split = 'train'").to_pydict() == {
        "image": [one.image for one in sample.train],
        "xmax": [[0.5, 1.0], [], [], [1.0]],
        "class_name": [["cat", ODD], [], [], [ODD]],
    }
    assert json.loads(dataset.schema.metadata[b"classes"]) == ["cat", "007", ODD]


def test_pylance_goes_on_from_our_commit(sample, tmp_path):
    import lance

    write_dataset(tmp_path, sample.splits, ["lance"])
    lance.dataset(tmp_path / "lance").delete("source_id = 11")
    dataset = lance.dataset(tmp_path / "lance")
    assert (dataset.count_rows(), [version["version"] for version in dataset.versions()]) == (4, [1, 2])


def test_h5py_finds_an_image_and_its_boxes(sample):
    import h5py

    with h5py.File(sample.out / "hdf5/train-00001-of-00002.h5") as file:
        assert file["image_bytes"][slice(*file["image_offsets"][1:3])].tobytes() == sample.train[3].image
        assert file["box_offsets"][:].tolist() == [0, 0, 1]
        assert [file[name][0] for name in ("xmin", "ymin", "xmax", "ymax", "label")] == [0.25, 0, 1, 1, 300]
        assert json.loads(file.attrs["classes"])[file["class_index"][0]] == ODD
        assert file["filename"].asstr()[:].tolist() == ["a.jpg", "../猫.1.png"]


@pytest.mark.parametrize("streaming", [False, True])
def test_datasets_opens_the_parquet_folder_as_images_with_class_names(sample, tmp_path, streaming):
    import datasets

    splits = datasets.load_dataset(str(sample.out / "parquet"), cache_dir=str(tmp_path), streaming=streaming)
    assert {name: [row["image_id"] for row in rows] for name, rows in splits.items()} == {
        "train": [11, 0, 13, 14],
        "val": [1 << 24],
    }
    both, empty, *_ = splits["train"]
    assert np.array_equal(both["image"], open_picture(sample.train[0].image))
    assert (both["objects"]["bbox"], empty["objects"]["bbox"]) == ([[10, 5, 30, 25], [20, 0, 60, 40]], [])
    assert splits["train"].features["objects"]["category"].feature.int2str(both["objects"]["category"]) == ["cat", ODD]


def test_webdataset_pairs_each_image_with_its_row(sample):
    import webdataset

    shards = str(sample.out / "webdataset/train-{00000..00001}-of-00002.tar")
    pairs = list(webdataset.WebDataset(shards, shardshuffle=False).decode("rgb8").to_tuple("jpg;png", "json"))
    assert [row["source_id"] for _, row in pairs] == [11, 0, 13, 14]
    image, row = pairs[0]
    assert np.array_equal(image, open_picture(sample.train[0].image))
    assert (row["xmin"], row["ymax"], row["label"], row["class_index"]) == ([0.125, 0.25], [0.75, 1], [4, 300], [0, 2])


def test_pycocotools_reads_the_ground_truth(sample):
    from pycocotools.coco import COCO

    truth = COCO(sample.out / "coco/annotations/instances_train.json")
    assert {category["id"]: category["name"] for category in truth.cats.values()} == {4: "cat", 7: "007", 300: ODD}
    assert [each.pop("segmentation") for each in truth.anns.values()] == [[], [], []]
    assert list(truth.anns.values()) == [
        {"id": 1, "image_id": 11, "category_id": 4, "bbox": [10, 5, 30, 25], "area": 750, "iscrowd": 0},
        {"id": 2, "image_id": 11, "category_id": 300, "bbox": [20, 0, 60, 40], "area": 99.5, "iscrowd": 1},
        {"id": 3, "image_id": 14, "category_id": 300, "bbox": [20, 0, 60, 40], "area": 99.5, "iscrowd": 1},
    ]
    for one in sample.train:
        assert (sample.out / "coco/images/train" / truth.imgs[one.source_id]["file_name"]).read_bytes() == one.image
    assert len(truth.loadRes([{"image_id": 11, "category_id": 4, "bbox": [1, 1, 2, 2], "score": 1}]).anns) == 1


def test_yolo_has_a_label_file_for_every_image(sample):
    folder = sample.out / "yolo"
    data = yaml.safe_load((folder / "data.yaml").read_bytes())
    assert data == {"train": "images/train", "val": "images/val", "names": {0: "cat", 1: "007", 2: ODD}}
    assert {path.name: path.read_text() for path in (folder / "labels/train").iterdir()} == {
        "000000000011.txt": "0 0.3125 0.4375 0.375 0.625\n2 0.625 0.5 0.75 1\n",
        "000000000000.txt": "",
        "000000000013.txt": "",
        "000000000014.txt": "2 0.625 0.5 0.75 1\n",
    }
    assert (folder / "images/train/000000000014.jpg").read_bytes() == sample.train[3].image


def test_a_split_cannot_become_a_setting_in_yolos_data_file(tmp_path):
    splits = {name: [[record(tmp_path, number, "a")]] for number, name in enumerate(("train", "download", "path"))}
    write_dataset(tmp_path, splits, ["yolo"])
    assert list(yaml.safe_load((tmp_path / "yolo/data.yaml").read_bytes())) == ["train", "names"]


def assert_shape_columns(columns, end_to_end=False):
    """Takes the columns of the first image in `with_shapes`."""
    from pycocotools import mask

    numbers = {
        "keypoint_x": [[0.25, 0], [0, 1]],
        "keypoint_y": [[0.5, 0], [0, 0.25]],
        "keypoint_visibility": [[2, 0], [0, 1]],
        "corners_x": [[0.125, 0.25, 0.5, 0.375], [0.25, 1.25, 1.25, 0.25]],
        "corners_y": [[0.5, 0.125, 0.375, 0.75], [0, 0, 1, 1]],
    }
    for name, (first, second) in numbers.items():
        assert np.array_equal(columns[name], first + second if end_to_end else [first, second]), name
    polygons, runs = map(json.loads, columns["segmentation"])
    assert np.array_equal(mask.decode(mask.merge(mask.frPyObjects(polygons, 40, 80))), SQUARE)
    assert np.array_equal(mask.decode(runs), RING)
    assert list(map(json.loads, columns["attributes"])) == [BOXES[0].attributes, {}]


def test_datasets_reads_the_shapes(with_shapes, tmp_path):
    import datasets

    both, empty = datasets.load_dataset(str(with_shapes / "parquet"), cache_dir=str(tmp_path), split="train")
    assert_shape_columns(both["objects"])
    assert not any(empty["objects"].values())


def test_pylance_reads_the_shapes(with_shapes):
    import lance

    both, empty = lance.dataset(with_shapes / "lance").to_table().to_pylist()
    assert_shape_columns(both, end_to_end=True)
    assert empty["segmentation"] == empty["keypoint_x"] == []


def test_h5py_reads_the_shapes(with_shapes):
    import h5py

    with h5py.File(with_shapes / "hdf5/train-00000-of-00002.h5") as both:
        assert_shape_columns({name: column[:] for name, column in both.items()})
    with h5py.File(with_shapes / "hdf5/train-00001-of-00002.h5") as empty:
        assert (empty["keypoint_x"].shape, empty["corners_y"].shape) == ((0, 2), (0, 4))
