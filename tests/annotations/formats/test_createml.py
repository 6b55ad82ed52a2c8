"""Create ML's JSON."""

import json

import pytest

from boxwright.annotations.registry import format_of_file
from boxwright.schemas.errors import DataError
from boxwright.schemas.findings import Code
from tests.annotations.reading import Reading
from tests.folders import build, lay_out, records
from tests.workspace import CAT, DOG


def box(label, x, y, width, height):
    return {"label": label, "coordinates": {"x": x, "y": y, "width": width, "height": height}}


CAT_BOX, DOG_BOX = box("cat", 24, 14, 32, 20), box("dog", 52, 26, 40, 20)


def read(workspace, *entries, **options):
    assert format_of_file(workspace.write("a.json", json.dumps(entries)).as_posix()) == "createml"
    return Reading(workspace, "createml", "a.json", **options)


@pytest.mark.parametrize(("image", "objects"), [("image", "annotations"), ("imagefilename", "annotation")])
def test_boxes_have_a_centre_and_a_size(workspace, image, objects):
    reading = read(workspace, {image: "b.jpg", objects: []}, {objects: [CAT_BOX, DOG_BOX], image: "a.jpg"})
    assert reading.boxes == {"a": [CAT, DOG], "b": []}


def test_entries_that_cannot_be_read_are_no_negatives(workspace):
    broken = [{"label": "cat"}, box("cat", 1, None, 2, 2), box("", 5, 5, 2, 2)]
    reading = read(workspace, {"image": "a.jpg", "annotations": broken}, {"image": "b.jpg"}, {"annotations": []})
    assert reading.boxes["a"] == [Code.BOX_UNREADABLE] * 3
    assert (reading.faults["b"].code, reading.strays[0].at) == (Code.ANNOTATION_UNREADABLE, "entry 3")


def test_corners_in_the_place_of_centres_are_noticed(workspace):
    entries = [{"image": f"{name}.jpg", "annotations": [box("cat", 8, 4, 32, 20)]} for name in "abc"]
    with pytest.raises(DataError, match="bbox_order=xywh"):
        read(workspace, *entries)
    assert read(workspace, *entries, bbox_order="xywh").boxes["a"] == [CAT]


def test_a_file_for_many_images_is_refused_if_it_is_cut_short(workspace):
    workspace.write("a.json", json.dumps([{"image": "a.jpg", "annotations": [CAT_BOX]}] * 2)[:-9])
    with pytest.raises(DataError, match="cut short"):
        Reading(workspace, "createml", "a.json")


def test_roboflows_folders(workspace):
    for split, entry in {"train": CAT_BOX, "valid": DOG_BOX}.items():
        entries = [{"image": "a.jpg", "annotations": [entry]}]
        lay_out(workspace, {f"{split}/a.jpg": None, f"{split}/_annotations.createml.json": entries})
    build(workspace)
    assert records(workspace) == {"train/a.jpg": ("train", CAT), "valid/a.jpg": ("val", DOG)}


@pytest.mark.parametrize("count", [5, 45])
def test_labelimgs_file_for_each_image(workspace, count):
    for number in range(count):
        entry = {"image": f"{number}.jpg", "verified": False, "annotations": [CAT_BOX] if number else []}
        lay_out(workspace, {f"images/{number}.jpg": None, f"labels/{number}.json": [entry]})
    cut_short = json.dumps([{"image": "cut.jpg", "annotations": [CAT_BOX]}])[:-9]
    lay_out(workspace, {"images/cut.jpg": None, "labels/cut.json": cut_short, "labels/settings.json": {"zoom": 2}})
    build(workspace)
    assert workspace.boxes() == {f"{number}.jpg": [CAT] if number else [] for number in range(count)}
    assert workspace.codes() == [("annotation-unreadable", "reject", "cut.jpg")]
