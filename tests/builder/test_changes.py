"""changes.jsonl says what a rebuild changed."""

import json
import shutil

import pytest

import boxwright
from boxwright.builder import job
from boxwright.dataset.diff import compare
from boxwright.schemas.summary import CHANGE_KINDS, ChangedRecord
from tests.workspace import CAT, DOG, VOC, encoded, picture


def changes(workspace):
    return [json.loads(line) for line in (workspace.out / "changes.jsonl").read_text().splitlines()]


def side(*boxes, split="train"):
    listed = [dict(zip(("class", "xmin", "ymin", "xmax", "ymax"), box, strict=True)) for box in boxes]
    return {"split": split, "width": 80, "height": 40, "boxes": listed}


@pytest.mark.parametrize("format", ["tfrecord", "parquet", "yolo"])
@pytest.mark.parametrize("catalog", ["kept", "deleted"])
def test_each_change_has_a_line_with_the_boxes_before_and_after(workspace, format, catalog):
    for stem in ("gone", "relabelled", "reordered", "replaced", "same"):
        workspace.labelled(stem, [CAT, DOG] if stem == "reordered" else [CAT])
    source, output = VOC | {"name": "s"}, {"formats": [format]}
    workspace.build(source, output=output)
    assert not (workspace.out / "changes.jsonl").exists()
    shutil.copytree(workspace.out, workspace.root / "old")
    if catalog == "deleted":
        shutil.rmtree(workspace.out / ".catalog")
    (workspace.root / "annotations/gone.xml").unlink()
    workspace.labelled("added", [])
    workspace.labelled("relabelled", [CAT, DOG])
    workspace.labelled("reordered", [DOG, CAT])
    workspace.write("images/replaced.jpg", encoded(picture(1)))
    summary = job.run(boxwright.load_config(workspace.config(source, output=output))).summary
    expected = [
        ("added", "added.jpg", None, side()),
        ("removed", "gone.jpg", side(CAT), None),
        ("relabelled", "relabelled.jpg", side(CAT), side(CAT, DOG)),
        ("replaced", "replaced.jpg", side(CAT), side(CAT)),
    ]
    keys = "change", "filename", "before", "after"
    assert changes(workspace) == [{"source": "s", **dict(zip(keys, line, strict=True))} for line in expected]
    difference = compare(str(workspace.root / "old"), str(workspace.out))
    assert summary.changes.counts == {kind: len(found) for kind in CHANGE_KINDS if (found := getattr(difference, kind))}
    assert summary.changes.examples[2] == ChangedRecord(
        "relabelled", "s", "relabelled.jpg", None, ("train",) * 2, (1, 2)
    )


def test_a_moved_tile_is_named_by_its_origin(workspace):
    workspace.labelled("a", [("cat", 44, 4, 60, 20)])
    tiles = {"size": 40, "overlap": 0, "empty": 0}
    workspace.build(tiles=tiles)
    workspace.build(VOC | {"split": "val"}, tiles=tiles)
    (line,) = changes(workspace)
    assert (line["change"], line["tile"], line["after"]["split"]) == ("moved", [40, 0], "val")
    assert line["before"]["boxes"] == side(("cat", 4, 4, 20, 20))["boxes"]


def test_the_file_goes_when_a_rebuild_changes_no_record(workspace):
    for stem in "ab":
        workspace.labelled(stem)
        workspace.build()
    workspace.build()  # Up to date: nothing is touched.
    assert len(changes(workspace)) == 1
    workspace.build(output={"num_shards": 2})
    assert not (workspace.out / "changes.jsonl").exists()


def test_a_users_own_file_stays(workspace):
    workspace.labelled("a")
    workspace.build()
    workspace.write("out/changes.jsonl", "mine")
    workspace.labelled("b")
    summary = job.run(boxwright.load_config(workspace.config())).summary
    assert (workspace.out / "changes.jsonl").read_text() == "mine"
    assert any("has a changes.jsonl that boxwright did not write" in note for note in summary.notes)
