"""Every finding about an object's shapes. The picture is 200 x 100 unless it is turned."""

import math

import numpy as np
import pytest
from hypothesis import given, strategies as st
from msgspec.structs import replace
from PIL import Image

from boxwright import Box, Code, Fault, Keypoints, Mask, Skeleton, mask_from_bitmap, mask_to_bitmap
from boxwright.imaging import render
from boxwright.imaging.inspection import Inspection
from boxwright.pipelines.checks.boxes import BoxChecker
from boxwright.pipelines.checks.frame import Frame
from boxwright.schemas.config import Images, Labels
from boxwright.schemas.findings import Action
from boxwright.schemas.geometry import Transform
from boxwright.schemas.shapes import SHAPE_KINDS, Runs
from tests.pipelines.checks.test_image_checks import check

TRIANGLE = Mask.from_polygons([[20, 10, 120, 10, 120, 60]])
FACE = Skeleton(("nose", "left_eye", "right_eye"))
CAT = Box("cat", 20, 10, 120, 60, mask=TRIANGLE)
DIAMOND = (70, 10, 120, 35, 70, 60, 20, 35)


def runs(counts, width=200, height=100, origin=None):
    return Mask(runs=(Runs(counts, width, height, origin),))


def stored(box, *include, **options):
    _, codes, image = check(box, include=include, **options)
    assert set(codes) <= {"image-rotated", "image-reencoded", "size-mismatch"}
    return image.boxes[0]


@pytest.mark.parametrize(
    ("shapes", "code"),
    [
        ({"mask": None}, "mask-missing"),
        ({"mask": Mask()}, "mask-missing"),
        ({"mask": Mask.from_polygons([[20, 10, 120, 60]])}, "mask-unreadable"),
        ({"mask": Mask.from_polygons([[20, 10, 120, 10, 120, 60, 5]])}, "mask-unreadable"),
        ({"mask": Mask.from_polygons([[20, 10, 120, math.nan, 120, 60]])}, "mask-unreadable"),
        ({"mask": Mask.from_polygons([[20, 10, 1e12, 10, 120, 60]])}, "mask-unreadable"),
        ({"mask": Mask.from_polygons([[0, 0, 200, 100] * 12_000])}, "mask-unreadable"),
        ({"mask": runs((50, 50))}, "mask-unreadable"),
        ({"mask": runs((20_001, -1))}, "mask-unreadable"),
        ({"mask": runs((2**62,) * 4 + (20_000,))}, "mask-unreadable"),
        ({"mask": runs("2111")}, "mask-unreadable"),
        ({"mask": runs("not runs!")}, "mask-unreadable"),
        ({"mask": runs((10_000, 10_000), 100, 200)}, "mask-unreadable"),
        ({"mask": runs((0, 10**10), 10**5, 10**5, (0, 0))}, "mask-unreadable"),
        ({"mask": runs((20_000,))}, "mask-empty"),
        ({"mask": Mask.from_polygons([[0.1, 0.1, 0.6, 0.1, 0.3, 0.4]])}, "mask-empty"),
        ({"mask": Mask.from_polygons([[100, 50, 190, 50, 190, 90]])}, "mask-misplaced"),
        ({"keypoints": Keypoints((30, 20, 2), FACE)}, "keypoints-unreadable"),
        ({"keypoints": Keypoints((30, 20))}, "keypoints-unreadable"),
        ({"keypoints": Keypoints((30, 20, 0.5))}, "keypoints-unreadable"),
        ({"keypoints": Keypoints((30, math.inf, 2))}, "keypoints-unreadable"),
        ({"keypoints": Keypoints((30, 20, 2) * 2, Skeleton(("eye", "eye")))}, "keypoints-unreadable"),
        ({"keypoints": Keypoints((30, 20, 2) * 2, Skeleton.unnamed(2, (1, 2)))}, "keypoints-unreadable"),
        ({"corners": DIAMOND[:6]}, "box-unreadable"),
        ({"corners": (20, 10, 120, 60, 120, 10, 20, 60)}, "box-unreadable"),
        ({"corners": (150, 10, 190, 10, 190, 60, 150, 60)}, "box-unreadable"),
        ({"corners": (250, 10, 290, 10, 290, 60, 250, 60)}, "box-unreadable"),
    ],
)
def test_a_bad_shape_costs_the_image_or_the_object(shapes, code):
    bad = replace(CAT, label="dog", **shapes)
    assert check(CAT, bad, include=SHAPE_KINDS)[:2] == ("rejected", [code])
    assert check(bad, CAT, include=SHAPE_KINDS, policy={code: "drop_box"})[0] == [("cat", 20, 10, 120, 60)]
    assert check(CAT, bad)[1] == []


def test_shapes_are_kept_only_if_included():
    box = replace(CAT, keypoints=Keypoints((30, 20, 2)), corners=DIAMOND, attributes={"b": 1, "a": "x"})
    assert stored(box) == stored(Box("cat", 20, 10, 120, 60))
    assert stored(box, "masks").mask == TRIANGLE
    assert stored(box, "masks").keypoints is None
    assert list(stored(box, "attributes").attributes.items()) == [("a", "x"), ("b", 1)]


def test_the_area_is_the_masks_unless_the_source_gives_one():
    square = replace(CAT, mask=Mask.from_polygons([[20, 10, 30, 10, 30, 20, 20, 20]]))
    assert stored(square, "masks").area == 100
    assert stored(square, "masks", images=Images(max_side=100)).area == 25
    assert stored(replace(square, area=7), "masks").area == 7


def test_objects_with_one_box_and_other_masks_are_no_duplicates():
    other = replace(CAT, mask=Mask.from_polygons([[20, 10, 20, 60, 120, 60]]))
    assert check(CAT, other, include=("masks",))[1] == []
    assert check(CAT, CAT, include=("masks",))[1] == ["box-duplicate"]


def test_objects_with_other_outlines_and_no_keypoints_are_no_duplicates():
    assert check(replace(CAT, shape_hash=1), replace(CAT, shape_hash=2), include=("keypoints",))[1] == []


@pytest.mark.parametrize("include", [(), ("masks",)])
def test_an_outline_that_another_file_has_refined_is_one_object(include):
    refined = replace(CAT, mask=Mask.from_polygons([[20, 10, 120, 10.5, 120, 60]]), shape_hash=2)
    checker, faults = BoxChecker(Labels(), include), []
    for file, box in enumerate([replace(CAT, shape_hash=1), refined]):
        checker.check(
            (box,), Frame(Transform(200, 100)), lambda fault, _: faults.append(fault) or Action.DROP_BOX, file
        )
    assert len(checker.kept) == 1
    assert [fault.problem.partition(") is ")[2] for fault in faults] == ["annotated twice, with another shape."]


@pytest.mark.parametrize("order", [1, -1])
def test_a_repeated_object_keeps_the_keypoints_that_one_copy_has(order):
    boxes = [replace(CAT, keypoints=Keypoints(values)) for values in [(0, 0, 0), (50, 25, 2)][::order]]
    _, codes, image = check(*boxes, include=("keypoints",))
    assert codes == ["box-duplicate"]
    assert [box.keypoints.values for box in image.boxes] == [(0.25, 0.25, 2)]


def test_a_bitmap_on_an_impossibly_large_picture_is_a_finding():
    box = Box("cat", 0, 0, 10**9, 50, mask=mask_from_bitmap([[1]], (0, 0)))
    result = check(box, include=("masks",), size=(10**10, 100), policy={"size-mismatch": "rescale"})
    assert result[:2] == ("rejected", ["size-mismatch", "mask-unreadable"])


@pytest.mark.parametrize(
    "box",
    [
        Box("cat", 10, 5, 60, 30, mask=Mask.from_polygons([[10, 5, 60, 5, 60, 30, 10, 30]])),
        Box("cat", 10, 5, 60, 30, mask=mask_from_bitmap(np.ones((25, 50)), (10, 5))),
        Box("cat", 10, 5, 60, 30, mask=mask_from_bitmap(np.pad(np.ones((25, 50)), ((5, 20), (10, 40))))),
        Box(
            "cat",
            0.1,
            0.1,
            0.6,
            0.6,
            normalized=True,
            mask=Mask.from_polygons([[0.1, 0.1, 0.6, 0.1, 0.6, 0.6, 0.1, 0.6]]),
        ),
    ],
)
def test_a_mask_drawn_on_a_smaller_copy_is_rescaled(box):
    mask = stored(box, "masks", size=(100, 50), policy={"size-mismatch": "rescale"}).mask
    assert np.array_equal(mask_to_bitmap(mask, 200, 100), np.pad(np.ones((50, 100)), ((10, 40), (20, 80))))


def test_a_keypoint_outside_becomes_unlabelled():
    box = replace(CAT, keypoints=Keypoints((200.5, 50, 1, 250, 20, 2, -5, math.nan, 0), FACE))
    _, codes, image = check(box, include=("keypoints",))
    assert codes == ["keypoint-outside"]
    assert image.boxes[0].keypoints.values == (1, 0.5, 1, 0, 0, 0, 0, 0, 0)


@pytest.mark.parametrize("skeleton", [FACE, Skeleton(("Nose", "LEye", "REye")), Skeleton.unnamed(3, (0, 2, 1))])
@pytest.mark.parametrize(
    ("exif", "expected"),
    [
        ("stored", (0.75, 0.5, 2, 0.5, 0.25, 1, 0.875, 0.25, 2)),
        ("upright", (0.25, 0.5, 2, 0.125, 0.25, 2, 0.5, 0.25, 1)),
    ],
)
def test_left_and_right_change_places_only_if_the_labels_are_mirrored(skeleton, exif, expected):
    box = replace(CAT, keypoints=Keypoints((50, 50, 2, 25, 25, 2, 100, 25, 1), skeleton))
    mirrored = Inspection("sha", 200, 100, orientation=2)
    assert stored(box, "keypoints", inspection=mirrored, images=Images(exif)).keypoints.values == expected


def test_a_rotated_box_needs_no_policy_and_may_reach_outside():
    box = Box(
        "cat", -25, 0, 100, 100, corners=(-25, 50, 50, 0, 100, 50, 25, 100), fault=Fault(Code.BOX_ROTATED, "It is.")
    )
    boxes, codes, image = check(box, include=("rotation",))
    assert codes == ["box-clipped"]
    assert boxes == [("cat", 0, 0, 100, 100)]
    assert image.boxes[0].corners == (-0.125, 0.5, 0.25, 0, 0.5, 0.5, 0.125, 1)


def test_an_upright_box_has_its_own_corners():
    assert stored(Box("cat", 25, 25, 50, 75), "rotation").corners == (0.125, 0.25, 0.25, 0.25, 0.25, 0.75, 0.125, 0.75)


@given(st.integers(1, 8), st.integers(50, 200), st.integers(10, 130), st.integers(10, 30))
def test_every_shape_stays_on_its_paint(orientation, max_side, x, y):
    """The paint is an L of 60 x 60 pixels, with a white spot for the keypoint."""
    ell = [x, y, x + 20, y, x + 20, y + 40, x + 60, y + 40, x + 60, y + 60, x, y + 60]
    picture = Image.new("L", (200, 100))
    picture.paste(100, (x, y, x + 20, y + 60))
    picture.paste(100, (x, y + 40, x + 60, y + 60))
    picture.paste(255, (x + 42, y + 42, x + 58, y + 58))
    corners = (x + 10, y + 10, x + 11, y + 30, x + 50, y + 50, x + 10, y + 50)
    box = Box(
        "cat",
        x,
        y,
        x + 60,
        y + 60,
        mask=Mask.from_polygons([ell]),
        keypoints=Keypoints((x + 50, y + 50, 2)),
        corners=corners,
    )
    inspection = Inspection("sha", 200, 100, orientation=orientation)
    _, _, image = check(box, size=None, include=SHAPE_KINDS, inspection=inspection, images=Images("stored", max_side))
    (checked,), size = image.boxes, (image.rendition.width, image.rendition.height)
    paint = np.asarray(render.transformed(picture, Transform(200, 100, orientation, scaled=size)))
    mask = mask_to_bitmap(checked.mask, *size)
    assert mask[paint > 85].all()
    assert not mask[paint < 15].any()
    columns, rows = (np.reshape([*checked.keypoints.values[:2], *checked.corners], (-1, 2)) * size).astype(int).T
    assert (paint[rows, columns] / 100).round().tolist() == pytest.approx([2.5, 1, 1, 2.5, 1], abs=0.5)
