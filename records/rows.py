"""Records as rows of flat columns, which is how every format but TFRecord and OFRecord stores them."""

from collections.abc import Iterator, Mapping
from typing import Any, NotRequired, TypedDict, cast

import msgspec

from boxwright import storage
from boxwright.records.fields import BOX_FIELDS, RECORD_FIELDS, Row, box_columns, record_values, stored, to_record
from boxwright.records.format import RecordFormat
from boxwright.records.shape_columns import to_columns
from boxwright.schemas.errors import decoding
from boxwright.schemas.objects import Encoding, Record

_EXTENSIONS: dict[Encoding, str] = {"jpeg": ".jpg", "png": ".png"}
_PYTHON_TYPES: dict[str, Any] = {"string": str, "int64": int, "float32": float, "bool": bool}


def to_row(record: Record, format: RecordFormat) -> Row:
    columns = box_columns(record.boxes, format.labels) | to_columns(record.boxes, format.shapes.include)
    columns["class_index"] = [format.class_indices[name] for name in columns["class_name"]]
    row = record_values(record)
    return row | {field.name: columns[field.name] for field in stored(BOX_FIELDS, format.optional_fields)}


def row_decoder(other_keys: Mapping[str, Any]) -> msgspec.json.Decoder[Row]:
    """Returns a decoder of a row in JSON that checks the type of every field, and of these other keys."""
    types: dict[str, Any] = {}
    for field in (*RECORD_FIELDS, *BOX_FIELDS):
        column = value = Encoding if field.name == "encoding" else _PYTHON_TYPES[field.dtype]
        if field in BOX_FIELDS:
            column = cast(Any, list)[cast(Any, list)[value] if field.is_list else value]
        types[field.name] = NotRequired[column] if field.optional else column
    return msgspec.json.Decoder(cast(Any, TypedDict)("Row", {**types, **other_keys}))


ROW_DECODER = row_decoder({})


class RowLines:
    """A file with a row of JSON on each line. It is held as text, which takes far less room than rows do."""

    def __init__(self, path: str, decoder: msgspec.json.Decoder[Row] = ROW_DECODER) -> None:
        self._path, self._lines, self._decoder = path, storage.read(path).splitlines(), decoder

    def __len__(self) -> int:
        return len(self._lines)

    def __iter__(self) -> Iterator[tuple[Row, Record]]:
        return map(self.read, range(len(self)))

    def read(self, index: int) -> tuple[Row, Record]:
        """Returns a row, and its record with no image."""
        line = self._lines[index]
        with decoding(self._path):
            return (row := self._decoder.decode(line)), to_record(row, b"")


def pixel_boxes(record: Record) -> list[tuple[float, float, float, float]]:
    """Returns the boxes as COCO gives them: x, y, width and height in pixels."""
    width, height = record.width, record.height
    return [
        (box.xmin * width, box.ymin * height, (box.xmax - box.xmin) * width, (box.ymax - box.ymin) * height)
        for box in record.boxes
    ]


def file_stem(record: Record) -> str:
    """Names an image's files. Users' own names may clash, hold dots, lead elsewhere or lie about the encoding."""
    return f"{record.source_id:012}"


def image_name(record: Record) -> str:
    return file_stem(record) + _EXTENSIONS[record.encoding]
