"""Reads KITTI's object labels: a text file for each image, with a line for each object."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from boxwright.annotations.base import FilePerImageParser
from boxwright.annotations.boxes import faulty
from boxwright.annotations.text import decode_head, filled_lines
from boxwright.annotations.values import finite_or_none, label_of
from boxwright.schemas.findings import Code
from boxwright.schemas.fragments import Fragment
from boxwright.schemas.objects import Annotation, Box
from boxwright.schemas.splits import TRAINVAL, USUAL_SPLITS
from boxwright.schemas.text import quoted

# After the class come: truncated, occluded, alpha, the four corners, seven numbers in 3D, and perhaps a score.
_NUMBERS = 14
_COUNTS = (7, _NUMBERS, _NUMBERS + 1)  # Some tools stop after the corners.
_LINE = re.compile(r"[^\W\d][^:\n]{0,60}?(?:[ \t]+[-+\d.,eE]+){14,15}")
_NOT_LABELS = ("classes", "labels", "label_colors", "readme.*", "license", *USUAL_SPLITS, TRAINVAL)
_SIDE_FILE = re.compile(rf"(?:{'|'.join(_NOT_LABELS)})\.txt", re.IGNORECASE)


class KittiParser(FilePerImageParser):
    suffixes = (".txt",)

    @classmethod
    def recognises(cls, path: str, head: bytes) -> bool:
        return any(_LINE.fullmatch(line) for _, line in filled_lines(decode_head(head[:1024])))

    @classmethod
    def is_side_file(cls, name: str) -> bool:
        return _SIDE_FILE.fullmatch(name) is not None

    def read(self, text: str, path: str) -> Iterator[Fragment]:
        lines = ((number, line) for number, line in filled_lines(text) if not line.startswith("#"))
        yield Annotation(boxes=tuple(self._box(line, number) for number, line in lines), stem=self.stem(path))

    def _box(self, line: str, at: int) -> Box:
        words = line.split()
        start = _first_value(words)
        label, values = label_of(" ".join(words[:start])), words[start:]
        if len(values) not in _COUNTS:
            problem = f"The line {quoted(line)} has {len(values)} values after its class, not {_NUMBERS}."
            return faulty(label, at, Code.BOX_UNREADABLE, problem)
        return replace(
            self.boxes.read("xyxy", label, values[3:7], at),
            truncated=(finite_or_none(values[0], ",") or 0) > 0,
            occluded=finite_or_none(values[1]) in (1, 2),  # 3 stands for unknown.
        )


def _first_value(words: list[str]) -> int:
    """Returns where the values start. A class may have spaces in it, and may end in a number: `speed limit 30`."""
    first = next((index for index in range(1, len(words)) if finite_or_none(words[index], ",") is not None), 1)
    if len(words) - first in _COUNTS[:2]:
        return first
    # Read one place too late, a line with a score has its box's left edge for alpha, and a height in metres for ymax.
    later = (start for start in (first + 2, first + 1) if len(words) - start in _COUNTS and _are_sound(words[start:]))
    return next(later, first)


def _are_sound(values: list[str]) -> bool:
    truncated, occluded, alpha, x0, y0, x1, y1 = (finite_or_none(value, ",") or 0 for value in values[:7])
    return truncated <= 2 and occluded in (-1, 0, 1, 2, 3) and abs(alpha) <= 10 and x0 < x1 and y0 < y1
