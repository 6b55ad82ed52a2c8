"""The record formats, by name."""

from collections.abc import Collection, Mapping
from typing import Any

from boxwright.records.format import RecordFormat
from boxwright.schemas.config import Compression
from boxwright.schemas.registry import Registry

FORMATS: Registry[RecordFormat] = Registry(
    "record format",
    "boxwright.formats",
    {
        "tfrecord": "boxwright.records.formats.tfrecord:TFRecordFormat",
        "ofrecord": "boxwright.records.formats.ofrecord:OFRecordFormat",
        "lance": "boxwright.records.formats.lance:LanceFormat",
        "hdf5": "boxwright.records.formats.hdf5:Hdf5Format",
        "index": "boxwright.records.formats.index:IndexFormat",
        "parquet": "boxwright.records.formats.parquet:ParquetFormat",
        "webdataset": "boxwright.records.formats.webdataset:WebDatasetFormat",
        "coco": "boxwright.records.formats.coco:CocoFormat",
        "yolo": "boxwright.records.formats.yolo:YoloFormat",
    },
)


def make_format(
    name: str,
    labels: Mapping[str, int],
    options: Mapping[str, Any],
    compression: Compression,
    optional_fields: Collection[str],
) -> RecordFormat:
    format = FORMATS[name](labels, options, compression)
    format.optional_fields = optional_fields  # A plug-in's constructor may take no fourth argument.
    return format
