import base64
import json
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from boxwright import Keypoints, Skeleton, mask_to_bitmap
from tests.annotations.reading import Reading, corners
from tests.workspace import CAT, DOG, SIZE, encoded

ALL = ("masks", "keypoints", "rotation", "attributes")
CROP = np.array([[1, 0, 0], [1, 1, 1]], np.uint8)
PNG = encoded(Image.fromarray(CROP), "PNG")
DIAMOND = [10, 0], [20, 10], [10, 20], [0, 10]


def shape(kind, *points, label="cat", group=None, **more):
    return {"label": label, "shape_type": kind, "points": points, "group_id": group, "flags": {}, **more}


def rectangle(of=CAT, **more):
    return shape("rectangle", of[1:3], of[3:], label=of[0], **more)


def square(x, y, **more):
    return shape("polygon", [x, y], [x + 2, y], [x + 2, y + 2], [x, y + 2], **more)


def point(label, x, y, **more):
    return shape("point", [x, y], label=label, **more)


def mask(png=PNG, points=([8, 4], [10, 5]), **more):
    return shape("mask", *points, mask=base64.b64encode(png).decode() if isinstance(png, bytes) else png, **more)


def with_size(width, height):
    """Returns the PNG with another size in its header."""
    header = b"IHDR" + struct.pack(">II", width, height) + PNG[24:29]
    return PNG[:12] + header + zlib.crc32(header).to_bytes(4) + PNG[33:]


def read(workspace, *shapes, include=ALL, stem="a"):
    about = {"shapes": shapes, "imagePath": f"{stem}.jpg", "imageWidth": 80, "imageHeight": 40}
    workspace.write(f"ann/{stem}.json", json.dumps(about))
    return Reading(workspace, "labelme", "ann", include=include)


def objects(workspace, *shapes, **options):
    return read(workspace, *shapes, **options).objects["a"]


def pixels(found):
    return {(x, y) for y, x in np.argwhere(mask_to_bitmap(found.mask, *SIZE)).tolist()}


@pytest.mark.parametrize("mode", ["L", "1", "P", "RGB", "RGBA"])
@pytest.mark.parametrize("points", [([8, 4], [10, 5]), ([10.7, 5.2], [8.7, 4.2])])
def test_a_mask_covers_both_its_corners(workspace, mode, points):
    (found,) = objects(workspace, mask(encoded(Image.fromarray(CROP * 255).convert(mode), "PNG"), points))
    assert (corners(found), pixels(found)) == ((8, 4, 11, 6), {(8, 4), (8, 5), (9, 5), (10, 5)})


@pytest.mark.parametrize("seed", range(20))
def test_any_mask_lands_on_its_pixels(workspace, seed):
    random = np.random.default_rng(seed)
    left, top, width, height = random.integers(1, 20, 4).tolist()
    crop = random.integers(0, 2, (height, width), np.uint8)
    png = encoded(Image.fromarray(crop), "PNG")
    (found,) = objects(workspace, mask(png, ([left, top], [left + width - 1, top + height - 1])))
    assert pixels(found) == {(left + x, top + y) for y, x in np.argwhere(crop).tolist()}


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (mask(None), "not a PNG"),
        (mask("é"), "not a PNG"),
        (mask(PNG[:-20]), "cut short"),
        (mask(PNG[:45] + b"?" + PNG[46:]), "checksum"),
        (mask(PNG[:20] + b"?" + PNG[21:]), "damaged"),
        (mask(with_size(3, 9), ([8, 4], [10, 12])), "rows of the PNG are missing"),
        (mask(with_size(10**6, 10**6), ([0, 0], [10**6 - 1] * 2)), "past the limit"),
        (mask(with_size(10**4, 10**4), ([0, 0], [10**4 - 1] * 2)), "in a picture of 80 × 40"),
        (mask(points=([8, 4], [11, 6])), "3 × 2 pixels, and its corners span 4 × 3"),
        (mask(points=DIAMOND), "4 points, not 2"),
        (shape("circle", *DIAMOND), "4 points, not 2"),
    ],
)
def test_a_bad_mask_is_a_fault_only_if_masks_are_included(workspace, bad, words):
    (found,) = objects(workspace, bad)
    assert found.fault.code == "mask-unreadable"
    assert words in found.fault.problem
    assert objects(workspace, bad, include=())[0].fault is None


def test_outlines_are_masks_and_other_shapes_are_not(workspace):
    circle = shape("circle", [20, 20], [23, 16])
    ellipse = shape("ellipse", [44, 10], [44, 30], [36, 30], [36, 10])
    others = rectangle(), shape("line", [1, 1], [9, 9]), shape("linestrip", *DIAMOND), shape("rotation", *DIAMOND)
    polygon, circle, ellipse, *others = objects(workspace, square(8, 4), circle, ellipse, *others)
    assert polygon.mask.polygons == [[8, 4, 10, 4, 10, 6, 8, 6]]
    assert (corners(circle), len(pixels(circle))) == ((15, 15, 25, 25), pytest.approx(78.5, abs=3))
    assert pixels(ellipse) & {(40, 11), (40, 28), (36, 10), (31, 20)} == {(40, 11), (40, 28)}
    assert [other.mask for other in others] == [None] * 4


@pytest.mark.parametrize("kind", ["rotation", "oriented_rectangle", "quadrilateral"])
def test_corners_are_already_turned(workspace, kind):
    (found,) = objects(workspace, shape(kind, *DIAMOND, direction=0.785))
    assert (corners(found), found.corners) == ((0, 0, 20, 20), (10, 0, 20, 10, 10, 20, 0, 10))


def test_a_rotated_box_needs_four_corners(workspace):
    assert read(workspace, shape("rotation", *DIAMOND[:3])).boxes == {"a": ["box-unreadable"]}


def test_a_group_is_one_object_with_the_box_of_its_rectangle(workspace):
    shapes = mask(group=0), square(9, 5, group="0"), rectangle(group=0.0), square(50, 20, label="dog", group=0)
    cat, dog = objects(workspace, *shapes)
    assert (corners(cat), pixels(cat)) == (CAT[1:], {(8, 4), (8, 5), (9, 5), (10, 5), (9, 6), (10, 6)})
    assert corners(dog) == (50, 20, 52, 22)
    assert [corners(found) for found in objects(workspace, *shapes, include=())] == [
        (8, 4, 10, 5),
        (9, 5, 11, 7),
        CAT[1:],
        (50, 20, 52, 22),
    ]


def test_points_are_named_keypoints_of_the_object_in_their_group(workspace):
    points = point("tail", 30, 20, group=1, difficult=True), point("nose", 35, 18, group=2), point("ear", 9, 5, group=1)
    reading = read(workspace, *points, rectangle(group=1), rectangle(DOG, group=2))
    cat, dog = reading.objects["a"]
    assert cat.keypoints == Keypoints((9, 5, 2, 30, 20, 1), Skeleton(("ear", "tail"), partial=True))
    assert dog.keypoints == Keypoints((35, 18, 2), Skeleton(("nose",), partial=True))
    assert (cat.difficult, reading.notes) == (False, set())


@pytest.mark.parametrize(
    ("nose", "dog_group", "owner"),
    [
        (point("nose", 10, 10), None, "cat"),
        (point("nose", 6, 10), None, "cat"),  # Just outside.
        (point("nose", 41, 20), 1, "dog"),  # Inside one, and just outside the other.
        (point("nose", 60, 20, group=5), None, "dog"),
    ],
)
def test_a_point_that_shares_no_group_goes_to_the_one_box_that_holds_it(workspace, nose, dog_group, owner):
    reading = read(workspace, rectangle(), rectangle(DOG, group=dog_group), nose)
    assert [found.label for found in reading.objects["a"] if found.keypoints] == [owner]
    assert ["whose box holds them" in note for note in reading.notes] == [True]


@pytest.mark.parametrize(
    ("nose", "words"),
    [
        (point("nose", 70, 2), "'nose' at (70, 2) belongs to no object"),
        (point("nose", 35, 20), "could belong to 2 objects"),
        (point("nose", 60, 20, group=5), "belongs to no object"),
        (point("nose", "left", 20), "'nose' is at"),
        (point("", 10, 10), "has no label"),
        (shape("point", [10]), "not pairs"),
    ],
)
def test_a_point_with_no_sure_object_is_a_fault(workspace, nose, words):
    cat, dog, stray = objects(workspace, rectangle(), rectangle(DOG, group=1), nose)
    assert (cat.keypoints, dog.keypoints, stray.fault.code, stray.at) == (None, None, "keypoints-unreadable", "shape 3")
    assert words in stray.fault.problem


def test_flags_and_attributes_keep_their_names_and_types(workspace):
    cat = rectangle(group=1, flags={"Tame": True, "occluded": True}, attributes={"age": 3, "coat": "tabby"})
    reading = read(workspace, cat, point("nose", 9, 9, group=1, attributes={"wet": True}))
    (found,) = reading.objects["a"]
    assert (found.attributes, found.occluded) == ({"Tame": True, "occluded": True, "age": 3, "coat": "tabby"}, True)
    assert ["single keypoints were left out" in note for note in reading.notes] == [True]


@pytest.mark.parametrize(
    ("given", "kinds"),
    [
        (rectangle(flags={"occluded": True}, attributes={}, difficult=True), set()),
        (shape("linestrip", *DIAMOND), set()),
        (rectangle(flags={"tame": False}), {"attributes"}),
        (shape("rotation", *DIAMOND), {"rotation"}),
        (mask(), {"masks"}),
        (point("nose", 9, 9), {"keypoints"}),
    ],
)
def test_a_file_offers_only_the_shapes_that_it_holds(workspace, given, kinds):
    reading = read(workspace, given, include=())
    (found,) = reading.objects["a"]
    assert (reading.shape_kinds, found.mask, found.keypoints, found.attributes) == (kinds, None, None, None)


def test_a_build_matches_points_by_name_and_reports_strays_whatever_classes_it_keeps(workspace):
    images = {
        "a": [rectangle(), point("tail", 30, 20), point("ear", 10, 5)],
        "b": [rectangle(group=1), point("tail", 20, 10, group=1, difficult=True)],
        "c": [point("ear", 10, 5)],
        "d": [rectangle(), point("ear", 10, 5), point("ear", 20, 5)],
    }
    for stem, shapes in images.items():
        workspace.image(f"images/{stem}.jpg")
        read(workspace, *shapes, stem=stem)
    source = {"format": "labelme", "annotations": "ann", "images": "images"}
    workspace.build(source, objects={"include": ["keypoints"]}, labels={"keep": ["cat"]})
    keypoints = {name: item.keypoints.round(2).tolist() for name, item in workspace.items().items()}
    assert keypoints == {"a.jpg": [[[10, 5, 2], [30, 20, 2]]], "b.jpg": [[[0, 0, 0], [20, 10, 1]]]}
    assert workspace.codes() == [("keypoints-unreadable", "reject", name) for name in ("c.jpg", "d.jpg")]
