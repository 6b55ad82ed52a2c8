"""Every expected value here is worked out from the four images below."""

import pytest

from boxwright.builder.report.wording import compact
from boxwright.schemas.findings import Code
from boxwright.schemas.text import share
from tests.reports import Report, case, checked

IMAGES = [
    # Areas 256, 1,024 and 9,216; ratios 1, 4 and 1; centres (8, 8), (132, 58) and (152, 52) of 200 x 100.
    checked("a.jpg", [("cat", 0, 0, 16, 16), ("cat", 100, 50, 164, 66), ("dog", 104, 4, 200, 100)], size=(200, 100)),
    checked("b.jpg", [], size=(640, 480)),
    # Area 1,023; ratio 0.94; centre (15.5, 16.5) of 100 x 1,024.
    checked("c.jpg", [("cat", 0, 0, 31, 33)], size=(100, 1024)),
    # Area 7,200; ratio 0.5; centre (610, 420) of 640 x 480.
    checked("d.jpg", [("cat", 580, 360, 640, 480)], "val", size=(640, 480)),
]


@pytest.fixture(scope="module")
def report():
    patterns = {"tfrecord": {"train": "tfrecord/train-*.tfrecord", "val": "tfrecord/val-*.tfrecord"}}
    return Report(IMAGES, [case(Code.IMAGE_MISSING, "e.jpg")], patterns, labels={"cat": 1, "dog": 2, "yak": 5})


def test_counts(report):
    statistics = report.statistics
    assert statistics["images"] == {"read": 5, "written": 4, "rejected": 1, "skipped": 0}
    assert statistics["boxes"] == 5
    assert statistics["splits"]["train"] == {"images": 3, "boxes": 4, "max_boxes": 3}
    assert statistics["findings"] == {"image-missing": {"count": 1, "action": "reject"}}
    assert statistics["boxes_per_image"] == {"median": 1, "max": 3, "images": {"0": 1, "1": 2, "3": 1}}


def test_classes(report):
    assert report.statistics["classes"] == [
        {"id": 1, "name": "cat", "boxes": {"train": 3, "val": 1}, "images": {"train": 2, "val": 1}},
        {"id": 2, "name": "dog", "boxes": {"train": 1}, "images": {"train": 1}},
        {"id": 5, "name": "yak", "boxes": {}, "images": {}},
    ]
    assert "val lacks dog, which it cannot score" in report.text("classes")
    assert "train lacks" not in report.text("classes")
    assert "has yak, with no boxes" in report.text("classes")
    assert "in 2 classes (and 1 with no box)" in report.text("overview")
    assert "1× class missing from val" in report.text("overview")


def test_box_sizes_change_exactly_at_cocos_limits(report):
    assert report.statistics["box_sizes"] == {
        "small": 2,
        "medium": 2,
        "large": 1,
        "sqrt_area": {
            "edges": [8, 16, 32, 48, 64, 96, 128, 192, 256, 384, 512],
            "counts": [0, 0, 2, 1, 0, 1, 1, 0, 0, 0, 0, 0],
        },
    }
    assert "Small 40% Medium 40% Large 20%" in report.text("shapes")


def test_aspect_ratios_are_of_pixels(report):
    assert report.statistics["box_aspect_ratios"]["counts"] == [0, 0, 0, 1, 0, 3, 0, 0, 0, 1, 0]


def test_centres_are_in_rows_from_the_top(report):
    rows = report.statistics["box_centres"]
    cells = {(x, y): boxes for y, row in enumerate(rows) for x, boxes in enumerate(row) if boxes}
    assert cells == {(0, 1): 1, (15, 13): 1, (18, 12): 1, (3, 0): 1, (22, 21): 1}


def test_image_sizes(report):
    sizes = report.statistics["image_sizes"]
    assert sizes["width"] == [100, 640]
    assert sizes["height"] == [100, 1024]
    assert sizes["longer_side"]["counts"] == [0, 1, 0, 0, 2, 0, 1, 0, 0, 0, 0]


def test_what_a_trainer_needs(report):
    assert report.statistics["num_classes"] == 3
    assert report.statistics["max_label_id"] == 5
    assert report.statistics["shard_patterns"]["tfrecord"]["val"] == "tfrecord/val-*.tfrecord"
    assert "give them num_classes=6" in report.text("training")
    for fact in ("num_classes3", "Largest class id5", "Most boxes in an image3", "tfrecord/val-*.tfrecord", "gaps"):
        assert fact in report.text("training")


def boxes_per_image_bars(box_counts):
    images = [checked(f"{number}.jpg", [("cat", 0, 0, 9, 9)] * count) for number, count in enumerate(box_counts)]
    return [bar.get("title") for bar in Report(images).page.find_class("columns")[0]]


def test_one_crowded_image_does_not_flatten_the_chart():
    bars = boxes_per_image_bars([2] * 150 + [900])
    assert bars[2] == "2 boxes: 150 images"
    assert bars[-1] == "13 or more boxes: 1 image"


def test_bars_widen_for_crowded_datasets():
    assert boxes_per_image_bars([4, 5, 9, 60])[:2] == ["0 to under 5 boxes: 1 image", "5 to under 10 boxes: 2 images"]


def test_short_numbers():
    numbers = (999, 1000, 9949, 9951, 999_499, 999_500)
    assert list(map(compact, numbers)) == ["999", "1.0k", "9.9k", "10k", "999k", "1.0M"]
    assert [share(part, 1000) for part in (0, 1, 250, 999, 1000)] == ["0%", "<1%", "25%", ">99%", "100%"]
