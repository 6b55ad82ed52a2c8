"""Translates Open Images' machine ids for classes, such as /m/01yrx, with the file of names near the table."""

import re

from boxwright import storage
from boxwright.annotations.base import refuse_if_unreadable
from boxwright.annotations.formats.csv.table import split_rows
from boxwright.annotations.listing import names_in
from boxwright.annotations.text import read_whole
from boxwright.annotations.values import label_of

_NAMES_FILE = re.compile(r"(?:[^.].*)?class[-_]?(?:descriptions|names).*\.csv|classes\.csv", re.IGNORECASE)


def class_names_near(path: str, encoding: str | None) -> dict[str, str]:
    """Returns names by id, from the nearest folder that has such files. Empty if none has."""
    beside = storage.parent(path)
    above = storage.parent(beside)
    names: dict[str, str] = {}
    for folder in (beside, storage.join(above, "metadata"), above):
        for name in filter(_NAMES_FILE.fullmatch, names_in(folder).files):
            with refuse_if_unreadable(file := storage.join(folder, name)):
                text = read_whole(file, encoding)
            rows = split_rows(text, max(",;\t", key=text.count))
            names |= {label_of(cells[0]): label_of(cells[1]) for _, cells in rows if len(cells) > 1}
        if names:
            break
    return names
