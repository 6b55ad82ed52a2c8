"""Ultralytics' data.yaml and Darknet's .data file, which name the classes and each split's images."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from boxwright.annotations.base import refusing
from boxwright.annotations.text import UnreadableError, filled_lines, read_whole
from boxwright.annotations.values import integer_of, label_of, text_of
from boxwright.schemas import storage
from boxwright.schemas.limits import MAX_LABEL_ID
from boxwright.schemas.text import quoted

DATA_SUFFIXES = (".yaml", ".yml", ".data")
SPLIT_KEYS = ("train", "val", "valid", "validation", "test")
_TOP_KEY = re.compile(r"^(\w+) *:", re.MULTILINE)
_BLANK = re.compile("[\t\xa0]")  # What editors and web pages leave where YAML wants a space.
_INDEXED_NAME = re.compile(r"(\d+)(?:\s*[:,=]\s*|\s+)(\S.*)")
_MOST_PARTS_TRIED = 12


class Part(NamedTuple):
    """A folder of images, or a file that lists them."""

    path: str
    split: str


class DataFile(NamedTuple):
    path: str = ""
    names: Mapping[int, str] = {}
    parts: Sequence[Part] = ()
    absent: Sequence[str] = ()  # Places that it names and that are not there, as written.
    has_keypoints: bool = False


def is_data_path(path: str) -> bool:
    return path.lower().endswith(DATA_SUFFIXES) and storage.stat(path) is not None


def keys_in(path: str, head: str) -> set[str]:
    """The outermost keys, also of a file that is malformed or goes on past `head`."""
    try:
        return set(_settings(path, head))
    except UnreadableError:
        return {key.lower() for key in _TOP_KEY.findall(head)}


def read_data_file(path: str, encoding: str | None) -> DataFile:
    with refusing(path):
        settings = _settings(path, read_whole(path, encoding))
    folder = storage.parent(path)
    # Darknet's paths start at the folder that it runs in, which is usually the one above, as with cfg/obj.data.
    base = ".." if path.lower().endswith(".data") else text_of(settings.get("path"))
    parts, absent = [], []
    for key in SPLIT_KEYS:
        value = settings.get(key)
        for written in map(text_of, value if isinstance(value, list) else [value]):
            if written.lower() in ("", "null", "~"):
                continue
            if found := _locate(folder, base, written):
                parts.append(Part(found, key))
            else:
                absent.append(written)
    names = settings.get("names")
    if isinstance(names, str) and (found := _locate(folder, base, names)) and storage.stat(found):
        names = read_names_list(found, encoding)
    return DataFile(path, numbered(names), parts, absent, "kpt_shape" in settings)


def read_names_list(path: str, encoding: str | None) -> dict[int, str]:
    """A name a line, with or without its index before it."""
    with refusing(path):
        lines = [line for _, line in filled_lines(read_whole(path, encoding))]
    indexed = [match for match in map(_INDEXED_NAME.fullmatch, lines) if match]
    if [match[1] for match in indexed] == [str(index) for index in range(len(lines))]:
        return numbered([match[2] for match in indexed])
    return numbered(lines)


def numbered(names: object) -> dict[int, str]:
    """From a list of names, or a mapping of indexes to names."""
    pairs = names.items() if isinstance(names, Mapping) else enumerate(names) if isinstance(names, list | tuple) else ()
    found = ((integer_of(index), label_of(name)) for index, name in pairs)
    return {index: name for index, name in found if index is not None and 0 <= index < MAX_LABEL_ID and name}


def tails(written: str) -> list[str]:
    """A path from another machine, then ever shorter ends of it."""
    parts = [part for part in written.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    return ["/".join(parts[start:]) for start in range(len(parts))[-_MOST_PARTS_TRIED:]]


def _locate(folder: str, base: str, written: str) -> str | None:
    """Data files travel with stale paths, so a place inside their own folder comes before the one they name."""
    base, written = base.replace("\\", "/"), written.replace("\\", "/")
    ends = tails(posixpath.join(base, written)) if tails(written) else []
    if len(tails(written)) > 1 and ends[-1].lower() == "images":  # That alone would fit any split.
        ends.pop()
    named = [storage.absolute(path, folder) for path in (posixpath.join(base, written), written) if "\0" not in path]
    places = [storage.join(folder, end) for end in ends] + [place for place in named if _same_store(place, folder)]
    return next((place for place in places if storage.is_folder(place) or storage.stat(place)), None)


def _same_store(path: str, folder: str) -> bool:
    """A data file cannot send the build to a bucket that the config did not name."""
    if storage.is_remote(path) or storage.is_remote(folder):
        return path.split("/")[:3] == folder.split("/")[:3]
    return True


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
