"""A record without its pixels as flat columns, which is how every format but the protobuf ones stores it."""

from collections.abc import Iterator, Sequence
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from boxwright import storage
from boxwright.records.format import RecordFormat
from boxwright.schemas.errors import decoding
from boxwright.schemas.objects import CheckedBox, Encoding, Record

FLAGS = ("crowd", "difficult", "group_of", "truncated", "occluded")
# Each column's type, by a name that NumPy, Arrow and TensorFlow all know, apart from NumPy's want of "string".
IMAGE_COLUMNS = {
    "source": "string",
    "filename": "string",
    "source_id": "int64",
    "encoding": "string",
    "sha256": "string",
    "width": "int64",
    "height": "int64",
}
BOX_COLUMNS = {
    "label": "int64",
    "class_index": "int64",
    "class_name": "string",
    **dict.fromkeys(("xmin", "ymin", "xmax", "ymax", "area"), "float32"),
    **dict.fromkeys(FLAGS, "bool"),
    "view": "string",
}
_EXTENSIONS: dict[Encoding, str] = {"jpeg": ".jpg", "png": ".png"}
_NO_BOXES = ((),) * len(CheckedBox.__struct_fields__)


class Row(Struct, frozen=True, gc=False):
    source: str
    filename: str
    source_id: int
    encoding: Encoding
    sha256: str
    width: int
    height: int
    label: Sequence[int]
    class_index: Sequence[int]
    # From here on, the fields of `CheckedBox` in their order.
    class_name: Sequence[str]
    xmin: Sequence[float]
    ymin: Sequence[float]
    xmax: Sequence[float]
    ymax: Sequence[float]
    area: Sequence[float]
    crowd: Sequence[bool]
    difficult: Sequence[bool]
    group_of: Sequence[bool]
    truncated: Sequence[bool]
    occluded: Sequence[bool]
    view: Sequence[str]

    def __post_init__(self) -> None:
        if len(set(map(len, astuple(self)[len(IMAGE_COLUMNS) : len(Row.__struct_fields__)]))) > 1:
            raise ValueError("the columns of an image's boxes differ in length")

    def boxes(self) -> tuple[CheckedBox, ...]:
        columns = astuple(self)[_FIRST_BOX_FIELD : len(Row.__struct_fields__)]
        return tuple([CheckedBox(*values) for values in zip(*columns, strict=True)])

    def pixel_boxes(self) -> list[tuple[float, float, float, float]]:
        """As COCO gives them: x, y, width and height in pixels."""
        return [
            (x0 * self.width, y0 * self.height, (x1 - x0) * self.width, (y1 - y0) * self.height)
            for x0, y0, x1, y1 in zip(self.xmin, self.ymin, self.xmax, self.ymax, strict=True)
        ]

    def record(self, image: bytes) -> Record:
        return Record(
            source=self.source,
            filename=self.filename,
            source_id=self.source_id,
            image=image,
            encoding=self.encoding,
            sha256=self.sha256,
            width=self.width,
            height=self.height,
            boxes=self.boxes(),
        )


_FIRST_BOX_FIELD = Row.__struct_fields__.index("class_name")


R = TypeVar("R", bound=Row)


class RowLines(Generic[R]):
    """A file with a row of JSON on each line. It is held as text, which takes far less room than rows do."""

    def __init__(self, path: str, kind: type[R]) -> None:
        self._path, self._lines, self._decoder = path, storage.read(path).splitlines(), msgspec.json.Decoder(kind)

    def __len__(self) -> int:
        return len(self._lines)

    def __iter__(self) -> Iterator[R]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> R:
        line = self._lines[index]
        with decoding(self._path):
            return self._decoder.decode(line)


def to_row(record: Record, format: RecordFormat) -> Row:
    columns: list[Any] = list(zip(*map(astuple, record.boxes), strict=True) if record.boxes else _NO_BOXES)
    return Row(
        record.source,
        record.filename,
        record.source_id,
        record.encoding,
        record.sha256,
        record.width,
        record.height,
        [format.labels[name] for name in columns[0]],
        [format.class_indices[name] for name in columns[0]],
        *columns,
    )


def file_stem(source_id: int) -> str:
    """Names an image's files. Users' own names may clash, hold dots, lead elsewhere or lie about the encoding."""
    return f"{source_id:012}"


def image_name(row: Row) -> str:
    return file_stem(row.source_id) + _EXTENSIONS[row.encoding]
