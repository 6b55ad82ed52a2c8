"""The JSON of the VGG Image Annotator."""

import json

import pytest

from boxwright.annotations.registry import format_of_file
from boxwright.schemas.errors import DataError
from boxwright.schemas.findings import Code
from tests.annotations.reading import Reading
from tests.workspace import CAT, DOG

RECTANGLE = {"name": "rect", "x": 8, "y": 4, "width": 32, "height": 20}
TRIANGLE = {"name": "polygon", "all_points_x": [32, 72, 32], "all_points_y": [16, 16, 36]}


def region(shape, **attributes):
    return {"shape_attributes": shape, "region_attributes": attributes}


def entry(*regions, name="a.jpg", size=900):
    return {f"{name}{size}": {"filename": name, "size": size, "regions": list(regions), "file_attributes": {}}}


def read(workspace, content, **options):
    assert format_of_file(workspace.write("via.json", json.dumps(content)).as_posix()) == "via"
    return Reading(workspace, "via", "via.json", **options)


PETS = [region(RECTANGLE, pet="cat"), region(TRIANGLE, pet={"dog": True})]


@pytest.mark.parametrize(
    "content",
    [
        entry(*PETS),
        {"a.jpg900": {"fileref": "", "filename": "a.jpg", "base64_img_data": "", "regions": dict(enumerate(PETS))}},
        {"_via_settings": {"ui": {}}, "_via_img_metadata": entry(*PETS), "_via_image_id_list": ["a.jpg900"]},
        list(entry(*PETS).values()),
    ],
    ids=["version 2", "version 1", "project", "list"],
)
def test_every_form_of_file(workspace, content):
    reading = read(workspace, content)
    assert (reading.boxes, reading.strays, reading.shape_kinds) == ({"a": [CAT, DOG]}, [], {"masks"})


def test_the_class_is_decided_from_the_whole_file(workspace):
    content = entry(region(RECTANGLE, pet="cat")) | entry(region(TRIANGLE, pet="dog", age="3", fur=""), name="b.jpg")
    with pytest.raises(DataError, match=r"'age', 'fur', 'pet'.*columns.class=pet"):
        read(workspace, content)
    reading = read(workspace, content, columns={"class": "pet"}, include=("attributes", "masks"))
    assert reading.boxes == {"a": [CAT], "b": [DOG]}
    (dog,) = reading.objects["b"]
    assert (dog.attributes, dog.mask.polygons) == ({"age": "3"}, [[32, 16, 72, 16, 32, 36]])


def test_regions_with_no_attributes_need_a_label(workspace):
    assert "options.label=object" in read(workspace, entry(region(RECTANGLE))).objects["a"][0].fault.remedy
    assert read(workspace, entry(region(RECTANGLE)), label="cat").boxes == {"a": [CAT]}


def test_an_image_with_no_regions_is_a_negative_and_the_summary_says_so(workspace):
    reading = read(workspace, entry() | entry(*PETS, name="b.jpg"))
    assert reading.boxes == {"a": [], "b": [CAT, DOG]}
    assert ["has 1 image with no regions" in note for note in reading.notes] == [True]


def test_a_point_is_a_keypoint_of_the_region_that_holds_it(workspace):
    content = entry(PETS[0], region({"name": "point", "cx": 10, "cy": 6}, pet="nose"))
    assert read(workspace, content).boxes == {"a": [CAT, Code.BOX_EMPTY]}
    (cat,) = read(workspace, content, include=("keypoints",)).objects["a"]
    assert (cat.keypoints.skeleton.names, cat.keypoints.values) == (("nose",), (10, 6, 2))


def test_entries_that_cannot_be_trusted(workspace):
    twins = entry(*PETS) | entry(size=70)
    reading = read(workspace, twins | {"b": {"filename": "b.jpg"}, "c": {"regions": PETS}} | entry(7, name="d.jpg"))
    assert {name: fault.code for name, fault in reading.faults.items()} == {
        "a": Code.IMAGE_AMBIGUOUS,
        "b": Code.ANNOTATION_UNREADABLE,
    }
    assert ([stray.at for stray in reading.strays], reading.boxes["d"]) == (["entry 4"], [Code.BOX_UNREADABLE])


def test_version_3_is_refused_by_name(workspace):
    with pytest.raises(DataError, match="a project of VIA 3"):
        read(workspace, {"project": {"pid": "1"}, "file": {"1": {"fname": "a.jpg"}}, "metadata": {}})


def test_a_coco_file_that_keeps_vias_keys_stays_coco(workspace):
    content = {"images": list(entry(*PETS).values()), "annotations": [], "categories": []}
    assert format_of_file(workspace.write("a.json", json.dumps(content)).as_posix()) == "coco"
