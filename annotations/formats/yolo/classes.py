"""Reads a list of class names, which YOLO's labels refer to by index."""

import re
from collections.abc import Collection, Mapping
from itertools import pairwise
from typing import NamedTuple

from boxwright.annotations.base import refuse_if_unreadable
from boxwright.annotations.json_stream import decode_document, with_plain_keys
from boxwright.annotations.text import UnreadableError, filled_lines, read_whole
from boxwright.annotations.values import integer_of, label_of
from boxwright.schemas.errors import DataError
from boxwright.schemas.fragments import ClassIds
from boxwright.schemas.limits import MAX_LABEL_ID
from boxwright.schemas.remedies import source_option

MAX_NUMBERED_CLASSES = 10_000

_INDEXED_NAME = re.compile(r"(\d+)(?:\s*[:,=]\s*|\s+)(\S.*)")


class ClassList(NamedTuple):
    path: str = ""
    names: Mapping[int, str] = {}
    has_blank_lines: bool = False  # Before or between the names, which are numbered by their lines.

    def for_indexes(self, used: Collection[int]) -> "ClassList":
        """Returns the list with its blank lines counted or not, whichever gives each used index a name."""
        by_line = ClassList(self.path, self.names)
        if not self.has_blank_lines:
            from_one = {index + 1: name for index, name in self.names.items()}
            if len(used) > 1 and set(used) == from_one.keys() and 0 in self.names:
                raise self._unclear("The labels use each index from 1, and none is 0.", from_one, self.names)
            return by_line
        packed = ClassList(self.path, dict(enumerate(self.names.values())))
        named_by_line, named_packed = (sum(index in each.names for index in used) for each in (by_line, packed))
        if named_by_line != named_packed:
            return by_line if named_by_line > named_packed else packed
        if len(self.names) > 2 and {b - a for a, b in pairwise(self.names)} == {2}:  # Every line end was doubled.
            return packed
        if 0 in self.names or not named_by_line:  # Darknet and labelImg count every line.
            return by_line
        raise self._unclear("It starts with a blank line or a comment, which may be class 0.", self.names, packed.names)

    def ids(self) -> ClassIds:
        by_name = {name: index + 1 for index, name in sorted(self.names.items(), reverse=True)}
        return ClassIds(tuple(sorted(by_name.items(), key=lambda pair: pair[1])))

    def _unclear(self, problem: str, later: Mapping[int, str], from_zero: Mapping[int, str]) -> DataError:
        return DataError(
            f"Cannot read {self.path}. {problem} If its first name is class {min(later)}, "
            f"use {source_option('names', later)} or else {source_option('names', from_zero)}"
        )


def read_class_list(path: str, encoding: str | None) -> ClassList:
    """Reads a name a line, with or without its index before it; or Label Studio's notes.json."""
    with refuse_if_unreadable(path):
        text = read_whole(path, encoding)
        if path.lower().endswith(".json"):
            categories = with_plain_keys(decode_document(text)).get("categories")
            entries = map(with_plain_keys, categories if isinstance(categories, list) else ())
            return ClassList(path, numbered({str(entry.get("id")): entry.get("name") for entry in entries}))
    lines = {number - 1: line for number, line in filled_lines(text) if not line.startswith("# ")}
    indexed = [match for match in map(_INDEXED_NAME.fullmatch, lines.values()) if match]
    if [match[1] for match in indexed] == [str(index) for index in range(len(lines))]:
        return ClassList(path, numbered([match[2] for match in indexed]))
    return ClassList(path, numbered(lines), has_blank_lines=max(lines) >= len(lines))


def no_names(used: Collection[int]) -> UnreadableError:
    """Returns the error for labels that use these indexes, and have no list of names."""
    indexes = {index: str(index) for index in sorted(used)[:MAX_NUMBERED_CLASSES]}
    names = list(indexes.values()) if list(indexes) == list(range(len(indexes))) else indexes
    return UnreadableError(
        "No data.yaml or classes.txt names its classes.",
        f"Add one, or let the indexes be the names with {source_option('names', names)}",
    )


def numbered(names: object) -> dict[int, str]:
    """Returns the names by index, from a list of names or a mapping of indexes to names."""
    pairs = names.items() if isinstance(names, Mapping) else enumerate(names) if isinstance(names, list | tuple) else ()
    found = ((integer_of(index), label_of(name)) for index, name in pairs)
    return {index: name for index, name in found if index is not None and 0 <= index < MAX_LABEL_ID and name}
