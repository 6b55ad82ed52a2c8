"""Records as the features that TFRecord and OFRecord share, under the keys of the TensorFlow Object Detection API."""

from collections.abc import Collection, Mapping

from boxwright.records.containers.feature import Features, Kind, RecordError
from boxwright.records.fields import BOX_FIELDS, IMAGE_FIELDS, Row, box_columns, optional_fields_of, to_record
from boxwright.schemas.objects import Record

ENCODED_KEY = "image/encoded"

_KINDS: dict[str, Kind] = {"string": "bytes", "int64": "int64", "float32": "float", "bool": "int64"}
# That API wants the id as text.
_IMAGE_FIELDS = [field._replace(dtype="string") if field.name == "source_id" else field for field in IMAGE_FIELDS]
_BY_KEY = sorted((field.key, field) for field in (*_IMAGE_FIELDS, *BOX_FIELDS) if field.key)


def to_features(record: Record, labels: Mapping[str, int], optional_fields: Collection[str] | None = None) -> Features:
    """Gives the record these optional fields, or else those that it uses.

    Every other key is always there, and an empty list keeps its type: OneFlow aborts otherwise.
    """
    present = optional_fields_of(record.boxes) if optional_fields is None else optional_fields
    columns = box_columns(record.boxes, labels)
    for field in IMAGE_FIELDS:
        columns[field.name] = (getattr(record, field.name),)
    columns["source_id"] = (str(record.source_id),)
    features: Features = {ENCODED_KEY: ("bytes", (record.image,))}
    for key, field in _BY_KEY:
        if not field.optional or field.name in present:
            values = columns[field.name]
            features[key] = _KINDS[field.dtype], list(map(str.encode, values)) if field.dtype == "string" else values
    return features


def from_features(features: Features) -> Record:
    """Raises RecordError if they are not what `to_features` gives."""
    row: Row = {}
    try:
        for key, field in _BY_KEY:
            if not field.optional or key in features:
                values = features[key][1]
                if field.dtype == "string":
                    values = list(map(bytes.decode, values))
                row[field.name] = list(map(bool, values)) if field.dtype == "bool" else values
        for field in IMAGE_FIELDS:
            row[field.name] = row[field.name][0]
        row["source_id"] = int(row["source_id"])
        return to_record(row, features[ENCODED_KEY][1][0])
    except KeyError as error:
        raise RecordError(f"the record has no feature {error}") from None
    except (AttributeError, IndexError, TypeError, ValueError):
        raise RecordError("the record's features have the wrong types or lengths") from None
