"""Writes CSV for people to open in a spreadsheet, in which a user's text stays text."""

import csv
import io
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from itertools import islice

from boxwright.schemas.text import printable

_ROWS_AT_ONCE = 1000
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_NOT_TEXT = re.compile(
    rf"""\s*(?:
        [=+\-@＝＋－＠'\#]  # A formula, an error value, or a mark that a reader would take for ours.
      | (?:true|false)\s*$
      # A number, an amount, a date or a time, in any of their spellings.
      | (?=\D*\d) (?:[\d\s.,:/%$€£¥()+\-年月日] | (?<=[\d.])[et](?=[\d+\-]) | {_MONTH} | [ap]m?\s*$)++ $
    )""",
    re.IGNORECASE | re.VERBOSE,
)


def as_text(cell: str) -> str:
    """Puts an apostrophe before what a spreadsheet would run, or turn into a number or a date."""
    cell = printable(cell)
    return f"'{cell}" if _NOT_TEXT.match(cell) else cell


def encode_sheet(rows: Iterable[Iterable[object]]) -> Iterator[bytes]:
    """Yields the file in pieces. Numbers stay numbers, and None is an empty cell."""
    yield BOM_UTF8  # Without it, Excel reads a local code page.
    remaining = iter(rows)
    while batch := list(islice(remaining, _ROWS_AT_ONCE)):
        yield encode_rows(batch)


def encode_rows(rows: Iterable[Iterable[object]]) -> bytes:
    """Returns lines to follow those of `encode_sheet`."""
    cells = ([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(text := io.StringIO()).writerows(cells)
    return text.getvalue().encode()
