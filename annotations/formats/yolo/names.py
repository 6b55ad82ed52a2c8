"""Finds the data file and the class names that belong to a folder of labels."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from boxwright import storage
from boxwright.annotations.formats.yolo import data_file
from boxwright.annotations.formats.yolo.classes import ClassList, read_class_list
from boxwright.annotations.formats.yolo.data_file import DATA_SUFFIXES, SPLIT_KEYS, keys_in, read_data_file
from boxwright.annotations.listing import is_clutter, names_in
from boxwright.annotations.naming import folders_up, suggests_annotations
from boxwright.annotations.text import decode_head, read_head
from boxwright.schemas.errors import ConfigError, StorageError
from boxwright.schemas.remedies import source_option
from boxwright.schemas.text import quoted, some

NAMES_FILE = re.compile(r"_?(?:class(?:es|[-_]?names|[-_]?list)|labels|names)\.txt|.+\.(?:names|labels)", re.IGNORECASE)
NOTES_FILE = "notes.json"  # Label Studio's. It has the ids, which the classes.txt beside it may not follow.
NAMES_OPTION = {
    "type": ["array", "object", "string"],
    "items": {"type": "string"},
    "additionalProperties": {"type": "string"},
    "format": "path",
}


def files_near(labels: str) -> list[list[str]]:
    """Returns the groups of `files_in` each folder, from `labels` up to the dataset's."""
    groups: list[list[str]] = []
    for folder in folders_up(labels):
        with suppress(*([] if folder == labels else [StorageError])):  # One above may not be the user's to read.
            groups += files_in(folder)
    return groups


def files_above(labels: str) -> Iterator[list[str]]:
    """Yields the groups one folder further up, where day/labels and night/labels may share a list."""
    if suggests_annotations(storage.name(labels)):
        with suppress(StorageError):
            yield from files_in(storage.parent(folders_up(labels)[-1]))


def files_in(folder: str) -> Iterator[list[str]]:
    """Yields the folder's data files, then its notes, then its lists of names."""
    names = [name for name in names_in(folder).files if not is_clutter(name)]
    paths = [storage.join(folder, name) for name in names if name.lower().endswith(DATA_SUFFIXES)]
    paths.sort(key=lambda path: not data_file.has_usual_name(path))
    yield [path for path in paths if _tells_classes(keys_in(path, decode_head(read_head(path))))]
    notes = [storage.join(folder, name) for name in names if name == NOTES_FILE]
    yield [path for path in notes if '"categories"' in decode_head(read_head(path))]
    yield [storage.join(folder, name) for name in names if NAMES_FILE.fullmatch(name)]


def nearest_names(groups: Iterable[list[str]], encoding: str | None) -> ClassList | None:
    """Returns the names in the first group that has some. Raises ConfigError if its files disagree."""
    for group in groups:
        found = [classes for path in group if (classes := read_names(path, encoding)).names]
        if any(classes.names != found[0].names for classes in found):
            raise disagreement([classes.path for classes in found])
        if found:
            return found[0]
    return None


def named_file(written: str, labels: str) -> str:
    """Returns the file that the option `names` means."""
    for folder in folders_up(labels):
        if storage.stat(path := storage.absolute(written, folder)):
            return path
    raise ConfigError(f"The option `names` is {quoted(written)}, and there is no such file. Check the path.")


def disagreement(paths: list[str]) -> ConfigError:
    choices = " or ".join(source_option("names", path) for path in paths[:5])
    return ConfigError(f"{some(paths)} list different classes. Choose one, with {choices}")


def read_names(path: str, encoding: str | None) -> ClassList:
    if path.lower().endswith(DATA_SUFFIXES):
        return read_data_file(path, encoding).classes._replace(path=path)
    return read_class_list(path, encoding)


def _tells_classes(keys: set[str]) -> bool:
    return "names" in keys or ("nc" in keys and not keys.isdisjoint(SPLIT_KEYS))  # A model's file has `nc` too.
