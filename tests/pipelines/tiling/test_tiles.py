"""Which tiles an image gives, and what is left of its objects in them. The values are worked out by hand."""

import math

import numpy as np
import pytest

from boxwright import Box, Keypoints, Mask, mask_from_bitmap, mask_to_bitmap
from boxwright.pipelines.tiling.grid import Axis
from boxwright.pipelines.tiling.notes import tile_notes
from boxwright.schemas.config import Labels, Tiles
from boxwright.schemas.findings import Action, Code
from tests.tiles import tiled

WIDE = (300, 100)
CAR = Box("car", 10, 10, 30, 30)


@pytest.mark.parametrize(
    ("length", "size", "overlap", "axis"),
    [
        (6000, 1024, 0.2, ((0, 819, 1638, 2457, 3276, 4095, 4914, 4976), 1024)),
        (1000, 400, 0.25, ((0, 300, 600), 400)),
        (101, 100, 0, ((0, 1), 100)),
        (120, 100, 0.9, ((0, 10, 20), 100)),
        (100, 100, 0.2, ((0,), 100)),
        (7, 100, 0.2, ((0,), 7)),
    ],
)
def test_the_last_tile_moves_inward(length, size, overlap, axis):
    assert Axis.along(length, Tiles(size, overlap)) == axis


def test_a_tile_with_only_a_small_part_is_no_background():
    found = tiled(WIDE, [Box("bus", 60, 20, 110, 60, area=1000, crowd=True)])
    assert found.boxes() == {(0, 0): [("bus", 60, 20, 100, 60)], (200, 0): []}
    (bus,) = found.tiles[0, 0].boxes
    assert (bus.area, bus.crowd, bus.truncated) == (800, True, True)
    assert list(tile_notes(found.census)) == ["Left out 1 tile with only dropped objects or parts too small to keep."]


def test_float32_neither_adds_a_sliver_nor_takes_an_exact_share():
    found = tiled((19_999, 100), [Box("a", 17_250, 10, 17_300, 20), Box("b", 18_090.3, 10, 18_109.7, 20)])
    assert len(found.tiles) == 200
    assert {at: boxes for at, boxes in found.boxes().items() if boxes} == {
        (17_200, 0): [("a", 50, 10, 100, 20)],
        (18_000, 0): [("b", 90.3, 10, 100, 20)],
        (18_100, 0): [("b", 0, 10, 9.7, 20)],
    }
    assert not found.tiles[17_200, 0].boxes[0].truncated


def test_an_object_that_fits_no_tile_is_reported_with_a_share_that_keeps_it():
    boxes = [CAR, Box("train", 20, 40, 290, 60)]
    found = tiled(WIDE, boxes)
    assert found.boxes() == {(0, 0): [("car", 10, 10, 30, 30)]}
    remedy = "Use a larger `tiles.size`, or keep smaller parts with --set tiles.min_visible=0.37"
    problem = "The box 'train' from (20, 40) to (290, 60) fits no tile: at most 37% of it lies in one."
    assert [(each.code, each.action, each.message) for each in found.findings] == [
        ("box-fits-no-tile", "drop_box", f"{problem} {remedy}")
    ]
    assert next(tile_notes(found.census)) == f"1 object fits no tile. {remedy}"
    assert found.census.classes == {"train"}
    assert tiled(WIDE, boxes, min_visible=0.37).boxes()[100, 0] == [("train", 0, 40, 100, 60)]
    rejected = tiled(WIDE, boxes, policy={Code.BOX_FITS_NO_TILE: Action.REJECT})
    assert (rejected.tiles, rejected.census.reasons) == ({}, {"box-fits-no-tile": 1})


def test_an_image_with_no_tile_is_skipped_under_its_reason():
    assert tiled(WIDE, empty=0).census.reasons == {"tiles.empty": 1}
    assert tiled(WIDE, [Box("sea", 0, 0, 300, 100)]).census.reasons == {"tiles.min_visible": 1}


@pytest.mark.parametrize(
    ("box", "settings", "origins"),
    [
        (Box("dot", 150, 50, 152, 52), {"min_box_side": 4}, [0, 200]),
        (Box("line", 150, 50, 150, 70), {}, [0, 200]),
        (Box("back", 160, 50, 150, 70), {"policy": {Code.BOX_INVERTED: Action.DROP_BOX}}, [0, 200]),
        (Box("lost", math.nan, 5, 9, 9), {"policy": {Code.BOX_UNREADABLE: Action.DROP_BOX}}, [0]),
        (Box("far", 1e30, 5, 2e30, 9), {"policy": {Code.BOX_OUTSIDE: Action.DROP_BOX}}, [0]),
        (Box("zeros", 0, 0, 0, 0), {}, [0]),
        (Box("edge", 200, 50, 200, 70), {}, [0]),
        (Box("tree", 150, 50, 170, 70), {"labels": Labels(ignore=frozenset({"tree"}))}, [0, 100, 200]),
    ],
)
def test_a_tile_with_an_object_that_the_checks_dropped_is_no_background(box, settings, origins):
    assert [x for x, _ in tiled(WIDE, [CAR, box], **settings).tiles] == origins


def test_an_object_whose_mask_is_not_in_its_box_may_lie_anywhere():
    def square(x):
        return Mask.from_polygons([[x, 10, x + 20, 10, x + 20, 30, x, 30]])

    boxes = [Box("car", 10, 10, 30, 30, mask=square(10)), Box("bus", 40, 10, 60, 30, mask=square(240))]
    found = tiled(WIDE, boxes, include=("masks",), policy={Code.MASK_MISPLACED: Action.DROP_BOX})
    assert list(found.tiles) == [(0, 0)]


def test_the_empty_tiles_are_a_seeded_share():
    def origins(**settings):
        return set(tiled((1000, 1000), **settings).tiles)

    assert len(some := origins(empty=0.25)) == 25
    assert origins(empty=0.25) == some < origins(empty=0.5)
    assert origins(empty=0.25, seed=1) != some != origins(empty=0.25, name="b.jpg")
    assert 25 < sum(len(tiled((50, 50), empty=0.1, name=str(number)).tiles) for number in range(400)) < 55


def test_the_tile_is_shrunk_and_not_the_image():
    boxes = [Box("car", 110, 20, 130, 60), Box("dot", 10, 10, 17, 30), Box("cut", 194, 0, 206, 20)]
    found = tiled(WIDE, boxes, max_side=50, min_box_side=4)
    assert found.boxes() == {(100, 0): [("car", 5, 10, 15, 30)]}
    assert (found.tiles[100, 0].rendition.size, found.tiles[100, 0].boxes[0].area) == ((50, 50), 200)
    assert [each.code for each in found.findings] == ["box-small", "box-fits-no-tile"]
    assert tiled(WIDE, boxes, max_side=100).tiles == tiled(WIDE, boxes).tiles


def test_the_trainers_limits_apply_to_the_tile():
    for image in ((20_000, 12_000), (70_000, 1024)):
        found = tiled(image, [CAR], formats=("ofrecord",), size=1024, empty=0)
        assert (list(found.tiles), found.findings) == ([(0, 0)], [])
    (finding,) = tiled((20_000, 12_000), [CAR], size=20_000).findings
    assert "TensorFlow's JPEG decoder" in finding.message


def test_an_image_that_would_give_too_many_tiles_is_rejected():
    found = tiled((6000, 4000), [CAR], size=32, overlap=0.5)
    assert (found.tiles, found.census.rejected) == ({}, 1)
    assert found.findings[0].message == (
        "At 6000 × 4000 pixels it would give 93,126 tiles, past the limit of 20,000. "
        "Make them larger, as with --set tiles.size=256"
    )


def test_a_cut_mask_decides_the_share_the_box_and_the_area():
    triangle = Box("cat", 60, 10, 140, 90, mask=Mask.from_polygons([[60, 10, 140, 10, 140, 90]]))
    assert tiled(WIDE, [triangle], include=("masks",)).boxes() == {(100, 0): [("cat", 0, 10, 40, 90)], (200, 0): []}
    found = tiled(WIDE, [triangle], include=("masks",), min_visible=0.25)
    assert found.boxes()[0, 0] == [("cat", 60, 10, 100, 50)]
    (left,), (right,) = found.tiles[0, 0].boxes, found.tiles[100, 0].boxes
    assert sorted(np.reshape(left.mask.polygons, (3, 2)).tolist()) == [[60, 10], [100, 10], [100, 50]]
    assert (left.area, right.area) == pytest.approx((800, 2400), abs=25)


def test_a_tile_in_the_hole_of_a_mask_is_a_background():
    frame = np.ones((300, 300))
    frame[90:210, 90:210] = 0
    outline = [0, 0, 300, 0, 300, 300, 0, 300, 0, 0, 90, 90, 90, 210, 210, 210, 210, 90, 90, 90]
    for mask in (mask_from_bitmap(frame), Mask.from_polygons([outline])):
        boxes = [Box("frame", 0, 0, 300, 300, mask=mask)]
        assert tiled((300, 300), boxes, include=("masks",)).boxes() == {(100, 100): []}
        (piece,) = tiled((300, 300), boxes, include=("masks",), size=250).tiles[50, 50].boxes
        assert (mask_to_bitmap(piece.mask, 250, 250) == frame[50:, 50:]).all()


def test_keypoints_outside_the_tile_become_unlabelled():
    keypoints = Keypoints((75, 25, 2, 125, 50, 1, 100, 75, 2, 0, 0, 0))
    box = Box("cat", 50, 10, 150, 90, keypoints=keypoints, attributes={"age": 3})
    left, right = tiled((200, 100), [box], include=("keypoints", "attributes")).tiles.values()
    assert left.boxes[0].keypoints.values == (0.75, 0.25, 2, 0, 0, 0, 1, 0.75, 2, 0, 0, 0)
    assert right.boxes[0].keypoints.values == (0, 0, 0, 0.25, 0.5, 1, 0, 0.75, 2, 0, 0, 0)
    assert left.boxes[0].attributes == right.boxes[0].attributes == {"age": 3}


def test_a_rotated_box_keeps_its_corners_and_an_upright_one_gets_those_of_its_piece():
    diamond = Box("ship", 40, 10, 120, 90, corners=(80, 10, 120, 50, 80, 90, 40, 50))  # An eighth lies past x = 100.
    found = tiled((200, 100), [diamond, Box("car", 70, 0, 110, 5)], include=("rotation",), min_visible=0.125)
    assert found.boxes() == {
        (0, 0): [("ship", 40, 10, 100, 90), ("car", 70, 0, 100, 5)],
        (100, 0): [("ship", 0, 30, 20, 70), ("car", 0, 0, 10, 5)],
    }
    ship, car = found.tiles[100, 0].boxes
    assert ship.corners == pytest.approx((-0.2, 0.1, 0.2, 0.5, -0.2, 0.9, -0.6, 0.5))
    assert car.corners == pytest.approx((0, 0, 0.1, 0, 0.1, 0.05, 0, 0.05))
    assert list(tiled((200, 100), [diamond], include=("rotation",), min_visible=0.13).tiles) == [(0, 0)]
