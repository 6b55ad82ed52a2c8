"""Turns the predictions' own names and numbers into the dataset's, and says what they cover."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from boxwright.builder.audit.predictions.agreement import Pairs, pair, sample
from boxwright.builder.audit.predictions.boxes import as_corners, check_boxes
from boxwright.builder.audit.predictions.chance import check_images
from boxwright.builder.audit.predictions.classes import find_classes
from boxwright.builder.audit.predictions.images import Naming, namings
from boxwright.builder.audit.predictions.model import Predictions, Written, refusal
from boxwright.builder.audit.table import Floats, Integers, Table
from boxwright.schemas.text import counted, some

_CLEARLY_BETTER = 0.05  # Mean IoU.


class _Reading(NamedTuple):
    naming: Naming
    image: Integers
    corners: Floats
    chosen: dict[int, Integers]
    pairs: Pairs


def fit(written: Written, table: Table) -> Predictions:
    """Raises DataError if the predictions are not for this dataset, or are written in another convention."""
    reading = _choose(written, [_read(written, table, naming) for naming in namings(written, table)])
    naming = reading.naming
    check_boxes(written, table, reading.image, reading.corners, reading.chosen)
    warnings = check_images(written.path, table, reading.corners, reading.chosen)
    if not written.has_scores:
        warnings.append(
            "The predictions have no confidences, so each counts as certain, and mAP is not comparable with other "
            "figures. To have them, run the model with save_conf=True."
        )
    classes = find_classes(written, table, reading.pairs.on_labels(), by_name=not naming.by_id)
    sizes = Counter(image.split for image in table.images)
    named = Counter(table.images[image].split for image in naming.images.tolist())
    splits = [split for split in sizes if split in named]
    covered = some([f"{split} ({named[split]:,} of {counted(sizes[split], 'image')})" for split in splits], 10)
    notes = [
        f"Read {counted(len(written.score), 'prediction')} for {covered}. Images were matched by their "
        f"{'ids' if naming.by_id else 'original file names'}, and classes by {classes.numbering}."
    ]
    if others := [split for split in sizes if split not in named]:
        notes.append(f"There are no predictions for {some(others, 10)}, whose boxes are judged by looks alone.")
    warnings += [
        f"Only {named[split]:,} of the {sizes[split]:,} images in {split} have predictions. The others count as misses "
        "in its mAP. If the model was run on all images of one split, check that these are this build's ids."
        for split in splits
        if 2 * named[split] < sizes[split]
    ]
    score = np.asarray(written.score)
    # The bounds of a rotated box may reach past the picture, which a label's never do.
    corners = reading.corners.clip(0, np.tile(table.sizes[reading.image], 2)) if written.is_yolo else reading.corners
    return Predictions(reading.image, corners, classes.label, score, splits, notes, classes.warnings + warnings)


def _read(written: Written, table: Table, naming: Naming) -> _Reading:
    image = naming.images[np.asarray(written.image)]
    corners = as_corners(np.asarray(written.boxes).reshape(-1, 4))
    if written.is_yolo:
        corners = corners * np.tile(table.sizes[image], 2)
    chosen = sample(table, image, np.asarray(written.score))
    return _Reading(naming, image, corners, chosen, pair(table, chosen, corners))


def _choose(written: Written, readings: list[_Reading]) -> _Reading:
    """A name such as 12 may be an id and a file name, and 1.jpg may be in every split. The labels then decide."""
    best = max(reading.pairs.fit for reading in readings)
    close = [reading for reading in readings if reading.pairs.fit >= best - _CLEARLY_BETTER]
    if close[0].naming.split and len(splits := [each.naming.split for each in close if each.naming.split]) > 1:
        raise refusal(
            written.path,
            f"The images' names occur in {some(splits)}, and the boxes do not tell which is meant.",
            "Run the model on the dataset's yolo or coco folder, whose images are named by their ids.",
        )
    return close[0]
