"""Reads tables in Excel's and LibreOffice's workbooks, by the rules for CSV."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, ClassVar

from msgspec.structs import replace

from boxwright import storage
from boxwright.annotations.base import refusal
from boxwright.annotations.boxes import faulty
from boxwright.annotations.formats.csv import CsvParser
from boxwright.annotations.formats.csv.headers import find_layout
from boxwright.annotations.formats.spreadsheet.parts import NOT_CALCULATED
from boxwright.annotations.formats.spreadsheet.workbook import read_sheets
from boxwright.annotations.naming import split_in
from boxwright.annotations.text import UnreadableError
from boxwright.schemas.findings import Code
from boxwright.schemas.fragments import Fragment, Note, StrayFault
from boxwright.schemas.objects import Annotation, Box
from boxwright.schemas.remedies import source_option
from boxwright.schemas.text import quoted, some

_NO_VALUE = re.compile(rf"#(?:N/A|NAME\?|(?:REF|VALUE|NUM|NULL|DIV/0|SPILL|CALC)!)|{re.escape(NOT_CALCULATED)}")


class SpreadsheetParser(CsvParser):
    suffixes = (".xlsx", ".xlsm", ".ods")
    secondary = True
    options: ClassVar[Mapping[str, Any]] = {
        **CsvParser.options,
        "sheets": {"type": "array", "items": {"type": "string"}, "minItems": 1},
    }

    @classmethod
    def recognises(cls, path: str, head: bytes) -> bool:
        with suppress(UnreadableError):
            return any(_is_table(text, {}) for text in read_sheets(path).values())
        return False

    def parse(self, path: str) -> Iterator[Fragment]:
        place = path
        try:
            sheets = read_sheets(path)
            chosen = self._chosen(sheets)
            for name in chosen:
                place = f"{path}, sheet {quoted(name)}"
                for fragment in map(_with_classes_checked, self.read_table(path, [sheets[name]].__iter__)):
                    yield _on_sheet(fragment, name) if len(sheets) > 1 else fragment
        except UnreadableError as error:
            raise refusal(place, error) from None
        if others := [quoted(name) for name in sheets if name not in chosen]:
            yield Note(f"{storage.name(path)}: these sheets were not read: {some(others)}.")

    def _chosen(self, sheets: Mapping[str, str]) -> list[str]:
        """Several tables may be versions of one, so they are all read only if each is a split."""
        names = some(list(map(quoted, sheets)), 20)
        if not sheets:
            raise UnreadableError("It is empty.")
        if asked := self.source.options.get("sheets"):
            if absent := [quoted(name) for name in asked if name not in sheets]:
                raise UnreadableError(f"It has no sheet {some(absent)} with cells.", f"Choose among {names}.")
            return list(dict.fromkeys(asked))
        tables = [name for name, text in sheets.items() if _is_table(text, self.source.options)]
        if len(tables) > 1 and len({*map(split_in, tables)} - {None}) < len(tables):
            choices = " or ".join(source_option("sheets", each) for each in (tables[:1], tables))
            raise UnreadableError(f"Its sheets {some(list(map(quoted, tables)))} all hold boxes.", f"Use {choices}")
        return tables or [max(sheets, key=lambda name: len(sheets[name]))]  # Reading it will say what it lacks.


def _is_table(text: str, options: Mapping[str, Any]) -> bool:
    with suppress(UnreadableError):
        return bool(find_layout(text, {"label": "any", **options}))
    return False


def _with_classes_checked(fragment: Fragment) -> Fragment:
    """Any text is a class in CSV, but a formula that failed gives none."""

    def checked(box: Box) -> Box:
        if not _NO_VALUE.fullmatch(box.label):
            return box
        remedy = "Open the workbook, correct any formula that shows an error, and save it."
        return faulty("", box.at, Code.BOX_UNREADABLE, f"Its class is {quoted(box.label)}.", remedy)

    return (
        replace(fragment, boxes=tuple(map(checked, fragment.boxes))) if isinstance(fragment, Annotation) else fragment
    )


def _on_sheet(fragment: Fragment, sheet: str) -> Fragment:
    """Adds the sheet to the fragment's places, and the split that the sheet is named after."""
    if isinstance(fragment, Annotation):
        boxes = tuple(replace(box, at=f"{sheet}!{box.at}") for box in fragment.boxes)
        fragment = replace(
            fragment, boxes=boxes, split=fragment.split or split_in(sheet), labeller=fragment.labeller or sheet
        )
    return replace(fragment, at=f"{sheet}!{fragment.at}") if isinstance(fragment, Annotation | StrayFault) else fragment
