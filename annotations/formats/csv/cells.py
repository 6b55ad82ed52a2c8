"""Tells what a table's cells and rows look like, before it is known what they mean."""

import re

from boxwright.annotations.listing import is_image_name
from boxwright.annotations.values import finite_or_none

ABSENT = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "{}", "[]"})

_LIST_OF_NUMBERS = re.compile(r"\s*[\[(]\s*-?[\d.]+[\s,]+-?\d")


def kind_of(cell: str) -> str:
    """Returns `i` for an image's name, `n` for a number, `t` for other text, and `-` for an empty cell."""
    cell = cell.strip()
    if is_image_name(cell) or cell.startswith("gs://"):
        return "i"
    return "-" if not cell else "t" if finite_or_none(cell, ",") is None else "n"


def has_box(cells: list[str]) -> bool:
    return [kind_of(cell) for cell in cells].count("n") >= 4 or any(map(_LIST_OF_NUMBERS.match, cells))


def is_data(cells: list[str]) -> bool:
    return has_box(cells) or (len(cells) > 1 and "i" in map(kind_of, cells))


def is_comment(cells: list[str]) -> bool:
    """Returns whether the row is a comment. Data may start with # too, as #1.jpg and a spreadsheet's #REF! do."""
    first = cells[0].lstrip()
    return first.startswith("#") and (first[1:2] in ("", " ", "#") or not (is_data(cells) or kind_of(first) == "i"))
