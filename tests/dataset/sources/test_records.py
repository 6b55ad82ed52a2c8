"""TFRecord and OFRecord files of other tools, as a source."""

import gzip
import zlib

import numpy as np
import pytest
from PIL import Image

import boxwright
from boxwright.schemas.errors import DataError
from boxwright.schemas.findings import Code
from tests.annotations.reading import Reading
from tests.dataset.sources.writing import example, photo, tfrecord
from tests.foreign import framed
from tests.workspace import CAT, DOG, encoded

LENIENT = "--set", "validation.max_rejected=1"
MAP = 'item { id: 3 name: "/m/1" display_name: "cat" } item { id: 5 name: "bird" } item { id: 7 name: "dog" }'


def read(workspace, *examples, **options):
    workspace.write("set/a.record", tfrecord(*examples))
    return Reading(workspace, "records", "set", "set", **options)


def test_what_tensorflow_writes(workspace):
    import tensorflow as tf

    def feature(kind, values):
        lists = {"bytes": tf.train.BytesList, "float": tf.train.FloatList, "int64": tf.train.Int64List}
        return tf.train.Feature(**{f"{kind}_list": lists[kind](value=values)})

    (workspace.root / "set").mkdir()
    for name, compression, image in (("train.record", "", "a.jpg"), ("val.record", "GZIP", "b.jpg")):
        features = {key: feature(*value) for key, value in example(image, [CAT, DOG]).items()}
        with tf.io.TFRecordWriter(str(workspace.root / "set" / name), compression) as writer:
            writer.write(tf.train.Example(features=tf.train.Features(feature=features)).SerializeToString())
    workspace.command("build", "set", "-o", "out")
    assert workspace.boxes() == {"a.jpg": [CAT, DOG], "b.jpg": [CAT, DOG]}
    found = [(item.split, item.encoded, item.labels.tolist()) for item in workspace.items().values()]
    assert found == [("train", photo("a.jpg"), [3, 7]), ("val", photo("b.jpg"), [3, 7])]
    assert workspace.findings() == []


@pytest.mark.parametrize(
    ("path", "container", "pack", "split"),
    [
        ("test.record", "tfrecord", bytes, "test"),
        ("coco_val.tfrecord-00000-of-00001", "tfrecord", bytes, "val"),
        ("validation-00000-of-00001", "tfrecord", gzip.compress, "val"),
        ("valid/cells.tfrecord.zz", "tfrecord", zlib.compress, "val"),
        ("test/part-0", "ofrecord", bytes, "test"),
        ("fold2-00000-of-00001.tfrecord", "tfrecord", bytes, "fold2"),
    ],
)
def test_names_of_files(workspace, path, container, pack, split):
    workspace.write(f"set/{path}", pack(framed(container, [example("a.jpg")])))
    workspace.command("build", "set", "-o", "out")
    (item,) = workspace.items().values()
    assert (item.split, item.encoded, item.boxes.tolist()) == (split, photo("a.jpg"), [[8, 4, 40, 24]])


@pytest.mark.parametrize("given", ["set/data.bin", "set/da*", "set/*.bin"])
def test_a_file_of_any_name_can_be_given(workspace, given):
    workspace.write("set/data.bin", tfrecord(example("a.jpg")))
    workspace.write("set/data.idx", "0 2000")
    workspace.build({"annotations": given})
    assert (workspace.boxes(), workspace.findings()) == ({"a.jpg": [CAT]}, [])


def test_other_annotations_come_first(workspace):
    workspace.labelled("a")
    workspace.write("train.record", tfrecord(example("b.jpg")))
    workspace.command("build", ".", "-o", "out")
    assert list(workspace.boxes()) == ["a.jpg"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("results.json", '[{"image_id": 1, "category_id": 3, "bbox": [8, 4, 32, 20], "score": 0.5}]'),
        ("sample_submission.csv", "id,p,q,r,s\na.jpg,8,4,32,20\n"),
    ],
)
def test_a_models_results_do_not_come_first(workspace, name, text):
    workspace.write("set/a.record", tfrecord(example("a.jpg", [DOG])))
    workspace.write(f"set/{name}", text)
    assert name in workspace.command("build", "set", "-o", "out")
    assert workspace.boxes() == {"a.jpg": [DOG]}


def test_an_earlier_output_in_the_folder_is_not_read(workspace):
    workspace.write("set/train.record", tfrecord(example("a.jpg")))
    workspace.command("build", "set", "-o", "set/first", "--to", "tfrecord,parquet")
    workspace.command("build", "set", "-o", "out")
    assert (len(boxwright.open(workspace.out)), workspace.findings()) == (1, [])


def test_records_of_one_name_stay_apart_and_take_no_loose_file(workspace):
    workspace.write("set/train.record", tfrecord(example("1.jpg", seed="a"), example("1.jpg", [DOG], seed="b")))
    workspace.write("set/test.record", tfrecord(example("1.jpg", seed="c"), example("", seed="d")))
    workspace.image("set/1.jpg")
    said = workspace.command("build", "set", "-o", "out", "--set", "validation.policy.image-unannotated=negative")
    found = {(item.source, item.filename): (item.encoded, len(item.boxes)) for item in boxwright.open(workspace.out)}
    assert found == {
        ("set/train.record#0", "1.jpg"): (photo("a"), 1),
        ("set/train.record#1", "1.jpg"): (photo("b"), 1),
        ("set/test.record", "1.jpg"): (photo("c"), 1),
        ("set", "test.record#1"): (photo("d"), 1),
    }
    assert "share a file name" in said


def test_a_record_stays_apart_from_another_sources_image(workspace):
    workspace.labelled("a", [DOG])
    workspace.write("images/x.record", tfrecord(example("a.jpg")))
    records = {"annotations": "images/x.record"}
    workspace.build({"annotations": "annotations", "images": "images"}, records, records)
    sources = sorted((item.source, len(item.boxes)) for item in boxwright.open(workspace.out))
    assert sources == [("images", 1), ("images/x.record#0@1", 1), ("images/x.record#0@2", 1)]


def test_ids_take_their_names_from_a_label_map(workspace):
    nameless = example("a.jpg", [CAT, DOG], object__class__text=None)
    reading = read(workspace, nameless)
    assert [box[0] for box in reading.boxes["a"]] == ["3", "7"]
    assert "--set sources.options.label_map=" in reading.notes.pop()

    workspace.write("set/cells_label_map.pbtxt", MAP)
    reading = read(workspace, nameless, example("b.jpg", object__class__text=None, object__class__label=("int64", [4])))
    assert reading.boxes == {"a": [("cat", 0.1, 0.1, 0.5, 0.6), ("dog", 0.4, 0.4, 0.9, 0.9)], "b": [Code.LABEL_UNKNOWN]}
    assert reading.class_ids == {"cat": 3, "bird": 5, "dog": 7}

    other = workspace.write("set/other.pbtxt", 'item { id: 3 name: "puma" } item { id: 7 name: "wolf" }')
    with pytest.raises(DataError, match=r"label_map=\S+/other.pbtxt"):
        read(workspace, nameless)
    assert [box[0] for box in read(workspace, nameless, label_map=str(other)).boxes["a"]] == ["puma", "wolf"]


def test_text_comes_before_a_label_map_that_differs(workspace):
    workspace.write("set/label_map.pbtxt", 'item { id: 3 name: "puma" }')
    reading = read(workspace, example("a.jpg"))
    assert (reading.boxes["a"][0][0], reading.class_ids) == ("cat", {"cat": 3})
    assert "was not used" in reading.notes.pop()


def test_tensorflow_datasets(workspace):
    workspace.write("set/objects-label.labels.txt", "cat\ndog\n")
    features = {
        "image": ("bytes", [photo("a")]),
        "image/filename": ("bytes", [b"a.jpg"]),
        "objects/bbox": ("float", [0.25, 0.125, 0.75, 0.5]),
        "objects/label": ("int64", [1]),
        "objects/is_difficult": ("int64", [1]),
    }
    workspace.write("set/voc-test.tfrecord-00000-of-00001", tfrecord(features))
    workspace.command("build", "set", "-o", "out")
    assert workspace.boxes() == {"a.jpg": [("dog", 10, 10, 40, 30)]}
    assert (workspace.items()["a.jpg"].difficult, boxwright.open(workspace.out).labels) == ([1], {"cat": 1, "dog": 2})


def test_shapes_and_flags(workspace):
    bitmap = np.pad(np.full((20, 32), 255, np.uint8), ((4, 16), (8, 40)))
    shapes = {
        "object__keypoint__x": ("float", [0.25, float("nan")]),
        "object__keypoint__y": ("float", [0.5, float("nan")]),
        "object__keypoint__text": ("bytes", [b"nose", b"tail"]),
        "object__attribute__age": ("int64", [3]),
        "object__is_crowd": ("int64", [1]),
        "object__area": ("float", [500]),
    }
    masks = ("bytes", [encoded(Image.fromarray(bitmap), "PNG")]), ("float", (bitmap / 255).ravel().tolist())
    examples = (example(f"{number}.jpg", object__mask=mask, **shapes) for number, mask in enumerate(masks))
    workspace.write("set/a.record", tfrecord(*examples))
    assert "--include masks,keypoints,attributes" in workspace.command("build", "set", "-o", "out")
    workspace.command("build", "set", "-o", "out", "--include", "masks,keypoints,attributes")
    assert len(workspace.items()) == 2
    for item in workspace.items().values():
        assert (item.masks == [bitmap / 255]).all()
        assert item.keypoints.tolist() == [[[20, 20, 2], [0, 0, 0]]]
        assert (item.attributes, item.crowd, item.area) == ([{"age": 3}], [True], [500])


@pytest.mark.parametrize(
    ("changes", "code", "words"),
    [
        ({"object__bbox__xmax": ("float", [0.5, 0.6])}, "annotation-unreadable", "have 1, 1, 2 and 1 values"),
        ({"object__bbox__xmax": ("bytes", [b"0.5"])}, "annotation-unreadable", "holds bytes"),
        ({"object__class__label": ("int64", [3, 7])}, "annotation-unreadable", "2 values for 1 box"),
        ({"encoded": None}, "image-missing", "has no image"),
        ({"encoded": ("bytes", [photo("x")[:400]])}, "image-corrupt", ""),
        ({"width": ("int64", [99])}, "size-mismatch", "99 × 40"),
        ({"object__bbox__xmax": ("float", [40])}, "box-unreadable", "--set sources.options.normalized=false"),
        ({"object__class__label": None, "object__class__text": None}, "box-unreadable", "no class"),
        ({"object__mask": ("bytes", [b"\x89PNG\r\n\x1a\n"])}, "mask-unreadable", "not a sound PNG"),
        ({"object__keypoint__x": ("float", [0.2])}, "keypoints-unreadable", "has 1 value"),
    ],
)
def test_a_faulty_record_is_a_finding_with_its_offset(workspace, changes, code, words):
    first = tfrecord(example("a.jpg", []))
    workspace.write("set/x.record", first + tfrecord(example("b.jpg", **changes)))
    workspace.image("set/elsewhere/b.jpg")
    include = {"mask": ["--include", "masks"], "keypoints": ["--include", "keypoints"]}.get(code.split("-")[0], [])
    workspace.command("build", "set/x.record", "-o", "out", *LENIENT, *include)
    (found,) = workspace.findings()
    assert (found["code"], found["image"], found["annotation"], found["at"]) == (code, "b.jpg", "x.record", len(first))
    assert words in found["message"]
    assert workspace.boxes() == {"a.jpg": []}


def test_pixels_are_read_on_request(workspace):
    corners = {
        f"object__bbox__{key}": ("int64", [n]) for key, n in zip(("xmin", "ymin", "xmax", "ymax"), CAT[1:], strict=True)
    }
    workspace.write("a.record", tfrecord(example("a.jpg", **corners)))
    workspace.command("build", "a.record", "-o", "out", "--set", "sources.options.normalized=false")
    assert workspace.boxes() == {"a.jpg": [CAT]}


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 0x40]) + data[at + 1 :]


@pytest.mark.parametrize(
    ("container", "damage", "left", "words"),
    [
        ("tfrecord", lambda data, at: flipped(data, at + 300), "ac", "does not match its checksum"),
        ("tfrecord", lambda data, at: flipped(data, at + 1), "ac", "the next record starts"),
        ("tfrecord", lambda data, at: data[: at + 300], "a", "ends inside the record"),
        ("tfrecord", lambda data, at: gzip.compress(flipped(data, at + 300)), "ac", "does not match its checksum"),
        ("tfrecord", lambda data, at: gzip.compress(data, 0)[: at + 300], "a", "cut short"),
        ("ofrecord", lambda data, at: flipped(data, at + 6), "a", "nothing after it can be read"),
    ],
)
def test_damage_costs_as_few_records_as_it_can(workspace, container, damage, left, words):
    frames = [framed(container, [example(f"{stem}.jpg")]) for stem in "abc"]
    workspace.write("set/x.record", damage(b"".join(frames), at := len(frames[0])))
    said = workspace.command("build", "set", "-o", "out", *LENIENT)
    assert {name: item.encoded for name, item in workspace.items().items()} == {
        f"{s}.jpg": photo(f"{s}.jpg") for s in left
    }
    (found,) = workspace.findings()
    assert (found["code"], found["annotation"], found["at"]) == ("annotation-unreadable", "set/x.record", at)
    assert f"offset {at}" in found["message"]
    assert words in found["message"]
    assert ("The rest is lost" in said) == (left == "a")


def test_a_damaged_start_is_passed(workspace):
    workspace.write("set/a.record", flipped(tfrecord(example("a.jpg"), example("b.jpg")), 1))
    reading = Reading(workspace, "records", "set", "set")
    assert [(each.name, bool(each.fault)) for each in reading.annotations] == [("a.record#0", True), ("b.jpg", False)]


def test_missing_and_empty_shards_are_named(workspace):
    workspace.write("set/train-00000-of-00003", tfrecord(example("a.jpg")))
    workspace.write("set/train-00002-of-00003", b"")
    notes = Reading(workspace, "records", "set", "set").notes
    assert notes == {"Only 2 of the 3 shards of 'train' are there.", "'train-00002-of-00003' is empty."}


def test_a_training_folder_of_the_object_detection_api(workspace):
    workspace.write("set/coco_train.record-00000-of-00001", tfrecord(example("a.jpg")))
    workspace.write("set/coco_testdev.record-00000-of-00001", tfrecord(example("b.jpg", [])))
    workspace.write("set/training/model.ckpt-5.data-00000-of-00001", bytes(range(256)))
    workspace.command("build", "set", "-o", "out")
    assert workspace.boxes() == {"a.jpg": [CAT]}
    assert workspace.codes() == [("split-unlabelled", "skip", "b.jpg")]


def test_a_file_with_no_labels_gives_no_negatives(workspace):
    bare = {key: value for key, value in example("b.jpg").items() if "object" not in key}
    assert read(workspace, bare, example("a.jpg")).faults == {}
    assert read(workspace, bare).faults["b"].code is Code.SPLIT_UNLABELLED
    assert read(workspace, example("b.jpg", [])).faults == {}
    assert read(workspace, example("b.jpg", []), split="test").faults["b"].code is Code.SPLIT_UNLABELLED
