from collections import Counter

import pytest
from hypothesis import given, strategies as st

from boxwright.annotations.formats.yolo.clues import line_clues
from boxwright.annotations.formats.yolo.dialect import Shape, settle_dialect
from boxwright.annotations.text import UnreadableError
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
    with pytest.raises(ConfigError, match=r"names=.*one.names or --set .*two.names"):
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
        "valid/images has no label files.",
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
    annotations = Reading(workspace, "yolo", "images", names=["dog", "cat"]).annotations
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


def read_lines(workspace, lines, **options):
    """Each line gets a file of its own, so that only the whole source can tell what they mean."""
    for number, line in enumerate(lines):
        workspace.write(f"images/{number}.txt", line)
    boxes = Reading(workspace, "yolo", "images", **{"names": ["dog", "cat"], **options}).boxes
    return [box for number in range(len(lines)) for box in boxes[str(number)]]


BOX = LINE.strip()
LANDMARKS = f"{BOX} 0.2 0.2 0.4 0.2 0.3 0.35 0.22 0.5 0.38 0.5"


@pytest.mark.parametrize(
    "lines",
    [
        [f"{BOX} 0.2 0.2 1 0.4 0.4 1", f"{BOX} 0 0 0 0 0 0"],
        [f"{BOX} 0.2 0.2 2 0.4 0.4 1 0.9 7"],
        [LANDMARKS, BOX + " -1" * 10],
        [f"{BOX} 0.91 1", f"{BOX} 0.9 1"],
        [f"{BOX} 0.91 1", f"{BOX} 0.9 12", f"{BOX} 0.5"],
        ["1 0.1 0.1 0.5 0.2 0.4 0.6 0.2 0.5 0.93", "1 0.1 0.1 0.5 0.6 0.2 0.6 0.88"],
        ["1 0.1 0.1 0.5 0.2 0.4 0.6 0.93 4", "1 0.1 0.1 0.5 0.2 0.4 0.6 0.2 0.5 0.8 1"],
        ["1 0.1 0.1 0.5 0.2 0.3 0.6", f"{BOX} 0.2 0.2 2 0.4 0.4 2", f"{BOX} 0.2 0.2 1 0.4 0.4 1", BOX],
        ["1 0.3 0.1 0.5 0.3 0.3 0.6 0.1 0.4"],
    ],
    ids=[
        "hidden",
        "tracked pose",
        "landmarks",
        "id 1",
        "ids",
        "scored outlines",
        "tracked outlines",
        "mixed",
        "turned",
    ],
)
def test_all_lines_together_tell_what_follows_the_class(workspace, lines):
    assert read_lines(workspace, lines) == [CAT] * len(lines)


@pytest.mark.parametrize("ends", [("0.9 0", "0.8 1"), ("0.9 -1", "0.8 3"), ("1 0.9", "12 0.8")])
def test_a_score_and_an_id_in_either_order(workspace, ends):
    assert read_lines(workspace, [f"{BOX} {end}" for end in ends]) == [CAT] * 2


def test_a_score_before_the_box_is_not_its_centre(workspace):
    assert read_lines(workspace, ["1 0.97 0.3 0.35 0.4 0.5"]) == ["box-unreadable"]


def test_a_fifth_value_that_is_sometimes_an_angle_is_never_a_score(workspace):
    assert read_lines(workspace, [f"{BOX} 0.7", f"{BOX} 1.4"]) == ["box-unreadable"] * 2


@pytest.mark.parametrize(
    ("lines", "words", "options", "box"),
    [
        ([LANDMARKS], "shape=box .* --set sources.options.shape=outline", {"shape": "box"}, CAT),
        ([LANDMARKS], "keypoints", {"shape": "outline"}, ("cat", 0.2, 0.2, 0.4, 0.5)),
        (
            ["1 0.3 0.35 0.04 0.05 0.2 0.6 0.5 0.6 0.2 0.8 0.5 0.7"],
            "keypoints",
            {"shape": "box"},
            ("cat", 0.28, 0.325, 0.32, 0.375),
        ),
        (["1 8 4 40 24"], "pixels.*bbox_order=xyxy", {"bbox_order": "xyxy"}, ("cat", 8, 4, 40, 24)),
        (["1 0.1 0.1 0.5 0.6"] * 3, "100% of them leave.*bbox_order=xyxy", {"bbox_order": "xyxy"}, CAT),
    ],
)
def test_a_doubt_about_the_lines_names_the_option(workspace, lines, words, options, box):
    with pytest.raises(DataError, match=words):
        read_lines(workspace, lines)
    assert read_lines(workspace, lines, **options) == [box] * len(lines)


@given(st.randoms(use_true_random=True), st.integers(1, 17), st.sampled_from(["pairs", "flags", "outline"]))
def test_no_source_is_misread(random, points, kind):
    """Twenty objects anywhere in their pictures are read as what they are, or the question is asked."""
    clues = Counter()
    for _ in range(20):
        width, height = random.uniform(0.05, 0.5), random.uniform(0.05, 0.5)
        x, y = random.uniform(width / 2, 1 - width / 2), random.uniform(height / 2, 1 - height / 2)
        values = [] if kind == "outline" else [x, y, width, height]
        for _ in range(points + 2 * (kind == "outline")):
            values += x + width * random.uniform(-0.5, 0.5), y + height * random.uniform(-0.5, 0.5)
            values += [random.choice([0, 1])] * (kind == "flags")
        clues.update(line_clues(values, list(map(str, values))))
    try:
        shapes = settle_dialect(clues, {}, has_keypoints=False).shapes
    except UnreadableError:
        assert kind != "flags"
    else:
        assert shapes == {len(values): Shape.OUTLINE if kind == "outline" else Shape.BOX}


@pytest.mark.parametrize(
    ("names", "indexes", "classes"),
    [
        ("dog\n\ncat\nbird\n", [0, 2], ["dog", "cat"]),
        ("dog\n\ncat\nbird\n", [1, 2], ["cat", "bird"]),
        ("dog\r\r\ncat\r\r\nbird\r\r\n", [0, 2], ["dog", "bird"]),
        ("# my classes\ndog\ncat\n", [0, 1], ["dog", "cat"]),
        ("\ndog\ncat\n", [1, 2], ["dog", "cat"]),
    ],
)
def test_the_indexes_in_use_tell_whether_a_blank_line_counts(workspace, names, indexes, classes):
    workspace.write("images/classes.txt", names)
    boxes = read_lines(workspace, [f"{index}{BOX[1:]}" for index in indexes], names=None)
    assert [box[0] for box in boxes] == classes


def test_a_first_blank_line_that_no_index_explains_is_a_question(workspace):
    workspace.write("images/classes.txt", "\ndog\ncat\n")
    with pytest.raises(DataError, match=r"blank line.*names="):
        read_lines(workspace, [BOX], names=None)


def test_label_studios_ids_come_before_the_order_of_its_classes_file(workspace):
    workspace.write("classes.txt", "cat\ndog")
    workspace.write("notes.json", '{"categories": [{"id": 1, "name": "cat"}, {"id": 0, "name": "dog"}]}')
    assert read_lines(workspace, [BOX], names=None) == [CAT]


def test_a_data_file_that_only_counts_its_classes(workspace):
    lay_out(workspace, "images/a.jpg", "labels/a.txt", data_yaml="train: images\nnc: 3")
    reading = Reading(workspace, "yolo", "data.yaml")
    assert (reading.boxes, reading.class_ids) == ({"a": [("1", *CAT[1:])]}, {"0": 1, "1": 2, "2": 3})


def test_names_in_the_lines_need_no_list(workspace):
    assert read_lines(workspace, [f"traffic light{BOX[1:]}"], names=None) == [("traffic light", *CAT[1:])]


def test_a_folders_own_list_in_another_order_than_the_data_files_is_a_question(workspace):
    lay_out(workspace, "images/a.jpg", "labels/a.txt", data_yaml="train: images\nnames: [dog, cat]")
    workspace.write("labels/classes.txt", "cat\ndog")
    with pytest.raises(ConfigError, match="list different classes"):
        Reading(workspace, "yolo", "data.yaml")
