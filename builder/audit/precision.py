"""Average precision for each class, by the rules of pycocotools."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from hotcoco import Params, StreamingEval

from boxwright.builder.audit.predictions.model import Predictions
from boxwright.builder.audit.table import Table, as_coco, groups, joined

_MOST_DETECTIONS = 100  # Of one class in one image.
_IMAGES_AT_ONCE = 200  # Given millions of predictions at once, hotcoco takes most of a gigabyte.


class Precision(NamedTuple):
    ap: float  # The mean over IoUs from 0.5 to 0.95.
    ap50: float


def average_precision(table: Table, predictions: Predictions, split: str) -> dict[str, Precision]:
    """Returns the figures of each class that has a box in the split. A crowd does not count as one."""
    # Equal scores are ordered by their images' ids.
    places = sorted((image.source_id, place) for place, image in enumerate(table.images) if image.split == split)
    settings = Params("bbox")
    settings.area_rng, settings.area_rng_lbl, settings.max_dets = [[0, 1e10]], ["all"], [_MOST_DETECTIONS]
    stream = StreamingEval([{"id": index, "name": name} for index, name in enumerate(table.classes)], params=settings)
    by_image = groups(predictions.image)
    for start in range(0, len(places), _IMAGES_AT_ONCE):
        batch = places[start : start + _IMAGES_AT_ONCE]
        found = joined((by_image[place] for _, place in batch if place in by_image), int)
        ids = [number for number, place in batch for _ in by_image.get(place, ())]
        boxes = as_coco(predictions.corners[found]).round(9)  # Undoes the rounding error of the way through corners.
        stream.update(
            [{"id": number} for number, _ in batch],
            [label for _, place in batch for label in _labels(table, place)],
            np.column_stack([ids, boxes, predictions.score[found], predictions.label[found]]),
        )
    evaluation = stream.finalize()
    evaluation.accumulate()
    assert evaluation.eval is not None
    by_iou = np.asarray(evaluation.eval["precision"])[..., 0, 0].mean(axis=1)  # -1 for a class with no boxes.
    return {
        name: Precision(float(values.mean()), float(values[0]))
        for name, values in zip(table.classes, by_iou.T, strict=True)
        if values[0] >= 0
    }


def _labels(table: Table, image: int) -> Iterator[dict[str, Any]]:
    rows = table.rows(image)
    boxes = as_coco(table.corners[rows]).round(3).tolist()  # As the coco format writes them.
    for row, box in enumerate(boxes, int(rows.start)):
        entry = {"id": row + 1, "image_id": table.images[image].source_id, "category_id": int(table.label[row])}
        yield entry | {"bbox": box, "area": box[2] * box[3], "iscrowd": int(table.crowd[row])}


def mean_precision(by_class: dict[str, Precision]) -> Precision:
    return Precision(*np.mean(list(by_class.values()), axis=0).tolist())
