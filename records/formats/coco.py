"""COCO: a JSON file and a folder of images for each split. Image ids are the records' source ids."""

import json
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from itertools import count
from typing import Any, BinaryIO

from boxwright import storage
from boxwright.annotations.registry import PARSERS
from boxwright.records.folder import FormatFolder
from boxwright.records.format import AddRecord, RecordFormat, Shard, ShardReader, WrittenShard
from boxwright.records.image_files import ImageFilesReader, writing_images
from boxwright.records.rows import RowLines, image_name, pixel_boxes
from boxwright.schemas.config import Source
from boxwright.schemas.fragments import MoreBoxes
from boxwright.schemas.manifest import SplitCounts
from boxwright.schemas.objects import Annotation, Box, Record

_DECIMALS = 3  # Of a pixel: enough to hide float32's error, so that a corner annotated as 20 is 20 again.


class CocoFormat(RecordFormat):
    file_per_image = True

    def writer(self, folder: FormatFolder, shard: Shard) -> AbstractContextManager[AddRecord]:
        return writing_images(self, folder, shard)

    def finish(
        self, folder: FormatFolder, shards: Sequence[WrittenShard], splits: Mapping[str, SplitCounts]
    ) -> dict[str, Any]:
        row_files: defaultdict[str, list[str]] = defaultdict(list)
        for written in shards:
            row_files[written.shard.split] += (entry.path for entry in written.files if entry.records)
        for split, paths in row_files.items():
            with folder.create(_annotation_file(split)) as file:
                self._write_json(file, [storage.join(folder.build, path) for path in paths])
        return {
            "patterns": {split: _annotation_file(split) for split in row_files},
            "images": {split: f"images/{split}" for split in row_files},
        }

    def reader(self, path: str) -> ShardReader:
        return _Reader(path, self._parsed_splits)

    @cached_property
    def _parsed_splits(self) -> "_ParsedSplits":
        return _ParsedSplits()

    def _write_json(self, file: BinaryIO, row_files: list[str]) -> None:
        """Streams the rows twice, and never holds more than a shard's."""

        def records() -> Iterator[Record]:
            for path in row_files:
                yield from RowLines(path)

        ids = count(1)  # pycocotools takes 0 for "not matched".
        lists = {
            "licenses": (),
            "categories": ({"id": self.labels[name], "name": name} for name in self.class_indices),
            "images": map(_image, records()),
            "annotations": (
                {"id": next(ids), **entry} for each in records() for entry in _annotations(each, self.labels)
            ),
        }
        file.write(b'{"info": {}')  # pycocotools cannot load results without it.
        for key, entries in lists.items():
            file.write(f',\n"{key}": ['.encode())
            for position, entry in enumerate(entries):
                # ASCII, because pycocotools opens the file in the locale's encoding.
                file.write(f"{',' if position else ''}\n{json.dumps(entry)}".encode())
            file.write(b"\n]")
        file.write(b"}\n")


def _annotation_file(split: str) -> str:
    return f"annotations/instances_{split}.json"


def _image(record: Record) -> dict[str, Any]:
    entry = {"id": record.source_id, "file_name": image_name(record), "width": record.width, "height": record.height}
    return entry | {"source": record.source, "original": record.filename}


def _annotations(record: Record, labels: Mapping[str, int]) -> Iterator[dict[str, Any]]:
    for box, pixels in zip(record.boxes, pixel_boxes(record), strict=True):
        x, y, width, height = (round(value, _DECIMALS) for value in pixels)
        yield {
            "image_id": record.source_id,
            "category_id": labels[box.label],
            "bbox": [x, y, width or pixels[2], height or pixels[3]],  # Rounding must not take a sliver's area.
            "area": round(box.area, _DECIMALS) or box.area,
            "iscrowd": int(box.crowd),
        }


class _ParsedSplits:
    """A split's file is parsed once in a process, however many shards and threads ask for it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._boxes: dict[str, dict[int | None, list[Box]]] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(self), ()

    def boxes(self, source: Source, image_id: int) -> list[Box]:
        with self._lock:
            if source.annotations not in self._boxes:
                self._boxes[source.annotations] = _boxes_by_image(source)
        return self._boxes[source.annotations].get(image_id, [])


def _boxes_by_image(source: Source) -> dict[int | None, list[Box]]:
    keys: dict[int | None, str | None] = {}
    boxes: defaultdict[str | None, list[Box]] = defaultdict(list)
    for fragment in PARSERS["coco"](source).parse(source.annotations):
        if isinstance(fragment, Annotation):
            keys[fragment.image_id] = fragment.key
        if isinstance(fragment, Annotation | MoreBoxes):
            boxes[fragment.key] += fragment.boxes
    return {image_id: boxes[key] for image_id, key in keys.items()}


class _Reader(ImageFilesReader):
    def __init__(self, path: str, splits: _ParsedSplits) -> None:
        super().__init__(path)
        self._splits = splits
        path = storage.join(self.folder, _annotation_file(self.split))
        # We wrote it, so nothing in it may raise the doubts that the parser has about other files.
        self._source = Source("coco", path, self.images, options={"bbox_order": "xywh", "normalized": False})

    def parsed(self, record: Record) -> tuple[str, Sequence[Box]]:
        return self._source.annotations, self._splits.boxes(self._source, record.source_id)
