"""Reads a YOLO export back, and notices when a label file or data.yaml has changed."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from boxwright import storage
from boxwright.annotations.parser import Parser
from boxwright.annotations.registry import PARSERS
from boxwright.records.formats.yolo.data_file import DATA_FILE, meaning_digest
from boxwright.records.image_files import ImageFilesReader
from boxwright.records.rows import file_stem
from boxwright.schemas.config import Source
from boxwright.schemas.errors import decoding
from boxwright.schemas.hashing import fingerprint
from boxwright.schemas.objects import Annotation, Box, Record


def label_file(split: str, record: Record) -> str:
    return f"labels/{split}/{file_stem(record)}.txt"


def label_digest(data: bytes) -> str:
    return fingerprint(data.splitlines())  # Git may change the line endings.


class YoloReader(ImageFilesReader):
    def parsed(self, record: Record) -> tuple[str, Sequence[Box]]:
        path = storage.join(self.folder, label_file(self.split, record))
        annotations = (fragment for fragment in self._parser.parse(path) if isinstance(fragment, Annotation))
        return path, [box for annotation in annotations for box in annotation.boxes]

    def digests(self, record: Record) -> Mapping[str, str]:
        path = storage.join(self.folder, label_file(self.split, record))
        return {self._data_file: self._data_digest, path: label_digest(storage.read(path))}

    @cached_property
    def _data_file(self) -> str:
        return storage.join(self.folder, DATA_FILE)

    @cached_property
    def _data_digest(self) -> str:
        data = storage.read(self._data_file)
        with decoding(self._data_file):
            return meaning_digest(data)

    @cached_property
    def _parser(self) -> Parser:
        labels = storage.join(self.folder, "labels", self.split)
        storage.open(self._data_file).close()  # The parser would blame a config for its absence.
        return PARSERS["yolo"](Source("yolo", labels, self.images, self.split, options={"names": self._data_file}))
