"""Names the classes of a file, which `datasets` stores as the numbers of a ClassLabel."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import yaml

from boxwright import storage
from boxwright.annotations.text import UnreadableError, read_whole
from boxwright.annotations.values import integer_of, label_of
from boxwright.dataset.sources.huggingface.rows import is_parquet
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.fragments import ClassIds, Note
from boxwright.schemas.remedies import source_option
from boxwright.schemas.text import counted

Names = Mapping[int, str]

_DESCRIPTIONS = ("README.md", "dataset_info.json", "dataset_infos.json")
_CARD_HEADER = re.compile(r"\s*---\n(.*?)\n---", re.DOTALL)
_GIVE_NAMES = f"Give the names, in order from 0, as in {source_option('names', ['cat', 'dog'])}"


class Classes:
    """Serves one file. `folders` are those in which its dataset card may lie, the nearest first."""

    def __init__(self, path: str, options: Mapping[str, Any], folders: Iterable[str]) -> None:
        self._path, self._options, self._folders = path, options, list(folders)
        self._by_column: dict[tuple[str, ...], Names] = {}
        self._has_bare_numbers = False

    def name(self, value: object, column: tuple[str, ...]) -> tuple[str, Fault | None]:
        """Returns a box's class, which is empty if it has none."""
        if value is None:
            return label_of(self._options.get("label") if not column[-1] else None), None
        if column not in self._by_column:
            self._by_column[column] = self._names(column)
        names, number = self._by_column[column], None if isinstance(value, str) else integer_of(value)
        if number is None:
            return label_of(value), None
        if number in names:
            return names[number], None
        if not names and number >= 0:
            self._has_bare_numbers = True
            return str(number), None
        problem = f"The class {number} has no name, as the dataset gives {counted(len(names), 'name')}."
        return str(number), Fault(Code.LABEL_UNKNOWN, problem, _GIVE_NAMES)

    def summary(self) -> Iterator[ClassIds | Note]:
        pairs = {(name, number + 1) for names in self._by_column.values() for number, name in names.items()}
        yield ClassIds(tuple(sorted(pairs)))
        if self._has_bare_numbers:
            yield Note(f"The classes are numbers, and no one list of names was found for them. {_GIVE_NAMES}")

    def _names(self, column: tuple[str, ...]) -> Names:
        if "names" in self._options:
            return _numbered(self._options["names"])
        for description in self._descriptions():
            nodes = [description]
            for key in (*column, "names"):
                nodes = list(_under(nodes, key))
            # A card may describe several configurations.
            if (lists := list(map(_numbered, nodes))) and all(each == lists[0] for each in lists):
                return lists[0]
        return {}

    def _descriptions(self) -> Iterator[object]:
        if is_parquet(self._path):
            from boxwright.dataset.sources.huggingface.parquet import features_of

            yield features_of(self._path)
        paths = (storage.join(folder, name) for folder in self._folders for name in _DESCRIPTIONS)
        for path in filter(storage.stat, paths):
            with suppress(UnreadableError, RecursionError, ValueError, yaml.YAMLError):
                text = read_whole(path, None)
                if path.endswith(".json"):
                    yield json.loads(text)
                elif header := _CARD_HEADER.match(text):
                    yield yaml.load(header[1], yaml.BaseLoader)  # It makes only text, so that `no` stays a name.


def _under(nodes: Sequence[object], key: str) -> Iterator[object]:
    """Yields what has this name at any depth: a key in JSON, or in a card an entry with this `name`."""
    waiting, seen = list(nodes), set()
    while waiting:
        if id(node := waiting.pop()) in seen:  # YAML's aliases may repeat a node without end.
            continue
        seen.add(id(node))
        if isinstance(node, list):
            waiting += node
        elif isinstance(node, dict) and isinstance(name := node.get("name"), str) and name.lower() == key:
            yield node
        elif isinstance(node, dict):
            yield from (value for name, value in node.items() if name.lower() == key)
            waiting += (value for name, value in node.items() if name.lower() != key)


def _numbered(names: object) -> Names:
    pairs = names.items() if isinstance(names, dict) else enumerate(names if isinstance(names, list) else ())
    return {number: label_of(name) for key, name in pairs if (number := integer_of(key)) is not None and label_of(name)}
