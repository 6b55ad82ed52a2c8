"""keras-yolo3's list, with a line for each image."""

import pytest

from boxwright.annotations.registry import format_of_file
from boxwright.schemas.errors import ConfigError, DataError
from boxwright.schemas.findings import Code
from tests.annotations.reading import Reading
from tests.folders import NAMES, build, lay_out, records
from tests.workspace import CAT, DOG, voc_xml

CAT_BOX, DOG_BOX = "8,4,40,24,0", "32,16,72,36,1"


def read(workspace, text, lists=("classes.txt",), **options):
    for name in lists:
        workspace.write(f"set/{name}", NAMES)
    assert format_of_file(workspace.write("set/list.txt", text).as_posix()) == "keras_yolo"
    return Reading(workspace, "keras_yolo", "set/list.txt", **options)


@pytest.mark.parametrize(
    "line",
    [
        f"my pets/a 1,2.jpg {CAT_BOX} {DOG_BOX}",
        f'"my pets/a 1,2.jpg"\t"{CAT_BOX}"\t"{DOG_BOX}"\t\t',
        "my pets/a 1,2.jpg  8.0, 4.0, 40.0, 24.0, 0.0  32,16,72,36,dog,,,",
    ],
)
def test_a_line_has_a_path_and_any_number_of_boxes(workspace, line):
    reading = read(workspace, f"b.JPG\n\n{line}\r\n")
    assert reading.boxes == {"my pets/a 1,2": [CAT, DOG], "b": []}
    assert reading.class_ids == {"cat": 1, "dog": 2}


def test_what_cannot_be_read_is_reported_with_its_line(workspace):
    reading = read(workspace, f"a.jpg {CAT_BOX}\nb.jpg 8,4,40,24 8,4,x,24,0 8,4,40,24,0.9 8,4,40,24,2\nc {CAT_BOX}")
    assert reading.boxes["b"] == [Code.BOX_UNREADABLE] * 3 + [Code.LABEL_UNKNOWN]
    assert ({box.at for box in reading.objects["b"]}, [stray.at for stray in reading.strays]) == ({2}, [3])


@pytest.mark.parametrize("name", ["_classes.txt", "obj.names", "pet_classes.txt", "model_data/pet_classes.txt"])
def test_class_names_are_found(workspace, name):
    reading = read(workspace, f"a.jpg {DOG_BOX}", [name])
    assert (reading.boxes, len(reading.notes)) == ({"a": [DOG]}, 1)


def test_class_names_are_asked_for_in_doubt(workspace):
    with pytest.raises(DataError, match=r"names=\[0\]|names=\[\"0\"\]"):
        read(workspace, f"a.jpg {CAT_BOX}", [])
    assert read(workspace, f"a.jpg {CAT_BOX}", [], names=["cat"]).boxes == {"a": [CAT]}
    workspace.write("set/voc_classes.txt", "aeroplane")
    with pytest.raises(ConfigError, match="list different classes"):
        read(workspace, f"a.jpg {CAT_BOX}", ["pet_classes.txt"])
    assert read(workspace, f"a.jpg {CAT_BOX}", [], names="pet_classes.txt").boxes == {"a": [CAT]}
    with pytest.raises(DataError, match="each index from 1"):
        read(workspace, "a.jpg 8,4,40,24,1 32,16,72,36,2")


def test_sizes_in_the_place_of_corners_are_noticed(workspace):
    text = "".join(f"{name}.jpg 50,20,10,10,0\n" for name in "abc")
    with pytest.raises(DataError, match="bbox_order=xywh"):
        read(workspace, text)
    assert read(workspace, text, bbox_order="xywh").boxes["a"] == [("cat", 50, 20, 60, 30)]


@pytest.mark.parametrize("text", ["a.jpg\nb.jpg", "a b.jpg,8,4,40,24,cat", "a.jpg 8 4 40 24 cat", "0 0.3 0.3 0.4 0.5"])
def test_other_text_files_are_not_claimed(workspace, text):
    assert format_of_file(workspace.write("a.txt", text).as_posix()) != "keras_yolo"


LISTS = {
    "images/a.jpg": None,
    "images/b.jpg": None,
    "train.txt": f"/home/me/images/a.jpg {CAT_BOX}",
    "val.txt": f"/home/me/images/b.jpg {DOG_BOX}",
    "classes.txt": NAMES,
}


def test_train_txt_holds_labels_and_is_no_split_list(workspace):
    lay_out(workspace, LISTS)
    build(workspace)
    assert records(workspace) == {"images/a.jpg": ("train", CAT), "images/b.jpg": ("val", DOG)}
    assert workspace.codes() == []


def test_beside_the_labels_that_it_was_made_from_it_still_tells_the_splits(workspace):
    lay_out(workspace, LISTS | {f"annotations/{stem}.xml": voc_xml(f"{stem}.jpg", [DOG]) for stem in "ab"})
    build(workspace)
    assert records(workspace) == {"images/a.jpg": ("train", DOG), "images/b.jpg": ("val", DOG)}
    assert workspace.codes() == []
