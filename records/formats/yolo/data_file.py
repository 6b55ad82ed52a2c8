"""data.yaml, which tells Ultralytics the splits, the classes and the keypoints."""

import math
from collections.abc import Iterator, Mapping

import yaml

from boxwright.schemas.hashing import fingerprint
from boxwright.schemas.objects import Record
from boxwright.schemas.shapes import DatasetShapes, Skeleton
from boxwright.schemas.splits import TEST, TRAIN, VAL, folds_among

DATA_FILE = "data.yaml"
# Any other name could be a key with a meaning of its own: Ultralytics runs the value of `download`.
SPLITS_IN_DATA_FILE = ("train", "val", "test")


def fold_file(fold: str) -> str:
    return f"data-{fold}.yaml"


def split_keys(folders: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """Returns each data file's name, with its keys for the splits. `folders` gives each split's images."""
    plain = {split: folders[split] for split in SPLITS_IN_DATA_FILE if split in folders}
    folds, files = folds_among(folders), {}
    for fold in folds:
        others = ", ".join(folders[other] for other in folds if other != fold)
        test = {TEST: folders[TEST]} if TEST in folders else {}
        files[fold_file(fold)] = {TRAIN: f"[{others}]", VAL: folders[fold], **test}
    return {DATA_FILE: files[fold_file(folds[0])] if folds and TRAIN not in plain else plain, **files}


def class_lines(class_indices: Mapping[str, int]) -> Iterator[str]:
    yield "names:\n" if class_indices else "names: {}\n"
    yield from (f"  {index}: {_quoted_line(name)}" for name, index in class_indices.items())


def keypoint_lines(class_indices: Mapping[str, int], shapes: DatasetShapes) -> Iterator[str]:
    yield f"kpt_shape: [{shapes.keypoint_count}, 3]\n"
    if flip := shared_flip(shapes):
        yield f"flip_idx: {list(flip)}\n"
    skeletons = {index: Skeleton(shapes.keypoint_names.get(name, ())) for name, index in class_indices.items()}
    if named := {index: skeleton.names for index, skeleton in skeletons.items() if not skeleton.is_unnamed}:
        padding = Skeleton.unnamed(shapes.keypoint_count).names
        yield "kpt_names:\n"
        for index, names in named.items():
            yield f"  {index}:\n"
            yield from (f"    - {_quoted_line(name)}" for name in names + padding[len(names) :])


def shared_flip(shapes: DatasetShapes) -> tuple[int, ...]:
    """Returns the mirror partners that are right for every class, if there are any: YOLO has one list for all."""
    flips = [shapes.keypoint_flips.get(label, ()) for label, names in shapes.keypoint_names.items() if names]
    longest = max(flips, key=len, default=())
    return longest if all(flip and flip == longest[: len(flip)] for flip in flips) else ()


def meanings(text: str | bytes) -> dict[str, str]:
    """Returns, by class, a digest of the keys that give its label lines their meaning."""
    data = yaml.safe_load(text)
    shape, keypoints = data.get("kpt_shape"), data.get("kpt_names", {})
    return {name: fingerprint(index, shape, keypoints.get(index)) for index, name in data["names"].items()}


def meaning_digest(meanings: Mapping[str, str], record: Record) -> str:
    """Covers only the record's own classes, so that a stable dataset can gain others."""
    return fingerprint([meanings.get(box.label) for box in record.boxes])


def _quoted_line(name: str) -> str:
    """Returns the name in double quotes, the only form that every YAML reader takes in the same way."""
    return yaml.safe_dump(name, default_style='"', allow_unicode=True, width=math.inf)
