"""What the names of folders and files say about their content."""

import re

from boxwright.schemas import storage

_SPLITS = {
    "train": "train", "training": "train", "trainval": "train",
    "val": "val", "valid": "val", "validation": "val", "minival": "val", "eval": "val",
    "test": "test", "testing": "test",
}  # fmt: skip
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ANNOTATIONS = re.compile(r"ann(?:s|o|os|ot|ots|otations?)?|labels?|xmls?|jsons?|gt")
_IMAGES = re.compile(r"(?:jpeg|png)?images?|imgs?|photos|pictures|frames")


def split_in(relative: str) -> str | None:
    """The split that the last telling part of a path names. One that names two, such as train_val, tells none."""
    for part in reversed(relative.split("/")):
        words = _words(part)
        splits = {_SPLITS[word] for word in (word.removesuffix("set") for word in words) if word in _SPLITS}
        if len(splits) == 1:
            return splits.pop()
    return None


def names_annotations(folder: str) -> bool:
    return any(map(_ANNOTATIONS.fullmatch, _words(folder)))


def names_images(folder: str) -> bool:
    return any(map(_IMAGES.fullmatch, _words(folder)))


def named_alike(one: str, other: str) -> bool:
    """Whether two names differ only in numbers and splits, as images_1 and images_2 do."""
    first, second = ([word for word in _words(name) if word not in _SPLITS] for name in (one, other))
    return first == second


def folders_up(folder: str) -> list[str]:
    """A folder of annotations and its parent; from labels/train or train/labels, the dataset's folder above too."""
    parent = storage.parent(folder)
    names = storage.name(folder), storage.name(parent)
    nested = any(
        split_in(one) and (names_annotations(other) or names_images(other)) for one, other in (names, names[::-1])
    )
    return [folder, parent, storage.parent(parent)] if nested else [folder, parent]


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]
