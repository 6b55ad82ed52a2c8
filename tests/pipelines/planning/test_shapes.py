"""The keypoints and attributes of a whole dataset, from what its images have."""

import pytest

from boxwright import Annotation, CheckedBox, CheckedImage, Keypoints, Skeleton
from boxwright.pipelines.planning.shapes import plan_shapes, shape_faults, shape_notes, with_planned_keypoints
from boxwright.pipelines.statistics.shape_census import ShapeCensus

INCLUDE = ("keypoints", "attributes")
FACE = Skeleton(("nose", "left_eye", "right_eye"), ((0, 1), (0, 2)))


def box(skeleton=None, label="cat", attributes=None):
    """Its keypoints have the x values 1, 2 and so on."""
    values = tuple(value for x in range(len(skeleton.names) if skeleton else 0) for value in (x + 1, 0, 2))
    return CheckedBox(label, 0, 0, 1, 1, 1, keypoints=Keypoints(values, skeleton), attributes=attributes)


def planned(*boxes):
    """Each box lies in a file of its own. Returns the shapes, the faults, and the x values of each box."""
    results = []
    for order in (1, -1):
        census = ShapeCensus()
        for number, one in list(enumerate(boxes))[::order]:
            part = ShapeCensus()
            part.add(CheckedImage("s", f"{number}.jpg", None, "", None, (one,)), [Annotation(file=f"{number}.json")])
            census.update(part)
        shapes = plan_shapes(census, INCLUDE)
        xs = [each.keypoints.values[::3] for each in with_planned_keypoints(boxes, shapes)]
        results.append((shapes, [(fault.problem, place.image) for fault, place in shape_faults(census, INCLUDE)], xs))
    assert results[0] == results[1]
    return results[0]


def test_one_skeleton_is_kept_as_it_is():
    shapes, faults, xs = planned(box(FACE), box(FACE), box(), box(label="car"))
    assert shapes.keypoint_names == {"cat": FACE.names}
    assert shapes.keypoint_edges == {"cat": FACE.edges}
    assert shapes.keypoint_flips == {"cat": (0, 2, 1)}
    assert xs == [(1, 2, 3), (1, 2, 3), (0, 0, 0), (0, 0, 0)]
    assert faults == []


def test_sources_that_differ_are_matched_by_name():
    shapes, faults, xs = planned(box(FACE), box(Skeleton(("tail", "nose"), ((1, 0),))))
    assert shapes.keypoint_names == {"cat": (*FACE.names, "tail")}
    assert shapes.keypoint_edges == {"cat": ((0, 1), (0, 2), (0, 3))}
    assert xs == [(1, 2, 3, 0), (2, 0, 0, 1)]
    assert faults == [
        (
            "The class 'cat' has 3 keypoints ('nose', 'left_eye', 'right_eye') in 0.json and "
            "2 keypoints ('tail', 'nose') in 1.json. They were matched by name, which gives 4.",
            "1.jpg",
        )
    ]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (Skeleton.unnamed(3), FACE, [(1, 2, 3), (1, 2, 3)]),
        (Skeleton.unnamed(1), FACE, [(0, 0, 0, 1), (1, 2, 3, 0)]),
        (Skeleton.unnamed(1), Skeleton.unnamed(2), [(0, 0, 1), (1, 2, 0)]),
        (Skeleton(("a", "b")), Skeleton(("b", "a")), [(1, 2), (2, 1)]),
    ],
)
def test_keypoints_with_no_names_match_only_as_many_others(first, second, expected):
    _, faults, xs = planned(box(first), box(second))
    assert xs == expected
    assert len(faults) == 1


def test_single_named_points_have_no_order_to_match_unnamed_ones_by():
    shapes, faults, xs = planned(box(Skeleton.unnamed(2)), box(Skeleton(("nose", "ear"), partial=True)))
    assert shapes.keypoint_names == {"cat": ("ear", "nose", "1/2", "2/2")}
    assert xs == [(0, 0, 1, 2), (2, 1, 0, 0)]
    assert [problem.partition(". They ")[2] for problem, _ in faults] == ["were kept apart, which gives 4."]


def test_single_named_points_add_up_in_natural_order():
    shapes, faults, xs = planned(box(Skeleton(("p10", "p2"), partial=True)), box(Skeleton(("p1",), partial=True)))
    assert shapes.keypoint_names == {"cat": ("p1", "p2", "p10")}
    assert xs == [(0, 2, 1), (1, 0, 0)]
    assert faults == []


def test_a_class_with_fewer_keypoints_is_padded():
    _, faults, xs = planned(box(FACE), box(Skeleton(("tip",)), "pen"))
    assert xs == [(1, 2, 3), (1, 0, 0)]
    assert [image for _, image in faults] == ["1.jpg"]


def test_an_attribute_with_two_types():
    shapes, faults, _ = planned(box(attributes={"age": 3, "kg": 4}), box(attributes={"age": "old", "kg": 4.5}))
    assert shapes.attribute_types == {"age": ("number", "text"), "kg": ("number",)}
    assert faults == [("The attribute 'age' is number in 0.jpg (0.json) and text in 1.jpg (1.json).", "1.jpg")]


def test_the_summary_says_what_was_left_out_and_what_was_not_found():
    census = ShapeCensus(offered={"rotation", "masks", "keypoints"})
    assert list(shape_notes(census, plan_shapes(census, ("keypoints",)))) == [
        "The records leave out the labels' masks and rotation. To keep them, use --include masks,keypoints,rotation",
        "`objects.include` names keypoints, but no object has any.",
    ]
