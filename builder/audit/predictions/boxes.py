"""Refuses predicted boxes that were written in another convention, or for other pictures."""

import numpy as np

from boxwright.builder.audit.predictions.agreement import Pairs, pair
from boxwright.builder.audit.predictions.model import Written, refusal
from boxwright.builder.audit.table import Floats, Integers, Table, as_coco

_LEAST_PAIRS = 3  # To prefer another reading.
_LEAST_FOR_CHANCE, _LEAST_IMAGES = 10, 5
_GOOD_FIT, _BEYOND_DOUBT, _CLEARLY_BETTER = 0.6, 0.75, 0.1  # Mean IoUs.
_FAR_OUTSIDE, _MOST_OUTSIDE = 0.1, 0.2  # A share of the picture's side, and a share of the boxes.
_STORED = "Boxes must count in pixels of the stored pictures, which a build may have shrunk or turned."


def as_corners(boxes: Floats) -> Floats:
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


def check_boxes(written: Written, table: Table, image: Integers, corners: Floats, chosen: dict[int, Integers]) -> None:
    """Raises DataError. `chosen` is a `sample` of the predictions."""
    sizes, pairs = table.sizes[image], pair(table, chosen, corners)
    first = f"The first is {', '.join(f'{value:g}' for value in written.boxes[:4])}."
    form = "the centre and the size" if written.is_yolo else "x, y, width and height in pixels"
    if not written.is_yolo and as_coco(corners).max() <= 1.5 and sizes.min() > 4:
        raise refusal(written.path, f"The boxes are fractions of the picture. {first}", f"Write them as {form}.")
    if len(pairs.row) >= _LEAST_PAIRS:
        fits = {name: pair(table, chosen, other).fit for name, other in _other_readings(written, corners).items()}
        if pairs.fit < _GOOD_FIT and (factor := _scale(table, chosen, corners)):
            wrong_size = f"{1 / factor:.3g} times too large" if factor < 1 else f"{factor:.3g} times too small"
            fits[wrong_size] = pair(table, chosen, corners * factor).fit
        best = max(fits, key=fits.__getitem__)
        if fits[best] >= max(_GOOD_FIT, pairs.fit + _CLEARLY_BETTER):
            raise refusal(
                written.path,
                f"The boxes seem to be {best}: read so, their mean IoU with the labels is {fits[best]:.2f}, "
                f"not {pairs.fit:.2f}.",
                _STORED if "times" in best else f"Write them as {form}.",
            )
    strong = pairs.prediction if len(pairs.row) else np.arange(len(corners))
    outside = strong[(corners[strong, 2:] > sizes[strong] * (1 + _FAR_OUTSIDE)).any(axis=1)]
    if len(outside) > _MOST_OUTSIDE * len(strong) and pairs.fit < _GOOD_FIT:
        example = table.images[image[outside[0]]]
        raise refusal(
            written.path,
            f"{len(outside) / len(strong):.0%} of the strongest boxes reach far outside their pictures. One ends at "
            f"{corners[outside[0], 2]:g}, {corners[outside[0], 3]:g} in image {example.source_id}, which is "
            f"{example.width} x {example.height}.",
            f"{_STORED} Write them as {form}, and run the model on the images of this build.",
        )
    if _is_chance(table, chosen, corners, pairs):
        raise refusal(
            written.path,
            f"The boxes fit their images' labels (mean IoU {pairs.fit:.2f}) little better than those of other images.",
            "They may be for another build, whose ids differ, or from a model that has learnt nothing yet. "
            f"Run a trained model on the images of this build, and write its boxes as {form}.",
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
    sums = [(table.corners[table.rows(image)].mean(), corners[found].mean()) for image, found in chosen.items()]
    factors = [labelled / predicted for labelled, predicted in sums if predicted > 0]
    return float(np.median(factors)) if factors else 0


def _is_chance(table: Table, chosen: dict[int, Integers], corners: Floats, pairs: Pairs) -> bool:
    """Tells whether the labels of the next image would have fitted about as well."""
    if pairs.fit >= _BEYOND_DOUBT or len(pairs.row) < _LEAST_FOR_CHANCE:
        return False
    images = list(chosen)
    swapped = {
        other: chosen[image]
        for image, other in zip(images, images[1:] + images[:1], strict=True)
        if not np.array_equal(table.corners[table.rows(image)], table.corners[table.rows(other)])
    }
    return len(swapped) >= _LEAST_IMAGES and pairs.fit < pair(table, swapped, corners).fit + _CLEARLY_BETTER
