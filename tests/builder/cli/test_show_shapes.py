"""`show` on records with masks, keypoints and corners. The picture is 200 x 100, and the box (20, 40) to (120, 90)."""

import json
import math

import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image

from boxwright import Keypoints, Mask
from boxwright.imaging.drawing import Palette
from boxwright.schemas.shapes import DatasetShapes
from tests.builder.cli.test_show import DETECTION, GRAY
from tests.foreign import framed, invoke
from tests.records.samples import ALL_FORMATS, CAT, record, write_dataset
from tests.workspace import encoded

COLOUR = Palette()["cat"]
TINTED = tuple(pytest.approx(gray + (full - gray) * 100 / 255, abs=1) for gray, full in zip(GRAY, COLOUR, strict=True))
BLOCK = np.pad(np.ones((30, 40), np.uint8), ((50, 20), (60, 100)))  # From (60, 50) to (100, 80).
MASK = "image/object/mask"


def png(pixels, mode=None):
    return encoded(Image.fromarray(pixels).convert(mode), "PNG")


def points(name, **axes):
    return {f"image/object/{name}/{axis}": ("float", values) for axis, values in axes.items()}


@pytest.fixture
def draw(workspace):
    def draw(features, container="tfrecord"):
        path = workspace.write("data", framed(container, [DETECTION | features]))
        result = invoke("show", path, "--draw", workspace.out)
        return Image.open(workspace.out / "0001-a.png").getpixel, result.stderr.splitlines()[1:]

    return draw


@pytest.mark.parametrize("container", ["tfrecord", "ofrecord"])
@pytest.mark.parametrize(
    "masks",
    [
        ("bytes", [png(BLOCK)]),
        ("bytes", [png(BLOCK * 255)]),
        ("bytes", [png(BLOCK * 255, "1")]),
        ("bytes", [png(BLOCK, "RGBA")]),
        ("bytes", [encoded(Image.fromarray(BLOCK * np.uint16(256)), "PNG")]),
        ("float", BLOCK.astype(float).ravel().tolist()),
    ],
)
def test_a_mask_is_tinted_and_outlined(draw, masks, container):
    pixel, warnings = draw({MASK: masks}, container)
    assert [pixel((x, 65)) for x in (59, 60, 61, 98, 99, 100)] == [GRAY, COLOUR, TINTED, TINTED, COLOUR, GRAY]
    assert [pixel((80, y)) for y in (49, 50, 79, 80)] == [GRAY, COLOUR, COLOUR, GRAY]
    assert warnings == []


def test_a_mask_of_another_size_is_stretched(draw):
    pixel, warnings = draw({MASK: ("bytes", [png(BLOCK[::2, ::2])])})
    assert [pixel((x, 65)) for x in (59, 60, 61)] == [GRAY, COLOUR, TINTED]
    assert warnings == ["Record 1: mask 1 was stretched from 100 x 50 to the picture's 200 x 100."]


def test_hidden_keypoints_are_hollow_and_unlabelled_ones_absent(draw):
    keypoints = points("keypoint", x=[0.7, 0.8, 0.9, math.nan], y=[0.5] * 4)
    pixel, warnings = draw(keypoints | {"image/object/keypoint/visibility": ("int64", [2, 1, 0, 2])})
    assert [pixel((x, 50)) for x in (140, 160, 180)] == [COLOUR, GRAY, GRAY]
    assert [pixel((x, 53)) for x in (140, 160, 180)] == [COLOUR, COLOUR, GRAY]
    assert warnings == []


def test_corners_are_joined_all_round(draw):
    pixel, _ = draw(points("corners", x=[0.7, 0.8, 0.9, 0.8], y=[0.5, 0.3, 0.5, 0.7]))
    assert [pixel(at) for at in ((150, 40), (170, 40), (170, 60), (150, 60), (160, 50))] == [*[COLOUR] * 4, GRAY]


@pytest.mark.parametrize(
    ("features", "warning"),
    [
        ({MASK: ("bytes", [png(BLOCK)[:60]])}, "mask 1 cannot be decoded"),
        ({MASK: ("bytes", [b"no picture"])}, "mask 1 cannot be decoded"),
        ({MASK: ("bytes", [png(BLOCK)] * 2)}, "it has 2 masks for 1 box"),
        ({MASK: ("float", [1.0] * 7)}, "its masks have 7 numbers, and one takes 200 x 100"),
        (points("keypoint", x=[0.5]), "image/object/keypoint/x has 1 value, and image/object/keypoint/y has 0"),
        (points("keypoint", x=[0.5], y=[0.5], visibility=[2.0, 2.0]), "it has 1 keypoint, and a visibility for 2"),
        (points("corners", x=[0.5] * 3, y=[0.5] * 3), "it has 3 corners for 1 box"),
        (points("corners", x=[0.5, math.nan, 1e30, 0], y=[0.5] * 4), None),
        ({"image/object/corners/x": ("bytes", [b"1"])}, "image/object/corners/x holds bytes, not numbers"),
    ],
)
def test_a_faulty_shape_leaves_the_box(draw, features, warning):
    pixel, warnings = draw(features)
    assert pixel((20, 70)) == COLOUR
    assert warnings == [f"Record 1: {warning}."] * bool(warning)


def test_masks_take_little_text(workspace):
    masks = ("bytes", [png(BLOCK)]), ("float", [0.0] * 20_000)
    path = workspace.write("data", framed("tfrecord", [DETECTION | {MASK: each} for each in masks]))
    lines = map(json.loads, invoke("show", path, "--json").stdout.splitlines())
    assert [line["features"][MASK] for line in lines] == [[{"bytes": len(png(BLOCK))}], {"values": 20_000}]
    assert invoke("show", path).stdout.splitlines()[2] == "2  a.png     200x100  1      cat"


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """One picture of 80 x 40, whose shapes lie clear of each other and of the class's name."""
    folder = tmp_path_factory.mktemp("shapes")
    box = replace(
        CAT,
        mask=Mask.from_polygons([[44, 22, 56, 22, 56, 30, 44, 30]]),
        keypoints=Keypoints((0.125, 0.875, 2, 0.75, 0.875, 2)),
        corners=(0.875, 0.125, 1.25, 0.125, 1.25, 0.75, 0.875, 0.75),
    )
    shapes = DatasetShapes(("masks", "keypoints", "rotation"), 2, {"cat": ("nose", "tail")}, {"cat": ((0, 1),)})
    shards = [[record(folder / "images", 1, "a.jpg", [box])]]
    write_dataset(folder / "out", {"train": shards}, ALL_FORMATS, shapes=shapes)
    return folder / "out"


@pytest.mark.parametrize("format", ALL_FORMATS)
def test_every_format_is_drawn_with_the_manifest_s_edges(dataset, format, tmp_path):
    invoke("show", dataset / format, "--draw", tmp_path)
    (picture,) = map(Image.open, tmp_path.iterdir())
    on_the_outline, on_the_edge, on_a_side = (44, 26), (35, 35), (70, 18)
    for at in (on_the_outline, on_the_edge, on_a_side):
        assert picture.getpixel(at) == pytest.approx(COLOUR, abs=25)
