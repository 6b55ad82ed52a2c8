"""Pascal VOC's split lists, in ImageSets/Main."""

import posixpath
import re
from collections.abc import Iterator
from itertools import islice

from boxwright.annotations.listing import is_clutter, is_image_name
from boxwright.annotations.text import filled_lines, glimpse, read_list
from boxwright.annotations.values import folded
from boxwright.schemas import storage
from boxwright.schemas.fragments import Membership

_TRAIN, _VAL = {"train", "training"}, {"val", "valid", "validation"}
_USUAL = _TRAIN | _VAL | {"test", "testing", "trainval"}
_NO_SPLIT = "default"  # CVAT's name for images in no subset.
_PER_CLASS_LINE = re.compile(r".*\s(?:-1|0|1)")
_FOLDER_OF_PATH = re.compile(r"(?:.*/)?(?:jpegimages|images|annotations)/|\./", re.IGNORECASE)


class ImageSets:
    """The lists that lie beside, or in, a folder of annotations. False if they declare no split."""

    def __init__(self, annotations: str, encoding: str | None) -> None:
        self.encoding = encoding
        found = _lists_in(annotations) or _lists_in(storage.parent(annotations))
        names = set(found.values())
        # Beside the usual lists, others are selections from them, such as minival.
        wanted = names & _USUAL or {name for path, name in found.items() if _is_subset(path, name)}
        if wanted & _TRAIN:
            wanted.discard("trainval")
        self.splits = {path: name for path, name in found.items() if name in wanted or (wanted and name == _NO_SPLIT)}

    def __bool__(self) -> bool:
        return bool(self.splits)

    def memberships(self, path: str) -> Iterator[Membership]:
        split, elsewhere = self.splits[path], set[str]()
        if split == "trainval":
            split = "train"
            elsewhere = {key for other, name in self.splits.items() if name in _VAL for key in self._keys(other)}
        return (Membership(key, split) for key in self._keys(path) if key not in elsewhere)

    def _keys(self, path: str) -> Iterator[str]:
        return map(list_key, read_list(path, self.encoding))


def list_key(name: str) -> str:
    """The same text for an annotation's stem and for its line in a list, which may be a path."""
    name = name.replace("\\", "/")
    if is_image_name(name) or name.lower().endswith(".xml"):
        name = posixpath.splitext(name)[0]
    if "/" in name and (folder := _FOLDER_OF_PATH.match(name)):
        name = name[folder.end() :]
    return folded(name)


def _is_subset(path: str, name: str) -> bool:
    """CVAT names a list for each subset. VOC and VoTT also write one for each class, with a mark on every line."""
    if name in ("all", _NO_SPLIT) or name.endswith(tuple(f"_{usual}" for usual in (*_USUAL, _NO_SPLIT))):
        return False
    lines = islice(filled_lines(glimpse(storage.read(path, 0, 1024))), 3)
    return not all(_PER_CLASS_LINE.fullmatch(line) for _, line in lines)


def _lists_in(dataset: str) -> dict[str, str]:
    """The lists that are not empty, with their names in lower case."""
    spellings = (storage.join(dataset, name) for name in ("ImageSets/Main", "ImageSets/main", "imagesets/main"))
    folder = next(filter(storage.is_folder, spellings), None)
    return {
        entry.path: name.lower().removesuffix(".txt")
        for entry in sorted(storage.walk(folder) if folder else ())
        if (name := storage.name(entry.path)).lower().endswith(".txt") and entry.size and not is_clutter(name)
    }
