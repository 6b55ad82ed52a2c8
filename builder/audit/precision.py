"""Average precision for each class, by the rules of pycocotools."""

from typing import NamedTuple

import numpy as np
from hotcoco import COCO, COCOeval

from boxwright.builder.audit.predictions.model import Predictions
from boxwright.builder.audit.table import Table, as_coco

_MOST_DETECTIONS = 100  # Of one class in one image.


class Precision(NamedTuple):
    ap: float  # The mean over IoUs from 0.5 to 0.95.
    ap50: float


def average_precision(table: Table, predictions: Predictions, split: str) -> dict[str, Precision]:
    """Returns the figures of each class that has a box in the split. A crowd does not count as one."""
    inside = np.array([image.split == split for image in table.images])
    rows, found = inside[table.image], inside[predictions.image]
    if not (rows & ~table.crowd).any():
        return {}
    ids = np.array([image.source_id for image in table.images])  # Equal scores are ordered by their images' ids.
    images = [
        {"id": image.source_id, "width": image.width, "height": image.height}
        for image in table.images
        if image.split == split
    ]
    classes = [{"id": index, "name": name} for index, name in enumerate(table.classes)]
    boxes = as_coco(table.corners[rows]).round(3)  # As the coco format writes them.
    truth = COCO.from_arrays(
        images, classes, ids[table.image[rows]], table.label[rows], boxes, iscrowd=table.crowd[rows]
    )
    columns = ids[predictions.image], as_coco(predictions.corners).round(9), predictions.score, predictions.label
    evaluation = COCOeval(truth, truth.load_res(np.column_stack(columns)[found]), "bbox")
    settings = evaluation.params
    settings.area_rng, settings.area_rng_lbl, settings.max_dets = [[0, 1e10]], ["all"], [_MOST_DETECTIONS]
    evaluation.evaluate()
    evaluation.accumulate()
    assert evaluation.eval is not None
    by_iou = np.asarray(evaluation.eval["precision"])[..., 0, 0].mean(axis=1)  # -1 for a class with no boxes.
    return {
        name: Precision(float(values.mean()), float(values[0]))
        for name, values in zip(table.classes, by_iou.T, strict=True)
        if values[0] >= 0
    }


def mean_precision(by_class: dict[str, Precision]) -> Precision:
    return Precision(*np.mean(list(by_class.values()), axis=0).tolist())
