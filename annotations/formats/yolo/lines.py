"""Reads the lines of a YOLO label file, each of which has a class and then numbers."""

import math
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from boxwright.annotations.boxes import BoxReader, faulty
from boxwright.annotations.formats.yolo.dialect import Dialect, Shape
from boxwright.annotations.formats.yolo.pose import Pose
from boxwright.annotations.text import decode_head, filled_lines
from boxwright.annotations.values import finite_or_none, integer_of, label_of
from boxwright.schemas.findings import Code
from boxwright.schemas.objects import Box
from boxwright.schemas.text import quoted

_ADD_NAME = (
    "List every class in data.yaml or classes.txt, or drop the box with --set validation.policy.label-unknown=drop_box"
)


class Line(NamedTuple):
    at: int
    written_class: str
    values: list[str]
    numbers: list[float] | None  # None unless there are four or more, and all are finite.

    @property
    def class_index(self) -> int | None:
        return _index_of(self.written_class)


def lines_in(text: str) -> Iterator[Line]:
    for at, line in filled_lines(text):
        if line[0] != "#":
            written, *values = _words_of(line)
            while len(values) > 4 and written[:1].isalpha() and finite_or_none(values[0]) is None:
                written += f" {values.pop(0)}"  # A class's name may have spaces.
            yield Line(at, written, values, _numbers(values))


def has_label_lines(head: bytes) -> bool:
    def is_label(line: Line, numbers: list[float]) -> bool:
        is_named = line.written_class[:1].isalpha() and len(numbers) == 4 and all(0 < n <= 1 for n in numbers)
        return is_named or (line.class_index is not None and all(-1 < number < 2 for number in numbers[:4]))

    return any(line.numbers and is_label(line, line.numbers) for line in islice(lines_in(decode_head(head)), 3))


def has_pixel_lines(head: bytes) -> bool:
    """Returns whether the file starts as YOLO's would if nobody had divided by the picture's size."""
    first = next(lines_in(decode_head(head)), None)
    return first is not None and first.numbers is not None and len(first.numbers) <= 5


def box_of(line: Line, names: Mapping[int, str], dialect: Dialect, boxes: BoxReader, pose: Pose | None) -> Box:
    """Returns the line's object, with the shapes that `boxes` includes, and with keypoints if there is a `pose`."""
    at, written, values, _ = line
    index = line.class_index
    label = label_of(written) if index is None else names.get(index)
    if label is None:
        return unnamed_box(written, at)
    if index is None and (label not in names.values() if names else finite_or_none(written) is not None):
        return faulty("", at, Code.BOX_UNREADABLE, f"The line {quoted(_text(line))} starts with no class index.")
    needs_keypoints = pose is not None and pose.is_declared
    shape = Shape.BOX if len(values) <= 4 or needs_keypoints else dialect.shapes.get(len(values))
    if shape is Shape.BOX:
        box = boxes.read(dialect.order, label, values[:4], at)
        if pose and (needs_keypoints or len(values) in dialect.with_keypoints):
            box = pose.added_to(box, index, values[4:])
    elif shape is Shape.OUTLINE:
        points = values[: len(values) - dialect.after_outline]
        box = boxes.outline(label, points, at)
        if "rotation" in boxes.include and len(points) == 8 and not box.fault:
            corners = tuple(boxes.numbers(points, ("x", "y") * 4))
            is_closed_triangle = corners[:2] == corners[6:] and "masks" in dialect.kinds
            box = box if is_closed_triangle else replace(box, corners=corners)
    else:
        problem = f"The {len(values)} values in {quoted(_text(line))} are neither a box nor an outline."
        box = faulty(label, at, Code.BOX_UNREADABLE, problem)
    return replace(box, normalized=dialect.normalized)


def unnamed_box(index: str, at: int) -> Box:
    return faulty(index, at, Code.LABEL_UNKNOWN, f"The class index {quoted(index)} has no name.", _ADD_NAME)


def _words_of(line: str) -> list[str]:
    """Splits a line into values. With spaces between the numbers, a comma in one marks its decimals."""
    words = line.split()
    if "," not in line and ";" not in line:
        return words
    if len(words) < 5:
        words = re.split(";" if ";" in line else ",", line.rstrip(",;"))
    return [word.strip(" ,;").replace(",", ".") for word in words]


def _numbers(values: list[str]) -> list[float] | None:
    try:
        numbers = list(map(float, values))
    except ValueError:
        numbers = [math.nan if (number := finite_or_none(value)) is None else number for value in values]
    return numbers if len(numbers) >= 4 and math.isfinite(sum(numbers)) else None


def _text(line: Line) -> str:
    return " ".join((line.written_class, *line.values))


@lru_cache(maxsize=4096)
def _index_of(written: str) -> int | None:
    return integer_of(finite_or_none(written))  # NumPy's savetxt writes 1.000000e+00.
