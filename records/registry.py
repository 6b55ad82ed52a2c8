"""The record formats, by name."""

from boxwright.records.format import RecordFormat
from boxwright.schemas.registry import Registry

FORMATS: Registry[RecordFormat] = Registry(
    "record format",
    "boxwright.formats",
    {
        "tfrecord": "boxwright.records.tfrecord:TFRecordFormat",
        "ofrecord": "boxwright.records.ofrecord:OFRecordFormat",
        "lance": "boxwright.records.lance:LanceFormat",
        "hdf5": "boxwright.records.hdf5:Hdf5Format",
        "index": "boxwright.records.index:IndexFormat",
        "parquet": "boxwright.records.parquet:ParquetFormat",
        "webdataset": "boxwright.records.webdataset:WebDatasetFormat",
        "coco": "boxwright.records.coco:CocoFormat",
        "yolo": "boxwright.records.yolo:YoloFormat",
    },
)
