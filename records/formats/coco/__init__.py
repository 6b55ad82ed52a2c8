"""COCO: a JSON file and a folder of images for each split. Image ids are the records' source ids."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from itertools import count
from typing import Any, BinaryIO, ClassVar

import msgspec

from boxwright import storage
from boxwright.records.fields import Row
from boxwright.records.file_names import FILE_NAMES_OPTION
from boxwright.records.folder import FormatFolder
from boxwright.records.format import AddRecord, RecordFormat, Shard, ShardReader, WrittenShard
from boxwright.records.formats.coco import entries
from boxwright.records.formats.coco.layout import LAYOUT_OPTION, ROBOFLOW, annotation_file, images_folder
from boxwright.records.formats.coco.reader import CocoReader, ParsedSplits, by_id, image_digest
from boxwright.records.formats.coco.source_info import numbered, with_supercategories
from boxwright.records.image_files import ROW_DECODER, Companions, announce, image_path, writing_images
from boxwright.records.rows import RowLines
from boxwright.schemas.manifest import SplitCounts
from boxwright.schemas.objects import Record
from boxwright.schemas.remedies import setting
from boxwright.schemas.splits import TRAIN, VAL, folds_among


class CocoFormat(RecordFormat):
    version = 2
    file_per_image = True
    depends_on_classes = "used"
    options_schema: ClassVar[Mapping[str, Any]] = FILE_NAMES_OPTION | LAYOUT_OPTION

    def writer(self, folder: FormatFolder, shard: Shard) -> AbstractContextManager[AddRecord]:
        categories, images = by_id(entries.categories(self)), images_folder(shard.split, self._layout)

        def annotate(record: Record, path: str) -> Companions:
            digests = []
            if self.shapes.include:
                digests.append(image_digest(categories, entries.image(record, path), entries.annotations(record, self)))
            return Companions({}, digests, license=record.origin.license if record.origin else None)

        announce(self, folder, shard, (f"{images}/{name}" for name in folder.export_names))
        return writing_images(self, folder, shard, images, annotate)

    def finish(
        self, folder: FormatFolder, shards: Sequence[WrittenShard], splits: Mapping[str, SplitCounts]
    ) -> dict[str, Any]:
        row_files: defaultdict[str, list[str]] = defaultdict(list)
        for written in shards:
            row_files[written.shard.split] += (entry.path for entry in written.files if entry.records)
        images = {split: images_folder(split, self._layout) for split in row_files}
        for split, paths in row_files.items():
            with folder.create(annotation_file(images[split])) as file:
                self._write_json(file, split, [storage.join(folder.build, path) for path in paths])
        details = {"patterns": {split: annotation_file(path) for split, path in images.items()}, "images": images}
        # A build that has this dataset as its source reads these from here.
        others = {"layout": self._layout, "notes": list(self._notes(images)), **msgspec.to_builtins(self.source_info)}
        return details | {key: value for key, value in others.items() if value}

    def reader(self, path: str) -> ShardReader:
        return CocoReader(path, self._parsed_splits)

    @property
    def _layout(self) -> str | None:
        return self.options.get("layout")

    @cached_property
    def _parsed_splits(self) -> ParsedSplits:
        return ParsedSplits()

    def _notes(self, splits: Mapping[str, str]) -> Iterator[str]:
        if self._layout == ROBOFLOW and (missing := [split for split in (TRAIN, VAL) if split not in splits]):
            remedy = f" Split the undeclared images with {setting('splits.ratios', {TRAIN: 0.8, VAL: 0.2})}"
            problem = f"RF-DETR will refuse the coco folder, which has no {' and no '.join(missing)} split."
            yield problem if folds_among(splits) else problem + remedy

    def _write_json(self, file: BinaryIO, split: str, row_files: list[str]) -> None:
        """Streams the rows twice, and never holds more than a shard's."""

        def rows() -> Iterator[tuple[Row, Record]]:
            for path in row_files:
                yield from RowLines(path, ROW_DECODER)

        def image(row: Row, record: Record) -> entries.Entry:
            entry = entries.image(record, image_path(row, record, split))
            return entry | {"license": licenses[row["license"]].id} if row.get("license") in licenses else entry

        licenses = numbered(self.source_info.licenses)
        ids = count(1)  # pycocotools takes 0 for "not matched".
        lists = {
            "licenses": msgspec.to_builtins(sorted(set(licenses.values()))),
            "categories": with_supercategories(
                entries.categories(self), self.source_info.supercategories, for_rf_detr=self._layout == ROBOFLOW
            ),
            "images": (image(*pair) for pair in rows()),
            "annotations": (
                {"id": next(ids), **entry} for _, record in rows() for entry in entries.annotations(record, self)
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
