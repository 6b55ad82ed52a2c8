"""The one table of a record's fields. Every format, `Item`, `diff` and the TensorFlow signatures follow it."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from msgspec.structs import astuple

from boxwright.schemas.objects import CheckedBox, Record


class Field(NamedTuple):
    name: str  # Of its column.
    dtype: Literal["string", "int64", "float32", "bool"]  # Arrow and TensorFlow know these names.
    key: str | None  # Of its feature in a TFRecord or an OFRecord, if it has one.
    in_item: bool = True  # An `Item` has it as an array.
    in_tensors: bool = True  # An element of `tf_dataset` has it as a tensor.
    in_diff: bool = True  # Another value makes the image count as relabelled.
    # It is stored only if some box of the dataset has a value other than `CheckedBox`'s default. Every new field must
    # be optional: released datasets lack it, and datasets that do not use it keep their bytes.
    optional: bool = False


# Each is the attribute of `Record` with that name.
IMAGE_FIELDS = (
    Field("source", "string", "image/source"),
    Field("filename", "string", "image/filename"),
    Field("source_id", "int64", "image/source_id"),
    Field("encoding", "string", "image/format"),
    Field("sha256", "string", "image/key/sha256"),
    Field("width", "int64", "image/width"),
    Field("height", "int64", "image/height"),
)
LABEL = Field("label", "int64", "image/object/class/label")
CLASS_INDEX = Field("class_index", "int64", None)
CLASS_NAME = Field("class_name", "string", "image/object/class/text")
CORNERS = tuple(Field(name, "float32", f"image/object/bbox/{name}") for name in ("xmin", "ymin", "xmax", "ymax"))
# All that a box has beside its class and its corners. Each is the attribute of `CheckedBox` with that name.
DETAILS = (
    Field("area", "float32", "image/object/area", in_diff=False),
    Field("crowd", "bool", "image/object/is_crowd"),
    Field("difficult", "bool", "image/object/difficult"),
    Field("group_of", "bool", "image/object/group_of", in_tensors=False),
    Field("truncated", "bool", "image/object/truncated", in_tensors=False),
    Field("occluded", "bool", "image/object/occluded", in_tensors=False),
    Field("view", "string", "image/object/view", in_item=False, in_tensors=False),
)
BOX_FIELDS = (LABEL, CLASS_INDEX, CLASS_NAME, *CORNERS, *DETAILS)

Row = dict[str, Any]  # A record without its pixels, by the names of its fields. A box field has a value for each box.

_BOX_COLUMNS = (CLASS_NAME.name, *CheckedBox.__struct_fields__[1:])
_DEFAULTS = {field.name: getattr(CheckedBox("", 0, 0, 0, 0, 0), field.name) for field in DETAILS if field.optional}


def stored(fields: Sequence[Field], present: Collection[str]) -> list[Field]:
    """Returns the fields, without the optional ones whose names are not `present`."""
    return [field for field in fields if not field.optional or field.name in present]


def optional_fields_of(boxes: Sequence[CheckedBox]) -> set[str]:
    """Returns the names of the optional fields that these boxes use."""
    return {name for name, default in _DEFAULTS.items() if any(getattr(box, name) != default for box in boxes)}


def box_columns(boxes: Sequence[CheckedBox], labels: Mapping[str, int]) -> Row:
    """Returns a column for every box field but the class index."""
    values = zip(*map(astuple, boxes), strict=True) if boxes else [()] * len(_BOX_COLUMNS)
    columns: Row = dict(zip(_BOX_COLUMNS, values, strict=True))
    columns[LABEL.name] = [labels[name] for name in columns[CLASS_NAME.name]]
    return columns


def to_record(row: Row, image: bytes) -> Record:
    """Raises KeyError if a field that is not optional is absent, and ValueError if the columns differ in length."""
    count = len(row[CLASS_NAME.name])
    columns = [[_DEFAULTS[name]] * count if name not in row else row[name] for name in _BOX_COLUMNS]
    boxes = tuple([CheckedBox(*values) for values in zip(*columns, strict=True)])
    return Record(image=image, boxes=boxes, **{field.name: row[field.name] for field in IMAGE_FIELDS})
