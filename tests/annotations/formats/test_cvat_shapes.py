from itertools import groupby
from xml.sax.saxutils import escape

import numpy as np
import pytest

from boxwright import Keypoints, Skeleton, mask_to_bitmap
from tests.annotations.reading import Reading, corners
from tests.workspace import CAT, DOG, SIZE

ALL = ("masks", "keypoints", "rotation", "attributes")
SVG = (
    '<line data-type="edge" data-node-from="7" data-node-to="2"></line>\n'
    '<circle data-node-id="2" data-label-name="nose"></circle><circle data-node-id="7" data-label-name="tail"></circle>'
)
TYPES = {"age": "number", "weight": "number", "tame": "checkbox", "code": "text", "size": "select"}
META = f"""<meta><job><labels>
<label><name>cat</name><attributes>{
    "".join(
        f"<attribute><name>{name}</name><input_type>{kind}</input_type></attribute>" for name, kind in TYPES.items()
    )
}</attributes></label>
<label><name>pose</name><type>skeleton</type><svg>{escape(SVG)}</svg></label>
{"".join(f"<label><name>{name}</name><parent>pose</parent></label>" for name in ("nose", "ear", "tail"))}
</labels></job></meta>"""
POSE = Skeleton(("nose", "ear", "tail"), ((2, 0),))


def element(tag, inside="", label="cat", **values):
    written = " ".join(f'{name}="{value}"' for name, value in values.items())
    return f'<{tag} label="{label}" {written}>{inside}</{tag}>'


def box(of=CAT, inside="", **more):
    return element("box", inside, **dict(zip(("label", "xtl", "ytl", "xbr", "ybr"), of, strict=True)), **more)


def square(x, y, inside="", **more):
    return element("polygon", inside, points=f"{x},{y};{x + 2},{y};{x + 2},{y + 2};{x},{y + 2}", **more)


def mask(**more):
    return element("mask", **{"rle": "0, 1, 2, 3", "left": 8, "top": 4, "width": 3, "height": 2} | more)


def point(label, points, **more):
    return element("points", label=label, points=points, **more)


def skeleton(*points, **more):
    points = points or (point("tail", "30,20", occluded=1), point("nose", "10,6"), point("ear", "70,2", outside=1))
    return element("skeleton", "".join(points), "pose", **more)


def attributes(**values):
    return "".join(f'<attribute name="{name}">{value}</attribute>' for name, value in values.items())


def read(workspace, *shapes, include=ALL, meta=META, size='width="80" height="40"'):
    workspace.write("a.xml", f'<annotations>{meta}<image name="a.jpg" {size}>{"".join(shapes)}</image></annotations>')
    return Reading(workspace, "cvat", "a.xml", include=include)


def objects(workspace, *shapes, **options):
    return read(workspace, *shapes, **options).objects["a"]


def pixels(found):
    return {(x, y) for y, x in np.argwhere(mask_to_bitmap(found.mask, *SIZE)).tolist()}


def test_a_mask_runs_along_the_rows_of_its_crop(workspace):
    (found,) = objects(workspace, mask())
    assert (corners(found), pixels(found)) == ((8, 4, 11, 6), {(8, 4), (8, 5), (9, 5), (10, 5)})


@pytest.mark.parametrize("seed", range(20))
def test_any_mask_lands_on_its_pixels(workspace, seed):
    random = np.random.default_rng(seed)
    left, top, width, height = random.integers(1, 20, 4).tolist()
    crop = random.random((height, width)) < 0.5
    runs = [0] * int(crop[0, 0]) + [len(list(run)) for _, run in groupby(crop.flat)]
    (found,) = objects(workspace, mask(rle=str(runs)[1:-1], left=left, top=top, width=width, height=height))
    assert pixels(found) == {(left + x, top + y) for y, x in np.argwhere(crop).tolist()}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"rle": "0, 1, 2"}, "add up to 3 pixels, and 3 × 2 is 6"),
        ({"rle": "0, 99999999999999"}, "add up to 99,999,999,999,999"),
        ({"rle": "8, -2"}, "run of -2"),
        ({"rle": "0, 2.5, 3.5"}, "run length is '2.5'"),
        ({"rle": ""}, "no run lengths"),
        ({"left": 8.5}, "left is '8.5'"),
        ({"width": -3, "height": -2}, "no area"),
        ({"left": 10**17}, "past the limit"),
        ({"rle": "0, 1000000000000", "width": 10**6, "height": 10**6}, "past the limit"),
        ({"rle": "0, 100000000", "width": 10**4, "height": 10**4}, "in a picture of 80 × 40"),
    ],
)
def test_a_bad_mask_is_a_fault_only_if_masks_are_included(workspace, change, words):
    (found,) = objects(workspace, mask(**change))
    assert (found.fault.code, words in found.fault.problem) == ("mask-unreadable", True)
    assert objects(workspace, mask(**change), include=())[0].fault is None


def test_polygons_and_ellipses_are_masks_and_other_shapes_are_not(workspace):
    faces = {f"{axis}{corner}{face}": 9 for axis in "xy" for corner in ("tl", "bl", "tr", "br") for face in "12"}
    ellipse = element("ellipse", cx=40, cy=20, rx=10, ry=4, rotation=90)
    others = box(), element("polyline", points="1,1;9,1;9,9"), element("cuboid", **faces)
    polygon, ellipse, *others = objects(workspace, square(8, 4), ellipse, *others, include=("masks",))
    assert polygon.mask.polygons == [[8, 4, 10, 4, 10, 6, 8, 6]]
    assert pixels(ellipse) & {(40, 11), (40, 28), (31, 20)} == {(40, 11), (40, 28)}
    assert [other.mask for other in others] == [None] * 3


def test_a_turned_box_keeps_its_corners_in_a_group(workspace):
    (found,) = objects(workspace, square(22, 12, group_id=1), box(rotation=90, group_id=1))
    assert (found.corners, len(pixels(found))) == (pytest.approx((34, -2, 34, 30, 14, 30, 14, -2)), 4)


@pytest.mark.parametrize(
    ("shapes", "boxes"),
    [
        ([square(8, 4, group_id=1), square(38, 22, group_id=1)], [CAT]),
        ([square(9, 9, group_id=1), box(DOG), box(group_id=1)], [CAT, DOG]),
        ([box(group_id=1), box(group_id=1)], [CAT, CAT]),
        ([box(group_id=1), box(DOG, group_id=1)], [CAT, DOG]),
        ([box(group_id=0), square(9, 9, group_id=0)], [CAT, ("cat", 9, 9, 11, 11)]),
        ([box(group_id=1), square(9, 9, group_id=2)], [CAT, ("cat", 9, 9, 11, 11)]),
        ([box(group_id=1), square(9, 9, group_id=1), mask(rle="1", group_id=1)], ["mask-unreadable"]),
        ([square(8, 4, group_id=1), element("polygon", points="", group_id=1)], [("cat", 8, 4, 10, 6), "box-empty"]),
    ],
)
def test_groups(workspace, shapes, boxes):
    assert read(workspace, *shapes).boxes == {"a": boxes}


@pytest.mark.parametrize("include", [(), ("rotation", "attributes")])
def test_groups_and_keypoints_change_nothing_for_boxes_alone(workspace, include):
    reading = read(workspace, box(group_id=1), square(9, 9, group_id=1), skeleton(group_id=1), include=include)
    assert reading.boxes == {"a": [CAT, ("cat", 9, 9, 11, 11)]}
    assert [(found.mask, found.keypoints) for found in reading.objects["a"]] == [(None, None)] * 2


def test_the_mask_of_a_group_is_the_union(workspace):
    (found,) = objects(workspace, mask(group_id=3), square(9, 5, group_id=3))
    assert pixels(found) == {(8, 4), (8, 5), (9, 5), (10, 5), (9, 6), (10, 6)}


def test_a_skeleton_takes_its_names_and_edges_from_meta(workspace):
    (found,) = objects(workspace, skeleton())
    assert (found.label, corners(found)) == ("pose", (10, 6, 30, 20))
    assert found.keypoints == Keypoints((10, 6, 2, 0, 0, 0, 30, 20, 1), POSE)


def test_without_meta_a_skeleton_names_its_own_points(workspace):
    (found,) = objects(workspace, skeleton(), meta="")
    assert found.keypoints == Keypoints((30, 20, 1, 10, 6, 2, 0, 0, 0), Skeleton(("tail", "nose", "ear")))


def test_an_edge_to_an_unknown_point_is_noted(workspace):
    reading = read(workspace, skeleton(), meta=META.replace('from="7"', 'from="9"'))
    assert reading.objects["a"][0].keypoints.skeleton.edges == ()
    assert reading.notes == {"Edges of the skeleton 'pose' that end at none of its points were left out."}


@pytest.mark.parametrize(
    ("others", "boxes", "owner"),
    [
        ([box(group_id=1)], [CAT], 0),
        ([box(DOG, group_id=1), box(group_id=1)], [DOG, CAT], 1),
        ([box(DOG, group_id=1)], [DOG, ("pose", 10, 6, 30, 20)], 1),
        ([box(group_id=2)], [CAT, ("pose", 10, 6, 30, 20)], 1),
        ([box(("pose", 0, 0, 15, 10), group_id=1), box(group_id=1)], [("pose", 0, 0, 15, 10), CAT], 0),
        ([box(group_id=1)] * 2, [CAT, CAT, "keypoints-unreadable"], None),
    ],
)
def test_a_skeleton_belongs_to_the_box_of_its_group(workspace, others, boxes, owner):
    reading = read(workspace, *others, skeleton(group_id=1))
    assert reading.boxes == {"a": boxes}
    assert [bool(found.keypoints) for found in reading.objects["a"]] == [at == owner for at in range(len(boxes))]


@pytest.mark.parametrize(
    ("points", "words"),
    [
        ([point("paw", "9,9")], "'paw' is no sublabel of 'pose'"),
        ([point("ear", "9,9")] * 2, "two keypoints named 'ear'"),
        ([point("ear", "9,nan")], "'ear' is at"),
        ([point("ear", "9")], "'ear' is at"),
        ([point("ear", "9,9;10,10")], "has 2 places"),
    ],
)
def test_a_bad_skeleton_is_a_fault_of_its_object(workspace, points, words):
    (found,) = objects(workspace, box(group_id=1), skeleton(*points, group_id=1))
    assert (found.label, found.fault.code, words in found.fault.problem) == ("cat", "keypoints-unreadable", True)


def test_a_skeleton_with_no_labelled_point_needs_a_box(workspace):
    unseen = skeleton(point("ear", "9,9", outside=1), group_id=1)
    assert read(workspace, unseen).boxes == {"a": ["box-empty"]}
    assert objects(workspace, box(group_id=1), unseen)[0].keypoints == Keypoints((0,) * 9, POSE)


def test_points_are_keypoints_of_the_box_in_their_group(workspace):
    points = point("nose", "70,9", group_id=1, occluded=1), point("eye", "10,6;12,6", group_id=1)
    cat, dog = objects(workspace, *points, box(group_id=1), box(DOG))
    assert cat.keypoints == Keypoints((10, 6, 2, 12, 6, 2, 70, 9, 1), Skeleton(("eye_1", "eye_2", "nose")))
    assert dog.keypoints is None


def test_a_point_adds_to_the_skeleton_in_its_group(workspace):
    (found,) = objects(workspace, point("chin", "11,7", group_id=1), skeleton(group_id=1))
    assert found.keypoints.skeleton == Skeleton((*POSE.names, "chin"), POSE.edges)


@pytest.mark.parametrize(
    ("written", "typed"),
    [
        ({"age": "3", "weight": "4.5", "tame": "false"}, {"age": 3, "weight": 4.5, "tame": False}),
        ({"code": "007", "size": "true", "Other": "1"}, {"code": "007", "size": "true", "Other": "1"}),
        ({"age": "old", "weight": "", "tame": "maybe", "code": ""}, {"age": "old", "tame": "maybe", "code": ""}),
    ],
)
def test_attributes_have_the_types_that_meta_gives_their_label(workspace, written, typed):
    cat, dog = objects(workspace, box(CAT, attributes(**written)), box(DOG, attributes(**written)))
    assert (repr(cat.attributes), dog.attributes) == (repr(typed), written)


def test_a_group_has_the_attributes_of_all_its_shapes(workspace):
    outline = square(9, 9, attributes(age=1, code="x"), group_id=1)
    reading = read(workspace, outline, box(CAT, attributes(age=3), group_id=1))
    assert reading.objects["a"][0].attributes == {"age": 3, "code": "x"}
    assert ["disagree on the attribute 'age'" in note for note in reading.notes] == [True]


@pytest.mark.parametrize(
    ("shape", "kinds"),
    [
        (box(CAT, attributes(difficult="true"), occluded=1, rotation=0), set()),
        (element("polyline", points="1,1;9,9"), set()),
        (box(CAT, attributes(age=3), rotation=30), {"attributes", "rotation"}),
        (mask(), {"masks"}),
        (skeleton(), {"keypoints"}),
    ],
)
def test_a_file_offers_only_the_shapes_that_it_holds(workspace, shape, kinds):
    reading = read(workspace, shape, include=())
    assert (reading.shape_kinds, reading.objects["a"][0].attributes) == (kinds, None)


def test_a_build_keeps_all_the_shapes_of_a_group(workspace):
    workspace.image("images/a.jpg")
    read(workspace, box(CAT, attributes(age=3), group_id=1), mask(group_id=1), skeleton(group_id=1))
    workspace.build({"format": "cvat", "annotations": "a.xml", "images": "images"}, objects={"include": ALL})
    item = workspace.items()["a.jpg"]
    assert (workspace.boxes(), workspace.codes()) == ({"a.jpg": [CAT]}, [])
    assert (item.masks.sum(), item.attributes) == (4, [{"age": 3}])
    assert item.keypoints.ravel().tolist() == pytest.approx([10, 6, 2, 0, 0, 0, 30, 20, 1])
