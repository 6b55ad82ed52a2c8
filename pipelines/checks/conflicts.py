"""Finds two annotations of one image that are two opinions of the same objects, not two parts of one."""

from collections.abc import Sequence
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from boxwright.pipelines.checks.boxes import Frame
from boxwright.pipelines.checks.geometry import Corners, as_float32, upright_fractions
from boxwright.schemas.config import Config
from boxwright.schemas.findings import RULES, Code, Fault
from boxwright.schemas.objects import Annotation
from boxwright.schemas.remedies import setting
from boxwright.schemas.text import quoted

_SAME_OBJECT = 0.5  # Intersection over union, as detection benchmarks match boxes.
_SAME_BOX = 0.9
_MOST_PAIRS = 200
_MOST_BOXES = 2000


class Opinion(NamedTuple):
    annotation: Annotation
    boxes: set[tuple[str, Corners]]


def find_conflict(annotations: Sequence[tuple[Annotation, Frame]], config: Config) -> Fault | None:
    filled = [(annotation, frame) for annotation, frame in annotations if annotation.boxes]
    if len(filled) < 2 or len({_author(annotation) for annotation, _ in filled}) < 2:
        return None
    opinions: dict[object, Opinion] = {}
    for annotation, frame in filled:
        opinions.setdefault(_author(annotation), Opinion(annotation, set())).boxes.update(
            (label, as_float32(upright_fractions(frame.pixels(box), frame.width, frame.height, frame.orientation)))
            for box in annotation.boxes
            if not box.fault
            and (label := config.labels.resolve(box.label))
            and abs(box.xmin + box.ymin + box.xmax + box.ymax) < 1e9
        )
    for one, other in islice(combinations(opinions.values(), 2), _MOST_PAIRS):
        if label := _disputed_class(one, other, config):
            return _fault(one.annotation, other.annotation, label, config)
    return None


def _author(annotation: Annotation) -> object:
    return annotation.source, annotation.file, annotation.key, annotation.labeller


def _disputed_class(one: Opinion, other: Opinion, config: Config) -> str | None:
    first, second = (config.source(opinion.annotation.source) for opinion in (one, other))
    # Sources that a config lists are meant to add to each other. Files that were found together may be two versions.
    found_together = first.found_in == second.found_in and (first, one.annotation.file) != (
        second,
        other.annotation.file,
    )
    only_one, only_other = sorted(one.boxes - other.boxes)[:_MOST_BOXES], sorted(other.boxes - one.boxes)[:_MOST_BOXES]
    share_a_class = not {label for label, _ in one.boxes}.isdisjoint(label for label, _ in other.boxes)
    if found_together and share_a_class and (only_one or only_other):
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


def _fault(one: Annotation, other: Annotation, label: str, config: Config) -> Fault:
    problem = f"{_place(one)} and {_place(other)} both label this image, and differ about {quoted(label)}."
    keys = [config.source(annotation.source).key for annotation in (one, other)]
    if keys[0] != keys[1]:
        first, second = (setting(f"{key}.skip", True) for key in keys)
        remedy = f"Leave out the first with {first} or the second with {second} or keep the boxes of both with "
        return Fault(
            Code.ANNOTATION_CONFLICT, problem, remedy + setting("validation.policy.annotation-conflict", "note")
        )
    if one.stem is None or one.stem.rpartition("/")[2] == (other.stem or "").rpartition("/")[2]:
        return Fault(Code.ANNOTATION_CONFLICT, problem)
    stale = f"If the names inside the files are stale, use {setting(f'{keys[0]}.options.match', 'stem')} "
    return Fault(Code.ANNOTATION_CONFLICT, problem, f"{stale}instead. {RULES[Code.ANNOTATION_CONFLICT].remedy}")


def _place(annotation: Annotation) -> str:
    entry = annotation.labeller or ("" if annotation.image_id is None else f"image {annotation.image_id}")
    return quoted(annotation.file, 300) + (f" ({quoted(entry)[1:-1]})" if entry else "")
