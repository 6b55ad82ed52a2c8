"""Reads keras-yolo3's list, which has a line for each image: its path, then `x1,y1,x2,y2,class` for each box."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain
from typing import Any, ClassVar, NamedTuple

from boxwright import storage
from boxwright.annotations.base import refuse_if_unreadable
from boxwright.annotations.boxes import faulty
from boxwright.annotations.formats.exports import ExportParser
from boxwright.annotations.formats.yolo.classes import ClassList, no_names, numbered
from boxwright.annotations.formats.yolo.lines import unnamed_box
from boxwright.annotations.formats.yolo.names import NAMES_OPTION, files_in, named_file, nearest_names
from boxwright.annotations.listing import IMAGE_SUFFIXES, is_clutter, names_in
from boxwright.annotations.naming import folders_up
from boxwright.annotations.orders import ORDER_OPTION, UNKNOWN_SIZE, order_clues, require_order
from boxwright.annotations.text import decode_head, filled_lines, read_line_blocks
from boxwright.annotations.values import finite_or_none, integer_of, label_of
from boxwright.schemas.config import Source
from boxwright.schemas.errors import StorageError
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.fragments import Clue, Fragment, Note, StrayFault
from boxwright.schemas.objects import Annotation, Box
from boxwright.schemas.text import quoted

# A path may have spaces, so its extension marks its end.
_END_OF_PATH = re.compile(rf"(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))})(?=\s|$)", re.IGNORECASE)
_CLASSES_FILE = re.compile(r".*_classes\.txt", re.IGNORECASE)
_CLASSES_FOLDER = "model_data"
_ORDER = "xyxy"


class _Line(NamedTuple):
    at: int
    text: str
    image: str  # Empty if it names none.
    boxes: list[list[str]]  # The values of each.


class KerasYoloParser(ExportParser):
    suffixes = (".txt",)
    options: ClassVar[Mapping[str, Any]] = {
        "encoding": ExportParser.options["encoding"],
        "image_sets": ExportParser.options["image_sets"],
        "names": NAMES_OPTION,
        "bbox_order": ORDER_OPTION,
    }

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        given = source.options.get("names")
        self._classes = ClassList("", numbered(given))
        if not self._classes.names:
            near = [[named_file(given, self.root)]] if isinstance(given, str) else _class_lists_near(self.root)
            self._classes = nearest_names(near, self.encoding) or ClassList()

    @classmethod
    def recognises(cls, path: str, head: bytes) -> bool:
        return any(line.boxes and all(map(_corners, line.boxes)) for line in _lines_in(decode_head(head)))

    @classmethod
    def is_side_file(cls, name: str) -> bool:
        return _CLASSES_FILE.fullmatch(name) is not None

    def parse(self, path: str) -> Iterator[Fragment]:
        with refuse_if_unreadable(path):
            classes = self._survey(path)
            if classes.names:
                yield classes.ids()
            if classes.path and "names" not in self.source.options:
                yield Note(f"The class names are those in {storage.name(classes.path)}.")
            for at, text, image, boxes in self._lines(path):
                if image:
                    yield Annotation(image, tuple(self._box(values, classes.names, at) for values in boxes), at=at)
                else:
                    problem = f"The line {quoted(text)} does not start with an image's path and a space."
                    yield StrayFault(Fault(Code.ANNOTATION_UNREADABLE, problem), at)

    def _survey(self, path: str) -> ClassList:
        """Tests the order of the numbers on all of the file's boxes, and returns the classes that fit its indexes."""
        clues: Counter[Clue] = Counter()
        used: set[int] = set()
        for values in chain.from_iterable(line.boxes for line in self._lines(path)):
            if corners := _corners(values):
                clues.update(order_clues(_ORDER, corners, UNKNOWN_SIZE))
                if (index := _index_of(values[4])) is not None:
                    used.add(index)
        if "bbox_order" not in self.source.options:
            require_order(_ORDER, clues)
        if used and not self._classes.names:
            raise no_names(used)
        is_given = "names" in self.source.options and not self._classes.has_blank_lines
        return self._classes if is_given else self._classes.for_indexes(used)

    def _lines(self, path: str) -> Iterator[_Line]:
        before = 0
        for block in read_line_blocks(path, self.encoding):
            yield from _lines_in(block, before)
            before += block.count("\n")

    def _box(self, values: list[str], names: Mapping[int, str], at: int) -> Box:
        if len(values) != 5:
            problem = f"The box {quoted(','.join(values))} is not the five values x1,y1,x2,y2,class."
            return faulty("", at, Code.BOX_UNREADABLE, problem)
        *corners, written = values
        index = _index_of(written)
        label = label_of(written) if index is None else names.get(index)
        if label is None:
            return unnamed_box(written, at)
        if index is None and (label not in names.values() if names else finite_or_none(written) is not None):
            return faulty("", at, Code.BOX_UNREADABLE, f"The box {quoted(','.join(values))} ends in no class index.")
        return self.boxes.read(self.source.options.get("bbox_order", _ORDER), label, corners, at)


def _lines_in(text: str, before: int = 0) -> Iterator[_Line]:
    for number, written in filled_lines(text):
        line = written.replace('"', " ").strip().rstrip(",;\t ")  # A spreadsheet adds quotes and empty cells.
        if not line or line.startswith("# "):
            continue
        end = _END_OF_PATH.search(line)
        image, rest = (line[: end.end()], line[end.end() :]) if end else ("", "")
        words = ",".join(map(str.strip, rest.split(","))).split()
        yield _Line(before + number, written, image, [word.split(",") for word in words])


def _corners(values: list[str]) -> list[float]:
    """Returns the four numbers of a well-formed box, and none for any other."""
    numbers = [number for value in values[:4] if (number := finite_or_none(value)) is not None]
    return numbers if len(numbers) == 4 and len(values) == 5 else []


def _index_of(written: str) -> int | None:
    return integer_of(finite_or_none(written))


def _class_lists_near(labels: str) -> Iterator[list[str]]:
    """Yields groups of files, the nearest first: those that YOLO takes, then those named as keras-yolo3's are."""
    for folder in folders_up(labels):
        with suppress(*([] if folder == labels else [StorageError])):  # One above may not be the user's to read.
            places = [folder, *[storage.join(folder, _CLASSES_FOLDER)] * (_CLASSES_FOLDER in names_in(folder).folders)]
            for place in places:
                yield from files_in(place)
                names = filter(_CLASSES_FILE.fullmatch, names_in(place).files)
                yield [storage.join(place, name) for name in names if not is_clutter(name)]
