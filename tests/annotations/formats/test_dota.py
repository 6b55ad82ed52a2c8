import pytest

from boxwright.annotations import detect
from boxwright.annotations.registry import format_of_file
from boxwright.schemas.errors import ConfigError
from tests.annotations.reading import Reading, corners
from tests.annotations.test_detect import discover, lay_out, said

SLANTED = "70 30 80 20 130 70 120 80"
POINTS = (70, 30, 80, 20, 130, 70, 120, 80)
HEADER = "imagesource:GoogleEarth\r\ngsd:null\r\n"


def read(workspace, text, *include):
    workspace.write("labelTxt/a.txt", text)
    return Reading(workspace, "dota", "labelTxt", include=include)


@pytest.mark.parametrize(
    ("line", "label", "difficult"),
    [
        (f"{SLANTED} ship", "ship", False),
        (f"{SLANTED} small-vehicle 0", "small-vehicle", False),
        (f"{SLANTED} storage tank 1", "storage tank", True),
        (f"{SLANTED} Boeing 737 2", "Boeing 737", True),
        (f"{SLANTED} 7", "7", False),
        (f"{SLANTED} 7 1", "7", True),
        (f"{SLANTED} ship 1".replace(" ", ","), "ship", True),
        (f"{SLANTED} 7 1".replace(" ", ","), "7", True),
        (f"{SLANTED} ship 1".replace(" ", ", "), "ship", True),
        (SLANTED.replace(" ", "\t") + "\tstorage tank\t1\t", "storage tank", True),
        (SLANTED.replace(" ", ",0 ") + ",0 ship 0", "ship", False),
        (SLANTED.replace(" ", ",0;") + ",0;ship;1", "ship", True),
        ("70,30 80,20 130,70 120,80 ship 0", "ship", False),
    ],
)
def test_lines(workspace, line, label, difficult):
    (box,) = read(workspace, HEADER + line, "rotation").objects["a"]
    assert (box.label, box.difficult, box.at) == (label, difficult, 3)
    assert (box.corners, corners(box)) == (POINTS, (70, 20, 130, 80))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("70 30 80 20 130 70 120 ship 0", "not 8 numbers"),
        (f"{SLANTED} 90 90 ship 0", "not 8 numbers"),
        (f"{SLANTED} 0.93 ship", "not 8 numbers"),
        (f"{SLANTED} ship 0.93", "difficulty is '0.93'"),
        (f"{SLANTED} ship -1", "difficulty is '-1'"),
        (SLANTED, "no class"),
    ],
)
def test_bad_lines(workspace, line, words):
    (box,) = read(workspace, line).objects["a"]
    assert (box.fault.code, words in box.fault.problem) == ("box-unreadable", True)


def test_only_a_slanted_box_is_rotated(workspace):
    upright = "130 80 70 80 70 20 130 20 ship 0"
    assert read(workspace, upright).shape_kinds == set()
    reading = read(workspace, f"{upright}\n{SLANTED} ship 0")
    assert (reading.boxes, reading.shape_kinds) == ({"a": [("ship", 70, 20, 130, 80), "box-rotated"]}, {"rotation"})


@pytest.mark.parametrize("points", [(130, 80, 70, 80, 70, 20, 130, 20), (10, 10, 90, 20, 60, 50, 20, 45)])
def test_corners_are_kept_as_they_are_and_make_no_mask(workspace, points):
    (box,) = read(workspace, f"{' '.join(map(str, points))} harbor 0", "rotation", "masks").objects["a"]
    assert (box.corners, box.mask) == (points, None)


def test_a_header_alone_declares_a_negative(workspace):
    assert read(workspace, HEADER).boxes == {"a": []}


@pytest.mark.parametrize(
    ("path", "text", "format"),
    [
        ("labels/a.txt", f"{SLANTED} ship 0", "dota"),
        ("labels/a.txt", "0 0 1 0 1 50 0 50 ship 0", "dota"),
        ("labels/a.txt", f"{SLANTED} ship 0".replace(" ", ","), "dota"),
        ("labels/a.txt", f"{HEADER}{SLANTED} 3 0", "dota"),
        ("labelTxt/a.txt", f"{SLANTED} 3 0", "dota"),
        ("labelTxt/a.txt", HEADER, "dota"),
        ("meta/a.txt", HEADER, None),
        ("labels/a.txt", f"3 {SLANTED}", None),
        ("labelTxt/a.txt", "3 0.3 0.1 0.5 0.3 0.3 0.6 0.1 0.4", "yolo"),
        ("labelTxt/a.txt", "Car 0 0 0 18 14 40 24 0 0 0 0 0 0 0", "kitti"),
    ],
)
def test_recognition(workspace, path, text, format):
    assert format_of_file(str(workspace.write(path, text))) == format


@pytest.mark.parametrize(
    ("layout", "sources"),
    [
        ("labelTxt/a.txt=dota images/a.png", ["dota labelTxt images"]),
        (
            "train/labelTxt-v1.0/labelTxt/a.txt=dota train/images/a.png val/labelTxt-v1.0/a.txt=dota val/images/a.png",
            ["dota train/labelTxt-v1.0/labelTxt train/images train", "dota val/labelTxt-v1.0 val/images val"],
        ),
        (
            "labelTxt/train/a.txt=dota labelTxt/val/a.txt=dota images/train/a.png images/val/a.png",
            ["dota labelTxt/train images/train train", "dota labelTxt/val images/val val"],
        ),
        (
            "train/labelTxt-v1.5/DOTA-v1.5_train/a.txt=dota train/images/a.png",
            ["dota train/labelTxt-v1.5/DOTA-v1.5_train train/images train"],
        ),
        ("data.yaml train/labelTxt/a.txt=dota train/images/a.jpg", ["dota train/labelTxt train/images train"]),
        (
            "data.yaml train/labelTxt/a.txt=dota train/labels/a.txt=yolo train/images/a.jpg",
            ["yolo data.yaml train/images"],
        ),
    ],
)
def test_folders(workspace, layout, sources):
    root = lay_out(workspace, layout)
    assert said(discover(root), root) == sources


def test_two_versions_of_the_labels_are_a_question(workspace):
    root = lay_out(workspace, "train/labelTxt-v1.0/a.txt=dota train/labelTxt-v1.5/a.txt=dota train/images/a.png")
    with pytest.raises(ConfigError, match=r"labelTxt-v1.0 and .*labelTxt-v1.5 are two versions"):
        discover(root)
    sources = detect.complete(f"{root}/train/labelTxt-v1.5", format=None, images=None, options_for=lambda format: {})
    assert said(sources, root) == ["dota train/labelTxt-v1.5 train/images"]
