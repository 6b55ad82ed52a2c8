"""Tables with a row a box. `table` cuts the text into cells, `layouts` tells what they mean, `rows` reads them."""

import re
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any, ClassVar

from boxwright.annotations.base import TextParser, refusing
from boxwright.annotations.csv.layouts import COLUMNS, ORDERS, find_layout
from boxwright.annotations.csv.open_images import class_names_near
from boxwright.annotations.csv.rows import RowReader
from boxwright.annotations.csv.table import read_rows
from boxwright.annotations.text import UnreadableError, glimpse, read_line_blocks
from boxwright.schemas.fragments import Fragment, Note

_SIDE_FILE = re.compile(r".*class[-_]?(?:descriptions|names)|_?classes\.", re.IGNORECASE)
_COLUMN = {"type": ["integer", "string"], "minimum": 0}


class CsvParser(TextParser):
    suffixes = (".csv", ".tsv")
    options: ClassVar[Mapping[str, Any]] = {
        **TextParser.options,
        "columns": {"type": "object", "properties": dict.fromkeys(COLUMNS, _COLUMN), "additionalProperties": False},
        "normalized": {"type": "boolean"},
        "label": {"type": "string", "minLength": 1},
        "bbox_order": {"type": "string", "enum": list(ORDERS)},
    }

    @classmethod
    def recognises(cls, path: str, head: bytes) -> bool:
        try:
            find_layout(glimpse(head), {"label": "any"})
        except UnreadableError:
            return False
        return True

    @classmethod
    def is_side_file(cls, name: str) -> bool:
        return _SIDE_FILE.match(name) is not None

    def parse(self, path: str) -> Iterator[Fragment]:
        with refusing(path):
            blocks = read_line_blocks(path, self.encoding)
            start = next(blocks, "") + next(blocks, "")
            layout = find_layout(start, self.source.options)
            batches = read_rows(chain([start], blocks), layout.separator, layout.first_line)
            sample = next(batches, [])
            names = class_names_near(path, self.encoding) if layout.name == "Open Images" else {}
            reader = RowReader(layout, self.source.options, names, sample)
            yield Note(f"{self.relative(path)}: {reader.describe()}")
            for batch in chain([sample], batches):
                yield from reader.read(batch)
