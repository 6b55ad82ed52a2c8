"""Finds the data file and the class names that belong to a folder of labels."""

import re
from collections.abc import Mapping
from contextlib import suppress

from boxwright.annotations.listing import is_clutter, names_in
from boxwright.annotations.naming import folders_up
from boxwright.annotations.text import HEAD_BYTES, glimpse
from boxwright.annotations.yolo.data_file import DATA_SUFFIXES, keys_in, read_data_file, read_names_list
from boxwright.schemas import storage
from boxwright.schemas.errors import ConfigError, StorageError
from boxwright.schemas.text import quoted, some

NAMES_FILE = re.compile(r"_?(?:class(?:es|[-_]?names|[-_]?list)|labels|names)\.txt|.+\.(?:names|labels)", re.IGNORECASE)


def files_near(labels: str) -> list[list[str]]:
    """The data files, then the lists of names, of each folder from `labels` up to the dataset's."""
    groups = []
    for folder in folders_up(labels):
        with suppress(*([] if folder == labels else [StorageError])):  # One above may not be the user's to read.
            names = [name for name in names_in(folder).files if not is_clutter(name)]
            paths = [storage.join(folder, name) for name in names if name.lower().endswith(DATA_SUFFIXES)]
            paths.sort(key=lambda path: not storage.name(path).lower().startswith("data"))
            groups.append(
                [path for path in paths if "names" in keys_in(path, glimpse(storage.read(path, 0, HEAD_BYTES)))]
            )
            groups.append([storage.join(folder, name) for name in names if NAMES_FILE.fullmatch(name)])
    return groups


def nearest_names(groups: list[list[str]], encoding: str | None) -> tuple[Mapping[int, str], str | None]:
    """The names, and the file that they are from."""
    for group in groups:
        found = [(names, path) for path in group if (names := _read(path, encoding))]
        if any(names != found[0][0] for names, _ in found):
            raise ConfigError(
                f"{some([path for _, path in found])} list different classes. "
                "Choose one in the source, with `options: {names: FILE}`."
            )
        if found:
            return found[0]
    return {}, None


def named_file(written: str, labels: str) -> str:
    """The file that the option `names` means."""
    for folder in folders_up(labels):
        if storage.stat(path := storage.absolute(written, folder)):
            return path
    raise ConfigError(f"The option `names` is {quoted(written)}, and there is no such file. Check the path.")


def _read(path: str, encoding: str | None) -> Mapping[int, str]:
    if path.lower().endswith(DATA_SUFFIXES):
        return read_data_file(path, encoding).names
    return read_names_list(path, encoding)
