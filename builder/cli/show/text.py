"""Formats records as lines of JSON and as tables. Pixels and other binary values appear only as their size."""

import re
import struct
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from boxwright.builder.cli.show.detection import NUMBER_KINDS, Detection, find_detection, has_boxes
from boxwright.builder.cli.show.reading import AnyRecord
from boxwright.records.containers.json_lines import dump_json, number_to_json
from boxwright.records.feature_keys import MASK_KEY
from boxwright.records.fields import TILE_FIELDS
from boxwright.schemas.text import printable, tile_name

_CONTROL_CODE = re.compile(b"[\x00-\x08\x0e-\x1f]")
_SHORT_TEXT = 256
_MOST_VALUES = 6
_WIDEST_CELL = 60
_FLOAT = struct.Struct("<f")


def json_line(record: AnyRecord) -> str:
    detection = find_detection(record)
    used = detection.used_keys if detection else set()
    features = {key: _feature(key, *feature) for key, feature in record.features.items() if key not in used}
    if detection is None:
        return dump_json(features)
    width, height = detection.size or (None, None)
    # Float32 fractions are good to about a thousandth of a pixel.
    boxes = [[round(side, 3) for side in box] for box in detection.boxes(detection.size)] if detection.size else None
    line = {"filename": detection.filename, "width": width, "height": height, "classes": detection.classes}
    geometry = {"boxes": boxes} if detection.size else {"boxes": None, "fractions": detection.fractions}
    return dump_json({**_jsonable(line), **_jsonable(geometry), "features": features})


def _feature(key: str, kind: str | None, values: Sequence[Any]) -> Any:
    """Returns a feature for JSON. Masks that are stored as a number for each pixel appear only as their count."""
    return {"values": len(values)} if key == MASK_KEY and kind in NUMBER_KINDS and values else _jsonable(values, kind)


class TableRow(NamedTuple):
    """A record's cells. It holds no pixels, so a table can be long."""

    features: dict[str, tuple[str, str]]  # Each feature's kind and values.
    detection: tuple[str, ...]  # Empty if the record is not a detection.
    has_boxes: bool


def table_row(record: AnyRecord) -> TableRow:
    features = {key: (kind or "untyped", _cell(values, kind)) for key, (kind, values) in record.features.items()}
    cells = _detection_cells(found, _tile_origin(record)) if (found := find_detection(record)) else ()
    return TableRow(features, cells, has_boxes(record))


def format_table(rows: Sequence[TableRow], width: int) -> list[str]:
    """Returns a line for each record or, if the features do not fit side by side in `width`, for each feature."""
    if any(row.has_boxes for row in rows) and all(row.detection for row in rows):
        return _aligned(("filename", "size", "boxes", "classes"), ([row.detection] for row in rows))
    keys = list(dict.fromkeys(key for row in rows for key in row.features))
    lines = _aligned(keys, ([[row.features[key][1] if key in row.features else "" for key in keys]] for row in rows))
    if all(_width(line) <= width for line in lines):
        return lines
    by_feature = ([(key, *cells) for key, cells in row.features.items()] or [("", "", "")] for row in rows)
    return _aligned(("feature", "type", "values"), by_feature)


def _tile_origin(record: AnyRecord) -> list[int] | None:
    features = (record.features.get(str(field.key), (None, ())) for field in TILE_FIELDS[:2])
    origin = [values[0] for kind, values in features if kind in NUMBER_KINDS and len(values) == 1]
    return origin if len(origin) == 2 else None


def _detection_cells(detection: Detection, origin: list[int] | None) -> tuple[str, ...]:
    counts = Counter(name or "?" for name in detection.classes).most_common()
    classes = [name if count == 1 else f"{name} ({count})" for name, count in counts]
    size = "{}x{}".format(*detection.size) if detection.size else "?"
    name = tile_name(detection.filename or "?", origin)
    return name, size, str(len(detection.classes)), _abridged(classes, len(classes), "classes")


def _cell(values: Sequence[Any], kind: str | None) -> str:
    words = [_format_value(value) for value in _jsonable(values[:_MOST_VALUES], kind)]
    return _abridged(words, len(values), "values") or "[]"


def _format_value(value: Any) -> str:
    if isinstance(value, dict) and value.keys() == {"bytes"} and isinstance(value["bytes"], int):
        return f"<{value['bytes']:,} bytes>"
    text = value if value and isinstance(value, str) else f"{value:.6g}" if type(value) is float else dump_json(value)
    return text if len(text) <= _WIDEST_CELL else text[: _WIDEST_CELL - 3] + "..."


def _abridged(words: list[str], count: int, noun: str) -> str:
    shown = words[:_MOST_VALUES]
    while len(shown) > 1 and len(", ".join(shown)) > _WIDEST_CELL:
        shown.pop()
    return ", ".join(shown if len(shown) == count else [*shown, f"... ({count:,} {noun})"])


def _jsonable(value: Any, kind: str | None = None) -> Any:
    """Returns the value in a form that JSON can hold."""
    if isinstance(value, list | tuple):
        return [_jsonable(item, kind) for item in value]
    if isinstance(value, dict):
        return {key: _jsonable(item) for key, item in value.items()}
    if isinstance(value, float):
        return number_to_json(_shortest(value) if kind in ("float", "float lists") else value)
    if kind == "int64":
        return int(value)  # Our own flags are booleans until they are encoded.
    return _text_or_size(value) if isinstance(value, bytes) else value


def _shortest(number: float) -> float:
    """Returns the shortest decimal for the same float32: 0.1, not 0.10000000149011612."""
    for digits in range(6, 10):
        with suppress(OverflowError):
            if _FLOAT.pack(rounded := float(f"{number:.{digits}g}")) == _FLOAT.pack(number):
                return rounded
    return number


def _text_or_size(data: bytes) -> str | dict[str, int]:
    with suppress(UnicodeDecodeError):
        if len(data) <= _SHORT_TEXT or not _CONTROL_CODE.search(data):  # Dark raw pixels are valid UTF-8.
            return data.decode()
    return {"bytes": len(data)}


def _aligned(header: Sequence[str], records: Iterable[Iterable[Sequence[str]]]) -> list[str]:
    """Aligns cells in columns. A record may take several lines, the first of which gets its number."""
    lines = [["#", *map(printable, header)]]
    for number, record in enumerate(records, 1):
        lines += (["" if index else str(number), *map(printable, cells)] for index, cells in enumerate(record))
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    return [
        "  ".join(cell + " " * (width - _width(cell)) for cell, width in zip(line, widths, strict=True)).rstrip()
        for line in lines
    ]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len  # Slow to import, and most tables are ASCII.

    return cell_len(text)
