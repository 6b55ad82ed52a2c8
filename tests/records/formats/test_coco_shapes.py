"""Shapes in the COCO export's JSON."""

import json
import random

import numpy as np
import pytest
from pycocotools import mask as coco
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from boxwright.schemas.shapes import DatasetShapes
from tests.records.samples import ODD
from tests.records.shape_samples import BOXES, write

JSON = "coco/annotations/instances_train.json"
SOURCE = {"format": "coco", "annotations": "source.json", "images": "images"}


def test_the_file_has_every_kind_of_shape(with_shapes):
    document = json.loads((with_shapes / JSON).read_bytes())
    assert document["info"] == {"generator": "boxwright"}
    assert document["categories"] == [
        {"id": 4, "name": "cat", "keypoints": ["nose", "tail"], "skeleton": [[1, 2]]},
        {"id": 7, "name": "007"},
        {"id": 300, "name": ODD, "keypoints": ["left", "right"], "skeleton": []},
    ]
    cat, crowd = document["annotations"]
    assert cat == {"id": 1, "image_id": 1, "category_id": 4, "bbox": [10, 5, 30, 25], "area": 750, "iscrowd": 0} | {
        "segmentation": [[10, 5, 40, 5, 40, 30, 10, 30]],
        "keypoints": [20, 20, 2, 0, 0, 0],
        "num_keypoints": 1,
        "corners": [10, 20, 20, 5, 40, 15, 30, 30],
        "attributes": {"age": 3, "kg": 4.0, "name": 'no: "犬"', "tame": True},
    }
    # 20 empty columns, 10 full ones, 40 with a hole of 20 pixels, and 10 full ones.
    assert crowd["segmentation"] == {"size": [40, 80], "counts": [800, 410, *[20] * 79, 410]}


def test_an_object_has_as_many_keypoints_as_its_class(tmp_path):
    out = write(tmp_path, BOXES, ["coco"], DatasetShapes(("keypoints",), 2, {"cat": ("nose",)}))
    annotations = json.loads((out / JSON).read_bytes())["annotations"]
    assert [(each["keypoints"], each["num_keypoints"]) for each in annotations] == [([20, 20, 2], 1), ([], 0)]
    assert not annotations[0].keys() & {"corners", "attributes"}
    assert annotations[0]["segmentation"] == []


@pytest.mark.parametrize(
    ("names", "flip", "written"),
    [
        (("left_eye", "right_eye"), (1, 0), None),
        (("left_eye", "right_eye"), (0, 1), [0, 1]),
        (("port", "starboard"), (1, 0), [1, 0]),
        (("nose", "tail"), (0, 1), [0, 1]),
    ],
)
def test_flip_is_written_where_the_names_do_not_give_it(tmp_path, names, flip, written):
    out = write(tmp_path, BOXES[:1], ["coco"], DatasetShapes(("keypoints",), 2, {"cat": names}, {}, {"cat": flip}))
    assert json.loads((out / JSON).read_bytes())["categories"][0].get("flip") == written


def random_object(draw, kind, width, height):
    def point():
        return [round(draw.uniform(0, width), 2), round(draw.uniform(0, height), 2)]

    polygons = [[value for _ in range(6) for value in point()] for _ in range(draw.randint(1, 2))]
    runs = coco.merge(coco.frPyObjects(polygons, height, width))
    edges = np.flatnonzero(np.diff(coco.decode(runs).ravel("F"), prepend=0))
    counts = {"text": runs["counts"].decode(), "list": np.diff([0, *edges, width * height]).tolist()}
    visible = [2, *draw.choices((0, 1, 2), k=16)]
    return {
        "segmentation": polygons if kind == "polygons" else runs | {"counts": counts[kind]},
        "bbox": coco.toBbox(runs).tolist(),
        "area": int(coco.area(runs)),
        "keypoints": [value for each in visible for value in ([*point(), each] if each else [0, 0, 0])],
        "num_keypoints": sum(map(bool, visible)),
    }


def test_the_export_scores_full_marks_against_its_source(workspace):
    draw, images, objects = random.Random(0), [], []
    for number in range(1, 7):
        width, height = draw.randrange(100, 200), draw.randrange(100, 200)
        workspace.image(f"images/{number}.jpg", (width, height))
        images.append({"id": number, "file_name": f"{number}.jpg", "width": width, "height": height})
        for kind in ("polygons", "text", "list"):
            ids = {"id": len(objects) + 1, "image_id": number, "category_id": 5, "iscrowd": 0}
            objects.append(ids | random_object(draw, kind, width, height))
    categories = [{"id": 5, "name": "person", "keypoints": list("abcdefghijklmnopq"), "skeleton": [[1, 17], [3, 2]]}]
    document = {"info": {}, "images": images, "annotations": objects, "categories": categories}
    source = workspace.write("source.json", json.dumps(document))
    workspace.build(SOURCE, objects={"include": ["masks", "keypoints"]}, output={"formats": ["coco"], "num_shards": 2})

    export = COCO(workspace.out / JSON)
    ours = sorted(export.anns.values(), key=lambda each: each["image_id"])
    assert export.dataset["categories"] == categories
    assert [each["segmentation"] for each in ours[::3]] == [each["segmentation"] for each in objects[::3]]
    assert [each["keypoints"] for each in ours] == [each["keypoints"] for each in objects]
    for kind, key in (("segm", "segmentation"), ("keypoints", "keypoints")):
        found = [
            {"image_id": each["image_id"], "category_id": each["category_id"], "score": 1}
            | {key: export.annToRLE(each) if kind == "segm" else each[key]}
            for each in ours
        ]
        for truth in map(COCO, (source, workspace.out / JSON)):
            evaluation = COCOeval(truth, truth.loadRes(list(map(dict, found))), kind)
            evaluation.evaluate()
            evaluation.accumulate()
            evaluation.summarize()
            assert evaluation.stats[0] == pytest.approx(1)
