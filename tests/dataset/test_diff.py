"""What `diff` says about the boxes of an image."""

import json

import pytest
from msgspec.structs import replace

from boxwright.schemas.objects import CheckedBox
from tests.records import shape_samples
from tests.records.samples import record, write_dataset

LABELS = {"cat": 1, "dog": 2}


def box(label, xmin, xmax, **flags):
    """In a picture of 80 x 40 pixels, from 10 to 30 down."""
    return CheckedBox(label, xmin / 80, 0.25, xmax / 80, 0.75, 1.0, **flags)


def write(workspace, before, after, labels=LABELS):
    for name, boxes, its_labels in (("a", before, LABELS), ("b", after, labels)):
        shards = [[record(workspace.root / "images", 1, "x.jpg", tuple(boxes))]]
        write_dataset(workspace.root / name, {"train": shards}, ["tfrecord"], labels=its_labels)


def test_each_kind_of_change(workspace):
    before = box("cat", 0, 10), box("cat", 10, 20), box("cat", 20, 30), box("dog", 40, 50), box("dog", 60, 70)
    after = box("dog", 72, 80), box("dog", 40, 50, crowd=True), box("cat", 22, 32), box("dog", 10, 20), before[0]
    write(workspace, before, after)
    assert [line.strip() for line in workspace.command("diff", "a", "b").splitlines()] == [
        "relabelled  farm: x.jpg (boxes: 5 -> 5)",
        "added         'dog' [72, 10, 80, 30]",
        "removed       'dog' [60, 10, 70, 30]",
        "reclassified  'cat' [10, 10, 20, 30] -> 'dog' [10, 10, 20, 30]",
        "moved         'cat' [20, 10, 30, 30] -> 'cat' [22, 10, 32, 30]",
        "edited        'dog' [40, 10, 50, 30] (crowd)",
        "Images: 1 relabelled, 0 unchanged.",
    ]
    (change,) = json.loads(workspace.command("diff", "a", "b", "--json"))["relabelled"]
    assert change["before"] == change["after"] == {"source": "farm", "filename": "x.jpg", "split": "train", "boxes": 5}
    added = {"change": "added", "before": None, "after": {"class": "dog", "box": [72, 10, 80, 30]}, "fields": []}
    assert change["boxes"][0] == added


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([box("cat", 0, 10)] * 2, [box("cat", 0, 10)], [("removed", [])]),
        ([box("cat", 0, 10)], [box("dog", 1, 11)], [("reclassified", ["class", "box"])]),
        ([box("cat", 0, 10)], [box("dog", 8, 18)], [("added", []), ("removed", [])]),
        ([box("cat", 0, 10)], [box("cat", 10, 20)], [("added", []), ("removed", [])]),
        (
            [box("cat", 0, 10), box("dog", 0, 10)],
            [box("dog", 0, 10, crowd=True)],
            [("removed", []), ("edited", ["crowd"])],
        ),
    ],
)
def test_which_boxes_are_one_object(workspace, before, after, expected):
    write(workspace, before, after)
    (change,) = json.loads(workspace.command("diff", "a", "b", "--json"))["relabelled"]
    assert [(each["change"], each["fields"]) for each in change["boxes"]] == expected


def test_the_closest_box_is_the_one_that_moved(workspace):
    write(workspace, [box("cat", 0, 20), box("cat", 10, 30)], [box("cat", 11, 31)])
    assert "'cat' [10, 10, 30, 30] -> 'cat' [11, 10, 31, 30]" in workspace.command("diff", "a", "b")


def test_a_shape_that_changed_is_named(workspace):
    first, second = shape_samples.BOXES
    before = shape_samples.write(workspace.root / "a", formats=["tfrecord"])
    after = shape_samples.write(workspace.root / "b", (replace(first, mask=second.mask), second), ["parquet"])
    assert "edited        'cat' [10, 5, 40, 30] (mask)\nImages" in workspace.command("diff", before, after)


def test_exit_code(workspace):
    boxes = [box("cat", 0, 10), box("dog", 0, 20)]
    write(workspace, boxes, boxes[::-1])
    workspace.command("diff", "a", "b", "--exit-code")
    write(workspace, boxes, boxes, LABELS | {"owl": 3})
    workspace.command("diff", "a", "b", "--exit-code", status=1)
    write(workspace, boxes, boxes[:1])
    workspace.command("diff", "a", "b", "--exit-code", "--json", status=1)
    workspace.command("diff", "a", "b")
