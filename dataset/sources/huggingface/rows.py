"""Reads the rows of either kind of file."""

import re
from collections.abc import Iterator

from boxwright import storage
from boxwright.annotations.json_stream import decode_document, with_plain_keys
from boxwright.annotations.text import UnreadableError, filled_lines, read_line_blocks
from boxwright.annotations.values import text_of
from boxwright.dataset.sources.huggingface.columns import FILE_NAMES, Row
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.text import quoted

_FILE_NAME = re.compile(r'"file_name"\s*:\s*"([^"\\]+)"')


def is_parquet(path: str) -> bool:
    return path.lower().endswith(".parquet") or storage.read(path, 0, 4) == b"PAR1"


def read_rows(path: str, encoding: str | None) -> Iterator[Row]:
    """Raises UnreadableError if the file cannot be read to its end."""
    if is_parquet(path):
        from boxwright.dataset.sources.huggingface.parquet import parquet_rows  # JSON needs no Arrow.

        yield from parquet_rows(path)
        return
    before = 0
    for block in read_line_blocks(path, encoding):
        yield from (_line(line, before + number) for number, line in filled_lines(block))
        before += block.count("\n")


def _line(line: str, number: int) -> Row:
    try:
        if not (values := with_plain_keys(decode_document(line))):
            raise UnreadableError(f"The line is {quoted(line)}, not an object with a `file_name`.")
    except UnreadableError as error:
        # With its name, the image is rejected, and cannot pass for one that has no annotation.
        name = found[1] if (found := _FILE_NAME.search(line)) else ""
        return Row(number, {}, name, fault=Fault(Code.ANNOTATION_UNREADABLE, error.problem, error.remedy))
    return Row(number, values, next(filter(None, (text_of(values.get(key)) for key in FILE_NAMES)), ""))
