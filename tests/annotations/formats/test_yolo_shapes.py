"""Segment, pose and OBB lines give masks, keypoints and corners."""

import math
import random

import pytest

from boxwright.schemas.errors import DataError
from boxwright.schemas.shapes import Skeleton
from tests.annotations.reading import Reading, corners

BOX = "0 0.3 0.35 0.4 0.5"
TRIANGLE = "0 0.1 0.2 0.5 0.1 0.3 0.6"
DIAMOND = "0 0.3 0.1 0.5 0.3 0.3 0.6 0.1 0.4"
LANDMARKS = f"{BOX} 0.2 0.2 0.4 0.2 0.3 0.35 0.22 0.5 0.38 0.5"  # It could be an outline too.
ARROW = "0 0.4 0.4 0.5 0.45 0.6 0.4 0.5 0.6"  # It could be a box with two keypoints too.
POSE = f"{BOX} 0.2 0.25 2 0.4 0.45 1"


def read(workspace, lines, *include, yaml="", **options):
    """Gives each line a file of its own. The reading's `each` has their objects, in order."""
    workspace.write("data.yaml", f"train: images\nnames: [cat, dog]\n{yaml}")
    for number, line in enumerate(lines):
        workspace.write(f"images/{number}.txt", line)
    reading = Reading(workspace, "yolo", "data.yaml", include=include, **options)
    reading.each = [box for number in range(len(lines)) for box in reading.objects[str(number)]]
    return reading


def numbers(line):
    return [float(word) for word in line.split()[1:]]


def test_an_outline_is_a_mask_and_a_box_has_none(workspace):
    triangle, diamond, box = read(workspace, [TRIANGLE, DIAMOND, BOX], "masks").each
    assert (triangle.mask.polygons, triangle.normalized) == ([[0.1, 0.2, 0.5, 0.1, 0.3, 0.6]], True)
    assert (diamond.mask.polygons, diamond.corners) == ([numbers(DIAMOND)], None)
    assert (box.mask, box.fault) == (None, None)


@pytest.mark.parametrize("end", ["0.93", "0.93 4"])
def test_a_score_and_an_id_are_no_part_of_the_shape(workspace, end):
    for box in read(workspace, [f"{DIAMOND} {end}"] * 2, "masks", "rotation").each:
        assert box.mask.polygons == [list(box.corners)] == [numbers(DIAMOND)]


def test_a_last_point_on_the_lower_edge_is_no_id(workspace):
    for line in ("0 0.1 0.5 0.3 0.2 0.6 0.5 0.6 1 0.1 1", "0 0.1 0.5 0.6 0.5 0.6 1 0.1 1"):
        assert read(workspace, [line] * 4, "masks").each[0].mask.polygons == [numbers(line)]


def test_four_points_are_corners_however_slightly_they_are_turned(workspace):
    line = "0 0.1 0.1 0.5 0.101 0.499 0.6 0.099 0.599"
    (box,) = read(workspace, [line], "rotation").each
    assert (box.corners, box.mask, box.fault) == (tuple(numbers(line)), None, None)
    assert corners(box) == (0.099, 0.1, 0.5, 0.6)


def test_a_closed_triangle_among_outlines_has_no_corners(workspace):
    boxes = read(workspace, [f"{TRIANGLE} 0.1 0.2", TRIANGLE, DIAMOND], "masks", "rotation").each
    assert [box.corners for box in boxes] == [None, None, tuple(numbers(DIAMOND))]


@pytest.mark.parametrize(
    ("lines", "yaml", "kinds"),
    [
        ([BOX, f"{BOX} 0.9", f"{BOX} 0.9 7"], "", set()),
        ([DIAMOND, BOX], "", {"rotation"}),
        ([f"{DIAMOND} 0.9"] * 2, "", {"rotation"}),
        ([DIAMOND, TRIANGLE], "", {"masks"}),
        ([POSE], "", {"keypoints"}),
        ([DIAMOND], "kpt_shape: [2, 2]", {"keypoints"}),
        ([POSE], "kpt_shape: many", {"keypoints"}),
    ],
)
def test_shapes_that_are_not_included_are_only_offered(workspace, lines, yaml, kinds):
    reading = read(workspace, lines, yaml=yaml)
    assert reading.shape_kinds == kinds
    assert {(box.mask, box.keypoints, box.corners, box.fault) for box in reading.each} == {(None,) * 4}


@pytest.mark.parametrize(
    ("shape", "written", "values"),
    [
        ("[2, 3]", "0.2 0.25 2.000000 0.4 0.45 1.000000", (0.2, 0.25, 2, 0.4, 0.45, 1)),
        ("[2, 3]", "0 0 0 0 0 2", (0, 0, 0, 0, 0, 2)),
        ("[2, 3]", "-1 -1 -1 0.4 0.45 1", (0, 0, 0, 0.4, 0.45, 1)),
        ("[3, 2]", "0.2 0.25 -1 -1 0.4 -0.001", (0.2, 0.25, 2, 0, 0, 0, 0, 0, 0)),
        ("[1, 2]", "0.2 1", (0.2, 1, 2)),
    ],
)
def test_keypoints(workspace, shape, written, values):
    (box,) = read(workspace, [f"{BOX} {written}"], "keypoints", yaml=f"kpt_shape: {shape}").each
    assert (box.keypoints.values, box.keypoints.skeleton) == (values, Skeleton.unnamed(len(values) // 3))
    assert corners(box) == (0.1, 0.1, 0.5, 0.6)


def test_a_pair_at_the_origin_is_labelled_and_the_summary_says_so(workspace):
    reading = read(workspace, [f"{BOX} 0.2 0.25 0 0"], "keypoints", yaml="kpt_shape: [2, 2]")
    assert reading.each[0].keypoints.values == (0.2, 0.25, 2, 0, 0, 2)
    assert any("at 0, 0 count as labelled" in note for note in reading.notes)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (BOX, "0 values after its box, and kpt_shape [2, 3] needs 6"),
        (f"{BOX} 0.2", "1 value after"),
        (f"{POSE} 0.3 0.3 2", "9 values"),
        (f"{BOX} 0.2 x 2 0.4 0.45 1", "'x'"),
        (f"{BOX} 0.2 0.25 0.98 0.4 0.45 1", "confidences '0.98 1'"),
    ],
)
def test_a_bad_line_costs_only_its_object(workspace, line, words):
    good, bad = read(workspace, [POSE, line], "keypoints", yaml="kpt_shape: [2, 3]").each
    assert (good.fault, bad.fault.code, bad.at) == (None, "keypoints-unreadable", 1)
    assert words in bad.fault.problem


def test_a_confidence_of_one_is_not_a_hidden_keypoint(workspace):
    lines = [f"{BOX} 0.2 0.25 {mark}" for mark in (0.98, 0.02, 1)]
    boxes = read(workspace, lines, "keypoints", yaml="kpt_shape: [1, 3]").each
    assert [box.fault.code for box in boxes] == ["keypoints-unreadable"] * 3


@pytest.mark.parametrize(
    ("names", "cat", "dog"),
    [
        ("{0: [l, r], 1: [a, b]}", ("l", "r"), ("a", "b")),
        ("{dog: [a, b]}", ("1/2", "2/2"), ("a", "b")),
        ("[l, r]", ("l", "r"), ("l", "r")),
        ("null", ("1/2", "2/2"), ("1/2", "2/2")),
    ],
)
def test_names_and_mirror_partners(workspace, names, cat, dog):
    yaml = f"kpt_shape: [2, 3]\nflip_idx: [1, 0]\nkpt_names: {names}"
    boxes = read(workspace, [POSE, f"1{POSE[1:]}"], "keypoints", yaml=yaml).each
    assert [box.keypoints.skeleton for box in boxes] == [Skeleton(cat, flip=(1, 0)), Skeleton(dog, flip=(1, 0))]


def test_a_class_with_fewer_names_may_only_pad_its_lines(workspace):
    yaml = "kpt_shape: [2, 3]\nkpt_names: {0: [nose]}"
    padded, full = read(workspace, [f"{BOX} 0.2 0.25 2 0 0 0", POSE], "keypoints", yaml=yaml).each
    assert (padded.keypoints.values, full.fault.code) == ((0.2, 0.25, 2), "keypoints-unreadable")


@pytest.mark.parametrize(
    ("yaml", "words"),
    [
        ("kpt_shape: 17", "kpt_shape is '17'"),
        ("kpt_shape: [2, 4]", "kpt_shape"),
        ("kpt_shape: [99999999999, 3]", "kpt_shape"),
        ("kpt_shape: [2, 3]\nflip_idx: [1, 2]", "flip_idx.*from 0 to 1"),
        ("kpt_shape: [2, 3]\nkpt_names: {0: [a, b, c]}", "kpt_names.*2 keypoints"),
        ("kpt_shape: [2, 3]\nkpt_names: [a, a]", "kpt_names"),
    ],
)
def test_a_data_file_that_contradicts_itself_is_refused(workspace, yaml, words):
    with pytest.raises(DataError, match=f"data.yaml.*{words}"):
        read(workspace, [POSE], "keypoints", yaml=yaml)


def test_a_source_with_its_own_names_and_split_still_takes_the_data_files_keypoints(workspace):
    read(workspace, [POSE], yaml="kpt_shape: [2, 3]\nkpt_names: [a, b]")
    reading = Reading(workspace, "yolo", "images", split="val", include=("keypoints",), names=["owl"])
    assert reading.objects["0"][0].keypoints.skeleton.names == ("a", "b")


@pytest.mark.parametrize(("line", "count", "width"), [(POSE, 2, 3), (f"{POSE} 0.9 7", 2, 3), (LANDMARKS, 5, 2)])
def test_without_kpt_shape_the_lines_tell_the_layout(workspace, line, count, width):
    reading = read(workspace, [line, BOX], "keypoints")
    assert [box.keypoints and len(box.keypoints.values) for box in reading.each] == [3 * count, None]
    assert f"With no kpt_shape, the lines were read as {count} keypoints of {width} values each." in reading.notes


def test_without_kpt_shape_confidences_are_not_taken_for_coordinates(workspace):
    lines = [f"{BOX} 0.2 0.25 0.98 0.4 0.45 0.91"]
    with pytest.raises(DataError, match=r"kpt_shape=\[3,2\].*kpt_shape=\[2,3\]"):
        read(workspace, lines, "keypoints")
    assert read(workspace, lines, "keypoints", kpt_shape=[2, 3]).each[0].fault.code == "keypoints-unreadable"


def test_what_is_included_decides_a_doubt(workspace):
    assert read(workspace, [ARROW], "masks").each[0].mask.polygons == [numbers(ARROW)]
    assert read(workspace, [ARROW], "rotation").each[0].corners == tuple(numbers(ARROW))
    assert read(workspace, [ARROW], "keypoints").each[0].keypoints.values == (0.6, 0.4, 2, 0.5, 0.6, 2)
    for include in (["masks", "keypoints"], ["attributes"]):
        with pytest.raises(DataError, match="could be outlines"):
            read(workspace, [ARROW], *include)


def test_what_is_included_does_not_override_the_files(workspace):
    (box,) = read(workspace, [DIAMOND], "keypoints").each
    assert (corners(box), box.keypoints) == ((0.1, 0.1, 0.5, 0.6), None)
    assert read(workspace, [POSE], "masks").each[0].mask is None
    assert read(workspace, [DIAMOND], "rotation", yaml="kpt_shape: [2, 2]").each[0].corners is None


@pytest.mark.parametrize(
    ("lines", "include"),
    [
        (["0 0.7 0.7 0.1 0.1 0.68 0.69 0.72 0.69 0.7 0.73"], "masks"),
        (["0 0.4 0.4 0.5 0.5 0.5 0.4 0.4 0.5 0.45 0.55"], "masks"),
        ([ARROW] * 10, "masks"),
        (["0 0.4 0.4 0.6 0.4 0.6 0.6 0.55 0.6 0.55 0.5 0.45 0.5 0.45 0.6 0.4 0.6"], "keypoints"),
    ],
    ids=["a size far from the points", "crossing sides", "always inside the box", "a long path that never crosses"],
)
def test_a_doubt_remains_where_the_lines_speak_against_what_is_included(workspace, lines, include):
    with pytest.raises(DataError, match="could be outlines"):
        read(workspace, lines, include)


@pytest.mark.parametrize("seed", range(20))
def test_random_outlines_come_back_as_written(workspace, seed):
    generator = random.Random(seed)

    def outline():
        x, y = generator.uniform(0.2, 0.8), generator.uniform(0.2, 0.8)
        angles = sorted(generator.uniform(0, math.tau) for _ in range(generator.randint(3, 12)))
        polar = [(generator.uniform(0.05, 0.2), angle) for angle in angles]
        return "0 " + " ".join(f"{x + r * math.cos(a):.6f} {y + r * math.sin(a):.6f}" for r, a in polar)

    lines = [outline() for _ in range(1 + seed)]
    assert [box.mask.polygons for box in read(workspace, lines, "masks").each] == [[numbers(line)] for line in lines]
