"""Cuts CSV text into rows of text cells, each with the number of its line."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress

Row = tuple[int, list[str]]

_MAX_LINES_IN_A_CELL = 50
_MIN_COLUMNS = 5
_MIN_LINES_FOR_PANDAS = 1000  # Lines. A short file is read before pandas is imported.


def read_rows(blocks: Iterator[str], separator: str, first_line: int, width: int) -> Iterator[list[Row]]:
    """Yields the rows from `first_line` on, a batch for each block of whole lines."""
    line = 1
    for block in blocks:
        if line < first_line:
            *above, block = block.split("\n", first_line - line)
            line += len(above)
        if not block:
            continue
        if block.count('"') % 2:  # It may end inside a cell.
            block += next(blocks, "")
        count = block.count("\n") + (not block.endswith("\n"))
        regular = _regular_rows(block, separator, count) if count >= _MIN_LINES_FOR_PANDAS else None
        yield list(enumerate(regular, line) if regular else split_rows(block, separator, line, width))
        line += count


def split_rows(text: str, separator: str, first_line: int = 1, width: int = _MIN_COLUMNS) -> Iterator[Row]:
    """Yields rows of any length. A quote that is never closed spoils its own line only."""
    lines, index = text.split("\n"), 0
    while index < len(lines):
        line, taken = lines[index], 1
        if '"' in line:
            cells, taken = _quoted_row(lines[index : index + _MAX_LINES_IN_A_CELL], separator, width)
        else:
            cells = line.split() if separator == " " else line.split(separator)
        if cells and line:
            yield first_line + index, cells
        index += taken


def _quoted_row(lines: list[str], separator: str, width: int) -> tuple[list[str], int]:
    """Returns the cells of the row that starts on the first line, and how many lines it takes."""
    if lines[0].count('"') % 2:
        with suppress(csv.Error):
            reader = csv.reader(
                (f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True, strict=True
            )
            cells = next(reader)
            # Where two of the lines are rows by themselves, two stray quotes have met.
            if sum(line.count(separator) >= width - 1 for line in lines[: reader.line_num]) < 2:
                return cells, reader.line_num
    with suppress(csv.Error):  # Its limit on the length of a cell.
        return next(csv.reader(lines[:1], delimiter=separator, skipinitialspace=True)), 1
    return lines[:1], 1


def _regular_rows(block: str, separator: str, count: int) -> list[list[str]] | None:
    """Returns the rows, if each is one line with the same number of cells. pandas would hide any other."""
    import pandas

    width, ragged = divmod(block.count(separator), count)
    if ragged or separator == " " or "\0" in block:
        return None
    try:
        frame = pandas.read_csv(
            io.StringIO(block),
            sep=separator,
            header=None,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except (pandas.errors.ParserError, pandas.errors.EmptyDataError):
        return None
    return frame.to_numpy().tolist() if frame.shape == (count, width + 1) else None
