"""The one table of a record's fields. Every format, `Item`, `diff` and the TensorFlow signatures follow it."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from itertools import chain, starmap
from typing import Any, Literal, NamedTuple

from msgspec.structs import astuple

from boxwright.records import shape_columns
from boxwright.schemas.objects import CheckedBox, Record, Tile
from boxwright.schemas.shapes import BOX_ATTRIBUTES, ShapeKind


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
    shape: ShapeKind | None = None  # If given, it is stored whenever `objects.include` names this.
    is_list: bool = False  # Each box has several values, and every box of the dataset has as many.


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
# The parts of `Record.tile`, in its order. Only a dataset of tiles has them.
TILE_FIELDS = tuple(Field(f"tile_{name}", "int64", f"image/tile/{name}", optional=True) for name in Tile._fields)
TILE_NAMES = tuple(field.name for field in TILE_FIELDS)
RECORD_FIELDS = (*IMAGE_FIELDS, *TILE_FIELDS)  # All that have one value for the record.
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
_shape = partial(Field, optional=True)
# `shape_columns` makes these from a box's shapes, and back.
SHAPES = (
    _shape("segmentation", "string", None, shape="masks"),  # COCO's, as JSON. A TFRecord has a PNG in its place.
    _shape("keypoint_x", "float32", "image/object/keypoint/x", shape="keypoints", is_list=True),
    _shape("keypoint_y", "float32", "image/object/keypoint/y", shape="keypoints", is_list=True),
    _shape("keypoint_visibility", "int64", "image/object/keypoint/visibility", shape="keypoints", is_list=True),
    _shape("corners_x", "float32", "image/object/corners/x", shape="rotation", is_list=True),
    _shape("corners_y", "float32", "image/object/corners/y", shape="rotation", is_list=True),
    _shape("attributes", "string", "image/object/attributes", shape="attributes"),  # As JSON.
)
BOX_FIELDS = (LABEL, CLASS_INDEX, CLASS_NAME, *CORNERS, *DETAILS, *SHAPES)

Row = dict[str, Any]  # A record without its pixels, by the names of its fields. A box field has a value for each box.

_BOX_COLUMNS = (CLASS_NAME.name, *CheckedBox.__struct_fields__[1:])
_DEFAULTS = {field.name: getattr(CheckedBox("", 0, 0, 0, 0, 0), field.name) for field in DETAILS if field.optional}
_IF_ABSENT = _DEFAULTS | dict.fromkeys(BOX_ATTRIBUTES.values())


def stored(fields: Sequence[Field], present: Collection[str]) -> list[Field]:
    """Returns the fields, without the optional ones whose names are not `present`."""
    return [field for field in fields if not field.optional or field.name in present]


def shape_fields(include: Collection[ShapeKind]) -> list[str]:
    """Returns the names of the fields that hold these shapes."""
    return [field.name for field in SHAPES if field.shape in include]


def flattened(values: Sequence[Sequence[Any]]) -> list[Any]:
    """Returns the column of a list field as one list, for the formats that cannot nest."""
    return list(chain.from_iterable(values))


def regrouped(values: Sequence[Any], boxes: int) -> list[Sequence[Any]]:
    """Undoes `flattened`. Raises ValueError if the values cannot be shared out evenly."""
    each = len(values) // (boxes or 1)
    if each * boxes != len(values):
        raise ValueError(f"{len(values)} values do not fit {boxes} boxes")
    return [values[box * each : (box + 1) * each] for box in range(boxes)]


def optional_fields_of(boxes: Sequence[CheckedBox]) -> set[str]:
    """Returns the names of the optional fields that these boxes use."""
    return {name for name, default in _DEFAULTS.items() if any(getattr(box, name) != default for box in boxes)}


def record_values(record: Record) -> Row:
    """Returns those of `RECORD_FIELDS` that the record has."""
    row = {field.name: getattr(record, field.name) for field in IMAGE_FIELDS}
    return row | dict(zip(TILE_NAMES, record.tile, strict=True)) if record.tile else row


def box_columns(boxes: Sequence[CheckedBox], labels: Mapping[str, int]) -> Row:
    """Returns a column for every box field but the class index and those that `shape_columns` makes."""
    values = zip(*map(astuple, boxes), strict=True) if boxes else [()] * len(_BOX_COLUMNS)
    columns: Row = dict(zip(_BOX_COLUMNS, values, strict=True))
    columns[LABEL.name] = [labels[name] for name in columns[CLASS_NAME.name]]
    return columns


def to_record(row: Row, image: bytes) -> Record:
    """Raises KeyError if a field that is not optional is absent, and ValueError if the columns differ in length."""
    count = len(row[CLASS_NAME.name])
    row = row | shape_columns.from_columns(row)
    columns = [row[name] if name in row else [_IF_ABSENT[name]] * count for name in _BOX_COLUMNS]
    boxes = tuple(starmap(CheckedBox, zip(*columns, strict=True)))
    tile = Tile(*(row[name] for name in TILE_NAMES)) if TILE_NAMES[0] in row else None
    return Record(image=image, boxes=boxes, tile=tile, **{field.name: row[field.name] for field in IMAGE_FIELDS})
