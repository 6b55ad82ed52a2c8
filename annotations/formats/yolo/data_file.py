"""Reads Ultralytics' data.yaml and Darknet's .data file, which name the classes and each split's images."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

from boxwright import storage
from boxwright.annotations.base import refuse_if_unreadable
from boxwright.annotations.formats.yolo.classes import ClassList, numbered, read_class_list
from boxwright.annotations.naming import same_split_folder
from boxwright.annotations.text import UnreadableError, filled_lines, read_whole
from boxwright.annotations.values import integer_of, text_of
from boxwright.schemas.splits import Where, spellings
from boxwright.schemas.text import quoted

DATA_SUFFIXES = (".yaml", ".yml", ".data")
SPLIT_KEYS = tuple(spellings(Where.YOLO_KEY))
_TOP_KEY = re.compile(r"^(\w+) *:", re.MULTILINE)
_BLANK = re.compile("[\t\xa0]")  # What editors and web pages leave where YAML wants a space.
_MAX_PARTS_TRIED = 12


class Part(NamedTuple):
    """Names a split's folder of images, or the file that lists them."""

    path: str
    split: str


class DataFile(NamedTuple):
    path: str = ""
    classes: ClassList = ClassList()
    parts: Sequence[Part] = ()
    absent: Sequence[str] = ()  # Places that it names and that are not there, as written.
    pose: Mapping[str, Any] = {}  # The keys about keypoints, as written.
    class_count: int = 0


def is_data_path(path: str) -> bool:
    return path.lower().endswith(DATA_SUFFIXES) and storage.stat(path) is not None


def has_usual_name(path: str) -> bool:
    return storage.name(path).lower().startswith("data")


def keys_in(path: str, head: str) -> set[str]:
    """Returns the outermost keys, also of a file that is malformed or goes on past `head`."""
    try:
        return set(_settings(path, head))
    except UnreadableError:
        return {key.lower() for key in _TOP_KEY.findall(head)}


def read_data_file(path: str, encoding: str | None) -> DataFile:
    with refuse_if_unreadable(path):
        settings = _settings(path, read_whole(path, encoding))
    folder = storage.parent(path)
    # Darknet's paths start at the folder that it runs in, which is usually the one above, as with cfg/obj.data.
    base = ".." if path.lower().endswith(".data") else text_of(settings.get("path"))
    parts, absent = [], []
    # CVAT gives each subset a key, whatever its name.
    subsets = [key for key, value in settings.items() if key not in SPLIT_KEYS and _is_subset(key, value)]
    for key in (*SPLIT_KEYS, *subsets):
        value = settings.get(key)
        for written in map(text_of, value if isinstance(value, list) else [value]):
            if written.lower() in ("", "null", "~"):
                continue
            if found := _locate(folder, base, written):
                parts.append(Part(found, key))
            else:
                absent.append(written)
    names = settings.get("names")
    classes = ClassList(path, numbered(names))
    if isinstance(names, str) and (found := _locate(folder, base, names)) and storage.stat(found):
        classes = read_class_list(found, encoding)
    count = integer_of(settings.get("nc") or settings.get("classes")) or 0
    pose: dict[str, Any] = {key: settings[key] for key in ("kpt_shape", "flip_idx", "kpt_names") if key in settings}
    return DataFile(path, classes, parts, absent, pose, count)


def _is_subset(key: str, value: object) -> bool:
    is_own_list = text_of(value).lower().rpartition("/")[2] == f"{key}.txt"
    return is_own_list and key not in ("names", "classes", "labels", "minival")


def path_endings(written: str) -> list[str]:
    """Returns a path from another machine, then ever shorter ends of it."""
    parts = [part for part in written.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    return ["/".join(parts[start:]) for start in range(len(parts))[-_MAX_PARTS_TRIED:]]


def _locate(folder: str, base: str, written: str) -> str | None:
    """Returns the place that a path means. Paths are often stale, so one inside the file's folder comes first."""
    base, written = base.replace("\\", "/"), written.replace("\\", "/")
    ends = path_endings(posixpath.join(base, written)) if path_endings(written) else []
    if len(path_endings(written)) > 1 and ends[-1].lower() == "images":  # That alone would fit any split.
        ends.pop()
    named = [storage.absolute(path, folder) for path in (posixpath.join(base, written), written) if "\0" not in path]
    inside = [storage.join(folder, end) for end in ends]
    places = inside + [place for place in named if _same_store(place, folder)]
    there = (place for place in places if storage.is_folder(place) or storage.stat(place))
    return next(filter(None, chain(there, map(same_split_folder, inside))), None)


def _same_store(path: str, folder: str) -> bool:
    """Returns whether both lie in one store. A data file must not lead to a bucket that the config did not name."""
    return storage.store_of(path) == storage.store_of(folder)


def _settings(path: str, text: str) -> dict[str, Any]:
    if path.lower().endswith(".data"):
        pairs = (line.partition("=") for _, line in filled_lines(text))
        return {key.strip().lower(): value.strip() for key, _, value in pairs}
    import yaml

    try:
        settings = yaml.load(_BLANK.sub(" ", text), yaml.BaseLoader)  # Every scalar stays text: `no` is a class.
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = quoted(getattr(error, "problem", None) or type(error).__name__)
        raise UnreadableError(f"The YAML is malformed: {problem}.", line=mark.line + 1 if mark else None) from None
    if not isinstance(settings, dict):
        raise UnreadableError("It is not a YOLO data file, which has the keys `names` and `train`.")
    return {key.strip().lower(): value for key, value in settings.items()}
