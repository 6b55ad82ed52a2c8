"""Names the classes of a file of records, from the records' own text or from a label map."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from boxwright import storage
from boxwright.annotations.base import refuse_if_unreadable
from boxwright.annotations.listing import is_clutter, names_in
from boxwright.annotations.text import UnreadableError, read_whole
from boxwright.annotations.values import label_of
from boxwright.records.label_map import parse_label_map
from boxwright.schemas.errors import DataError
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.fragments import ClassIds, Note
from boxwright.schemas.remedies import source_option
from boxwright.schemas.text import quoted

_MAP_SUFFIXES = (".pbtxt", "objects-label.labels.txt")  # The second is TensorFlow Datasets'.


class _LabelMap(NamedTuple):
    file: str
    names: dict[int, str]  # As people read them: COCO's map has `person` as the display name of `/m/01g317`.
    other_names: dict[int, str]


class Classes:
    """Serves one file. `folders` are those in which its label map may lie, the nearest first."""

    def __init__(self, options: Mapping[str, Any], folders: Iterable[str], encoding: str | None) -> None:
        self._options, self._folders, self._encoding = options, list(folders), encoding
        self._seen: set[tuple[str, int]] = set()
        self._notes: set[str] = set()

    def name(self, text: str, number: int | None) -> tuple[str, Fault | None]:
        """Returns a box's class, which is empty if it has none. Text comes before the label map."""
        if label := label_of(text):
            self._seen.update([] if number is None else [(label, number)])
            return label, None
        if number is None:
            return label_of(self._options.get("label")), None
        if isinstance(self._map, DataError):
            raise self._map
        if self._map is None:
            remedy = source_option("label_map", "label_map.pbtxt")
            self._notes.add(f"Some records number their classes, and no label map names them. Give one, as in {remedy}")
            self._seen.add((str(number), number))
            return str(number), None
        self._notes.add(f"The class names are from {quoted(self._map.file)}.")
        if number in self._map.names:
            return self._map.names[number], None
        problem = f"The class id {number} is not in {quoted(self._map.file)}."
        return str(number), Fault(Code.LABEL_UNKNOWN, problem, "Add it there, or give the right `label_map`.")

    def summary(self) -> Iterator[ClassIds | Note]:
        pairs = self._seen
        if isinstance(self._map, DataError):
            yield Note(f"The records name their classes, and were read without a label map: {self._map}")
        elif self._map:
            listed = ({(name, number) for number, name in names.items()} for names in self._map[1:])
            if (whole := next((each for each in listed if pairs <= each), None)) is None:
                yield Note(f"{quoted(self._map.file)} was not used, as the records give other names or ids.")
            pairs = whole or pairs
        if not len(pairs) == len(dict(pairs)) == len({number for _, number in pairs}):
            yield Note("The records' class ids and class names do not pair up. The names were used, with new ids.")
        yield ClassIds(tuple(sorted(pairs)))
        yield from map(Note, sorted(self._notes))

    @cached_property
    def _map(self) -> _LabelMap | DataError | None:
        """An error matters only to records that do not name their classes."""
        if given := self._options.get("label_map"):
            return self._read(given)
        for folder in self._folders:
            names = [name for name in names_in(folder).files if _is_label_map(name)]
            try:
                maps = [self._read(storage.join(folder, name)) for name in names]
            except DataError as error:
                return error
            if any(each.names != maps[0].names for each in maps):
                choices = " or ".join(source_option("label_map", storage.join(folder, name)) for name in names)
                return DataError(f"{folder} has label maps that differ. Choose one with {choices}")
            if maps:
                return maps[0]
        return None

    def _read(self, path: str) -> _LabelMap:
        with refuse_if_unreadable(path):
            text = read_whole(path, self._encoding)
            if path.lower().endswith(".txt") and "{" not in text:
                names = {number: label_of(line) for number, line in enumerate(text.splitlines()) if line.strip()}
                return _LabelMap(storage.name(path), names, names)
            try:
                shown = plain = parse_label_map(text)
            except ValueError as error:
                remedy = f"Or give another file, as in {source_option('label_map', 'label_map.pbtxt')}"
                raise UnreadableError(str(error), remedy) from None
        with suppress(ValueError):  # Two classes may share a display name.
            shown = parse_label_map(text, display_names=True)
        return _LabelMap(storage.name(path), _by_id(shown), _by_id(plain))


def _is_label_map(name: str) -> bool:
    return name.lower().endswith(_MAP_SUFFIXES) and name != "graph.pbtxt" and not is_clutter(name)


def _by_id(labels: Mapping[str, int]) -> dict[int, str]:
    return {number: label_of(name) for name, number in labels.items()}
