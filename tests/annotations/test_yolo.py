import pytest

from boxwright.schemas.errors import ConfigError, DataError
from tests.annotations.reading import Reading

LINE = "1 0.3 0.35 0.4 0.5\n"
CAT = ("cat", 0.1, 0.1, 0.5, 0.6)


def lay_out(workspace, *names, **contents):
    """Label files hold `LINE`; parsers never open an image."""
    for name in names:
        workspace.write(name, LINE if name.endswith(".txt") else "")
    for name, content in contents.items():
        workspace.write(name.replace("_", "."), content)


@pytest.mark.parametrize(
    ("line", "box"),
    [
        (LINE, CAT),
        ("\ufeff# drawn twice\r\n\r\n 1\t0,3  0,35 0,4 0,5 \r", CAT),
        ("1, 0.3, 0.35, 0.4, 0.5", CAT),
        ("1,0.3,0.35,0.4,0.5", CAT),
        ("1.000e+00 3e-1 .35 .4 .5", CAT),
        ("cat 0.3 0.35 0.4 0.5", CAT),
        ("1 0.3 0.35 0.4 0.5 0.93", CAT),
        ("1 0.3 0.35 0.4 0.5 17", CAT),
        ("1 0.1 0.2 0.5 0.1 0.3 0.6", CAT),
        ("1 0.3 0.35 0.4 0.5 0.9 0.9 2 0 0 0", CAT),
        ("1 0.3 0.35 0.4", "box-unreadable"),
        ("1 0.3 0.35 0.4 0.5 45.0", "box-unreadable"),
        ("owl 0.3 0.35 0.4 0.5", "box-unreadable"),
        ("2 0.3 0.35 0.4 0.5", "label-unknown"),
    ],
)
def test_lines(workspace, line, box):
    workspace.write("images/a.txt", line)
    reading = Reading(workspace, "yolo", "images", names=["dog", "cat"])
    assert reading.boxes == {"a": [box]}
    assert reading.objects["a"][0].normalized or box != CAT


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("images/classes.txt", "dog\r\ncat\r\n\r\n"),
        ("images/_darknet.labels", "dog\ncat"),
        ("images/class_names.txt", "dog\ncat"),
        ("obj.names", "0 dog\n1 cat"),
        ("data.yaml", "names: [dog, cat]"),
        ("pets.yml", "names:\n  1: cat\n  0: dog\n"),
    ],
)
def test_names_are_found_near_the_labels(workspace, name, content):
    lay_out(workspace, "images/a.jpg", "images/a.txt", "images/sky.png")
    workspace.write(name, content)
    workspace.write("args.yaml", "classes: null\nval: true\n")
    reading = Reading(workspace, "yolo", "images")
    assert (reading.boxes, reading.class_ids) == ({"a": [CAT], "sky": []}, {"dog": 1, "cat": 2})


def test_names_stay_text_and_two_lists_are_a_question(workspace):
    lay_out(workspace, "images/a.txt", one_names="x\ny", two_names="007\nno")
    with pytest.raises(ConfigError, match="names: FILE"):
        Reading(workspace, "yolo", "images")
    assert Reading(workspace, "yolo", "images", names="two.names").class_ids == {"007": 1, "no": 2}


@pytest.mark.parametrize("annotations", ["data.yaml", "labels", "."])
def test_ultralytics_with_a_stale_path(workspace, annotations):
    lay_out(workspace, "images/train/a.jpg", "labels/train/a.txt", "images/val/a.jpg", "images/train/test.jpg")
    data = "path: /old/pets\ntrain: images/train\nval: [images\\val]\ntest:\nnames: [dog, cat]"
    lay_out(workspace, "labels/train/test.txt", data_yaml=data)
    reading = Reading(workspace, "yolo", annotations)
    assert reading.boxes == {"train/a": [CAT], "train/test": [CAT], "val/a": []}
    assert reading.splits == {"train/a": "train", "train/test": "train", "val/a": "val"}


def test_roboflow(workspace):
    data = "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnames: ['dog', 'cat']"
    lay_out(workspace, "train/images/a.jpg", "train/labels/a.txt", "valid/images/b.jpg", data_yaml=data)
    reading = Reading(workspace, "yolo", "data.yaml", ".")
    assert reading.boxes == {"train/images/a": [CAT], "valid/images/b": []}
    assert reading.splits == {"train/images/a": "train", "valid/images/b": "val"}
    assert reading.notes == {
        "data.yaml names '../test/images', which is not there.",
        "valid/images has no label files, so all its images count as backgrounds.",
    }


def test_darknet_lists(workspace):
    data = "classes = 2\ntrain = data/train.txt\nvalid = data/valid.txt\nnames = data/obj.names\n"
    lay_out(workspace, "obj/a.jpg", "obj/a.txt", "obj/b.jpg", "obj/unlisted.txt", obj_data=data, obj_names="dog\ncat")
    lay_out(workspace, train_txt="data/obj/a.jpg\n", valid_txt="C:\\darknet\\data\\obj\\b.jpg\r\n")
    reading = Reading(workspace, "yolo", "obj.data", ".")
    assert reading.boxes == {"obj/a": [CAT], "obj/b": []}
    assert reading.splits == {"obj/a": "train", "obj/b": "valid"}


def test_darknets_paths_start_above_its_data_file(workspace):
    workspace.write("cfg/obj.data", "valid = data/valid.txt\nnames = data/obj.names\n")
    workspace.write("data/obj.names", "dog\ncat")
    workspace.write("data/valid.txt", "data/obj/a.jpg")
    lay_out(workspace, "data/obj/a.jpg", "data/obj/a.txt")
    reading = Reading(workspace, "yolo", "cfg/obj.data", "data/obj")
    assert (reading.boxes, reading.splits) == ({"a": [CAT]}, {"a": "valid"})


def test_lists_with_no_data_file_declare_the_splits(workspace):
    lay_out(workspace, "obj/a.jpg", "obj/a.txt", "obj/b.jpg", "obj/test.jpg", "obj/test.txt", obj_names="dog\ncat")
    lay_out(workspace, train_txt="data/obj/a.jpg\n", val_txt="data/obj/b.jpg\n")
    reading = Reading(workspace, "yolo", "obj", "obj")
    assert (reading.boxes, reading.splits) == ({"a": [CAT], "b": [], "test": [CAT]}, {"a": "train", "b": "val"})


def test_a_list_line_that_misses_its_labels_gives_no_negative(workspace):
    data, lines = "train: train.txt\nnames: [dog, cat]", "images/A.JPG\ngone/b.jpg"
    lay_out(workspace, "images/a.jpg", "labels/a.txt", "b.jpg", "b.txt", data_yaml=data, train_txt=lines)
    reading = Reading(workspace, "yolo", "data.yaml", ".")
    assert reading.boxes["images/a"] == [CAT]
    assert reading.faults["gone/b"].code == "image-missing"


def test_training_images_named_again_as_val_stay_train(workspace):
    lay_out(workspace, "images/a.jpg", "labels/a.txt", data_yaml="val: images\ntrain: images\nnames: [dog, cat]")
    assert Reading(workspace, "yolo", "data.yaml").splits == {"a": "train"}


@pytest.mark.parametrize(
    ("annotations", "others"),
    [
        ("labels/train", ["images/train/a.jpg", "images/val/b.jpg", "labels/val/b.txt"]),
        ("labels/train", ["images/a.jpg", "images/b.jpg", "labels/val/b.txt"]),
        ("labels/train/a*.txt", ["images/train/a.jpg", "images/train/b.jpg", "labels/train/b.txt"]),
    ],
)
def test_an_image_whose_labels_lie_outside_the_source_is_no_negative(workspace, annotations, others):
    lay_out(workspace, "labels/train/a.txt", *others)
    reading = Reading(workspace, "yolo", annotations, names=["dog", "cat"])
    assert list(reading.boxes.values()) == [[CAT]]
    assert reading.class_ids == {"dog": 1, "cat": 2}


def test_two_images_for_one_label_file(workspace):
    lay_out(workspace, "images/a.jpg", "images/a.png", "images/a.txt")
    annotations = Reading(workspace, "yolo", "images").annotations
    assert {each.name for each in annotations if each.fault and each.fault.code == "image-ambiguous"} == {
        "a.jpg",
        "a.png",
    }


@pytest.mark.parametrize(
    ("data", "words"), [("train: images\nnames: [cat]", "No YOLO label files"), ("names: [cat\ntrain: x", "line 2")]
)
def test_refusals(workspace, data, words):
    lay_out(workspace, "images/a.jpg", data_yaml=data)
    with pytest.raises(DataError, match=words):
        Reading(workspace, "yolo", "data.yaml")
