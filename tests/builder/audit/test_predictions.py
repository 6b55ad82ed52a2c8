"""Predictions are read as they were meant, or refused with the place, the value and a remedy."""

import json

import pytest

from boxwright.schemas.errors import ConfigError, DataError
from tests.audits import IDS, fitted, make_table, result, results, scattered

CAT, OWL = ("cat", 20, 10, 120, 60), ("owl", 150, 50, 190, 90)
TWO = make_table({"day/a.jpg": [CAT], "b.jpg": [OWL]})
OWL_LINE = "2 0.85 0.7 0.2 0.4 0.9"
IMAGES = scattered()
MANY = make_table(IMAGES)


def rows(found):
    return list(zip(found.image, found.label, found.corners.round(4).tolist(), found.score, strict=True))


def with_boxes(change):
    return [entry | {"bbox": change(*entry["bbox"])} for entry in results(IMAGES)]


@pytest.mark.parametrize(
    "content",
    [
        [result(2, OWL)],
        [result("2", OWL) | {"category_id": "5", "score": "0.9"}],
        [result(2.0, OWL) | {"category_id": 5.0}],
        json.dumps([result(2, OWL)]).encode("utf-8-sig"),
        json.dumps([result(2, OWL)], indent=1).encode("utf-16"),
        # Ultralytics counts the classes from 1, and in older releases from 0.
        [result(2, OWL) | {"file_name": "000000000002.jpg", "category_id": 3}],
        [result("b", OWL) | {"file_name": "b.jpg", "category_id": 3}],
        [result("b", OWL) | {"category_id": 2}],
        [{"image_id": 2, "category_id": 5, "score": 0.9, "poly": [150, 70, 170, 50, 190, 70, 170, 90]}],
        {"000000000002.txt": OWL_LINE},
        {"labels/b.txt": OWL_LINE, "notes.txt": "ran on Monday"},
        {"B.TXT": f"\r\n{OWL_LINE}\r\n".encode("utf-16"), "classes.txt": "cat", "._b.txt": b"\0\5"},
        {"b.txt": OWL_LINE, "day_a.txt": ""},
        {"b.txt": "2 0.75 0.7 0.85 0.5 0.95 0.7 0.85 0.9 0.9"},
        {"predictions.json": json.dumps([result(2, OWL)])},
    ],
)
def test_every_spelling_gives_the_same_prediction(tmp_path, content):
    assert rows(fitted(tmp_path, TWO, content)) == [(1, 2, [150, 50, 190, 90], 0.9)]


def test_keypoints_are_not_read_as_an_outline(tmp_path):
    found = fitted(tmp_path, TWO, {"b.txt": "2 0.85 0.7 0.2 0.4 0.8 0.6 1 0.9 0.6 1 0.9"}, keypoints=2)
    assert rows(found) == [(1, 2, [150, 50, 190, 90], 0.9)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([], r"results.json: It holds no predictions"),
        (b"", r"results.json: The file is empty"),
        (b'[{"image_id": 1,\n', r"results.json, line 2: The JSON is cut short"),
        (b'{"annotations": []}', r"starts with '\{', so it is not a list"),
        (b'["\xe9"]', r"not UTF-8 text.*Save it as UTF-8"),
        ([result(1, CAT), 7], r"entry 2: It has no `image_id`"),
        ([result(1, CAT) | {"score": None}], r"entry 1: It has no `score`"),
        ([result(1, CAT, float("nan"))], r"entry 1: The confidence is nan"),
        ([result(1, CAT, 97)], r"The confidence is 97. Give a number from 0 to 1"),
        ([result(1, CAT) | {"bbox": [1, 2, 3]}], r"`bbox` is '\[1, 2, 3\]', not a list of 4"),
        ([result(1, CAT) | {"bbox": [1, 2, float("nan"), 4]}], r"height 1, 2, nan, 4"),
        ([result(1, CAT) | {"bbox": [1, 2, -3, 4]}], r"height 1, 2, -3, 4"),
        ([result(1, CAT) | {"bbox": [1, 2, "x", 4]}], r"entry 1: `bbox` has 'x', which is not a number"),
        ([result(1, CAT) | {"category_id": "cat"}], r"`category_id` is 'cat'"),
        ([result(1, CAT), result(9, CAT)], r"entry 2: .* no image .* '9'.* 1 of the 2 .* between 1 and 2"),
        ([result(1, CAT) | {"category_id": 0}], r"entry 1: .* number 0.*\(1 'cat', 2 'dog', 5 'owl'\)"),
        ([result(1, CAT) | {"bbox": [0.1, 0.1, 0.5, 0.5]}], r"fractions of the picture. The first is 0.1, 0.1"),
        ([result(1, ("cat", 400, 300, 900, 800))], r"ends at 900, 800 in image 1, which is 200 x 100"),
        ({"b.txt": f"{OWL_LINE}\n2 0.85 0.7 0.2 0.4"}, r"b.txt, line 2: .* lacks the confidence.*save_conf=True"),
        ({"b.txt": f"{OWL_LINE}\n{OWL_LINE} 7"}, r"b.txt, line 2: .* has 7 values"),
        ({"b.txt": "2 170 70 40 40 0.9"}, r"170 is not a fraction"),
        ({"b.txt": "0.5 0.85 0.7 0.2 0.4 0.9"}, r"The class is '0.5'"),
        ({"b.txt": "2 0.1 0.1 nan 0.2 0.3 0.3 0.9"}, r"height nan"),
        ({"b.txt": "3 0.85 0.7 0.2 0.4 0.9"}, r"b.txt, line 1: .* number 3.*\(0 'cat', 1 'dog', 2 'owl'\)"),
        ({"c.txt": OWL_LINE}, r"c.txt: The dataset has no image with the id or file name 'c'"),
        ({"one/b.txt": OWL_LINE, "two/b.txt": OWL_LINE}, r"'two/b' and 'one/b' are the same image"),
    ],
)
def test_faults_are_explained(tmp_path, content, message):
    with pytest.raises(DataError, match=message):
        fitted(tmp_path, TWO, content)


def test_a_folder_with_no_predictions_is_a_wrong_call(tmp_path):
    with pytest.raises(ConfigError, match=r"holds no \.txt files"):
        fitted(tmp_path, TWO, {"a.jpg": ""})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (with_boxes(lambda x, y, w, h: [x, y, x + w, y + h]), "seem to be xmin, ymin, xmax, ymax"),
        (with_boxes(lambda x, y, w, h: [y, x, y + h, x + w]), "seem to be ymin, xmin, ymax, xmax"),
        (with_boxes(lambda x, y, w, h: [x + w / 2, y + h / 2, w, h]), "seem to be the centre and the size"),
        (with_boxes(lambda *box: [value * 2 for value in box]), "seem to be 2 times too large.*shrunk"),
        (with_boxes(lambda *box: [value * 0.8 for value in box]), "seem to be 1.25 times too small"),
        ([entry | {"image_id": (entry["image_id"] + 6) % 20 + 1} for entry in results(IMAGES)], "another build"),
        (
            [entry | {"category_id": {1: 2, 2: 1, 5: 5}[entry["category_id"]]} for entry in results(IMAGES)],
            "1 means 'cat' but lies on 'dog' in 20 of 20 cases",
        ),
    ],
)
def test_another_convention_is_refused(tmp_path, content, message):
    with pytest.raises(DataError, match=message):
        fitted(tmp_path, MANY, content)


def test_yolo_boxes_that_start_at_a_corner_are_refused(tmp_path):
    files = {
        name.replace(".jpg", ".txt"): f"0 {x0 / 200} {y0 / 100} {(x1 - x0) / 200} {(y1 - y0) / 100} 0.9"
        for name, [(_, x0, y0, x1, y1), *_] in IMAGES.items()
    }
    with pytest.raises(DataError, match="seem to be the top left corner and the size"):
        fitted(tmp_path, MANY, files)


def test_a_weak_model_is_not_refused(tmp_path):
    found = fitted(tmp_path, MANY, with_boxes(lambda x, y, w, h: [x + w / 5, y - h / 5, w, h]))  # An IoU of 0.47.
    assert (len(found.score), found.warnings) == (60, [])


def test_loose_boxes_are_not_refused_where_all_images_are_alike(tmp_path):
    images = {f"{n}.jpg": [("cat", 20 + n / 5, 10, 120, 60)] for n in range(50)}
    entries = [result(number, ("cat", 20, 10, 78, 60)) for number in range(1, 51)]
    assert fitted(tmp_path, make_table(images), entries).warnings == []


@pytest.mark.parametrize("corners", [(20, 10, 160, 80), (20, 10, 90, 45), (10, 5, 150, 80), (20, 10, 170, 70)])
def test_a_few_loose_boxes_are_no_other_convention(tmp_path, corners):
    table = make_table({f"{name}.jpg": [CAT] for name in "abc"})
    assert len(fitted(tmp_path, table, [result(number, ("cat", *corners)) for number in (1, 2, 3)]).score) == 3


def test_strong_predictions_of_unlabelled_objects_do_not_count_against_a_model(tmp_path):
    images = {name: boxes[:1] for name, boxes in scattered(50).items()}
    entries = results(images) + [result(number, ("dog", 170, 85, 200, 100), 0.99) for number in range(1, 51)]
    assert fitted(tmp_path, make_table(images), entries).warnings == []


def test_mixed_up_ids_are_refused_in_a_small_set(tmp_path):
    images = {f"{name}.jpg": [("cat", 30 * n, 10, 30 * n + 25, 60)] for n, name in enumerate("abcdef")}
    entries = [entry | {"image_id": entry["image_id"] % 6 + 1} for entry in results(images)]
    with pytest.raises(DataError, match="predictions for image 1 match the labels of image 6"):
        fitted(tmp_path, make_table(images), entries)


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ([result(1, OWL)], "No strong prediction lies on a label."),
        ({"b.txt": "2 0.85 0.7 0.2 0.4"}, "The predictions have no confidences"),
        ([result("b", OWL) | {"category_id": 2}], "The classes were read by their places in data.yaml, from 0, only"),
    ],
)
def test_a_doubtful_reading_gives_a_warning(tmp_path, content, warning):
    assert [each[: len(warning)] for each in fitted(tmp_path, TWO, content).warnings] == [warning]


def test_yolo_boxes_that_are_corners_are_refused(tmp_path):
    files = {
        name.replace(".jpg", ".txt"): f"0 {x0 / 200} {y0 / 100} {x1 / 200} {y1 / 100} 0.9"
        for name, [(_, x0, y0, x1, y1), *_] in IMAGES.items()
    }
    with pytest.raises(DataError, match="seem to be xmin, ymin, xmax, ymax"):
        fitted(tmp_path, MANY, files)


def test_a_few_classes_astray_are_only_a_warning(tmp_path):
    entries = [entry | {"category_id": min(entry["category_id"], IDS["dog"])} for entry in results(IMAGES)[2::3]]
    (warning,) = fitted(tmp_path, MANY, entries[:4] + results(IMAGES)[12::3]).warnings
    assert "2 means 'dog' but lies on 'owl' in 4 of 4 cases" in warning


@pytest.mark.parametrize(("box", "image"), [(CAT, 0), (OWL, 1)])
def test_the_labels_tell_an_id_from_a_file_name(tmp_path, box, image):
    table = make_table({"2.jpg": [CAT], "1.jpg": [OWL]})
    assert fitted(tmp_path, table, [result(1, box)]).image.tolist() == [image]


def test_the_labels_tell_which_split_a_name_is_in(tmp_path):
    splits = {"train/x.jpg": "train"}
    found = fitted(tmp_path, make_table({"train/x.jpg": [CAT], "val/x.jpg": [OWL]}, splits), {"x.txt": OWL_LINE})
    assert (found.image.tolist(), found.splits) == ([1], ["val"])
    with pytest.raises(DataError, match="occur in train, val, and the boxes do not tell"):
        fitted(tmp_path, make_table({"train/x.jpg": [OWL], "val/x.jpg": [OWL]}, splits), {"x.txt": OWL_LINE})
    with pytest.raises(DataError, match=r"'x' could be any of 'a/x.jpg' in val, 'b/x.jpg' in val"):
        fitted(tmp_path, make_table({"a/x.jpg": [CAT], "b/x.jpg": [OWL]}), {"x.txt": OWL_LINE})


def test_it_says_what_was_covered(tmp_path):
    found = fitted(tmp_path, make_table(IMAGES, {"photo19.jpg": "train"}), results(IMAGES)[:6])
    assert found.splits == ["val"]
    assert found.notes[0].startswith("Read 6 predictions for val (2 of 19 images).")
    assert found.notes[1].startswith("There are no predictions for train")
    assert found.warnings[0].startswith("Only 2 of the 19 images in val have predictions.")
