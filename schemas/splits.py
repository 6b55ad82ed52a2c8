"""The names of splits. They come from data and end up in file names, so they are held to a safe form."""

import re
import unicodedata

from boxwright.schemas.text import quoted

TRAIN = "train"
_ALIASES = {"training": TRAIN, "valid": "val", "validate": "val", "validation": "val"}
_USUAL_ORDER = (TRAIN, "val", "test")
_SAFE = re.compile(r"[^\W_](?:[\w .+-]{0,48}\w)?")


def split_name(written: str | None) -> str | None:
    """The canonical name, or None if the text declares no split. Raises ValueError if it cannot name a file."""
    name = unicodedata.normalize("NFKC", (written or "").strip().lower())
    if name in ("", "default"):
        return None
    if not _SAFE.fullmatch(name):
        raise ValueError(f"The split name {quoted(written)} is not up to 50 letters, digits, spaces and _ . + -.")
    return _ALIASES.get(name, name)


def split_order(name: str) -> tuple[int, str]:
    """Sorts train, val and test first."""
    return _USUAL_ORDER.index(name) if name in _USUAL_ORDER else len(_USUAL_ORDER), name


def evaluation_order(name: str) -> tuple[bool, tuple[int, str]]:
    """Sorts the splits that are trained on, such as train and train2017, before those that are scored on."""
    return not name.startswith(TRAIN), split_order(name)
