"""A record as the features that TFRecord and OFRecord share: the keys of the TensorFlow Object Detection API."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import astuple

from boxwright.records.containers.feature import Features, RecordError
from boxwright.schemas.objects import CheckedBox, Record

_NO_BOXES = ((),) * len(CheckedBox.__struct_fields__)
_NUMBER_KEYS = tuple(f"image/object/{key}" for key in ("bbox/xmin", "bbox/ymin", "bbox/xmax", "bbox/ymax", "area"))
_FLAG_KEYS = tuple(f"image/object/{key}" for key in ("is_crowd", "difficult", "group_of", "truncated", "occluded"))


def to_features(record: Record, labels: Mapping[str, int]) -> Features:
    """Every key is always there, and an empty list keeps its type: OneFlow aborts otherwise."""
    columns = zip(*map(astuple, record.boxes), strict=True) if record.boxes else _NO_BOXES
    names, xmin, ymin, xmax, ymax, area, crowd, difficult, group_of, truncated, occluded, views = columns
    return {
        "image/encoded": ("bytes", (record.image,)),
        "image/filename": ("bytes", (record.filename.encode(),)),
        "image/format": ("bytes", (record.encoding.encode(),)),
        "image/height": ("int64", (record.height,)),
        "image/key/sha256": ("bytes", (record.sha256.encode(),)),
        "image/object/area": ("float", area),
        "image/object/bbox/xmax": ("float", xmax),
        "image/object/bbox/xmin": ("float", xmin),
        "image/object/bbox/ymax": ("float", ymax),
        "image/object/bbox/ymin": ("float", ymin),
        "image/object/class/label": ("int64", [labels[name] for name in names]),
        "image/object/class/text": ("bytes", [name.encode() for name in names]),
        "image/object/difficult": ("int64", difficult),
        "image/object/group_of": ("int64", group_of),
        "image/object/is_crowd": ("int64", crowd),
        "image/object/occluded": ("int64", occluded),
        "image/object/truncated": ("int64", truncated),
        "image/object/view": ("bytes", [view.encode() for view in views]),
        "image/source": ("bytes", (record.source.encode(),)),
        "image/source_id": ("bytes", (b"%d" % record.source_id,)),
        "image/width": ("int64", (record.width,)),
    }


def from_features(features: Features) -> Record:
    """Raises RecordError if they are not what `to_features` gives."""

    def one(key: str) -> Any:
        return features[key][1][0]

    try:
        columns = [
            map(bytes.decode, features["image/object/class/text"][1]),
            *(features[key][1] for key in _NUMBER_KEYS),
            *(map(bool, features[key][1]) for key in _FLAG_KEYS),
            map(bytes.decode, features["image/object/view"][1]),
        ]
        return Record(
            source=one("image/source").decode(),
            filename=one("image/filename").decode(),
            source_id=int(one("image/source_id")),
            image=one("image/encoded"),
            encoding=one("image/format").decode(),
            sha256=one("image/key/sha256").decode(),
            width=one("image/width"),
            height=one("image/height"),
            boxes=tuple([CheckedBox(*values) for values in zip(*columns, strict=True)]),
        )
    except KeyError as error:
        raise RecordError(f"the record has no feature {error}") from None
    except (AttributeError, IndexError, TypeError, ValueError):
        raise RecordError("the record's features have the wrong types or lengths") from None
