"""What lies around YOLO's labels: Ultralytics' data.yaml, Darknet's .data file, and lists of class names."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from boxwright.annotations.base import refusing
from boxwright.annotations.listing import is_clutter
from boxwright.annotations.text import HEAD_BYTES, UnreadableError, filled_lines, glimpse, read_whole
from boxwright.annotations.values import integer_of, label_of, text_of
from boxwright.schemas import storage
from boxwright.schemas.text import quoted

DATA_SUFFIXES = (".yaml", ".yml", ".data")
NAMES_FILE = re.compile(r"(?:predefined_|_)?(?:classes|labels|names)\.txt|.+\.(?:names|labels)", re.IGNORECASE)
_SPLIT_KEYS = ("train", "val", "valid", "validation", "test")
_NAMES_KEY = re.compile(r"""(?:^|[{,] *)["']?(?:names|nc|classes)["']? *[:=]""", re.MULTILINE | re.IGNORECASE)
_SPLIT_KEY = re.compile(r"""(?:^|[{,] *)["']?(?:train|val|valid|test)["']? *[:=]""", re.MULTILINE | re.IGNORECASE)
_LEVELS_UP = 2  # From labels/train to the dataset's folder.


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


def is_data_file(head: bytes) -> bool:
    text = glimpse(head)
    return bool(_NAMES_KEY.search(text) and _SPLIT_KEY.search(text))


def read_data_file(path: str, encoding: str | None) -> DataFile:
    with refusing(path):
        text = read_whole(path, encoding)
        settings = _darknet_settings(text) if path.lower().endswith(".data") else _yaml_settings(text)
    folder = storage.parent(path)
    parts, absent = [], []
    for key in _SPLIT_KEYS:
        value = settings.get(key)
        for written in filter(None, map(text_of, value if isinstance(value, list) else [value])):
            if found := _locate(folder, text_of(settings.get("path")), written):
                parts.append(Part(found, key))
            elif written not in ("null", "~"):
                absent.append(written)
    names = settings.get("names")
    if isinstance(names, str):
        names = read_names(found, encoding) if (found := _locate(folder, "", names)) and storage.stat(found) else {}
    return DataFile(path, numbered(names), parts, absent, "kpt_shape" in settings)


def read_names(path: str, encoding: str | None) -> dict[int, str]:
    """From a data file, or from a file with a name a line."""
    if path.lower().endswith(DATA_SUFFIXES):
        return dict(read_data_file(path, encoding).names)
    with refusing(path):
        return numbered([name for _, name in filled_lines(read_whole(path, encoding))])


def numbered(names: object) -> dict[int, str]:
    """From a list of names, or a mapping of indexes to names."""
    pairs = names.items() if isinstance(names, Mapping) else enumerate(names) if isinstance(names, list | tuple) else ()
    found = ((integer_of(index), label_of(name)) for index, name in pairs)
    return {index: name for index, name in found if index is not None and 0 <= index < 2**31 - 1 and name}


def files_near(labels: str) -> Iterator[str]:
    """The data files and lists of names in a labels folder and just above it, nearest and most usual first."""
    folder = labels
    for _ in range(_LEVELS_UP + 1):
        names = [
            name
            for name in storage.children(folder, 10_000 if storage.is_remote(folder) else None).files
            if not is_clutter(name)
        ]
        for name in sorted(names, key=lambda name: not name.lower().startswith("data")):
            path = storage.join(folder, name)
            if name.lower().endswith(DATA_SUFFIXES) and _NAMES_KEY.search(glimpse(storage.read(path, 0, HEAD_BYTES))):
                yield path
        yield from (storage.join(folder, name) for name in names if NAMES_FILE.fullmatch(name))
        folder = storage.parent(folder)


def tails(written: str) -> Iterator[str]:
    """A path from another machine, then ever shorter ends of it."""
    parts = [part for part in written.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    return ("/".join(parts[start:]) for start in range(max(0, len(parts) - 12), len(parts)))


def _locate(folder: str, base: str, written: str) -> str | None:
    """Data files travel with stale paths, so a place inside their own folder comes before the one they name."""
    inside = [storage.join(folder, tail) for tail in tails(posixpath.join(base, written))]
    named = [storage.absolute(path.replace("\\", "/"), folder) for path in (posixpath.join(base, written), written)]
    # The last part alone, such as `images`, would fit any split.
    vague = inside[-1:] if len(list(tails(written))) > 1 else []
    places = [place for place in inside if place not in vague] + [
        place for place in named if _same_store(place, folder)
    ]
    places += [place for place in vague if storage.name(place).lower() != "images"]
    return next((place for place in places if storage.is_folder(place) or storage.stat(place)), None)


def _same_store(path: str, folder: str) -> bool:
    """A data file cannot send the build to a bucket that the config did not name."""
    if storage.is_remote(path) or storage.is_remote(folder):
        return path.split("/")[:3] == folder.split("/")[:3]
    return True


def _darknet_settings(text: str) -> dict[str, Any]:
    pairs = (line.partition("=") for _, line in filled_lines(text))
    return {key.strip().lower(): value.strip() for key, _, value in pairs}


def _yaml_settings(text: str) -> dict[str, Any]:
    import yaml

    try:
        settings = yaml.load(text.replace("\t", " "), yaml.BaseLoader)  # Every scalar stays text: `no` is a class.
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = quoted(getattr(error, "problem", None) or type(error).__name__)
        raise UnreadableError(f"The YAML is malformed: {problem}.", line=mark and mark.line + 1) from None
    if not isinstance(settings, dict):
        raise UnreadableError("It is not a YOLO data file, which has the keys `names` and `train`.")
    return {key.strip().lower(): value for key, value in settings.items()}
