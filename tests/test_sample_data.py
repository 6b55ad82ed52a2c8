import json
import shutil

import numpy as np
import pytest

import boxwright
from tests.workspace import REPOSITORY, Workspace


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("sample"))
    shutil.copytree(
        REPOSITORY / "sample_data", workspace.root, ignore=shutil.ignore_patterns("out*"), dirs_exist_ok=True
    )
    boxwright.build(workspace.root / "build.yaml")
    return workspace


def test_the_findings_are_exactly_those_planted(sample):
    found = [(each["code"], each["action"], each["image"], *each.get("related", ())) for each in sample.findings()]
    assert sorted(found) == [
        ("box-clipped", "fix", "bay_03.jpg"),
        ("box-duplicate", "drop_box", "fjord_02.jpg"),
        ("box-inverted", "reject", "lake_07.jpg"),
        ("image-corrupt", "reject", "lake_09.jpg"),
        ("image-duplicate", "note", "lake_01.jpg", "fjord/fjord_11.jpg"),  # A leak is a copy too.
        ("image-duplicate", "note", "lake_04_copy.jpg", "lake_04.jpg"),
        ("image-rotated", "fix", "lake_phone.jpg"),
        ("size-mismatch", "reject", "fjord_04.jpg"),
        ("split-leak", "note", "lake_01.jpg", "fjord/fjord_11.jpg"),
    ]


def test_the_statistics_agree_with_the_records(sample):
    statistics = json.loads((sample.out / "statistics.json").read_bytes())
    assert statistics["images"] == {"read": 45, "written": 42, "rejected": 3, "skipped": 0}
    assert [entry["name"] for entry in statistics["classes"] if "val" not in entry["boxes"]] == ["whale"]
    for split in ("train", "val"):
        labels = [label for record in boxwright.open(sample.out, split=split) for label in record.labels]
        for entry in statistics["classes"]:
            assert entry["boxes"].get(split, 0) == labels.count(entry["id"])
        assert list(sample.out.glob(statistics["shard_patterns"]["tfrecord"][split]))


def test_the_second_config_builds_every_image_with_its_shapes(sample):
    boxwright.build(sample.root / "shapes.yaml")
    items = list(boxwright.open(sample.root / "out-shapes"))
    assert len(items) == 11
    for item in items:
        for box, mask, keypoints in zip(item.boxes, item.masks, item.keypoints, strict=True):
            rows, columns = np.nonzero(mask)
            assert [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1] == pytest.approx(box, abs=2)
            assert all(np.hypot(columns - x, rows - y).min() < 3 for x, y, _ in keypoints)
        assert {attributes["facing"] for attributes in item.attributes} <= {"left", "right"}
    page = (sample.root / "out-shapes/report.html").read_text("utf-8")
    assert "masks, 3 keypoints each, attributes (facing)" in page
    assert '<g class="faulty"><path class="mask"' in page  # The object that is annotated twice.
