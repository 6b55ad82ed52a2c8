"""Defines the names of splits. They come from data and end up in file names, so they are held to a safe form."""

import re
import unicodedata
from collections.abc import Collection
from enum import Flag, auto

from boxwright.schemas.text import quoted

TRAIN, VAL, TEST = USUAL_SPLITS = "train", "val", "test"
TRAINVAL = "trainval"  # Its images are train, but for those that the val list names too.


class Where(Flag):
    """Names the places in which a word may stand for a split."""

    DECLARED = auto()  # In a config or an annotation. Any other word there is a split of its own.
    PATH = auto()  # As a word in the name of a folder or a file.
    LIST = auto()  # As the whole name of a split list.
    SPARE_LIST = auto()  # The same, but only beside other lists, of which none is for this split.
    YOLO_KEY = auto()  # In a data file, where the keys are read in the order of this table.


_ANYWHERE = Where.DECLARED | Where.PATH | Where.LIST | Where.YOLO_KEY
_SPELLINGS = {
    TRAIN: (TRAIN, _ANYWHERE),
    "training": (TRAIN, Where.DECLARED | Where.PATH | Where.LIST),
    TRAINVAL: (TRAIN, Where.PATH | Where.LIST),
    VAL: (VAL, _ANYWHERE),
    "valid": (VAL, _ANYWHERE),
    "validation": (VAL, _ANYWHERE),
    "validate": (VAL, Where.DECLARED | Where.PATH | Where.SPARE_LIST),
    "eval": (VAL, Where.PATH | Where.SPARE_LIST),
    "minival": (VAL, Where.PATH),
    "dev": (VAL, Where.SPARE_LIST),
    TEST: (TEST, _ANYWHERE),
    "testing": (TEST, Where.PATH | Where.LIST),
}


def spellings(where: Where) -> dict[str, str]:
    """Returns the words that count in this place, each with its split."""
    return {word: split for word, (split, places) in _SPELLINGS.items() if where in places}


_ALIASES = spellings(Where.DECLARED)
_FOLD = re.compile("fold[0-9]+")
_SAFE = re.compile(r"[^\W_](?:[\w .+-]{0,48}\w)?")


def split_name(written: str | None) -> str | None:
    """Returns the canonical name, or None if the text declares no split. Raises ValueError if it cannot name a file."""
    name = unicodedata.normalize("NFKC", (written or "").strip().lower())
    if name in ("", "default"):
        return None
    if not _SAFE.fullmatch(name):
        raise ValueError(f"The split name {quoted(written)} is not up to 50 letters, digits, spaces and _ . + -.")
    return _ALIASES.get(name, name)


def fold_names(count: int) -> list[str]:
    return [f"fold{number}" for number in range(count)]


def folds_among(splits: Collection[str]) -> list[str]:
    """Returns the splits that are folds of a cross-validation, in order. It takes at least two."""
    folds = sorted((name for name in splits if _FOLD.fullmatch(name)), key=lambda name: (len(name), name))
    return folds if len(folds) > 1 else []


def split_order(name: str) -> tuple[int, str]:
    """Sorts train, val and test first."""
    return USUAL_SPLITS.index(name) if name in USUAL_SPLITS else len(USUAL_SPLITS), name


def is_scored_on(name: str) -> bool:
    """Tells val and test from the splits that are trained on, such as train and train2017."""
    return not name.startswith(TRAIN)


def evaluation_order(name: str) -> tuple[bool, bool, tuple[int, str]]:
    """Sorts the splits that are trained on before those that are scored on. Folds are both."""
    return is_scored_on(name), not _FOLD.fullmatch(name), split_order(name)
