"""Reads DOTA: a text file for each image, with a line of four corners, a class and a difficulty for each object."""

import re
from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from boxwright.annotations.base import FilePerImageParser
from boxwright.annotations.boxes import faulty
from boxwright.annotations.text import decode_head, filled_lines
from boxwright.annotations.values import finite_or_none, label_of
from boxwright.schemas.findings import Code
from boxwright.schemas.fragments import Fragment, HasShapes
from boxwright.schemas.objects import Annotation, Box
from boxwright.schemas.splits import TRAINVAL, USUAL_SPLITS
from boxwright.schemas.text import quoted

LABELS_FOLDER = re.compile(r"[^/]*label[-_]?txt[^/]*/", re.IGNORECASE)

_HEADER = re.compile(r"""['"]?(?:imagesource|gsd)['"]?\s*:""", re.IGNORECASE)
_SPACES = re.compile(r"[,;]?\s+(?:[,;]\s*)?|;")
_SPACES_OR_COMMAS = re.compile(r"\s*[,;]\s*|\s+")
_LAST_NUMBER = re.compile(r"(?<=[^\s,;])[\s,;]+([-+]?\d+(?:[.,]\d+)?)$")
_NOT_LABELS = ("classes", "class_?names", "labels", "readme.*", "license", *USUAL_SPLITS, TRAINVAL)
_SIDE_FILE = re.compile(rf"(?:{'|'.join(_NOT_LABELS)})\.txt", re.IGNORECASE)
_LINES_SAMPLED = 5


class DotaParser(FilePerImageParser):
    suffixes = (".txt",)

    @classmethod
    def recognises(cls, path: str, head: bytes) -> bool:
        lines = [line for _, line in islice(filled_lines(decode_head(head)), _LINES_SAMPLED)]
        has_header, in_own_folder = any(map(_HEADER.match, lines)), LABELS_FOLDER.search(path) is not None
        if has_header and in_own_folder:  # Elsewhere, a header with no objects may only describe the image.
            return True
        for corners, rest in map(_split, lines):
            # YOLO's lines are all numbers, and those after the first are fractions.
            if rest and _are_numbers(corners) and max(finite_or_none(word, ",") or 0 for word in corners[1:]) > 2:
                is_named = finite_or_none(_SPACES_OR_COMMAS.split(rest)[0]) is None and rest[0] != "#"
                if is_named or has_header or in_own_folder:
                    return True
        return False

    @classmethod
    def is_side_file(cls, name: str) -> bool:
        return _SIDE_FILE.fullmatch(name) is not None

    def read(self, text: str, path: str) -> Iterator[Fragment]:
        lines = ((at, line) for at, line in filled_lines(text) if line[0] != "#" and not _HEADER.match(line))
        boxes = tuple(self._box(line, at) for at, line in lines)
        if any(box.corners for box in boxes):
            yield HasShapes(("rotation",))
        yield Annotation(boxes=boxes, stem=self.stem(path))

    def _box(self, line: str, at: int) -> Box:
        corners, rest = _split(line)
        last = _LAST_NUMBER.search(rest)
        label = label_of(rest[: last.start()] if last else rest)
        first, *others = _SPACES_OR_COMMAS.split(label)
        if not _are_numbers(corners) or (others and _are_numbers([first], 1)):
            return faulty("", at, Code.BOX_UNREADABLE, f"The line {quoted(line)} is not 8 numbers and then a class.")
        if last and finite_or_none(last[1], ",") not in (0, 1, 2):
            problem = f"The difficulty is {quoted(last[1])}, not 0, 1 or 2."
            return faulty(label, at, Code.BOX_UNREADABLE, problem, "If it is a part of the class, add a 0 after it.")
        box = self.boxes.quadrilateral(label, corners, at)
        if "rotation" in self.source.include and not box.fault:  # The first corner marks the object's front.
            box = replace(box, corners=tuple(self.boxes.numbers(corners, ("x", "y") * 4)))
        return replace(box, difficult=bool(last and finite_or_none(last[1], ",")))


def _split(line: str) -> tuple[list[str], str]:
    """Returns a line's first eight values and the rest. With spaces between them, a comma in one marks decimals."""
    line = line.rstrip(",; \t")
    words = _SPACES.split(line, 8)
    if "," in line and not _are_numbers(words[:8]):
        words = _SPACES_OR_COMMAS.split(line, 8)
    return words[:8], "".join(words[8:])


def _are_numbers(words: list[str], count: int = 8) -> bool:
    return len(words) == count and all(finite_or_none(word, ",") is not None for word in words)
