"""The lists of findings that the page carries as CSV, so that whoever is mailed it can work through them."""

import base64
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, groupby
from operator import attrgetter
from typing import NamedTuple

from boxwright.schemas.findings import Code, Finding
from boxwright.schemas.sheets import encode_rows, encode_sheet

_COLUMNS = "code", "action", "source", "image", "annotation", "where", "message", "related"


class Download(NamedTuple):
    url: str
    rows: int


def make_downloads(listed: Sequence[Finding], most_bytes: int) -> dict[Code, Download]:
    """Returns a list for each code. Where the room runs out, the longest lists lose their last rows."""
    tables = {code: list(map(_line, group)) for code, group in groupby(listed, attrgetter("code"))}
    header = b"".join(encode_sheet([_COLUMNS]))
    downloads, room = {}, most_bytes
    for done, code in enumerate(sorted(tables, key=lambda code: sum(map(len, tables[code])))):
        rows = bisect_right(list(accumulate(map(len, tables[code]))), room // (len(tables) - done))
        body = b"".join(tables[code][:rows])
        room -= len(body)
        if rows:
            downloads[code] = Download("data:text/csv;base64," + base64.b64encode(header + body).decode(), rows)
    return downloads


def _line(finding: Finding) -> bytes:
    return encode_rows([(*(getattr(finding, column) for column in _COLUMNS[:-1]), "; ".join(finding.related))])
