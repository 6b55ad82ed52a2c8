"""Reads tables with a row for each box. `table` cuts out cells, `headers` names them, and `rows` reads them."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Any, ClassVar

from boxwright import storage
from boxwright.annotations.base import TextParser, refuse_if_unreadable
from boxwright.annotations.formats.csv.headerless import confirmed
from boxwright.annotations.formats.csv.headers import COLUMNS, find_layout
from boxwright.annotations.formats.csv.layout import Layout
from boxwright.annotations.formats.csv.open_images import class_names_near
from boxwright.annotations.formats.csv.rows import RowReader
from boxwright.annotations.formats.csv.survey import TableSurvey
from boxwright.annotations.formats.csv.table import Row, read_rows
from boxwright.annotations.listing import mentions_an_image
from boxwright.annotations.orders import ORDER_OPTION
from boxwright.annotations.text import UnreadableError, decode_head, read_head, read_line_blocks
from boxwright.schemas.fragments import Fragment, HasShapes, Note

_SIDE_FILE = re.compile(
    r".*class[-_]?(?:descriptions|names)|_?classes\.|(?:.*[-_ ]|sample)?(?:submission|solution|prediction)s?[-_ .\d]",
    re.IGNORECASE,
)
_COLUMN = {"type": ["integer", "string"], "minimum": 0}


class CsvParser(TextParser):
    suffixes: ClassVar[tuple[str, ...]] = (".csv", ".tsv", ".txt")
    options: ClassVar[Mapping[str, Any]] = {
        **TextParser.options,
        "columns": {"type": "object", "properties": dict.fromkeys(COLUMNS, _COLUMN), "additionalProperties": False},
        "normalized": {"type": "boolean"},
        "label": {"type": "string", "minLength": 1},
        "bbox_order": ORDER_OPTION,
        "angle_unit": {"type": "string", "enum": ["degrees", "radians"]},
    }

    @classmethod
    def recognises(cls, path: str, head: bytes) -> bool:
        text = decode_head(head)
        if path.lower().endswith(".txt") and not mentions_an_image(text):  # Most such files are another format's.
            return False
        try:
            find_layout(text, {"label": "any"})
        except UnreadableError:
            return False
        return True

    @classmethod
    def is_side_file(cls, name: str) -> bool:
        return _SIDE_FILE.match(name) is not None

    def files(self) -> Iterator[str]:
        """Yields the tables. In a folder, a .txt file is taken only if it is one."""
        for path in super().files():
            is_named = not path.lower().endswith(".txt") or self.source.annotations != self.root
            if is_named or (storage.stat(path) and self.recognises(path, read_head(path))):
                yield path

    def parse(self, path: str) -> Iterator[Fragment]:
        with refuse_if_unreadable(path):
            yield from self.read_table(path, partial(read_line_blocks, path, self.encoding))

    def read_table(self, path: str, line_blocks: Callable[[], Iterator[str]]) -> Iterator[Fragment]:
        """`line_blocks` gives the text from its start each time. Raises UnreadableError."""
        layout = find_layout("".join(islice(line_blocks(), 2)), self.source.options)
        survey = TableSurvey(layout, _batches(line_blocks(), layout))
        decimal = self.boxes.decimal or survey.decimal_mark()
        if layout.guessed:
            layout = confirmed(layout, survey.sample, decimal)
        names = class_names_near(path, self.encoding) if layout.name == "Open Images" else {}
        reader = RowReader(layout, self.source, names, survey, decimal)
        # Many files of one layout share one note.
        yield Note(f"{storage.name(self.source.annotations)}: {reader.describe()}")
        for batch in _batches(line_blocks(), layout):
            yield from reader.read(batch)
        if reader.shapes.kinds:
            yield HasShapes(tuple(sorted(reader.shapes.kinds)))


def _batches(line_blocks: Iterator[str], layout: Layout) -> Iterator[list[Row]]:
    fewest = 1 + max(layout.columns.values())  # Later cells may be left out.
    return read_rows(line_blocks, layout.separator, layout.first_line, fewest)
