"""COCO: a JSON file and a folder of images for each split. Image ids are the records' source ids."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from itertools import count
from typing import Any, BinaryIO

from boxwright import storage
from boxwright.records.folder import FormatFolder
from boxwright.records.format import AddRecord, RecordFormat, Shard, ShardReader, WrittenShard
from boxwright.records.formats.coco import entries
from boxwright.records.formats.coco.reader import CocoReader, ParsedSplits, annotation_file, image_digest
from boxwright.records.image_files import Annotated, writing_images
from boxwright.records.rows import RowLines
from boxwright.schemas.hashing import fingerprint
from boxwright.schemas.manifest import SplitCounts
from boxwright.schemas.objects import Record


class CocoFormat(RecordFormat):
    file_per_image = True

    def writer(self, folder: FormatFolder, shard: Shard) -> AbstractContextManager[AddRecord]:
        categories = fingerprint(entries.categories(self))

        def annotate(record: Record) -> Annotated:
            if not self.shapes.include:
                return Annotated({}, [])
            return Annotated({}, [image_digest(categories, entries.image(record), entries.annotations(record, self))])

        return writing_images(self, folder, shard, annotate)

    def finish(
        self, folder: FormatFolder, shards: Sequence[WrittenShard], splits: Mapping[str, SplitCounts]
    ) -> dict[str, Any]:
        row_files: defaultdict[str, list[str]] = defaultdict(list)
        for written in shards:
            row_files[written.shard.split] += (entry.path for entry in written.files if entry.records)
        for split, paths in row_files.items():
            with folder.create(annotation_file(split)) as file:
                self._write_json(file, [storage.join(folder.build, path) for path in paths])
        return {
            "patterns": {split: annotation_file(split) for split in row_files},
            "images": {split: f"images/{split}" for split in row_files},
        }

    def reader(self, path: str) -> ShardReader:
        return CocoReader(path, self._parsed_splits)

    @cached_property
    def _parsed_splits(self) -> ParsedSplits:
        return ParsedSplits()

    def _write_json(self, file: BinaryIO, row_files: list[str]) -> None:
        """Streams the rows twice, and never holds more than a shard's."""

        def records() -> Iterator[Record]:
            for path in row_files:
                yield from RowLines(path)

        ids = count(1)  # pycocotools takes 0 for "not matched".
        lists = {
            "licenses": (),
            "categories": entries.categories(self),
            "images": map(entries.image, records()),
            "annotations": (
                {"id": next(ids), **entry} for each in records() for entry in entries.annotations(each, self)
            ),
        }
        # pycocotools cannot load results without `info`. It also tells our parser whose keys these are.
        file.write(b'{"info": {"generator": "boxwright"}' if self.shapes.include else b'{"info": {}')
        for key, listed in lists.items():
            file.write(f',\n"{key}": ['.encode())
            for position, entry in enumerate(listed):
                # ASCII, because pycocotools opens the file in the locale's encoding.
                file.write(f"{',' if position else ''}\n{json.dumps(entry)}".encode())
            file.write(b"\n]")
        file.write(b"}\n")
