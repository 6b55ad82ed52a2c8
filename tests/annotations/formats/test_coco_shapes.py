import json
import random

import numpy as np
import pytest

from boxwright.imaging.masks import mask_from_bitmap
from boxwright.schemas.errors import DataError
from boxwright.schemas.shapes import SHAPE_KINDS, Keypoints, Mask, Runs, Skeleton
from tests.annotations.reading import Reading, corners
from tests.workspace import CAT

IMAGE = {"id": 7, "file_name": "a.jpg", "width": 80, "height": 40}
ENTRY = {"id": 3, "image_id": 7, "category_id": 5, "bbox": [8, 4, 32, 20]}
CATEGORY = {"id": 5, "name": "cat"}
NAMES = {"keypoints": ["nose", "ear", "tail"]}
TRIANGLE = [8, 4, 40, 4, 20.5, 24]
POINTS = [10, 5, 2, 0, 0, 0, 30, 20, 1]
DIAMOND = [24, 4, 40, 14, 24, 24, 8, 14]
OWN = {"info": {"generator": "boxwright"}}


def write(workspace, name, entries, categories, **more):
    workspace.write(name, json.dumps({"images": [IMAGE], "annotations": entries, "categories": categories, **more}))


def read(workspace, extra, category=None, include=SHAPE_KINDS, more=None, **options):
    """All but the last of an array are decoded in bulk, so the entry is written twice and must read alike."""
    write(workspace, "a.json", [ENTRY | extra] * 2, [CATEGORY | (category or {})], **more or {})
    reading = Reading(workspace, "coco", "a.json", include=include, **options)
    write(workspace, "b.json", [ENTRY | extra], [CATEGORY | (category or {})], **more or {})
    (alone,) = Reading(workspace, "coco", "b.json", include=include, **options).objects["a"]
    assert reading.objects["a"] == [alone, alone]
    return alone, reading


@pytest.mark.parametrize(
    ("segmentation", "mask"),
    [
        ([TRIANGLE], Mask.from_polygons([TRIANGLE])),
        ([TRIANGLE, [], DIAMOND], Mask.from_polygons([TRIANGLE, DIAMOND])),
        (TRIANGLE, Mask.from_polygons([TRIANGLE])),
        ([["8", "4", "40", "4,0", "20.5", 24]], Mask.from_polygons([TRIANGLE])),
        ({"size": [2, 3], "counts": [2, 1, 1, 2]}, Mask(runs=(Runs((2, 1, 1, 2), 3, 2),))),
        ({"size": [2.0, "3"], "counts": [2.0, "4"]}, Mask(runs=(Runs((2, 4), 3, 2),))),
        ([{"size": [2, 3], "counts": "2111"}], Mask(runs=(Runs("2111", 3, 2),))),
        *((nothing, None) for nothing in ([], [[]], {}, None)),
    ],
)
def test_ways_to_write_a_mask(workspace, segmentation, mask):
    box, reading = read(workspace, {"segmentation": segmentation})
    assert (box.mask, box.fault, corners(box)) == (mask, None, CAT[1:])
    assert reading.shape_kinds == ({"masks"} if mask else set())


@pytest.mark.parametrize(
    ("key", "value", "seen"),
    [
        ("segmentation", "none", "'none'"),
        ("segmentation", [[8, 4, 40, "x", 20, 24]], "'x'"),
        ("segmentation", [[8, 4, 40, True, 20, 24]], "True"),
        ("segmentation", {"counts": [3200]}, "size"),
        ("segmentation", {"size": [40, 80], "counts": [2**70]}, str(2**70)),
        ("segmentation", {"size": [40, 80], "counts": [1.5]}, "1.5"),
        ("segmentation", {"size": [40, 80], "counts": "é"}, "é"),
        ("keypoints", "10,5,2", "10,5,2"),
        ("keypoints", [10, None, 2], "missing"),
    ],
)
def test_a_shape_of_the_wrong_types_is_a_fault_only_if_included(workspace, key, value, seen):
    box, _ = read(workspace, {key: value})
    assert (box.fault.code, box.at) == ("keypoints-unreadable" if key == "keypoints" else "mask-unreadable", 3)
    assert seen in box.fault.problem
    assert read(workspace, {key: value}, include=())[0].fault is None


def test_shapes_that_are_not_included_are_only_offered(workspace):
    extra = {"segmentation": [TRIANGLE], "keypoints": POINTS, "attributes": {"age": 3}}
    box, reading = read(workspace, extra, NAMES, include=())
    assert (box.mask, box.keypoints, box.attributes) == (None, None, None)
    assert reading.shape_kinds == {"masks", "keypoints", "attributes"}


@pytest.mark.parametrize("seed", range(5))
def test_a_run_length_mask_gives_the_box_around_its_pixels(workspace, seed):
    chance, bitmap = random.Random(seed), np.zeros((40, 80), np.uint8)
    xs, ys = chance.sample(range(80), 4), chance.sample(range(40), 4)
    bitmap[ys, xs] = 1
    box, _ = read(workspace, {"bbox": None, "segmentation": mask_from_bitmap(bitmap).to_coco()})
    assert corners(box) == (min(xs), min(ys), max(xs) + 1, max(ys) + 1)


def test_the_box_of_a_mask_is_in_the_units_of_the_file(workspace):
    extra = {"bbox": [], "segmentation": {"size": [2, 4], "counts": [2, 1, 5]}}
    assert corners(read(workspace, extra)[0]) == (1, 0, 2, 1)
    assert corners(read(workspace, extra, normalized=True)[0]) == (0.25, 0, 0.5, 0.5)
    assert read(workspace, extra, include=())[0].fault.code == "box-unreadable"


@pytest.mark.parametrize(
    ("size", "counts", "code"),
    [
        ([40, 80], [3200], "mask-empty"),
        ([40, 80], [50, 50], "mask-unreadable"),
        ([40, 80], [3300, -100], "mask-unreadable"),
        ([40, 80], "~~", "mask-unreadable"),
        ([-40, -80], [100, 3100], "mask-unreadable"),
        ([10**6, 10**6], [1, 10**12 - 1], "mask-unreadable"),
    ],
)
def test_bad_runs_give_no_box(workspace, size, counts, code):
    assert read(workspace, {"bbox": [], "segmentation": {"size": size, "counts": counts}})[0].fault.code == code


@pytest.mark.parametrize("written", [POINTS, list(map(str, POINTS)), [POINTS[:3], POINTS[3:6], POINTS[6:]]])
def test_keypoints_take_their_category_s_skeleton(workspace, written):
    box, reading = read(workspace, {"keypoints": written}, NAMES | {"skeleton": [[1, 3]], "flip": [0, 2, 1]})
    assert box.keypoints == Keypoints(tuple(POINTS), Skeleton(("nose", "ear", "tail"), ((0, 2),), (0, 2, 1)))
    assert not reading.notes


@pytest.mark.parametrize(
    ("more", "edges", "said"),
    [
        ({"skeleton": [[0, 1], [1, 2]]}, ((0, 1), (1, 2)), "counted from 0"),
        ({"skeleton": [[0, 1], [2, 3]]}, ((1, 2),), "[0, 1]"),
        ({"skeleton": [[1, 9], [1], None, ["a", 2], [1, 2, 3], ["1", 2.0]]}, ((0, 1),), "[1, 9]"),
        ({"skeleton": "none"}, (), "'none'"),
        ({"flip": [0, 0, "x"]}, (), "[0, 0, 'x']"),
    ],
)
def test_an_odd_skeleton_is_named_in_a_note(workspace, more, edges, said):
    box, reading = read(workspace, {"keypoints": POINTS}, NAMES | more)
    (note,) = reading.notes
    assert (box.keypoints.skeleton.edges, box.keypoints.skeleton.flip) == (edges, ())
    assert said in note


def test_a_category_with_no_names(workspace):
    assert read(workspace, {"keypoints": POINTS})[0].keypoints.skeleton == Skeleton.unnamed(3)
    box, reading = read(workspace, {"keypoints": [0] * 9})
    assert (box.keypoints, reading.shape_kinds) == (None, set())


def test_labelled_keypoints_give_the_box_where_nothing_else_does(workspace):
    assert corners(read(workspace, {"bbox": [0, 0, 0, 0], "keypoints": POINTS}, NAMES)[0]) == (10, 5, 30, 20)
    assert read(workspace, {"bbox": [], "keypoints": [0] * 9}, NAMES)[0].fault.code == "box-empty"
    assert read(workspace, {"bbox": [], "keypoints": POINTS[:8]}, NAMES)[0].fault.code == "keypoints-unreadable"


def test_cvat_s_rotation_and_attributes(workspace):
    box, _ = read(workspace, {"attributes": {"occluded": True, "rotation": 90.0, "Age": 3, "truncated": "a little"}})
    assert box.corners == pytest.approx((34, -2, 34, 30, 14, 30, 14, -2))
    assert (box.occluded, box.attributes) == (True, {"Age": 3, "truncated": "a little"})
    its_own = {"occluded": False, "rotation": 0.0, "track_id": 1, "keyframe": True}
    assert not read(workspace, {"attributes": its_own})[1].shape_kinds


def test_fractions_are_not_turned(workspace):
    box, _ = read(workspace, {"bbox": [0.1, 0.1, 0.4, 0.5], "attributes": {"rotation": 30}}, normalized=True)
    assert box.fault.code == "box-unreadable"


def test_corners_are_never_turned_again(workspace):
    box, _ = read(workspace, {"corners": DIAMOND, "attributes": {"rotation": 30}})
    assert (corners(box), box.corners, box.attributes) == (CAT[1:], tuple(DIAMOND), {"rotation": 30})
    assert read(workspace, {"corners": DIAMOND}, include=())[0].fault.code == "box-rotated"
    assert corners(read(workspace, {"corners": DIAMOND, "bbox": []})[0]) == CAT[1:]
    upright, _ = read(workspace, {"corners": [8, 4, 40, 4, 40, 24, 8, 24]}, include=())
    assert (upright.fault, upright.corners) == (None, None)


def test_corners_of_another_kind_matter_only_with_rotation(workspace):
    assert read(workspace, {"corners": DIAMOND[:6]})[0].fault.code == "box-unreadable"
    assert read(workspace, {"corners": DIAMOND[:6]}, include=())[0].fault is None


def test_all_attributes_of_our_own_export_are_ordinary(workspace):
    attributes = {"rotation": 30, "occluded": "yes"}
    box, reading = read(workspace, {"attributes": attributes, "iscrowd": 1}, more=OWN)
    assert (corners(box), box.fault, box.occluded, box.attributes) == (CAT[1:], None, False, attributes)
    assert not reading.notes


def write_pair(workspace, people):
    others = [ENTRY | {"id": 4, "category_id": 6}, ENTRY | {"id": 5, "bbox": [50, 4, 20, 20]}]
    write(workspace, "set/annotations/instances_val2017.json", [ENTRY, *others], [CATEGORY, {"id": 6, "name": "dog"}])
    write(workspace, "set/annotations/person_keypoints_val2017.json", people, [CATEGORY | NAMES])


def test_keypoints_come_from_the_file_beside_the_instances(workspace):
    moved, elsewhere = ENTRY | {"id": 5, "keypoints": POINTS}, ENTRY | {"image_id": 8, "keypoints": POINTS}
    write_pair(workspace, [ENTRY | {"keypoints": POINTS}, moved, elsewhere])
    reading = Reading(workspace, "coco", "set/annotations", include=("keypoints",))
    named = Keypoints(tuple(POINTS), Skeleton(("nose", "ear", "tail")))
    assert [box.keypoints for box in reading.objects["a"]] == [named, None, None]
    assert [(stray.at, stray.fault.code) for stray in reading.strays] == [(5, "annotation-unreadable")]
    assert any("1 of the 3 annotations in person_keypoints_val2017.json" in note for note in reading.notes)


def test_the_keypoints_file_is_opened_only_if_they_are_included(workspace):
    write_pair(workspace, [])
    workspace.write("set/annotations/person_keypoints_val2017.json", '{"annotations": [')
    assert Reading(workspace, "coco", "set/annotations").shape_kinds == {"keypoints"}
    with pytest.raises(DataError, match=r"person_keypoints_val2017\.json"):
        Reading(workspace, "coco", "set/annotations", include=("keypoints",))


def test_a_folder_like_coco_s_gives_each_object_once_with_its_keypoints(workspace):
    write_pair(workspace, [ENTRY | {"keypoints": POINTS}])
    workspace.image("set/val2017/a.jpg")
    said = workspace.run("build", "set", "-o", "out", "--include", "keypoints", "--to", "parquet").stdout
    assert np.round(workspace.items()["a.jpg"].keypoints).reshape(3, 9).tolist() == [POINTS, [0] * 9, [0] * 9]
    assert "Keypoints were taken from" in said
    assert "Passed over" not in said
