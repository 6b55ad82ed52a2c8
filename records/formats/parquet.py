"""Parquet, laid out as the Hugging Face `datasets` library expects an image dataset for detection."""

import json
import threading
import weakref
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from boxwright import storage
from boxwright.records.batches import batching
from boxwright.records.descriptions.croissant import croissant
from boxwright.records.fields import CORNERS, DETAILS, LABEL, RECORD_FIELDS, SHAPES, Field, stored, to_record
from boxwright.records.folder import FormatFolder
from boxwright.records.format import AddRecord, RecordFormat, Shard, ShardReader, WrittenShard, shard_patterns
from boxwright.records.rows import image_name, pixel_boxes, to_row
from boxwright.schemas.errors import decoding
from boxwright.schemas.manifest import SplitCounts
from boxwright.schemas.objects import Record


class ParquetFormat(RecordFormat):
    depends_on_classes = "listed"

    @contextmanager
    def writer(self, folder: FormatFolder, shard: Shard) -> Iterator[AddRecord]:
        schema = self._schema()
        with (
            folder.create(f"data/{shard.stem}.parquet", shard=shard) as file,
            # Nearly all the bytes are compressed already, and in shuffled rows statistics rule nothing out.
            pq.ParquetWriter(file, schema, compression="none", use_dictionary=False, write_statistics=False) as out,
            batching(lambda batch: out.write(pa.Table.from_pylist(list(map(self._cells, batch)), schema))) as add,
        ):
            yield add

    def finish(
        self, folder: FormatFolder, shards: Sequence[WrittenShard], splits: Mapping[str, SplitCounts]
    ) -> dict[str, Any]:
        from boxwright.records.descriptions.card import card, card_header, split_notes  # Reading needs no YAML.

        features, patterns = self._features(), shard_patterns(shards, ".parquet", "data/")
        header = card_header(features, patterns)
        # Arrow and Spark take every file below a folder for Parquet, unless its name starts with _ or a dot.
        folder.write("_README.md", card(header, self.labels, splits).encode())
        folder.write("_croissant.json", croissant(features, patterns, self.labels))
        # A stable dataset's names do not tell `datasets` the splits, and its old shards lack the newest classes.
        # Others do without this file, as it overrides a README.md of the user's.
        if not all(written.shard.count for written in shards):
            folder.write(".huggingface.yaml", header.encode())
        return {"patterns": patterns, "notes": notes} if (notes := [*split_notes(patterns)]) else {"patterns": patterns}

    def reader(self, path: str) -> ShardReader:
        return _Reader(path)

    @cached_property
    def _record_columns(self) -> dict[str, str]:
        """The types, by name. `source_id` is not among them: it goes by Hugging Face's usual name, `image_id`."""
        fields = stored(RECORD_FIELDS, self.optional_fields)
        return {field.name: field.dtype for field in fields if field.name != "source_id"}

    @cached_property
    def _box_fields(self) -> list[Field]:
        """The fields that keep their usual names in `objects`."""
        return [LABEL, *stored((*DETAILS, *SHAPES), self.optional_fields)]

    def _schema(self) -> Any:
        def value(field: Field) -> Any:
            return pa.list_(pa.type_for_alias(field.dtype)) if field.is_list else pa.type_for_alias(field.dtype)

        objects = {
            "bbox": pa.list_(pa.list_(pa.float64(), 4)),  # In float32, x + width would not give back the same corner.
            "category": pa.list_(pa.int64()),
            **{field.name: pa.list_(value(field)) for field in self._box_fields},
        }
        columns = {
            "image": pa.struct({"bytes": pa.binary(), "path": pa.string()}),
            "image_id": pa.int64(),
            **{name: pa.type_for_alias(kind) for name, kind in self._record_columns.items()},
            "objects": pa.struct(objects),
        }
        return pa.schema(columns, metadata={"huggingface": json.dumps({"info": {"features": self._features()}})})

    def _features(self) -> dict[str, Any]:
        def value(kind: str) -> dict[str, Any]:
            return {"_type": "Value", "dtype": kind}

        def sequence(feature: dict[str, Any]) -> dict[str, Any]:
            return {"_type": "Sequence", "feature": feature}  # Before version 4, `datasets` knows no "List".

        return {
            "image": {"_type": "Image"},
            "image_id": value("int64"),
            **{name: value(kind) for name, kind in self._record_columns.items()},
            "objects": {
                "bbox": sequence(sequence(value("float64")) | {"length": 4}),
                "category": sequence({"_type": "ClassLabel", "names": list(self.class_indices)}),
                **{
                    field.name: sequence(sequence(value(field.dtype)) if field.is_list else value(field.dtype))
                    for field in self._box_fields
                },
            },
        }

    def _cells(self, record: Record) -> dict[str, Any]:
        row = to_row(record, self)
        return {
            "image": {"bytes": record.image, "path": image_name(record)},
            "image_id": record.source_id,
            **{name: row[name] for name in self._record_columns},
            "objects": {
                "bbox": pixel_boxes(record),
                "category": row["class_index"],
                **{field.name: row[field.name] for field in self._box_fields},
            },
        }


class _Reader(ShardReader):
    def __init__(self, path: str) -> None:
        self._path, self._lock = path, threading.Lock()
        stream = storage.open(path)
        weakref.finalize(self, stream.close)
        with decoding(path):
            self._file = pq.ParquetFile(stream, pre_buffer=False)
            features = json.loads(self._file.schema_arrow.metadata[b"huggingface"])["info"]["features"]
            self._classes = features["objects"]["category"]["feature"]["names"]
            groups = map(self._file.metadata.row_group, range(self._file.num_row_groups))
            self._starts = [0, *accumulate(group.num_rows for group in groups)]

    def count(self) -> int:
        return self._starts[-1]

    def read(self, index: int) -> Record:
        return self._rest_of_group(index, most=1)[0]

    def scan(self, start: int = 0) -> Iterator[Record]:
        while start < self.count():
            records = self._rest_of_group(start)
            yield from records
            start += len(records)

    def _rest_of_group(self, index: int, most: int | None = None) -> list[Record]:
        group = bisect_right(self._starts, index) - 1
        with decoding(self._path):
            with self._lock:
                table = self._file.read_row_group(group, use_threads=False)  # Arrow's threads do not survive a fork.
            if len(table) != self._starts[group + 1] - self._starts[group]:
                raise ValueError("rows are missing")
            return list(map(self._record, table.slice(index - self._starts[group], most).to_pylist()))

    def _record(self, cells: dict[str, Any]) -> Record:
        image, objects = cells.pop("image")["bytes"], cells.pop("objects")
        pixels = np.array(objects.pop("bbox")).reshape(-1, 4)
        pixels[:, 2:] += pixels[:, :2]
        corners = (pixels / ((cells["width"], cells["height"]) * 2)).astype(np.float32).T.tolist()
        objects |= zip((field.name for field in CORNERS), corners, strict=True)
        objects["class_name"] = [self._classes[index] for index in objects["category"]]
        return to_record(cells | objects | {"source_id": cells["image_id"]}, image)
