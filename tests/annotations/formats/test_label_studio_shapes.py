"""Label Studio's regions, on a picture of 80 x 40: 10% is 8 pixels across and 4 down."""

import json

import pytest

from boxwright.imaging.masks import mask_to_bitmap
from boxwright.schemas.findings import Code
from tests.annotations.reading import Reading, corners
from tests.folders import build, lay_out
from tests.workspace import CAT, DOG

CAT_PLACE = {"x": 10, "y": 10, "width": 40, "height": 50, "rotation": 0}
DOG_PLACE = {"x": 40, "y": 40, "width": 50, "height": 50, "rotation": 0}
TRIANGLE = {"points": [[10, 10], [50, 10], [10, 60]], "closed": True}


def result(kind, value, id="", size=(80, 40), **more):
    declared = {"original_width": size[0], "original_height": size[1]} if size else {}
    return {"id": id, "type": kind, "from_name": kind, **declared, "value": value} | more


def shape(kind, label, value, **more):
    return result(f"{kind}labels", value | {f"{kind}labels": [label]}, **more)


def export(*results):
    return [{"id": 1, "data": {"image": "a.jpg"}, "annotations": [{"id": 1, "result": results}]}]


def read(workspace, *results, **options):
    workspace.write("a.json", json.dumps(export(*results)))
    return Reading(workspace, "label_studio", "a.json", **options)


def rle(pixels, *blocks):
    """Takes a count and a value for a repeat, or a list of values. Words have 8 bits, and all lengths 16."""
    bits = f"{4 * pixels:032b}00111" + "1111" * 4
    for block in blocks:
        is_repeat = isinstance(block, tuple)
        count, values = (block[0], block[1:]) if is_repeat else (len(block), block)
        bits += f"{is_repeat:d}00{count - 1:016b}" + "".join(f"{value:08b}" for value in values)
    bits += "0" * (-len(bits) % 8)
    return [int(bits[at : at + 8], 2) for at in range(0, len(bits), 8)]


# In a picture of 4 x 3, the rows are 0000, 0110 and 0010. Pixel 9 has a colour and no alpha.
STROKE = rle(12, (20, 0), (8, 255), (9, 0), [7, 7, 0, 0, 0, 0, 90], (4, 0))


def test_a_rectangle_turns_about_its_top_left_corner_in_pixels(workspace):
    turned = shape("rectangle", "cat", {"x": 50, "y": 10, "width": 25, "height": 25, "rotation": 90})
    reading = read(workspace, turned, include=("rotation",))
    (box,) = reading.objects["a"]
    assert (corners(box), box.fault.code, reading.shape_kinds) == ((30, 4, 40, 24), Code.BOX_ROTATED, {"rotation"})
    assert box.corners == pytest.approx((40, 4, 40, 24, 30, 24, 30, 4))


def test_half_a_turn_leaves_a_rectangle_upright_on_the_other_side(workspace):
    turned = shape("rectangle", "cat", CAT_PLACE | {"x": 50, "y": 60, "rotation": 180})
    assert read(workspace, turned).boxes == {"a": [CAT]}


def test_turning_the_editors_view_changes_nothing(workspace):
    assert read(workspace, shape("rectangle", "cat", CAT_PLACE, image_rotation=90)).boxes == {"a": [CAT]}


def test_outlines_give_boxes_and_masks(workspace):
    ellipse = shape("ellipse", "dog", {"x": 50, "y": 50, "radiusX": 20, "radiusY": 25, "rotation": 90})
    reading = read(workspace, shape("polygon", "cat", TRIANGLE), ellipse, include=("masks",))
    assert reading.boxes == {"a": [CAT, ("dog", 30, 4, 50, 36)]}
    triangle, oval = (box.mask for box in reading.objects["a"])
    assert triangle.polygons == [[8, 4, 40, 4, 8, 24]]
    assert mask_to_bitmap(oval, 80, 40).sum() == pytest.approx(3.1416 * 16 * 10, rel=0.02)


@pytest.mark.parametrize("include", [(), ("masks",)])
def test_a_brush_gives_the_box_of_its_alpha(workspace, include):
    reading = read(workspace, shape("brush", "cat", {"format": "rle", "rle": STROKE}, size=(4, 3)), include=include)
    assert (reading.boxes, reading.shape_kinds) == ({"a": [("cat", 1, 1, 3, 3)]}, {"masks"})
    mask = reading.objects["a"][0].mask
    assert mask_to_bitmap(mask, 4, 3).tolist() == [[0, 0, 0, 0], [0, 1, 1, 0], [0, 0, 1, 0]] if include else not mask


@pytest.mark.parametrize(
    ("written", "size", "words"),
    [
        (STROKE[:-3], (4, 3), "ends before"),
        (STROKE, (4, 4), "48 values, not 4 for each of 4 × 4"),
        (rle(12, (49, 1)), (4, 3), "past the end"),
        ([1, 256], (4, 3), "not a list of bytes"),
        (STROKE, (10**6, 10**6), "past the limit"),
        (STROKE, None, "original_width"),
        (rle(12, (48, 0)), (4, 3), "erased"),
    ],
)
def test_a_brush_that_cannot_be_decoded(workspace, written, size, words):
    (box,) = read(workspace, shape("brush", "cat", {"rle": written}, size=size)).objects["a"]
    assert words in box.fault.problem


def test_the_results_of_one_region_are_one_object(workspace):
    reading = read(
        workspace,
        result("choices", {"choices": ["indoors"]}, "whole"),
        result("rectangle", CAT_PLACE, "c"),
        result("rectangle", DOG_PLACE, "d"),
        result("labels", DOG_PLACE | {"labels": ["dog"]}, "d"),
        result("labels", {"labels": ["cat"]}, "c"),
        result("choices", CAT_PLACE | {"choices": ["yes"]}, "c", from_name="occluded"),
        result("choices", CAT_PLACE | {"choices": ["black", "white"]}, "c", from_name="fur"),
        result("textarea", CAT_PLACE | {"text": ["Tom"]}, "c", from_name="name"),
        result("number", DOG_PLACE | {"number": 3}, "d", from_name="age"),
        {"type": "relation", "from_id": "c", "to_id": "d"},
        include=("attributes",),
    )
    cat, dog = reading.objects["a"]
    assert reading.boxes == {"a": [CAT, DOG]}
    assert cat.attributes == {"occluded": "yes", "fur": '["black", "white"]', "name": "Tom"}
    assert (cat.occluded, dog.occluded, dog.attributes) == (True, False, {"age": 3})
    assert any("belong to no region" in note for note in reading.notes)


def test_regions_stay_apart_where_a_script_gave_them_one_id(workspace):
    regions = [("cat", CAT_PLACE), ("dog", DOG_PLACE), ("owl", CAT_PLACE)]
    reading = read(workspace, *(shape("rectangle", *region, id="same") for region in regions))
    assert reading.boxes == {"a": [CAT, DOG, ("owl", *CAT[1:])]}


def test_keypoints_go_to_their_parent_or_else_to_the_box_that_holds_them(workspace):
    results = [
        shape("keypoint", "nose", {"x": 45, "y": 50, "width": 0.4}, id="n", parentID="d"),  # Both boxes hold it.
        shape("rectangle", "cat", CAT_PLACE, id="c"),
        shape("rectangle", "dog", DOG_PLACE, id="d"),
        shape("keypoint", "tail", {"x": 20, "y": 20, "width": 0.4}, id="t"),
    ]
    cat, dog = (box.keypoints for box in read(workspace, *results, include=("keypoints",)).objects["a"])
    assert (cat.skeleton.names, cat.values) == (("tail",), (16, 8, 2))
    assert (dog.skeleton.names, dog.values) == (("nose",), (36, 20, 2))
    assert read(workspace, *results).boxes == {"a": [CAT, DOG]}
    assert read(workspace, results[3]).boxes == {"a": [Code.BOX_EMPTY]}


def test_an_outline_under_a_rectangle_of_its_class_is_its_mask(workspace):
    parent, child = shape("rectangle", "cat", DOG_PLACE, id="r"), shape("polygon", "cat", TRIANGLE, parentID="r")
    (box,) = read(workspace, parent, child, include=("masks",)).objects["a"]
    assert (corners(box), box.mask.polygons) == (DOG[1:], [[8, 4, 40, 4, 8, 24]])


@pytest.mark.parametrize(
    ("written", "words"),
    [
        (result("rectangle", CAT_PLACE), "has no label. Give it a label, or"),
        (result("rectanglelabels", CAT_PLACE | {"rectanglelabels": ["cat", "dog"]}), "the labels 'cat', 'dog'"),
        (shape("rectangle", "cat", CAT_PLACE | {"x": "left"}), "x is 'left'"),
        (shape("rectangle", "cat", {"x": 1, "y": 1, "width": 5}), "height is missing"),
        (shape("rectangle", "cat", CAT_PLACE | {"rotation": "much"}), "angle 'much'"),
        (shape("rectangle", "cat", CAT_PLACE | {"rotation": 30}, size=None), "original_width"),
        (shape("polygon", "cat", {"points": [1, 2, 3]}), "not pairs"),
        (shape("bitmask", "cat", {"imageDataURL": "data:"}), "is no rectangle"),
        (None, "is no rectangle"),
    ],
)
def test_a_region_that_cannot_be_read(workspace, written, words):
    (box,) = read(workspace, written).objects["a"]
    assert (box.fault.code, box.at) == (Code.BOX_UNREADABLE, "task 1, annotation 1, region 1")
    assert words in box.fault.message


def test_the_option_label_names_regions_that_have_none(workspace):
    assert read(workspace, result("rectangle", CAT_PLACE), label="cat").boxes == {"a": [CAT]}


@pytest.mark.parametrize("size", [None, (1, 1)])
def test_percentages_need_no_declared_size(workspace, size):
    lay_out(workspace, {"a.jpg": None, "a.json": export(shape("polygon", "cat", TRIANGLE, size=size))})
    build(workspace, "--include", "masks")
    assert (workspace.boxes(), workspace.codes()) == ({"a.jpg": [CAT]}, [])
    assert workspace.items()["a.jpg"].masks.sum() == pytest.approx(32 * 20 / 2, abs=8)
