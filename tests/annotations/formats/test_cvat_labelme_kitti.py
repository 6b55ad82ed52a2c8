import base64
import json

import pytest

from boxwright.annotations.formats.labelme import LabelMeParser
from boxwright.schemas.errors import DataError
from tests.annotations.reading import Reading
from tests.workspace import CAT

CVAT_BOX = '<box label="cat" xtl="8" ytl="4.0" xbr="40" ybr="24"'
IN_3D = "1.5 1.6 3.9 0.5 1.5 9 -1.5"


def read_cvat(workspace, inside, prolog=""):
    workspace.write("a.xml", f"{prolog}<annotations><meta><image/></meta>\n{inside}</annotations>")
    return Reading(workspace, "cvat", "a.xml")


@pytest.mark.parametrize(
    ("shapes", "boxes"),
    [
        (f"{CVAT_BOX}/>", [CAT]),
        (f'<tag label="day"/><points label="eye" points="9,9"/>{CVAT_BOX} rotation="0.00"/>', [CAT]),
        ('<polygon label="cat" points="8,9;40,4;20,24"/>', [CAT]),
        ('<ellipse label="cat" cx="24" cy="14" rx="10" ry="16" rotation="90"/>', [CAT]),
        ('<mask label="cat" rle="0, 640" left="8" top="4" width="32" height="20"/>', [CAT]),
        (f'{CVAT_BOX} rotation="30"/>', ["box-rotated"]),
        ('<box label="cat" xtl="8"/>', ["box-unreadable"]),
        ('<points label="eye" points="9,9"/>', ["box-empty"]),
        ('<tag label="day"/>', []),
    ],
)
def test_cvat_shapes(workspace, shapes, boxes):
    assert read_cvat(workspace, f'<image name="a.jpg" width="80" height="40">{shapes}</image>').boxes == {"a": boxes}


def test_cvat_subsets_and_flags(workspace):
    box = f'{CVAT_BOX} occluded="1"><attribute name="difficult">true</attribute></box>'
    reading = read_cvat(workspace, f'<image name="a.jpg" subset="Test" width="80" height="40">{box}</image><image/>')
    (box,) = reading.objects["a"]
    assert (reading.splits, reading.annotations[0].size) == ({"a": "Test"}, (80, 40))
    assert (box.occluded, box.difficult, box.truncated, box.at) == (True, True, False, 2)
    assert [stray.at for stray in reading.strays] == [2]


def test_a_cvat_task_names_its_subset_once(workspace):
    images = '<image name="a.jpg"/><image name="b.jpg" subset="Test"/>'
    reading = read_cvat(workspace, f"<meta><task><subset>Validation</subset></task></meta>{images}")
    assert reading.splits == {"a": "Validation", "b": "Test"}


def test_a_cvat_project_has_a_folder_for_each_subset(workspace):
    workspace.write("images/Train/a.jpg", "")
    reading = read_cvat(workspace, '<image name="a.jpg" subset="Train"/><image name="a.jpg" subset="Test"/>')
    assert [annotation.name for annotation in reading.annotations] == ["Train/a.jpg", "a.jpg"]


@pytest.mark.parametrize(
    ("inside", "prolog", "words"),
    [
        ('<track label="cat"/><image name="a.jpg"/>', "", "both <image> and <track>"),
        ('<image name="a.jpg">', "", "malformed"),
        ("", "", "no <image>"),
        ('<image name="&e;"/>', '<!DOCTYPE a [<!ENTITY e "a.jpg">]>', "never expanded"),
    ],
)
def test_cvat_refusals(workspace, inside, prolog, words):
    with pytest.raises(DataError, match=f"a.xml.*{words}"):
        read_cvat(workspace, inside, prolog)


def shape(kind, *points, **more):
    return {"label": "cat", "shape_type": kind, "points": points, **more}


@pytest.mark.parametrize(
    ("shapes", "boxes"),
    [
        ([shape("rectangle", [40, 4], [8, 24])], [CAT]),
        ([shape("rectangle", [8, 4], [40, 4], [40, 24], [8, 24]), shape("point", [9, 9])], [CAT]),
        ([shape(None, [8, 9], [40, 4], [20, 24])], [CAT]),
        ([shape("polygon", [8, 4], [9, 9], group_id=0), shape("polygon", [30, 9], [40, 24], group_id=0)], [CAT]),
        ([shape("rectangle", [8, 4], [40, 24], group_id=1)] * 2, [CAT, CAT]),
        ([shape("circle", [20, 20], [23, 16])], [("cat", 15, 15, 25, 25)]),
        ([shape("rotation", [10, 0], [20, 10], [10, 20], [0, 10])], ["box-rotated"]),
        ([shape("rectangle", [8, 4], [40]), 7], ["box-unreadable"] * 2),
        ([shape("point", [9, 9])], ["box-empty"]),
        ([], []),
    ],
)
def test_labelme_shapes(workspace, shapes, boxes):
    workspace.write("ann/a.json", json.dumps({"shapes": shapes, "imagePath": "..\\a.jpg"}))
    assert Reading(workspace, "labelme", "ann").boxes == {"a": boxes}


def test_labelme_has_a_size_even_where_it_is_absent(workspace):
    workspace.write("ann/a.json", '{"shapes": []}')
    assert Reading(workspace, "labelme", "ann").annotations[0].size == (0, 0)


def test_labelme_holds_its_image_whatever_its_encoding(workspace):
    image = bytes(range(256))
    about = {"imageData": base64.b64encode(image).decode(), "imageWidth": 80, "imageHeight": "40"}
    text = json.dumps({"shapes": [shape("rectangle", [8, 4], [40, 24], label="表")], **about}, ensure_ascii=False)
    path = workspace.write("ann/a.json", text.replace("/", "\\/").encode("cp932"))
    (annotation,) = Reading(workspace, "labelme", "ann", encoding="shift_jis").annotations
    assert (annotation.embedded, annotation.size, annotation.boxes[0].label) == (True, (80, 40), "表")
    assert LabelMeParser.embedded_image(str(path)) == image
    assert LabelMeParser.embedded_image(str(workspace.write("b.json", '{"imageData": "a"}'))) == b""


@pytest.mark.parametrize("content", ["", "[]", '{"shapes": [', '{"images": []}', "[" * 100_000], ids=range(5))
def test_an_unreadable_labelme_file_is_never_a_negative(workspace, content):
    workspace.write("ann/a.json", content)
    assert Reading(workspace, "labelme", "ann").faults["a"].code == "annotation-unreadable"


@pytest.mark.parametrize(
    ("line", "box", "flags"),
    [
        (f"cat 0.00 0 -1.5 8 4 40 24 {IN_3D}", CAT, (False, False)),
        (f"cat 0.3 2 -1.5 8,0 4 40 24 {IN_3D} 0.9\r\n\r\n", CAT, (True, True)),
        (f"traffic light -1 3 -10 8 4 40 24 {IN_3D}", ("traffic light", *CAT[1:]), (False, False)),
        (f"cat 0 0 8 4 40 24 {IN_3D}", "box-unreadable", (False, False)),
    ],
)
def test_kitti(workspace, line, box, flags):
    workspace.write("label_2/a.txt", line)
    workspace.write("label_2/b.txt", "")
    workspace.write("label_2/README.txt", "Labels.")
    reading = Reading(workspace, "kitti", "label_2")
    assert reading.boxes == {"a": [box], "b": []}
    assert (reading.objects["a"][0].truncated, reading.objects["a"][0].occluded) == flags


def test_a_cvat_attribute_named_like_a_part_of_the_shape_is_only_an_attribute(workspace):
    box = '<box label="cat" xtl="8" ytl="4" xbr="40" ybr="24"><attribute name="Rotation">left</attribute></box>'
    workspace.write("a.xml", f'<annotations><image name="a.jpg">{box}</image></annotations>')
    assert Reading(workspace, "cvat", "a.xml").boxes == {"a": [CAT]}


@pytest.mark.parametrize("label", ["car", "speed limit 30", "zone 1", "lane 2 0"])
@pytest.mark.parametrize("rest", ["", " 1.5 1.6 4.0 1 2 30 0", " 1.5 1.6 4.0 1 2 30 0 0.9"])
def test_a_kitti_class_may_end_in_a_number(workspace, label, rest):
    workspace.write("labels/a.txt", f"{label} 0 0 0 18 14 40 24{rest}")
    assert Reading(workspace, "kitti", "labels").boxes == {"a": [(label, 18, 14, 40, 24)]}
