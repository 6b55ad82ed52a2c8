"""Says in words where an entry lies in its annotation file, since a bare number reads as a line."""

import re

from boxwright.schemas.objects import Annotation, Box

_NUMBERS = {"spreadsheet": "row", "records": "byte offset", "boxwright": "byte offset"}  # The others count lines.
_FILE_OF_KEY = re.compile(r"^.*\.json:", re.IGNORECASE)  # Where a source has several files.


def entry_name(format: str, at: int | str | None) -> str | None:
    """Returns such as `line 35` or `annotation id 9`. A parser's text, such as `shape 3`, names its own kind."""
    if at is None:
        return None
    if format == "coco":
        return f"annotation id {at}"
    if isinstance(at, int):
        return f"{_NUMBERS.get(format, 'line')} {at}"
    if format == "spreadsheet":
        sheet, _, row = at.rpartition("!")
        return f"sheet {sheet}, row {row}"
    return at


def locate(format: str, annotation: Annotation, box: Box | None) -> tuple[int | str | None, str | None]:
    """Returns a finding's `at` and `where`: those of its box if that has any, or else those of its image."""
    at = box.at if box and box.at is not None else annotation.at
    if at is None and format == "coco" and annotation.key:
        return None, f"image id {_FILE_OF_KEY.sub('', annotation.key)}"
    return at, entry_name(format, at)
