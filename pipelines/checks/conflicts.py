"""Finds two annotations of one image that disagree about the same objects, where two parts of one would add up."""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from boxwright.annotations.naming import base_name
from boxwright.pipelines.checks.frame import Frame
from boxwright.pipelines.checks.options import CheckOptions
from boxwright.schemas.findings import RULES, Code, Fault
from boxwright.schemas.geometry import Corners, as_float32
from boxwright.schemas.objects import Annotation
from boxwright.schemas.remedies import setting
from boxwright.schemas.text import printable, quoted

_SAME_OBJECT = 0.5  # Intersection over union, as detection benchmarks match boxes.
_SAME_BOX = 0.9
_MOST_PAIRS = 200
_MOST_BOXES = 2000
_WHOLE_OPINIONS = frozenset({"label_studio"})


class _Labelling(NamedTuple):
    annotation: Annotation
    boxes: set[tuple[str, Corners]]


def find_conflict(annotations: Sequence[tuple[Annotation, Frame]], options: CheckOptions) -> Fault | None:
    """Returns the first disagreement between the files or labellers that these annotations come from."""
    filled = [(each, frame) for each, frame in annotations if each.boxes or _is_opinion(each, options)]
    if len(filled) < 2 or len({author(annotation) for annotation, _ in filled}) < 2:
        return None
    labellings: dict[object, _Labelling] = {}
    for annotation, frame in filled:
        labelling = labellings.setdefault(author(annotation), _Labelling(annotation, set()))
        labelling.boxes.update(_wanted_boxes(annotation, frame, options))
    for one, other in islice(combinations(labellings.values(), 2), _MOST_PAIRS):
        if label := _disputed_class(one, other, options):
            return _fault(one.annotation, other.annotation, label, options)
    return None


def author(annotation: Annotation) -> object:
    """Returns what is equal for the annotations that one labeller wrote into one file."""
    return annotation.source, annotation.file, annotation.key, annotation.labeller


def _is_opinion(annotation: Annotation, options: CheckOptions) -> bool:
    """Tells whether it is all that somebody saw in the image, so that any difference is a disagreement.

    A video's frame counts too. It was found by its number alone, so a second annotation may be of another video.
    """
    is_whole = bool(annotation.labeller) and options.source(annotation.source).format in _WHOLE_OPINIONS
    return is_whole or bool(annotation.group)


def _wanted_boxes(annotation: Annotation, frame: Frame, options: CheckOptions) -> Iterator[tuple[str, Corners]]:
    labels = options.labels_of(annotation)
    for box in annotation.boxes:
        corners = frame.transform.fractions(frame.pixels(box))
        is_near_the_picture = sum(map(abs, corners)) < 100  # Also false for what is not a number.
        if not box.fault and is_near_the_picture and (label := labels.resolve(box.label)):
            yield label, as_float32(corners)


def _were_found_together(one: Annotation, other: Annotation, options: CheckOptions) -> bool:
    """Tells whether they are two files of one folder, and so may be two versions of the same labels.

    Sources that a config lists apart are meant to add to each other.
    """
    are_two_files = (one.source, one.file) != (other.source, other.file)
    return are_two_files and options.source(one.source).found_in == options.source(other.source).found_in


def _disputed_class(one: _Labelling, other: _Labelling, options: CheckOptions) -> str | None:
    found_together = _were_found_together(one.annotation, other.annotation, options)
    only_one, only_other = sorted(one.boxes - other.boxes)[:_MOST_BOXES], sorted(other.boxes - one.boxes)[:_MOST_BOXES]
    share_a_class = not {label for label, _ in one.boxes}.isdisjoint(label for label, _ in other.boxes)
    are_opinions = all(_is_opinion(each.annotation, options) for each in (one, other))
    if (are_opinions or (found_together and share_a_class)) and (only_one or only_other):
        return min(only_one + only_other)[0]
    labels, corners = np.array([label for label, _ in only_other]), np.array([box for _, box in only_other])
    for label, box in only_one if only_other else ():
        overlap = _intersection_over_union(np.array(box), corners)
        if np.any((overlap >= _SAME_OBJECT) & (labels == label)) or (found_together and overlap.max() >= _SAME_BOX):
            return label
    return None


def _intersection_over_union(box: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    sides = (np.minimum(box[2:], boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2])).clip(0)
    union = np.prod(box[2:] - box[:2]) + np.prod(boxes[:, 2:] - boxes[:, :2], axis=1) - sides.prod(axis=1)
    return np.asarray(sides.prod(axis=1) / union.clip(1e-12))


def _fault(one: Annotation, other: Annotation, label: str, options: CheckOptions) -> Fault:
    problem = f"{_place(one)} and {_place(other)} both label this image, and differ about {quoted(label)}."
    first, second = (options.source(annotation.source).key for annotation in (one, other))
    remedy = RULES[Code.ANNOTATION_CONFLICT].remedy
    if first != second:
        remedy = (
            f"Leave out the first with {setting(f'{first}.skip', True)} or the second with "
            f"{setting(f'{second}.skip', True)} or keep both with --set validation.policy.annotation-conflict=note"
        )
    elif one.stem and other.stem and base_name(one.stem) != base_name(other.stem):
        remedy = f"Use {setting(f'{first}.options.match', 'stem')} if the names inside the files are stale. {remedy}"
    return Fault(Code.ANNOTATION_CONFLICT, problem, remedy)


def _place(annotation: Annotation) -> str:
    entry = annotation.labeller or ("" if annotation.image_id is None else f"image {annotation.image_id}")
    return quoted(annotation.file, 300) + (f" ({printable(entry[:80])})" if entry else "")
