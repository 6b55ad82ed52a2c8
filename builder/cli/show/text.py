"""Records as lines of JSON and as tables. Pixels and other binary values appear only as their size."""

import re
import struct
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from boxwright.builder.cli.show.detection import Detection, find_detection, has_boxes
from boxwright.builder.cli.show.rows import Row, Values
from boxwright.records.containers.json_lines import dump_json, spell_number
from boxwright.schemas.text import printable

_CONTROL_CODE = re.compile(b"[\x00-\x08\x0e-\x1f]")
_SHORT_TEXT = 256
_MOST_VALUES = 6
_WIDEST_CELL = 60
_FLOAT = struct.Struct("<f")


def json_line(row: Row) -> str:
    detection = find_detection(row)
    used = detection.keys if detection else set()
    features = {key: _plain(values, kind) for key, (kind, values) in row.features.items() if key not in used}
    if detection is None:
        return dump_json(features)
    width, height = detection.size or (None, None)
    # Float32 fractions are good to about a thousandth of a pixel.
    boxes = [[round(side, 3) for side in box] for box in detection.boxes(detection.size)] if detection.size else None
    line: dict[str, Any] = {
        "filename": detection.filename,
        "width": width,
        "height": height,
        "classes": detection.classes,
    }
    line |= {"boxes": boxes} if detection.size else {"boxes": None, "fractions": detection.fractions}
    return dump_json(_plain(line) | {"features": features})


class Table:
    """Keeps only the cells of the rows that it is given, so it may be long."""

    def __init__(self) -> None:
        self._features: list[dict[str, tuple[str, str]]] = []  # Each feature's kind and cell.
        self._detections: list[tuple[str, ...] | None] = []
        self._has_boxes = False

    def __len__(self) -> int:
        return len(self._features)

    def add(self, row: Row) -> None:
        detection = find_detection(row)
        self._has_boxes |= has_boxes(row)
        self._detections.append(_detection_cells(detection) if detection else None)
        self._features.append({key: (feature.kind, _cell(feature)) for key, feature in row.features.items()})

    def lines(self, width: int) -> list[str]:
        """A line a record. Where features do not fit side by side in `width`, a line a feature."""
        if self._has_boxes and all(self._detections):
            return _aligned(("#", "filename", "size", "boxes", "classes"), _numbered(filter(None, self._detections)))
        keys = list(dict.fromkeys(key for features in self._features for key in features))
        cells = ([features[key][1] if key in features else "" for key in keys] for features in self._features)
        side_by_side = _aligned(("#", *keys), _numbered(cells))
        if all(_width(line) <= width for line in side_by_side):
            return side_by_side
        return _aligned(("#", "feature", "type", "values"), self._line_per_feature())

    def _line_per_feature(self) -> Iterator[Sequence[str]]:
        for number, features in enumerate(self._features, 1):
            for position, (key, cells) in enumerate(features.items() or [("", ("", ""))]):
                yield "" if position else str(number), key, *cells


def _detection_cells(detection: Detection) -> tuple[str, ...]:
    counts = Counter(name or "?" for name in detection.classes).most_common()
    classes = [name if count == 1 else f"{name} ({count})" for name, count in counts]
    size = "{}x{}".format(*detection.size) if detection.size else "?"
    return detection.filename or "?", size, str(len(detection.classes)), _abridged(classes, len(classes), "classes")


def _cell(feature: Values) -> str:
    words = [_word(value) for value in _plain(feature.values[:_MOST_VALUES], feature.kind)]
    return _abridged(words, len(feature.values), "values") or "[]"


def _word(value: Any) -> str:
    if isinstance(value, dict) and value.keys() == {"bytes"} and isinstance(value["bytes"], int):
        return f"<{value['bytes']:,} bytes>"
    text = value if value and isinstance(value, str) else f"{value:.6g}" if type(value) is float else dump_json(value)
    return text if len(text) <= _WIDEST_CELL else text[: _WIDEST_CELL - 3] + "..."


def _abridged(words: list[str], count: int, noun: str) -> str:
    shown = words[:_MOST_VALUES]
    while len(shown) > 1 and len(", ".join(shown)) > _WIDEST_CELL:
        shown.pop()
    return ", ".join(shown if len(shown) == count else [*shown, f"... ({count:,} {noun})"])


def _plain(value: Any, kind: str = "") -> Any:
    """What JSON can hold."""
    if isinstance(value, list | tuple):
        return [_plain(item, kind) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, float):
        return spell_number(_shortest(value) if kind.startswith("float") else value)
    return _text_or_size(value) if isinstance(value, bytes) else value


def _shortest(number: float) -> float:
    """0.1 for the float32 that is nearest to it, not 0.10000000149011612."""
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


def _numbered(rows: Iterable[Sequence[str]]) -> Iterator[Sequence[str]]:
    return ((str(number), *cells) for number, cells in enumerate(rows, 1))


def _aligned(header: Sequence[str], body: Iterable[Sequence[str]]) -> list[str]:
    rows = [[printable(cell) for cell in row] for row in (header, *body)]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in rows
    ]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
