import random

import numpy as np
import pytest
from PIL import Image

from boxwright.imaging.masks import mask_to_bitmap
from boxwright.schemas.shapes import SHAPE_KINDS
from tests.annotations.reading import Reading, corners
from tests.workspace import CAT, DOG, encoded, voc_xml

BOX = "<bndbox><xmin>8</xmin><ymin>4</ymin><xmax>40</xmax><ymax>24</ymax></bndbox>"
POLYGON = "<polygon><x1>8</x1><y1>9</y1><x2>40</x2><y2>4</y2><x3>20.5</x3><y3>24</y3></polygon>"
POINTS = [8, 9, 40, 4, 20.5, 24]


def read_object(workspace, inside, include=SHAPE_KINDS, **options):
    workspace.write("Annotations/a.xml", f"<annotation><object><name>cat</name>{inside}</object></annotation>")
    return Reading(workspace, "voc", "Annotations", include=include, **options)


def attributes(**values):
    pairs = (f"<attribute><name>{name}</name><value>{value}</value></attribute>" for name, value in values.items())
    return f"<attributes>{''.join(pairs)}</attributes>"


def png(indexes, mode="P"):
    picture = Image.fromarray(np.asarray(indexes, np.uint8))
    if mode != "L":  # Its colours say nothing about its indexes.
        picture.putpalette(random.Random(0).randbytes(768))
    return encoded(picture.convert(mode), "PNG")


def read_png(workspace, content, boxes=(CAT, DOG), include=("masks",), stem="a", **options):
    workspace.write(f"Annotations/{stem}.xml", voc_xml("a.jpg", boxes))
    workspace.write(f"SegmentationObject/{stem if content else 'other'}.png", content or b"")
    return Reading(workspace, "voc", "Annotations", include=include, **options)


@pytest.mark.parametrize(
    ("inside", "polygons"),
    [
        (POLYGON, [[POINTS]]),
        (BOX + POLYGON, [[POINTS]]),
        (BOX + POLYGON * 2 + "<polygon/>", [[POINTS, POINTS]]),
        ((BOX + POLYGON) * 2, [[POINTS], [POINTS]]),
    ],
)
def test_polygons_are_masks_that_one_based_does_not_move(workspace, inside, polygons):
    boxes = read_object(workspace, inside, one_based=True).objects["a"]
    assert [box.mask.polygons for box in boxes] == polygons
    assert {corners(box) for box in boxes} == {(7, 3, 40, 24)}


@pytest.mark.parametrize("inside", [BOX + POLYGON.replace("20.5", "x"), BOX * 2 + POLYGON])
def test_a_bad_polygon_beside_a_box_is_a_fault_only_if_included(workspace, inside):
    assert set(read_object(workspace, inside).boxes["a"]) == {"mask-unreadable"}
    assert set(read_object(workspace, inside, include=()).boxes["a"]) == {CAT}


@pytest.mark.parametrize(
    "inside",
    [
        BOX + attributes(rotation=90),
        "<robndbox><cx>24</cx><cy>14</cy><w>32</w><h>20</h><angle>1.570796</angle></robndbox>",
    ],
)
def test_a_quarter_turn_is_clockwise(workspace, inside):
    reading = read_object(workspace, inside)
    assert reading.objects["a"][0].corners == pytest.approx((34, -2, 34, 30, 14, 30, 14, -2), abs=1e-4)
    assert not reading.shape_kinds


def test_cvat_s_attributes_stay_text(workspace):
    inside = BOX + attributes(rotation=0.0, occluded=True, plate="007", name="Tom")
    (box,) = read_object(workspace, inside).objects["a"]
    assert (box.label, box.occluded, box.attributes) == ("cat", True, {"plate": "007", "name": "Tom"})
    reading = read_object(workspace, inside, include=())
    assert (reading.objects["a"][0].attributes, reading.shape_kinds) == (None, {"attributes"})


@pytest.mark.parametrize(("seed", "mode", "stem"), [(0, "P", "a"), (1, "L", "a"), (2, "P", "day/one/a")])
def test_index_k_is_the_k_th_object(workspace, seed, mode, stem):
    indexes = np.random.default_rng(seed).choice([0, 1, 2, 255], (40, 80))
    cat, dog = read_png(workspace, png(indexes, mode), stem=stem, one_based=True).objects[stem]
    assert np.array_equal(mask_to_bitmap(cat.mask, 80, 40), indexes == 1)
    assert np.array_equal(mask_to_bitmap(dog.mask, 80, 40), indexes == 2)


@pytest.mark.parametrize(
    ("content", "boxes", "said"),
    [
        (None, ["mask-missing"] * 2, "no file SegmentationObject/a.png"),
        (png([[0, 2]]), ["mask-missing", DOG], "no index 1"),
        (png([[1, 2, 3]]), ["mask-unreadable"] * 2, "marks an object 3"),
        (png([[1, 2]], "RGB"), ["mask-unreadable"] * 2, "RGB"),
        (png([[1, 2]])[:60], ["mask-unreadable"] * 2, "damaged"),
        (encoded(Image.new("L", (80, 40), 1)), ["mask-unreadable"] * 2, "not a PNG"),
    ],
    ids=["no file", "no index", "more instances", "RGB", "cut short", "JPEG"],
)
def test_a_picture_that_does_not_number_the_objects(workspace, content, boxes, said):
    reading = read_png(workspace, content)
    assert reading.boxes == {"a": boxes}
    assert said in reading.objects["a"][0].fault.problem
    left_out = read_png(workspace, content, include=())
    assert (left_out.boxes, left_out.shape_kinds) == ({"a": [CAT, DOG]}, {"masks"})


def test_an_image_with_instances_is_no_negative(workspace):
    assert read_png(workspace, png([[0, 1]]), boxes=()).boxes == {"a": ["mask-unreadable"]}
    assert read_png(workspace, png([[0, 255]]), boxes=()).boxes == {"a": []}


def test_a_build_keeps_the_masks_that_have_their_picture_s_size(workspace):
    indexes = np.zeros((40, 80))
    indexes[4:24, 8:30] = 1
    for stem, content in (("a", png(indexes)), ("b", png(indexes[:30]))):
        workspace.write(f"set/Annotations/{stem}.xml", voc_xml(f"{stem}.jpg", [CAT]))
        workspace.write(f"set/SegmentationObject/{stem}.png", content)
        workspace.image(f"set/JPEGImages/{stem}.jpg")
    arguments = "--include", "masks", "--to", "parquet", "--set", "validation.max_rejected=1"
    said = workspace.run("build", "set", "-o", "out", *arguments).stdout
    assert np.array_equal(workspace.items()["a.jpg"].masks, [indexes])
    assert workspace.codes() == [("mask-unreadable", "reject", "b.jpg")]
    assert "were not used" not in said
