"""Refuses predicted boxes that were written in another convention."""

import numpy as np

from boxwright.builder.audit.predictions.agreement import Pairs, pair
from boxwright.builder.audit.predictions.model import Written, refusal
from boxwright.builder.audit.table import Floats, Integers, Table, as_coco

_LEAST_PAIRS = 3  # To prefer another reading.
_FEW_BOXES = 10  # With fewer distinct ones, some reading may fit well by chance.
_GOOD_FIT, _EXACT_FIT, _CLEARLY_BETTER = 0.6, 0.9, 0.1  # Mean IoUs.
_FAR_OUTSIDE, _MOST_OUTSIDE = 0.1, 0.2  # A share of the picture's side, and a share of the boxes.
_STORED = "Boxes must count in pixels of the stored pictures, which a build may have shrunk or turned."


def as_corners(boxes: Floats) -> Floats:
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


def check_boxes(written: Written, table: Table, image: Integers, corners: Floats, chosen: dict[int, Integers]) -> None:
    """Raises DataError. `chosen` is a `sample` of the predictions."""
    pairs = pair(table, chosen, corners)
    form = "the centre and the size" if written.is_yolo else "x, y, width and height in pixels"
    rewrite = f"Write them as {form}."
    if not written.is_yolo and as_coco(corners).max() <= 1.5 and table.sizes[image].min() > 4:
        first = ", ".join(f"{value:g}" for value in written.boxes[:4])
        raise refusal(written.path, f"The boxes are fractions of the picture. The first is {first}.", rewrite)
    if len(pairs.row) >= _LEAST_PAIRS:
        readings = [(name, other, rewrite) for name, other in _other_readings(written, corners).items()]
        if pairs.fit < _GOOD_FIT and (factor := _scale(table, chosen, corners)):
            wrong_size = f"{1 / factor:.3g} times too large" if factor < 1 else f"{factor:.3g} times too small"
            readings.append((wrong_size, corners * factor, _STORED))
        fit, name, remedy = max((pair(table, chosen, other).fit, name, remedy) for name, other, remedy in readings)
        are_few = len(np.unique(table.corners[pairs.row], axis=0)) < _FEW_BOXES
        if fit >= max(_EXACT_FIT if are_few else _GOOD_FIT, pairs.fit + _CLEARLY_BETTER):
            evidence = f"read so, their mean IoU with the labels is {fit:.2f}, not {pairs.fit:.2f}"
            raise refusal(written.path, f"The boxes seem to be {name}: {evidence}.", remedy)
    if pairs.fit < _GOOD_FIT and (problem := _outside(table, image, corners, pairs)):
        raise refusal(written.path, problem, f"{_STORED} {rewrite} Run the model on the images of this build.")


def _outside(table: Table, image: Integers, corners: Floats, pairs: Pairs) -> str | None:
    """Returns the problem, if many boxes reach far outside their pictures."""
    strong = pairs.prediction if len(pairs.row) else np.arange(len(corners))
    outside = strong[(corners[strong, 2:] > table.sizes[image[strong]] * (1 + _FAR_OUTSIDE)).any(axis=1)]
    if len(outside) <= _MOST_OUTSIDE * len(strong):
        return None
    example, (x, y) = table.images[image[outside[0]]], corners[outside[0], 2:]
    return (
        f"{len(outside) / len(strong):.0%} of the strongest boxes reach far outside their pictures. One ends at "
        f"{x:g}, {y:g} in image {example.source_id}, which is {example.width} x {example.height}."
    )


def _other_readings(written: Written, corners: Floats) -> dict[str, Floats]:
    """Returns the corners that the four numbers would give under each other convention."""
    numbers = as_coco(corners)
    if written.is_yolo:
        numbers[:, :2] += numbers[:, 2:] / 2
    start, size = numbers[:, :2], numbers[:, 2:]
    readings = {
        "the top left corner and the size": as_corners(numbers),
        "the centre and the size": np.hstack([start - size / 2, start + size / 2]),
        "written with y before x": corners[:, [1, 0, 3, 2]],
    }
    if (size >= start).all():
        readings |= {"xmin, ymin, xmax, ymax": numbers, "ymin, xmin, ymax, xmax": numbers[:, [1, 0, 3, 2]]}
    return readings


def _scale(table: Table, chosen: dict[int, Integers], corners: Floats) -> float:
    """Estimates by what the predictions would have to be multiplied. Returns 0 if it cannot."""
    labels = {image: table.corners[table.rows(image)] for image in chosen}
    sums = [(labels[image].mean(), corners[found[: len(labels[image])]].mean()) for image, found in chosen.items()]
    factors = [labelled / predicted for labelled, predicted in sums if predicted > 0]
    return float(np.median(factors)) if factors else 0
