"""YOLO, as Ultralytics reads it: images/ and labels/ with a folder for each split, and data.yaml."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

import yaml

from boxwright import storage
from boxwright.annotations.parser import Parser
from boxwright.annotations.registry import PARSERS
from boxwright.records.folder import FormatFolder
from boxwright.records.format import AddRecord, RecordFormat, Shard, ShardReader, WrittenShard
from boxwright.records.image_files import ImageFilesReader, writing_images
from boxwright.records.rows import file_stem
from boxwright.schemas.config import Source
from boxwright.schemas.manifest import SplitCounts
from boxwright.schemas.objects import Annotation, Box, CheckedBox, Record
from boxwright.schemas.remedies import setting
from boxwright.schemas.text import quoted, some

_DATA_FILE = "data.yaml"
# Any other name could be a key with a meaning of its own: Ultralytics runs the value of `download`.
_SPLITS_IN_DATA_FILE = ("train", "val", "test")


class YoloFormat(RecordFormat):
    file_per_image = True

    @classmethod
    def notes(cls, splits: Collection[str]) -> Iterator[str]:
        if missing := [split for split in ("train", "val") if split not in splits]:
            remedy = f" Split the undeclared images with {setting('splits.ratios', {'train': 0.8, 'val': 0.2})}"
            yield f"Ultralytics will refuse the yolo folder, which has no {' and no '.join(missing)} split.{remedy}"
        if others := [quoted(split) for split in sorted(splits) if split not in _SPLITS_IN_DATA_FILE]:
            yield f"data.yaml leaves out {some(others)}, because Ultralytics knows only train, val and test."

    def writer(self, folder: FormatFolder, shard: Shard) -> AbstractContextManager[AddRecord]:
        def label_files(record: Record) -> dict[str, bytes]:
            lines = (_label_line(box, self.class_indices[box.label]) for box in record.boxes)
            return {_label_file(shard.split, record): b"".join(lines)}

        return writing_images(self, folder, shard, label_files)

    def finish(
        self, folder: FormatFolder, shards: Sequence[WrittenShard], splits: Mapping[str, SplitCounts]
    ) -> dict[str, Any]:
        images = {written.shard.split: f"images/{written.shard.split}" for written in shards}
        # With no `path` key, the folders start at this file, so the dataset can be moved.
        listed = [split for split in _SPLITS_IN_DATA_FILE if split in images]
        lines = [f"{split}: {images[split]}\n" for split in listed]
        lines.append("names:\n" if self.labels else "names: {}\n")
        lines += (f"  {index}: {_quoted_line(name)}" for name, index in self.class_indices.items())
        folder.write(_DATA_FILE, "".join(lines).encode())
        return {"patterns": images | dict.fromkeys(listed, _DATA_FILE)}

    def reader(self, path: str) -> ShardReader:
        return _Reader(path)


class _Reader(ImageFilesReader):
    @cached_property
    def _parser(self) -> Parser:
        data_file, labels = storage.join(self.folder, _DATA_FILE), storage.join(self.folder, "labels", self.split)
        storage.open(data_file).close()  # The parser would blame a config for its absence.
        return PARSERS["yolo"](Source("yolo", labels, self.images, self.split, options={"names": data_file}))

    def parsed(self, record: Record) -> tuple[str, Sequence[Box]]:
        path = storage.join(self.folder, _label_file(self.split, record))
        annotations = (fragment for fragment in self._parser.parse(path) if isinstance(fragment, Annotation))
        return path, [box for annotation in annotations for box in annotation.boxes]


def _quoted_line(name: str) -> str:
    """Returns the name in double quotes, the only form that every YAML reader takes in the same way."""
    return yaml.safe_dump(name, default_style='"', allow_unicode=True, width=math.inf)


def _label_file(split: str, record: Record) -> str:
    return f"labels/{split}/{file_stem(record)}.txt"


def _label_line(box: CheckedBox, class_index: int) -> bytes:
    centre = (box.xmin + box.xmax) / 2, (box.ymin + box.ymax) / 2
    return b"%d %.7g %.7g %.7g %.7g\n" % (class_index, *centre, box.xmax - box.xmin, box.ymax - box.ymin)
