"""Gives each sheet of a workbook as CSV text, with a line for each row."""

import csv
import io
import zipfile
import zlib

from lxml import etree
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError

from boxwright import storage
from boxwright.annotations.formats.spreadsheet.parts import Merge, ods_merges, unpacked_size, with_formulas_marked
from boxwright.annotations.text import UnreadableError
from boxwright.schemas.limits import MAX_ANNOTATION_BYTES

_MOST_CELLS = 20_000_000  # A sheet's million rows, in twenty columns.
_AS_CSV = "Save it as CSV, which may have any size."
_OF_ZIPFILE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, ValueError)


def read_sheets(path: str) -> dict[str, str]:
    """Returns the text of each sheet that has any, by its name. Raises UnreadableError."""
    if (entry := storage.stat(path)) and entry.size > MAX_ANNOTATION_BYTES:
        raise UnreadableError(f"It has {entry.size:,} bytes, and the limit is {MAX_ANNOTATION_BYTES:,}.", _AS_CSV)
    data = storage.read(path)
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as parts:
            _require_small_parts(parts)
            is_ods = "content.xml" in parts.namelist()
            merges, marked = ods_merges(parts) if is_ods else {}, with_formulas_marked(parts)
        with CalamineWorkbook.from_filelike(marked or io.BytesIO(data)) as book:
            texts = {}
            for name in book.sheet_names:
                sheet = book.get_sheet_by_name(name, load_merged_cells=not is_ods)
                texts[name] = _text(sheet, merges.get(name, []) if is_ods else sheet.merged_cell_ranges)
    except (CalamineError, OverflowError, etree.XMLSyntaxError, *_OF_ZIPFILE) as error:
        problem = f"It is damaged, has a password, or is no workbook ({error})."
        raise UnreadableError(problem, "Save it again as .xlsx or CSV, with no password.") from None
    return {name: text for name, text in texts.items() if text.strip()}


def _require_small_parts(parts: zipfile.ZipFile) -> None:
    """A workbook is a zip file, and the library holds a whole part in memory."""
    if (size := unpacked_size(parts)) > 4 * MAX_ANNOTATION_BYTES:
        raise UnreadableError(f"It unpacks to {size:,} bytes, past the limit of {4 * MAX_ANNOTATION_BYTES:,}.", _AS_CSV)


def _text(sheet: CalamineSheet, merged: list[Merge]) -> str:
    height, width = (last + 1 for last in sheet.end or (-1, -1))
    if height * width > _MOST_CELLS:
        problem = f"A sheet reaches to row {height:,} and column {width:,}, past the limit of {_MOST_CELLS:,} cells."
        raise UnreadableError(problem, "Delete the rows and columns past the table.")
    rows = [list(map(_cell, row)) for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)]
    if sheet.width == 1:  # A CSV file that was opened with the wrong separator, and has a line in each cell.
        return "".join(f"{row[-1]}\n" for row in rows)
    for (top, column), (bottom, _) in merged:  # Such as one name beside all of an image's boxes.
        for row in rows[top + 1 : bottom + 1] if column < width else ():
            row[column] = rows[top][column]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def _cell(value: object) -> str:
    if isinstance(value, CellError):
        return value.value
    if not isinstance(value, float):
        return " ".join(str(value).splitlines())
    text = repr(value).removesuffix(".0")
    # Beside text with decimal commas, 1.234 would pass for a thousand.
    return f"{text}0" if text[-4:-3] == "." else text
