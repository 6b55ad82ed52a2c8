"""One line of a YOLO label file: a class index, then a box, an outline, or a box with keypoints."""

import re
from collections.abc import Mapping
from functools import lru_cache

from msgspec.structs import replace

from boxwright.annotations.boxes import BoxReader, faulty
from boxwright.annotations.values import finite_or_none, integer_of, label_of
from boxwright.schemas.findings import Code
from boxwright.schemas.objects import Box
from boxwright.schemas.text import quoted

_BOXES = BoxReader()
_NAME_IT = "List every class in data.yaml or classes.txt, or in the source's `options: {names: [...]}`."


def words_of(line: str) -> list[str]:
    """With spaces between the numbers, a comma in one marks its decimals."""
    words = line.split()
    if "," not in line and ";" not in line:
        return words
    if len(words) < 5:
        words = re.split(";" if ";" in line else ",", line.rstrip(",;"))
    return [word.strip(" ,;").replace(",", ".") for word in words]


def is_label_line(line: str) -> bool:
    numbers = [finite_or_none(word) for word in words_of(line)]
    return len(numbers) >= 5 and None not in numbers and all(-1 < (number or 0) < 2 for number in numbers[1:5])


def box_of(words: list[str], at: int, names: Mapping[int, str], has_keypoints: bool) -> Box:
    written, *values = words
    index = _index_of(written)
    label = label_of(written) if index is None else names.get(index)
    if label is None:
        return faulty(written, at, Code.LABEL_UNKNOWN, f"The class index {quoted(written)} has no name.", _NAME_IT)
    if index is None and label not in names.values():
        return faulty("", at, Code.BOX_UNREADABLE, f"The line {quoted(' '.join(words))} starts with no class index.")
    if len(values) <= 4 or has_keypoints or _ends_in_score_or_track(values) or _ends_in_keypoints(values):
        box = _BOXES.centre_and_size(label, values[:4], at)
    else:
        box = _BOXES.polygon(label, values, at)
    return replace(box, normalized=True)


@lru_cache(maxsize=4096)
def _index_of(written: str) -> int | None:
    return integer_of(finite_or_none(written))  # NumPy's savetxt writes 1.000000e+00.


def _ends_in_score_or_track(values: list[str]) -> bool:
    last = finite_or_none(values[4]) if len(values) == 5 else None
    return last is not None and (0 <= last <= 1 or values[4].isdecimal())


def _ends_in_keypoints(values: list[str]) -> bool:
    """Each is x, y and a visibility, and no outline has a point at 2."""
    visibilities = set(map(finite_or_none, values[6::3])) if len(values) % 3 == 1 else set()
    return 2 in visibilities and visibilities <= {0, 1, 2}
