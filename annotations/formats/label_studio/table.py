"""Reads the rows of the CSV export, which are the entries of JSON-MIN with each list as JSON in one cell."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice
from typing import Any, NamedTuple

from boxwright.annotations.json_stream import decode_document
from boxwright.annotations.listing import mentions_an_image
from boxwright.annotations.text import UnreadableError, filled_lines, read_line_blocks
from boxwright.annotations.values import text_of
from boxwright.schemas.limits import MAX_ANNOTATION_BYTES
from boxwright.schemas.text import quoted

# Label Studio's own columns, as `plain_name` gives them.
OWN_COLUMNS = frozenset({"id", "annotationid", "annotator", "createdat", "updatedat", "leadtime"})

_SEPARATORS = ",;\t|"
_LINES_SEARCHED = 100
_LONGEST_HEADER = 10_000


class Header(NamedTuple):
    line: int
    separator: str
    names: list[str]

    @property
    def own_columns(self) -> frozenset[str]:
        return OWN_COLUMNS.intersection(map(plain_name, self.names))


@lru_cache(maxsize=256)
def plain_name(column: str) -> str:
    """Returns one spelling for `annotation_id` and `Annotation ID`."""
    return re.sub(r"[\W_]", "", column.lower())


def find_header(start: str) -> Header:
    """Returns the first line with the most of Label Studio's own columns. A title may stand above it."""
    readings = (
        Header(number, separator, list(map(text_of, next(_reader([line[:_LONGEST_HEADER]], separator)))))
        for number, line in islice(filled_lines(start), _LINES_SEARCHED)
        for separator in _SEPARATORS
    )
    return max(
        readings, key=lambda each: (len(each.own_columns), -each.line, len(each.names)), default=Header(0, ",", [])
    )


def read_rows(path: str, encoding: str | None) -> Iterator[tuple[int, dict[str, Any] | UnreadableError]]:
    """Yields each row with its line: its cells by column, or what is wrong with it. Raises UnreadableError."""
    csv.field_size_limit(MAX_ANNOTATION_BYTES)  # One brush stroke can pass the default. It can only be set for all.
    blocks = read_line_blocks(path, encoding)
    header = find_header(start := next(blocks, ""))
    if twice := [name for name in header.names if name and header.names.count(name) > 1]:
        raise UnreadableError(f"Two of its columns are called {quoted(twice[0])}.", "Rename one.", header.line)
    reader = _reader(chain.from_iterable(map(io.StringIO, chain([start], blocks))), header.separator, strict=True)
    line = 1
    try:
        for row in reader:
            cells = list(map(text_of, row))
            is_title = line < header.line and not any(map(mentions_an_image, cells))
            if any(cells) and cells != header.names and not is_title:
                yield line, _by_column(cells, header)
            line = reader.line_num + 1
    except csv.Error as error:
        raise UnreadableError(f"A row's quotes are not in pairs: {error}.", line=line) from None


def _reader(lines: Iterator[str] | list[str], separator: str, *, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _by_column(cells: list[str], header: Header) -> dict[str, Any] | UnreadableError:
    width = len(header.names)
    if any(cells[width:]) or any(header.names[len(cells) :]):
        return UnreadableError(f"The row {quoted(header.separator.join(cells))} has {len(cells)} cells, not {width}.")
    return {name: _decoded(cell) for name, cell in zip(header.names, cells, strict=False)}


def _decoded(cell: str) -> Any:
    if cell.startswith("["):
        with suppress(UnreadableError):
            return decode_document(cell)
    return cell
