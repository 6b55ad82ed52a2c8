import csv
import io
import json

import pytest

from boxwright.imaging.masks import mask_to_bitmap
from boxwright.schemas.errors import DataError
from boxwright.schemas.shapes import SHAPE_KINDS
from tests.annotations.reading import Reading, corners

QUARTER_TURN = (34, -2, 34, 30, 14, 30, 14, -2)
POINTS = {"all_points_x": [8, 40, 20], "all_points_y": [9, 4, 24]}
RECTANGLE = {"name": "rect", "x": 8, "y": 4, "width": 32, "height": 20}


def read(workspace, content, include=SHAPE_KINDS, **options):
    workspace.write("a.csv", content)
    reading = Reading(workspace, "csv", "a.csv", include=include, **options)
    return reading.objects["a"][0], reading


def via(shape, **attributes):
    text = io.StringIO()
    header = "filename", "region_id", "region_shape_attributes", "region_attributes"
    csv.writer(text).writerows([header, ("a.jpg", 0, json.dumps(shape), json.dumps({"class": "cat", **attributes}))])
    return text.getvalue()


def angles(header, angle):
    return f"image,label,xmin,ymin,xmax,ymax,{header}\na.jpg,cat,8,4,40,24,{angle}\n"


@pytest.mark.parametrize(
    ("header", "angle", "options"),
    [
        ("rotation", 90, {}),
        ("theta", 90, {}),
        ("Angle (rad)", 1.570796, {}),
        ("angle_radians", 1.570796, {}),
        ("angle", 1.570796, {"angle_unit": "radians"}),
        ("Winkel", 90, {"columns": {"angle": "Winkel"}}),
    ],
)
def test_an_angle_gives_corners(workspace, header, angle, options):
    box, reading = read(workspace, angles(header, angle), **options)
    assert box.corners == pytest.approx(QUARTER_TURN, abs=1e-4)
    assert f"angle from '{header}'" in min(reading.notes)


def test_small_angles_need_their_unit(workspace):
    with pytest.raises(DataError, match="angle_unit=radians"):
        read(workspace, angles("angle", 1.57))
    assert "1.57 degrees" in read(workspace, angles("angle_deg", 1.57))[0].fault.problem
    assert "1.57 degrees" in read(workspace, angles("angle", 1.57), include=())[0].fault.problem


def test_fractions_are_turned_in_pixels(workspace):
    content = "image,label,xmin,ymin,xmax,ymax,angle,width,height\na.jpg,cat,0.1,0.1,0.5,0.6,90,80,40\n"
    box, _ = read(workspace, content, normalized=True)
    assert (box.corners, box.normalized) == (pytest.approx(QUARTER_TURN), False)
    assert read(workspace, content.replace(",80,40", ",,"), normalized=True)[0].fault.code == "box-unreadable"


def test_four_vertices_are_corners_that_no_angle_turns_again(workspace):
    box, _ = read(workspace, "image,label,x1,y1,x2,y2,x3,y3,x4,y4,angle\na.jpg,cat,24,4,40,14,24,24,8,14,32\n")
    assert (corners(box), box.corners, box.mask) == ((8, 4, 40, 24), (24, 4, 40, 14, 24, 24, 8, 14), None)


def test_a_polygon_is_a_mask_if_included(workspace):
    content = via({"name": "polygon", **POINTS})
    assert read(workspace, content)[0].mask.polygons == [[8, 9, 40, 4, 20, 24]]
    box, reading = read(workspace, content, include=())
    assert (box.mask, reading.shape_kinds) == (None, {"masks"})


@pytest.mark.parametrize(
    ("shape", "pixels", "right_and_below"),
    [
        ({"name": "circle", "r": 15}, 707, (1, 1)),
        ({"name": "ellipse", "rx": 15, "ry": 5, "theta": 0}, 236, (1, 0)),
        ({"name": "ellipse", "rx": 15, "ry": 5, "theta": 1.571}, 236, (0, 1)),
    ],
)
def test_round_regions_are_masks(workspace, shape, pixels, right_and_below):
    bitmap = mask_to_bitmap(read(workspace, via(shape | {"cx": 40, "cy": 20}))[0].mask, 80, 40)
    assert bitmap.sum() == pytest.approx(pixels, rel=0.04)
    assert (bitmap[20, 52], bitmap[32, 40]) == right_and_below


@pytest.mark.parametrize("shape", [RECTANGLE, {"name": "polyline", **POINTS}])
def test_other_regions_have_no_mask(workspace, shape):
    box, reading = read(workspace, via(shape))
    assert (corners(box), box.mask, reading.shape_kinds) == ((8, 4, 40, 24), None, set())


def test_region_attributes_beside_the_class(workspace):
    content = via(RECTANGLE, age="3", unset="", quality={"blur": True})
    assert read(workspace, content)[0].attributes == {"age": "3", "quality": '{"blur": true}'}
    box, reading = read(workspace, content, include=())
    assert (box.attributes, reading.shape_kinds) == (None, {"attributes"})


def test_other_columns_are_no_attributes(workspace):
    box, reading = read(workspace, angles("confidence", 0.9))
    assert (box.attributes, box.corners, reading.shape_kinds) == (None, None, set())
