"""Reads from a workbook's XML what the library leaves out: formulas with no value, and the merged cells of an .ods."""

import io
import re
import zipfile
from collections import defaultdict

from lxml import etree

from boxwright.annotations.markup import plain_tag
from boxwright.annotations.values import integer_of

Merge = tuple[tuple[int, int], tuple[int, int]]  # The row and the column of its first cell, and of its last.

NOT_CALCULATED = "(formula with no saved value)"

# A formula whose value is empty text has a type. XlsxWriter leaves a 0, and asks for all to be calculated on loading.
_FORMULA = rb'<c (r="\w+")(?: s="\d+")?(?: t="n")?><f\b[^<>]*+>(?:[^<]*+</f>)?(?:<v ?/>|<v>%s</v>)?</c>'
_MARKED = rb'<c \1 t="str"><v>%s</v></c>' % NOT_CALCULATED.encode()
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def with_formulas_marked(book: zipfile.ZipFile) -> io.BytesIO | None:
    """Returns a copy with NOT_CALCULATED for each formula that a script wrote, or None if it has none."""
    names = book.namelist()
    is_stale = "xl/workbook.xml" in names and b'fullCalcOnLoad="1"' in book.read("xl/workbook.xml")
    formula = re.compile(_FORMULA % (b"0?" * is_stale))
    if not any(
        formula.search(book.read(name)) for name in names if name.startswith("xl/worksheets/") and _is_xml(name)
    ):
        return None
    with zipfile.ZipFile(copy := io.BytesIO(), "w") as marked:
        for name in filter(_is_xml, dict.fromkeys(names)):
            marked.writestr(name, formula.sub(_MARKED, book.read(name)))
    copy.seek(0)
    return copy


def unpacked_size(book: zipfile.ZipFile) -> int:
    return sum(part.file_size for part in book.infolist() if _is_xml(part.filename))


def ods_merges(book: zipfile.ZipFile) -> dict[str, list[Merge]]:
    """Returns the cells that span several rows, by sheet."""
    merges: dict[str, list[Merge]] = defaultdict(list)
    if b"number-rows-spanned" not in (content := book.read("content.xml")):
        return merges
    sheet, row = "", 0
    tags = f"{_TABLE}table", f"{_TABLE}table-row"
    for event, element in etree.iterparse(io.BytesIO(content), ("start", "end"), tag=tags, resolve_entities=False):
        if (event, plain_tag(element.tag)) == ("start", "table"):
            sheet, row = element.get(f"{_TABLE}name", ""), 0
        elif (event, plain_tag(element.tag)) == ("end", "table-row"):
            column = 0
            for cell in element:
                if (rows := _count(cell, "rows-spanned")) > 1:
                    merges[sheet].append(((row, column), (row + rows - 1, column)))
                column += _count(cell, "columns-repeated")
            row += _count(element, "rows-repeated")
            element.clear()
    return merges


def _count(element: etree._Element, what: str) -> int:
    return max(integer_of(element.get(f"{_TABLE}number-{what}")) or 1, 1)


def _is_xml(name: str) -> bool:
    return name.endswith((".xml", ".rels"))
