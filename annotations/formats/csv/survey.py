"""Makes a first pass over all of a table's rows, to settle what the header leaves open."""

import re
from collections.abc import Iterable
from operator import itemgetter

from boxwright.annotations.formats.csv.cells import ABSENT
from boxwright.annotations.formats.csv.layout import SHAPES, Layout
from boxwright.annotations.formats.csv.table import Row
from boxwright.annotations.text import UnreadableError
from boxwright.annotations.values import AMBIGUOUS_NUMBER, DECIMAL_REMEDY
from boxwright.schemas.text import quoted

_SAMPLE_ROWS = 5000
_AMBIGUOUS_CELL = re.compile(rf"^ *{AMBIGUOUS_NUMBER.pattern} *$", re.MULTILINE)
_DECIMAL = {
    mark: re.compile(rf"(?m)^(?!{_AMBIGUOUS_CELL.pattern})[-+\d .,'\xa0]*?[{mark}]\d+(?:[eE][-+]?\d+)? *(?:px)?$")
    for mark in ".,"
}
# What tables call an image with no objects.
_NEGATIVE_CLASS = re.compile(
    r"_*(?:no[ _-]?(?:finding|object|defect|label|annotation)s?|nothing|background|negative|normal|healthy|empty)_*",
    re.IGNORECASE,
)


class TableSurvey:
    def __init__(self, layout: Layout, batches: Iterable[list[Row]]) -> None:
        self._layout, self._columns = layout, layout.columns
        self._marks: set[str] = set()
        self._ambiguous: str | None = None  # A number whose mark may stand before decimals or between thousands.
        self._step = 1
        self.sample: list[list[str]] = []  # Rows from all parts of the file, at even steps.
        self.class_cells: set[str] = set()  # The distinct ones.
        self._classes_with_boxes: set[str] = set()
        for batch in batches:
            self._add([cells for _, cells in batch])

    def decimal_mark(self) -> str | None:
        """Raises UnreadableError if the file has a number that could mean two things, and nothing tells which."""
        if len(self._marks) == 1:
            return min(self._marks)
        if self._ambiguous and (self._layout.separator in ";\t" or "," in self._ambiguous) and not self._marks:
            problem = f"In {quoted(self._ambiguous)}, the mark may stand before decimals or between thousands."
            raise UnreadableError(problem, DECIMAL_REMEDY)
        return None

    def negative_classes(self) -> set[str]:
        """Returns the class cells that say that an image has no objects, such as `No finding`, and never have a box."""
        return {cell for cell in self.class_cells - self._classes_with_boxes if _NEGATIVE_CLASS.fullmatch(cell.strip())}

    def _add(self, rows: list[list[str]]) -> None:
        self.sample += rows[:: self._step]
        while len(self.sample) > _SAMPLE_ROWS:
            self.sample, self._step = self.sample[::2], self._step * 2
        whole = [cells for cells in rows if len(cells) >= self._layout.width]
        box_columns = [self._columns[role] for role in SHAPES[self._layout.shape]]
        if "class" in self._columns:
            class_at = self._columns["class"]
            self.class_cells.update(map(itemgetter(class_at), whole))
            pairs = set(map(itemgetter(class_at, box_columns[0]), whole))
            self._classes_with_boxes.update(name for name, first in pairs if first.strip().lower() not in ABSENT)
        if self._layout.shape not in ("cell", "via"):
            sizes = [self._columns[role] for role in ("image_width", "image_height") if role in self._columns]
            self._look_at_marks("\n".join("\n".join(map(itemgetter(at), whole)) for at in box_columns + sizes))

    def _look_at_marks(self, numbers: str) -> None:
        present = [mark for mark in ".," if mark in numbers]
        self._marks.update(mark for mark in present if mark not in self._marks and _DECIMAL[mark].search(numbers))
        if present and not (self._marks or self._ambiguous) and (found := _AMBIGUOUS_CELL.search(numbers)):
            self._ambiguous = found[0].strip()
