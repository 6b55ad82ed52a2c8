"""Single outlines for masks, and corners inside the picture. pycocotools and shapely are the judges."""

import numpy as np
import pytest
import shapely
from hypothesis import example, given, strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as coco
from shapely import affinity

from boxwright.imaging.masks import mask_from_bitmap
from boxwright.imaging.outlines import corners_inside, outline
from boxwright.schemas.shapes import Mask


def filled(polygons, width, height):
    return coco.decode(coco.merge(coco.frPyObjects([np.ravel(each).tolist() for each in polygons], height, width)))


def square(left, top, side):
    return [left, top, left + side, top, left + side, top + side, left, top + side]


@given(arrays(np.bool_, array_shapes(min_dims=2, max_dims=2, max_side=30)).filter(np.any))
@example(np.indices((9, 7)).sum(axis=0) % 2 == 0)  # Parts and holes that touch at their corners.
@example(np.abs(np.indices((13, 13)) - 6).max(axis=0) % 2 == 0)  # Parts inside holes.
@example(np.random.default_rng(0).random((60, 90)) < 0.55)
def test_a_traced_and_bridged_outline_fills_the_pixels_of_its_mask(bitmap):
    height, width = bitmap.shape
    points = outline(mask_from_bitmap(bitmap), width, height).points
    assert np.array_equal(filled([points], width, height), bitmap)
    assert shapely.Polygon(points).area == bitmap.sum()  # So holes run the other way, as some fill rules need.


@given(st.lists(st.lists(st.tuples(st.integers(-20, 80), st.integers(-20, 60)), min_size=3, max_size=6), max_size=3))
def test_polygons_that_cross_overlap_and_leave_the_picture_keep_their_pixels(parts):
    polygons = [square(5, 5, 9), *(np.ravel(points).tolist() for points in parts)]
    points = outline(Mask.from_polygons(polygons), 60, 40).points
    assert shapely.box(0, 0, 60, 40).covers(shapely.multipoints(points))
    # A side that was cut has other ends, which pycocotools rounds. So only pixels on a side may differ.
    rows, columns = np.nonzero(filled([points], 60, 40) != filled(polygons, 60, 40))
    sides = shapely.MultiLineString([[*part, part[0]] for part in parts])
    assert (shapely.distance(sides, shapely.points(columns + 0.5, rows + 0.5)) < 0.5).all()


def test_a_lone_polygon_stays_as_it_is():
    crossed = [0, 0, 5, 0, 10.125, 0, 0, 10, 10, 10]
    found = outline(Mask.from_polygons([crossed]), 20, 10)
    assert (found.points.ravel().tolist(), found.bridged, found.clipped) == (crossed, False, False)


def test_a_bridge_joins_the_nearest_points_there_and_back():
    found = outline(Mask.from_polygons([square(0, 0, 4), square(7, 8, 1)]), 20, 10)
    there_and_back = [[4, 4], [7, 8], [7, 9], [8, 9], [8, 8], [7, 8], [4, 4]]
    assert (found.points.tolist(), found.bridged) == ([[0, 0], [0, 4], *there_and_back, [4, 0]], True)


@pytest.mark.parametrize(
    ("mask", "clipped"),
    [
        (Mask.from_polygons([square(0, 0, 4), square(0, 0, 2)]), False),
        (Mask.from_polygons([square(-4, -4, 8)]), True),
        (Mask.from_polygons([square(0, 0, 4), square(30, 0, 4)]), True),
        (mask_from_bitmap(np.pad(np.ones((4, 4)), ((0, 6), (0, 16)))), False),
    ],
)
def test_one_part_needs_no_bridge(mask, clipped):
    found = outline(mask, 20, 10)
    assert (found.points.tolist(), found.bridged, found.clipped) == ([[0, 0], [0, 4], [4, 4], [4, 0]], False, clipped)


def test_a_polygon_with_no_area_is_traced_from_its_pixels():
    line = [-8, 0, 0, 1, 8, 2, 24, 4]
    assert filled([line], 20, 10).any() or filled([line := [-1.75, 0.25, 4.5, 1.5, 17, 4]], 20, 10).any()
    assert np.array_equal(filled([outline(Mask.from_polygons([line]), 20, 10).points], 20, 10), filled([line], 20, 10))


@pytest.mark.parametrize(
    ("corners", "inside"),
    [
        ([10, 5, 110, 5, 110, 20, 10, 20], [[10, 5], [100, 5], [100, 20], [10, 20]]),
        ([-10, 20, 0, 10, 30, 40, 20, 50], [[0, 30], [0, 10], [30, 40], [20, 50]]),
        ([20, 50, 30, 40, 0, 10, -10, 20], [[20, 50], [30, 40], [0, 10], [0, 30]]),
        ([10, 20, 0, 30, -10, 20, 0, 10], [[10, 20], [0, 30], [0, 20], [0, 10]]),
    ],
)
def test_corners_slide_along_the_sides(corners, inside):
    assert corners_inside(corners, 100, 50).tolist() == inside


def test_a_box_that_misses_the_picture_has_no_corners_in_it():
    assert corners_inside([-20, 10, 10, -20, 0, -30, -30, 0], 100, 50) is None


@given(st.integers(0, 100), st.integers(0, 50), st.integers(1, 80), st.integers(1, 80), st.integers(0, 359))
def test_moved_corners_hold_most_of_what_the_picture_shows_of_the_box(x, y, across, down, degrees):
    box = affinity.rotate(shapely.box(x - across, y - down, x + across, y + down), degrees)
    found = corners_inside(shapely.get_coordinates(box)[:4].ravel().tolist(), 100, 50)
    shown, moved = box & shapely.box(0, 0, 100, 50), shapely.Polygon(found)
    assert found.shape == (4, 2)
    assert shown.buffer(1e-6).covers(moved)
    assert moved.area > 0.6 * shown.area
    assert moved.exterior.is_ccw == box.exterior.is_ccw
