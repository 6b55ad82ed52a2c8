"""Real TensorFlow, Model Garden's decoder and Lance's integration read what we write."""

import importlib
import json
import random
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest

import boxwright
from boxwright.schemas.errors import ConfigError
from tests.records.samples import ODD, numbered_shards, record, write_dataset
from tests.records.shape_samples import RING, SQUARE


@pytest.fixture(scope="module")
def tf():
    return importlib.import_module("tensorflow")


@pytest.fixture(scope="module")
def model_garden(tf):
    """Its decoder, loaded past the package's own __init__, which imports the whole training stack."""
    vision = ModuleType("official.vision")
    vision.__path__ = [str(Path(importlib.import_module("official").__file__).with_name("vision"))]
    sys.modules.setdefault("official.vision", vision)
    return importlib.import_module("official.vision.dataloaders.tf_example_decoder").TfExampleDecoder()


def serialized(tf, folder, split, compression=""):
    return tf.data.TFRecordDataset(sorted(map(str, folder.glob(f"tfrecord/{split}-*.tfrecord*"))), compression)


@pytest.mark.parametrize(("compression", "suffix"), [("none", ""), ("gzip", ".gz"), ("zlib", ".zz")])
def test_tensorflow_reads_every_key(tf, sample, tmp_path, compression, suffix):
    write_dataset(tmp_path, sample.splits, ["tfrecord"], compression=compression)
    assert (tmp_path / f"tfrecord/val-00000-of-00001.tfrecord{suffix}").exists()
    records = serialized(tf, tmp_path, "train", compression.upper() if suffix else "")
    both, empty, *rest = (tf.train.Example.FromString(one.numpy()).features.feature for one in records)
    kinds = {key: feature.WhichOneof("kind") for key, feature in both.items()}
    assert {key: list(getattr(both[key], kind).value) for key, kind in kinds.items()} == {
        "image/encoded": [sample.train[0].image],
        "image/format": [b"jpeg"],
        "image/filename": [b"a.jpg"],
        "image/source": [b"farm"],
        "image/source_id": [b"11"],
        "image/key/sha256": [sample.train[0].sha256.encode()],
        "image/width": [80],
        "image/height": [40],
        "image/object/bbox/xmin": [0.125, 0.25],
        "image/object/bbox/ymin": [0.125, 0],
        "image/object/bbox/xmax": [0.5, 1],
        "image/object/bbox/ymax": [0.75, 1],
        "image/object/class/label": [4, 300],
        "image/object/class/text": [b"cat", ODD.encode()],
        "image/object/area": [750, 99.5],
        "image/object/is_crowd": [0, 1],
        "image/object/difficult": [1, 0],
        "image/object/group_of": [0, 1],
        "image/object/truncated": [1, 0],
        "image/object/occluded": [0, 1],
        "image/object/view": [b"Left", b""],
    }
    assert {key: feature.WhichOneof("kind") for key, feature in empty.items()} == kinds
    assert len(rest) == 2
    assert [int(element["source_id"]) for element in boxwright.tf_dataset(tmp_path, "train")] == [11, 0, 13, 14]


def test_model_gardens_decoder_gives_the_boxes_and_classes(tf, model_garden, sample):
    both, empty, *_ = serialized(tf, sample.out, "train").map(model_garden.decode).as_numpy_iterator()
    assert (both["image"].shape, both["source_id"]) == ((40, 80, 3), b"11")
    assert both["groundtruth_boxes"].tolist() == [[0.125, 0.125, 0.75, 0.5], [0, 0.25, 1, 1]]  # With y first.
    assert both["groundtruth_classes"].tolist() == [4, 300]
    assert both["groundtruth_is_crowd"].tolist() == [False, True]
    assert both["groundtruth_area"].tolist() == [750, 99.5]
    assert (empty["groundtruth_boxes"].shape, empty["groundtruth_classes"].shape) == ((0, 4), (0,))


def test_model_gardens_decoder_gives_the_masks(tf, model_garden, with_shapes):
    decoder = type(model_garden)(include_mask=True)
    both, empty = serialized(tf, with_shapes, "train").map(decoder.decode).as_numpy_iterator()
    assert np.array_equal(both["groundtruth_instance_masks"], [SQUARE, RING])
    assert empty["groundtruth_instance_masks"].shape == (0, 40, 80)


def test_boxes_from_a_coco_build_score_full_marks_against_the_source(tf, model_garden, workspace):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    draw, images, boxes = random.Random(0), [], []
    for number in range(12):
        width, height = draw.randrange(100, 200), draw.randrange(100, 200)
        workspace.image(f"images/{number}.jpg", (width, height))
        images.append({"id": 500 - 7 * number, "file_name": f"{number}.jpg", "width": width, "height": height})
        for _ in range(number % 4):
            bbox = [round(draw.uniform(2, 49), 2) for _ in range(4)]
            box = {"image_id": images[-1]["id"], "category_id": draw.choice((3, 90)), "bbox": bbox}
            boxes.append(box | {"id": len(boxes) + 1, "area": bbox[2] * bbox[3], "iscrowd": 0})
    categories = [{"id": 90, "name": "ant"}, {"id": 3, "name": "bee"}]
    source = workspace.write(
        "source.json", json.dumps({"info": {}, "images": images, "annotations": boxes, "categories": categories})
    )
    workspace.build(
        {"format": "coco", "annotations": "source.json", "images": "images"},
        output={"formats": ["tfrecord", "coco"], "num_shards": 3},
    )

    found = []
    for image in serialized(tf, workspace.out, "train").map(model_garden.decode).as_numpy_iterator():
        corners = image["groundtruth_boxes"] * (image["image"].shape[:2] * 2)
        for (y0, x0, y1, x1), label in zip(corners, image["groundtruth_classes"].tolist(), strict=True):
            bbox = [x0, y0, x1 - x0, y1 - y0]
            found.append({"image_id": int(image["source_id"]), "category_id": label, "bbox": bbox, "score": 1})
    assert len(found) == 18
    for truth in map(COCO, (source, workspace.out / "coco/annotations/instances_train.json")):
        evaluation = COCOeval(truth, truth.loadRes(found), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
        assert evaluation.stats[0] == pytest.approx(1)


@pytest.mark.parametrize("name", ["tfrecord", "hdf5"])
def test_the_helper_gives_the_items_of_open(sample, tmp_path, name):
    png = record(tmp_path, 5, "p.png", kind="PNG", mode="LA", size=(33, 77))
    write_dataset(tmp_path, {"train": [sample.train, [png]], "val": []}, [name])
    elements = boxwright.tf_dataset(tmp_path, "train")
    assert len(elements) == 5
    assert [elements.element_spec[key].shape.as_list() for key in ("image", "boxes")] == [[None, None, 3], [None, 4]]
    for element, item in zip(elements.as_numpy_iterator(), boxwright.open(tmp_path), strict=True):
        assert element.pop("filename").decode() == item.filename
        assert set(element) == {"image", "boxes", "labels", "class_index", "area", "crowd", "difficult", "source_id"}
        for key, value in element.items():
            np.testing.assert_array_equal(value, getattr(item, key), key, strict=True)
    assert list(boxwright.tf_dataset(tmp_path, "val")) == []


def test_the_helper_reads_an_object_store(sample, s3_bucket):
    write_dataset(s3_bucket, sample.splits, ["tfrecord"])
    assert [int(element["source_id"]) for element in boxwright.tf_dataset(s3_bucket, "train")] == [11, 0, 13, 14]


def test_the_helper_stops_at_a_rebuild(tf, tmp_path):
    write_dataset(tmp_path / "out", numbered_shards(tmp_path, [2]), ["tfrecord"])
    elements = boxwright.tf_dataset(tmp_path / "out")
    write_dataset(tmp_path / "out", numbered_shards(tmp_path, [2], first=50), ["tfrecord"])
    with pytest.raises(tf.errors.OpError, match="was rebuilt"):
        next(iter(elements))


def test_lance_tensorflow_batches_every_column_and_deals_fragments_to_ranks(sample):
    from lance_tensorflow import from_lance, lance_fragments

    path = str(sample.out / "lance")

    def batches(rank, size):
        fragments, signature = lance_fragments(path).shard(2, rank), boxwright.lance_signature()
        return from_lance(
            path, filter="split = 'train'", fragments=fragments, batch_size=size, output_signature=signature
        )

    (first,), (second,) = batches(0, 8), batches(1, 8)
    assert (first["source_id"].numpy().tolist(), second["source_id"].numpy().tolist()) == ([11, 0], [13, 14])
    assert first["image"].numpy().tolist() == [one.image for one in sample.train[:2]]
    assert (first["xmax"].to_list(), first["crowd"].to_list()) == ([[0.5, 1], []], [[False, True], []])
    assert [batch["label"].to_list() for batch in batches(1, 1)] == [[[]], [[300]]]  # A batch with no box at all.
    with pytest.raises(ConfigError, match="Did you mean 'label'"):
        boxwright.lance_signature(["labels"])
