"""Tells what the names of folders and files say about their content."""

import re
import unicodedata
from functools import partial
from urllib.parse import unquote

from boxwright import storage
from boxwright.annotations.listing import IMAGE_SUFFIXES, names_in
from boxwright.schemas.splits import Where, spellings
from boxwright.storage.local import as_text

_SPLITS = spellings(Where.PATH)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_URL_QUERY = re.compile(r"^.*/\?d=|(?<=[^/])\?[^/]*=.*$")  # Label Studio's `?d=path`, or a signature.
# Label Studio puts eight hexadecimal digits before the name of an upload. A date is not such a prefix.
_UPLOAD_PREFIX = re.compile(r"^(?:(?!(?:19|20)\d\d[01]\d[0-3]\d)[0-9a-f]{8}-)+(?=.)")


def fold_path(name: str) -> str:
    """Returns the same text for every spelling of a path: any slash, letter case, Unicode form or percent escape."""
    if "?" in name and (name.startswith("/") or "://" in name):
        name = _URL_QUERY.sub("", name)
    while "%" in name and (plain := as_text(unquote(name, errors="surrogateescape"))) != name:
        name = plain
    name = name.replace("\\", "/")
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name.casefold())


def base_name(name: str) -> str:
    """Returns the last part of a written path, folded, and without an upload's prefix."""
    return without_upload_prefix(fold_path(name).rstrip("/").rpartition("/")[2])


def folder_name(path: str) -> str:
    """Returns the name of the folder that a written path puts its file in."""
    return path.replace("\\", "/").rpartition("/")[0].rpartition("/")[2]


def without_upload_prefix(base: str) -> str:
    return _UPLOAD_PREFIX.sub("", base) if base[8:9] == "-" else base


def stem_key(name: str) -> str:
    """Returns a key that is equal for a name and every file that it could fit, which makes finding images a join."""
    key = base_name(name)
    while key.endswith(IMAGE_SUFFIXES):
        key = key.rpartition(".")[0]
    return key


def split_in(relative: str) -> str | None:
    """Returns the last split that a part of the path names. A part that names two, as train_val does, is skipped."""
    for part in reversed(relative.split("/")):
        splits = {_SPLITS.get(word.removesuffix("set")) for word in _words(part)} - {None}
        if len(splits) == 1:
            return splits.pop()
    return None


def _has_word(pattern: re.Pattern[str], folder: str) -> bool:
    return any(map(pattern.fullmatch, _words(folder)))


suggests_annotations = partial(_has_word, re.compile(r"ann(?:s|o|os|ot|ots|otations?)?|labels?|xmls?|jsons?|gt"))
suggests_images = partial(_has_word, re.compile(r"(?:jpeg|png)?images?|imgs?|photos|pictures|frames"))
# Masks and depth maps have the stems of the photos.
suggests_masks = partial(
    _has_word, re.compile(r"masks?|trimaps?|seg(?:s|maps?|mentations?)?|panoptic|semantic|stuff|depth")
)


def same_split_folder(path: str) -> str | None:
    """Returns the folder if it is there, or else the one that differs only in a split's spelling, as valid for val."""
    if storage.is_folder(path):
        return path
    name, above = storage.name(path), storage.parent(path)
    if above == path or (parent := same_split_folder(above)) is None:
        return None
    if parent != above and storage.is_folder(renamed := storage.join(parent, name)):
        return renamed
    split = _SPLITS.get(name.lower())
    others = [other for other in names_in(parent).folders if _SPLITS.get(other.lower()) == split] if split else []
    return storage.join(parent, others[0]) if len(others) == 1 else None


def named_alike(one: str, other: str) -> bool:
    """Returns whether two names differ only in numbers and splits, as images_1 and images_2 do."""
    first, second = ([word for word in _words(name) if word not in _SPLITS] for name in (one, other))
    return first == second


def folders_up(folder: str) -> list[str]:
    """Returns the folder and its parent, and for labels/train or train/labels also the dataset's folder above."""
    parent = storage.parent(folder)
    names = storage.name(folder), storage.name(parent)
    nested = any(
        split_in(one) and (suggests_annotations(other) or suggests_images(other)) for one, other in (names, names[::-1])
    )
    return [folder, parent, storage.parent(parent)] if nested else [folder, parent]


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]
