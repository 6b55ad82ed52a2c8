"""Shapes in YOLO's label files and data.yaml."""

import json

import numpy as np
import pytest
import yaml
from msgspec.structs import replace
from pycocotools import mask as coco

import boxwright
from boxwright import Mask
from boxwright.builder import job
from boxwright.builder.config.load import load_config
from boxwright.dataset.manifest import read_manifest
from boxwright.pipelines.publishing import shard_writer
from boxwright.schemas.errors import ConfigError
from boxwright.schemas.shapes import DatasetShapes
from tests.records.samples import ODD
from tests.records.shape_samples import BOXES, NAMES, RING, SHAPES, write

CAT_BOX, CROWD_BOX = "0 0.3125 0.4375 0.375 0.625", "2 0.625 0.5 0.75 1"


def written(folder, task=None, boxes=BOXES, shapes=SHAPES):
    """Returns the first image's lines, data.yaml, and the format's entry in the manifest."""
    out = write(folder, boxes, ["yolo"], shapes, options={"yolo": {"task": task} if task else {}})
    assert len(list(boxwright.open(out))) == 2
    lines = (out / "yolo/labels/train/000000000001.txt").read_text().splitlines()
    return lines, yaml.safe_load((out / "yolo/data.yaml").read_bytes()), read_manifest(str(out)).formats["yolo"]


def test_a_segment_line_is_one_outline_inside_the_picture(tmp_path):
    past_the_edge = replace(BOXES[0], mask=Mask.from_polygons([[-10, -0.0, 40, 0, 40, 30, -10, 30]]))
    (square, ring, clipped), data, entry = written(tmp_path, boxes=(*BOXES, past_the_edge))
    assert square == "0 0.125 0.125 0.5 0.125 0.5 0.75 0.125 0.75"
    assert clipped == "0 0 0 0 0.75 0.5 0.75 0.5 0"
    pixels = np.array(ring.split()[1:], np.float32).reshape(-1, 2) * (80, 40)
    assert np.array_equal(coco.decode(coco.frPyObjects([pixels.ravel().tolist()], 40, 80))[..., 0], RING)
    assert list(data) == ["train", "names"]
    choice, bridged, cut = entry["notes"]
    assert "for the segment task, and leave out the keypoints and rotation" in choice
    assert choice.endswith("--set output.options.yolo.task=pose")
    assert "1 object had several parts or holes" in bridged
    assert "1 object had an outline that left the picture" in cut


def test_a_pose_line_is_the_box_and_its_keypoints(tmp_path):
    lines, data, _ = written(tmp_path, "pose")
    assert lines == [f"{CAT_BOX} 0.25 0.5 2 0 0 0", f"{CROWD_BOX} 0 0 0 1 0.25 1"]
    assert (data["kpt_shape"], data["kpt_names"]) == ([2, 3], {0: ["nose", "tail"], 2: ["left", "right"]})


def test_an_obb_line_has_four_corners_inside_the_picture(tmp_path):
    misses_the_picture = replace(BOXES[0], corners=(-0.5, 0.25, 0.25, -0.5, 0, -0.75, -0.75, 0))
    lines, _, entry = written(tmp_path, "obb", (*BOXES, misses_the_picture))
    assert lines == [
        "0 0.125 0.5 0.25 0.125 0.5 0.375 0.375 0.75",
        "2 0.25 0 1 0 1 1 0.25 1",
        "0 0.125 0.125 0.5 0.125 0.5 0.75 0.125 0.75",
    ]
    assert "2 objects had corners outside the picture" in entry["notes"][-1]


@pytest.mark.parametrize(
    ("include", "keypoints", "asked", "task", "note"),
    [
        (("attributes",), 0, None, "detect", None),
        (("keypoints", "attributes"), 2, None, "pose", None),
        (("keypoints", "rotation"), 2, None, "pose", "leave out the rotation"),
        (("keypoints", "rotation"), 0, None, "obb", None),
        (("keypoints",), 0, "pose", "detect", "no object has keypoints"),
        (("masks",), 0, "detect", "detect", "leave out the masks"),
    ],
)
def test_the_task_follows_what_is_included(tmp_path, include, keypoints, asked, task, note):
    box = BOXES[0] if keypoints else replace(BOXES[0], keypoints=None)
    (line,), _, entry = written(tmp_path, asked, [box], DatasetShapes(include, keypoints))
    assert (entry["task"], len(line.split())) == (task, {"detect": 5, "pose": 11, "obb": 9}[task])
    assert [note in found for found in entry["notes"]] == [True] * bool(note)


@pytest.mark.parametrize(
    ("flips", "flip_idx", "noted"),
    [
        ({}, None, False),
        ({"cat": (1, 0), ODD: (1, 0)}, [1, 0], False),
        ({"cat": (0, 1), ODD: (1, 0)}, None, True),
        ({ODD: (1, 0)}, None, True),
    ],
)
def test_flip_idx_is_written_only_if_it_fits_every_class(tmp_path, flips, flip_idx, noted):
    _, data, entry = written(tmp_path, shapes=DatasetShapes(("keypoints",), 2, NAMES, {}, flips))
    assert (data.get("flip_idx"), any("no flip_idx" in note for note in entry["notes"])) == (flip_idx, noted)


def test_only_real_keypoint_names_are_written_and_all_lists_are_as_long(tmp_path):
    _, data, _ = written(tmp_path, shapes=DatasetShapes(("keypoints",), 2, {"cat": ("no",), ODD: ("1/2", "2/2")}))
    assert data["kpt_names"] == {0: ["no", "2/2"]}


def test_a_task_that_is_not_included_is_refused_before_the_run(workspace):
    workspace.labelled("a")
    output = {"formats": ["yolo"], "options": {"yolo": {"task": "obb"}}}
    with pytest.raises(ConfigError, match=r"task is obb, but .* use --include masks,rotation$"):
        load_config(workspace.config(objects={"include": ["masks"]}, output=output))


def test_the_summary_counts_bridged_objects_even_if_no_shard_is_written(workspace, monkeypatch):
    images = [
        {"id": n, "file_name": workspace.image(f"images/{n}.jpg").name, "width": 80, "height": 40} for n in (1, 2)
    ]
    parts = {"category_id": 1, "bbox": [0, 0, 30, 10], "segmentation": [[0, 0, 9, 0, 0, 9], [20, 0, 29, 0, 20, 9]]}
    objects = [parts | {"id": n, "image_id": n} for n in (1, 2)]
    document = {"images": images, "annotations": objects, "categories": [{"id": 1, "name": "cat"}]}
    workspace.write("a.json", json.dumps(document))
    source = {"format": "coco", "annotations": "a.json", "images": "images"}
    config = workspace.config(source, objects={"include": ["masks"]}, output={"formats": ["yolo"], "num_shards": 2})

    results = [job.run(load_config(config))]
    monkeypatch.delattr(shard_writer, "_write")
    results.append(job.run(load_config(config)))
    (workspace.out / "report.html").unlink()
    results.append(job.run(load_config(config)))

    said = "2 objects had several parts or holes"
    assert [result.unchanged for result in results] == [False, True, False]
    assert [sum(said in note for note in result.summary.notes) for result in results] == [1, 1, 1]
    assert said in (workspace.out / "report.html").read_text("utf-8")
