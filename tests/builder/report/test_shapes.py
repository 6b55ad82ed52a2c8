"""Masks, keypoints and corners in the report. The picture is 200 x 100, and a path counts to 1000 along each side."""

import math
import random
import re

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from boxwright import Box, Code, Keypoints, Mask, Skeleton, mask_from_bitmap
from boxwright.builder.report.overlays import make_overlay
from boxwright.imaging import masks
from boxwright.imaging.coarse_masks import sampled
from boxwright.pipelines.checks.frame import Frame
from boxwright.pipelines.statistics.drawn_shapes import SHAPE_BYTES
from boxwright.pipelines.statistics.report_data import describe_images
from boxwright.schemas.geometry import Transform
from boxwright.schemas.shapes import SHAPE_KINDS, DatasetShapes, Runs
from tests.reports import Report, case, checked, with_shapes
from tests.workspace import CAT

SIZE = (200, 100)
PLAIN = Frame(Transform(*SIZE))
TRIANGLE = Mask.from_polygons([[20, 10, 120, 10, 120, 60]])
BLOCK = np.pad(np.ones((30, 40)), ((50, 20), (60, 100)))  # From (60, 50) to (100, 80).
LIMB = Skeleton(("hip", "knee", "foot"), ((0, 1), (1, 2)))


def paths(frame=PLAIN, **shapes):
    (drawn,) = frame.drawn(Box("cat", 20, 10, 120, 60, **shapes), SHAPE_KINDS)
    return make_overlay(drawn.shapes).paths


def rings(data):
    return sorted(sorted(re.findall(r"(\d+ \d+) ?", ring)) for ring in data.split("M")[1:])


def test_the_gallery_draws_each_kind(workspace):
    image = with_shapes(
        checked("a.jpg", size=SIZE, file=workspace.image("a.jpg", SIZE)),
        mask=TRIANGLE,
        keypoints=Keypoints((0.25, 0.5, 2, 0.5, 0.75, 1, 0, 0, 0), LIMB),
        corners=(0.1, 0.5, 0.2, 0.1, 0.5, 0.3, 0.4, 0.7),
        attributes={"age": 3},
    )
    shapes = DatasetShapes(SHAPE_KINDS, 3, attribute_types={"age": ("number",)})
    report = Report([image], shapes=shapes)
    assert [(path.get("class"), path.get("d")) for path in report.page.xpath("//*[@id='gallery']//path")] == [
        ("mask", "M100 100 600 100 600 600z"),
        ("corners", "M100 500 200 100 500 300 400 700z"),
        ("edges", "M250 500 500 750"),
        ("keypoints", "M250 500h0M500 750h0"),
        ("hollow", "M500 750h0"),
    ]
    assert "with the boxes: masks, 3 keypoints each, rotated corners, attributes (age)." in report.text("overview")
    for fact in ("MasksOne for each", "Keypoints3 for each", "RotationFour corners", "Attributesage"):
        assert fact in report.text("included")
    assert report.statistics["objects"]["include"] == list(SHAPE_KINDS)


def test_shapes_that_are_not_included_leave_no_trace(workspace):
    file, plain = workspace.image("a.jpg", SIZE), Box("cat", 20, 10, 120, 60)
    shaped = replace(plain, mask=TRIANGLE, corners=(70, 10, 120, 35, 70, 60, 20, 35))
    first, second = (
        Report([], [case(Code.BOX_ROTATED, "a.jpg", file, faulty=PLAIN.drawn(box))]) for box in (plain, shaped)
    )
    assert first.html == second.html
    assert b"path.mask" not in first.html
    assert "objects" not in first.statistics


def test_run_lengths_keep_their_holes():
    ring = BLOCK.copy()
    ring[60:70, 70:90] = 0
    ((_, data),) = paths(mask=mask_from_bitmap(ring))
    assert rings(data) == [["300 500", "300 800", "500 500", "500 800"], ["350 600", "350 700", "450 600", "450 700"]]


@pytest.mark.parametrize("mask", [mask_from_bitmap(BLOCK), Mask.from_polygons([[60, 50, 100, 50, 100, 80, 60, 80]])])
def test_a_finding_s_shapes_follow_a_picture_that_is_turned_and_was_annotated_at_half_its_size(mask):
    frame = Frame(Transform(400, 200, orientation=6), 2, 2)  # A point (x, y) goes to (1 - y, x).
    (_, outline), keypoint = paths(frame, mask=mask, keypoints=Keypoints((60, 80, 2)))
    assert rings(outline) == [["200 300", "200 500", "500 300", "500 500"]]
    assert keypoint == ("keypoints", "M200 300h0")


@pytest.mark.parametrize(
    "runs",
    [
        Runs((50, 50), *SIZE),
        Runs((20_001, -1), *SIZE),
        Runs((2**62,) * 4 + (20_000,), *SIZE),
        Runs("not runs!", *SIZE),
        Runs("", *SIZE),
        Runs((), 0, 0),
        Runs((20_000,), *SIZE),
        Runs((0, 2**60), 2**30, 2**30),
        Runs((0, 4), 2, 2, (2**62, 0)),
    ],
)
def test_unsound_run_lengths_are_not_drawn_and_reach_no_library(runs, monkeypatch):
    monkeypatch.setattr(masks, "rle", None)
    assert paths(mask=replace(TRIANGLE, runs=(runs,))) == [("mask", "M100 100 600 100 600 600z")]


@pytest.mark.parametrize(
    ("shapes", "expected"),
    [
        ({"mask": Mask.from_polygons([[20, 10, 120, 60, 5], []])}, [("mask", "M100 100 600 600z")]),
        ({"mask": Mask.from_polygons([[20, 10, math.nan, 60, 5, 5]])}, []),
        ({"keypoints": Keypoints((1e30, 50, 2, math.inf, 50, 2))}, [("keypoints", "M1300 500h0")]),
        ({"keypoints": Keypoints((20, 10, 2, 40, 10, 2, 7), LIMB)}, [("keypoints", "M100 100h0M200 100h0")]),
        ({"corners": (1, 2, 3)}, []),
    ],
)
def test_faulty_shapes_are_drawn_as_far_as_they_can_be(shapes, expected):
    assert paths(**shapes) == expected


@pytest.mark.parametrize("seed", range(20))
def test_a_coarse_mask_has_the_pixels_at_the_centres_of_its_cells(seed):
    rng = np.random.default_rng(seed)
    part = rng.random(rng.integers(1, 40, 2)) < rng.random()
    mask = mask_from_bitmap(part, tuple(rng.integers(-10, 40, 2).tolist()))
    whole = masks.mask_to_bitmap(mask, 60, 45)
    assert np.array_equal(sampled(mask.runs, (60, 45), (60, 45)), whole)
    assert np.array_equal(sampled(mask.runs, (60, 45), (20, 15)), whole[1::3, 1::3])


def circle(points):
    turns = np.linspace(0, math.tau, points, endpoint=False)
    return Mask.from_polygons([np.column_stack([1000 + 500 * np.cos(turns), 500 + 250 * np.sin(turns)]).ravel()])


@pytest.mark.parametrize("form", ["polygon", "runs"])
def test_large_masks_become_coarser_and_stay_in_place(form):
    mask = circle(20_000) if form == "polygon" else Mask(runs=(masks.filled(circle(200), 2000, 1000),))
    image = with_shapes(checked("a.jpg", [CAT] * 40, size=(2000, 1000)), mask=mask, attributes={"text": "x" * 9999})
    (sample,) = describe_images([image]).samples
    assert len(msgspec.msgpack.encode(sample)) < SHAPE_BYTES + 40 * 150
    for box in sample.drawn:
        points = np.array(make_overlay(box.shapes).points)
        assert np.hypot(*(points - 500).T) == pytest.approx(250, abs=8)


def test_shapes_that_do_not_fit_are_counted(workspace):
    rng = random.Random(1)
    keypoints = Keypoints(tuple(value for _ in range(500) for value in (rng.random(), rng.random(), 2.0)))  # 13.5 kB.
    image = with_shapes(checked("a.jpg", [CAT] * 5, file=workspace.image("a.jpg")), keypoints=keypoints)
    assert "5 boxes, 3 drawn without shapes" in Report([image]).text("gallery")
