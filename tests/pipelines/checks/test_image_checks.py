"""Every finding about one image, under every policy. The picture is 200 x 100 unless it is turned."""

import math

import pytest

from boxwright.imaging.inspection import Inspection
from boxwright.pipelines.checks.image import check_image
from boxwright.pipelines.checks.options import CheckOptions
from boxwright.pipelines.statistics.collector import FindingCollector
from boxwright.schemas.config import Images, Labels, Validation
from boxwright.schemas.findings import Action, Code, Fault
from boxwright.schemas.objects import AnnotatedImage, Annotation, Box, ImageFile

GOOD = Box("cat", 20, 10, 120, 60)
GOOD_STORED = ("cat", 20, 10, 120, 60)
PLAIN, TURNED = Inspection("sha", 200, 100), Inspection("sha", 100, 200, orientation=6)


def check(*boxes, size=(200, 100), policy=None, inspection=PLAIN, annotations=None, **sections):
    """The boxes in pixels, or the count that the image went to; the codes; and the image."""
    validation = Validation(policy={Code(code): Action(action) for code, action in (policy or {}).items()})
    collector = FindingCollector(validation)
    image = AnnotatedImage("s", "a.jpg", ImageFile("/a.jpg"), annotations or (Annotation(boxes=boxes, size=size),))
    checked = check_image(image, inspection, CheckOptions(validation=validation, **sections), collector)
    codes = [finding.code for finding in collector.drain()]
    if checked is None:
        return {(1, 0): "rejected", (0, 1): "skipped"}[collector.census.rejected, collector.census.skipped], codes, None
    scale = (checked.rendition.width, checked.rendition.height) * 2
    stored = [
        (b.label, *(round(c * side, 3) for c, side in zip((b.xmin, b.ymin, b.xmax, b.ymax), scale, strict=True)))
        for b in checked.boxes
    ]
    return stored, codes, checked


ROTATED = Box("dog", 5, 5, 9, 9, fault=Fault(Code.BOX_ROTATED, "It is turned."))


@pytest.mark.parametrize(
    ("box", "code", "action", "outcome"),
    [
        (Box("dog", 90, 10, 30, 50), "box-inverted", None, "rejected"),
        (Box("dog", 90, 10, 30, 50), "box-inverted", "swap", [("dog", 30, 10, 90, 50)]),
        (Box("dog", 90, 10, 30, 50), "box-inverted", "drop_box", []),
        (Box("dog", 180, 10, 221, 50), "box-outside", None, "rejected"),
        (Box("dog", 180, 10, 221, 50), "box-outside", "clip", [("dog", 180, 10, 200, 50)]),
        (Box("dog", 180, 10, 220, 50), "box-clipped", None, [("dog", 180, 10, 200, 50)]),
        (Box("dog", -1, 10, 50, 50), "box-clipped", None, [("dog", 0, 10, 50, 50)]),
        (Box("dog", -1, 10, 50, 50), "box-clipped", "reject", "rejected"),
        (Box("dog", -1, 10, 50, 50), "box-clipped", "fail", "rejected"),
        (Box("dog", -0.9, 10, 50, 100.9), None, None, [("dog", 0, 10, 50, 100)]),
        (Box("dog", 30, 10, 30, 50), "box-empty", None, []),
        (Box("dog", 30, 10, math.nan, 50), "box-unreadable", None, "rejected"),
        (Box("dog", 30, 10, math.inf, 50), "box-unreadable", "drop_box", []),
        (Box("", 30, 10, 40, 50), "box-unreadable", None, "rejected"),
        (GOOD, "box-duplicate", None, []),
        (GOOD, "box-duplicate", "note", [GOOD_STORED]),
        (Box("dog", 20, 10, 120, 60), None, None, [("dog", 20, 10, 120, 60)]),
        (ROTATED, "box-rotated", None, "rejected"),
        (ROTATED, "box-rotated", "enclose", [("dog", 5, 5, 9, 9)]),
        (Box("dog", 0.1, 0.2, 0.5, 1, normalized=True), None, None, [("dog", 20, 20, 100, 100)]),
    ],
)
def test_a_box_beside_a_sound_one(box, code, action, outcome):
    stored, codes, _ = check(GOOD, box, policy={code: action} if action else None)
    assert stored == (outcome if isinstance(outcome, str) else [GOOD_STORED, *outcome])
    assert codes == ([code] if code else [])


def test_an_image_that_loses_its_boxes_is_no_negative():
    empty, inverted = Box("dog", 5, 5, 5, 9), Box("dog", 9, 5, 5, 9)
    assert check()[:2] == ([], [])
    assert check(empty)[:2] == ("rejected", ["box-empty", "boxes-all-dropped"])
    assert check(empty, inverted)[:2] == ("rejected", ["box-empty", "box-inverted"])
    assert check(GOOD, empty, labels=Labels(ignore={"cat"}), policy={"image-emptied": "negative"})[0] == "rejected"


def test_labels():
    broken = Box("dog", 9, 5, math.nan, 9)
    assert check(GOOD, broken, labels=Labels(keep={"pet"}, rename={"cat": "pet"}))[:2] == (
        [("pet", 20, 10, 120, 60)],
        [],
    )
    assert check(GOOD, labels=Labels(ignore={"cat"}))[:2] == ("skipped", ["image-emptied"])
    assert check(GOOD, labels=Labels(ignore={"cat"}), policy={"image-emptied": "negative"})[0] == []
    assert check(GOOD, labels=Labels(map={"dog": 1}))[:2] == ("rejected", ["label-unknown"])
    nameless = Box("7", 1, 1, 5, 5, fault=Fault(Code.LABEL_UNKNOWN, "No name."))
    assert check(GOOD, nameless, labels=Labels(keep={"cat"}))[:2] == ("rejected", ["label-unknown"])


@pytest.mark.parametrize(
    ("size", "action", "outcome", "codes"),
    [
        (None, None, [GOOD_STORED], []),
        ((0, 0), None, [GOOD_STORED], ["size-unknown"]),
        ((200, -1), None, [GOOD_STORED], ["size-unknown"]),
        ((100, 200), None, "rejected", ["size-mismatch"]),
        ((400, 400), "trust_image", [GOOD_STORED], ["size-mismatch"]),
        ((400, 400), "rescale", [("cat", 10, 2.5, 60, 15)], ["size-mismatch"]),
    ],
)
def test_declared_size(size, action, outcome, codes):
    assert check(GOOD, size=size, policy={"size-mismatch": action} if action else None)[:2] == (outcome, codes)


@pytest.mark.parametrize(
    ("exif", "size", "outcome"),
    [
        ("auto", (200, 100), ("cat", 10, 20, 30, 60)),
        ("auto", None, ("cat", 10, 20, 30, 60)),
        ("auto", (100, 200), ("cat", 140, 10, 180, 30)),
        ("stored", None, ("cat", 140, 10, 180, 30)),
        ("upright", (100, 200), ("cat", 10, 20, 30, 60)),
    ],
)
def test_the_frame_of_a_turned_picture(exif, size, outcome):
    found = check(Box("cat", 10, 20, 30, 60), size=size, inspection=TURNED, images=Images(exif))
    assert found[:2] == ([outcome], ["image-rotated"])


def test_areas_follow_the_picture():
    boxes = GOOD, Box("a", 0, 0, 9, 9, area=40), Box("b", 0, 0, 8, 8, area=math.nan)
    stored, codes, checked = check(*boxes, images=Images(max_side=100))
    assert (stored[0], codes) == (("cat", 10, 5, 60, 30), ["image-reencoded"])
    assert [box.area for box in checked.boxes] == [1250, 10, 16]


def test_one_image_in_two_splits_is_kept_out_of_training():
    annotations = Annotation(boxes=(GOOD,), split="val"), Annotation(split="train")
    for policy in (None, {"split-leak": "skip"}):
        _, codes, checked = check(annotations=annotations, policy=policy)
        assert (checked.split, codes) == ("val", ["split-leak"])


def test_limits():
    assert check(*[GOOD] * 100_001)[:2] == ("rejected", ["annotation-unreadable"])
    vast = Inspection("sha", 15_000, 15_000)
    assert check(GOOD, size=None, inspection=vast)[:2] == ("rejected", ["image-too-large"])
    assert check(GOOD, size=None, inspection=vast, images=Images(max_side=1000))[1] == ["image-reencoded"]
