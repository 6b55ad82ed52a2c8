"""Records as the features that TFRecord and OFRecord share, under the keys of the TensorFlow Object Detection API."""

from collections.abc import Callable, Collection, Mapping
from operator import itemgetter
from typing import Any

from msgspec.structs import replace

from boxwright.records.containers.feature import Features, Kind, RecordError
from boxwright.records.fields import (
    BOX_FIELDS,
    LABEL,
    RECORD_FIELDS,
    SHAPES,
    TILE_NAMES,
    Field,
    box_columns,
    flattened,
    optional_fields_of,
    record_values,
    regrouped,
    shape_fields,
    to_record,
)
from boxwright.records.shape_columns import included_in, to_columns
from boxwright.schemas.objects import Record
from boxwright.schemas.shapes import Mask

ENCODED_KEY, MASK_KEY = "image/encoded", "image/object/mask"
COUNT_KEY = "image/object/count"  # Only an OFRecord has it.

_KINDS: dict[str, Kind] = {"string": "bytes", "int64": "int64", "float32": "float", "bool": "int64"}
_FROM_STORED: dict[str, Callable[[Any], object]] = {"string": bytes.decode, "bool": bool}
# That API wants the id as text.
_RECORD_FIELDS = [field._replace(dtype="string") if field.name == "source_id" else field for field in RECORD_FIELDS]
_KEYED_SHAPES = [(field.name, field.shape) for field in SHAPES if field.key and field.shape]
_BY_KEY = sorted((field.key, field) for field in (*_RECORD_FIELDS, *BOX_FIELDS) if field.key)
KIND_BY_KEY: dict[str, Kind] = {ENCODED_KEY: "bytes", **{key: _KINDS[field.dtype] for key, field in _BY_KEY}}


def to_features(record: Record, labels: Mapping[str, int], optional_fields: Collection[str] | None = None) -> Features:
    """Gives the record these optional fields, or else those that it uses.

    Every other key is always there, and an empty list keeps its type: OneFlow aborts otherwise.
    """
    boxes, present = record.boxes, optional_fields
    if present is None:
        present = {*optional_fields_of(boxes), *shape_fields(included_in(boxes)), *(TILE_NAMES if record.tile else ())}
    columns = box_columns(boxes, labels)
    if present:
        columns |= to_columns(boxes, {shape for name, shape in _KEYED_SHAPES if name in present})
    for name, value in record_values(record).items():
        columns[name] = (value,)
    columns["source_id"] = (str(record.source_id),)
    features: Features = {ENCODED_KEY: ("bytes", (record.image,))}
    for key, field in _BY_KEY:
        if not field.optional or field.name in present:
            values = flattened(columns[field.name]) if field.is_list else columns[field.name]
            features[key] = _KINDS[field.dtype], list(map(str.encode, values)) if field.dtype == "string" else values
    if "segmentation" in present:
        from boxwright.imaging.mask_png import encode_mask  # Boxes alone need neither NumPy nor Pillow.

        size = record.width, record.height
        features[MASK_KEY] = "bytes", [encode_mask(box.mask or Mask(), *size) for box in boxes]
    return features


def _reader(field: Field) -> Callable[[Any], Any]:
    """Returns the function that makes a field's value, or its column, from its feature's values."""
    if field in _RECORD_FIELDS:
        return (lambda values: values[0].decode()) if field.dtype == "string" else itemgetter(0)
    convert = _FROM_STORED.get(field.dtype)
    return (lambda values: [*map(convert, values)]) if convert else tuple


_ALWAYS_THERE = [(key, field.name, _reader(field)) for key, field in _BY_KEY if not field.optional]
_OPTIONAL = {key: (field, _reader(field)) for key, field in _BY_KEY if field.optional}


def from_features(features: Features) -> Record:
    """Raises RecordError if they are not what `to_features` gives."""
    try:
        row = {name: read(features[key][1]) for key, name, read in _ALWAYS_THERE}
        for key in _OPTIONAL.keys() & features.keys():
            (field, read), values = _OPTIONAL[key], features[key][1]
            row[field.name] = regrouped(values, len(row[LABEL.name])) if field.is_list else read(values)
        row["source_id"] = int(row["source_id"])
        record = to_record(row, features[ENCODED_KEY][1][0])
        if MASK_KEY not in features:
            return record
        from boxwright.imaging.mask_png import decode_mask

        pairs = zip(record.boxes, features[MASK_KEY][1], strict=True)
        return replace(record, boxes=tuple(replace(box, mask=decode_mask(png)) for box, png in pairs))
    except KeyError as error:
        raise RecordError(f"the record has no feature {error}") from None
    except (AttributeError, IndexError, OSError, TypeError, ValueError):
        raise RecordError("the record's features have the wrong types or lengths") from None
