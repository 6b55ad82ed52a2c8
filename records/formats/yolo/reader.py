"""Reads a YOLO export back, and notices when a label file or data.yaml has changed."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from boxwright import storage
from boxwright.annotations.parser import Parser
from boxwright.annotations.registry import PARSERS
from boxwright.records.formats.yolo.data_file import DATA_FILE, meaning_digest, meanings
from boxwright.records.image_files import ImageFilesReader, usual_folder
from boxwright.schemas.config import Source
from boxwright.schemas.errors import decoding
from boxwright.schemas.hashing import fingerprint
from boxwright.schemas.objects import Annotation, Box, Record


def label_file(image: str) -> str:
    return f"labels/{image.removeprefix('images/').rpartition('.')[0]}.txt"


def label_digest(data: bytes) -> str:
    return fingerprint(data.splitlines())  # Git may change the line endings.


class YoloReader(ImageFilesReader):
    def parsed(self, record: Record, image: str) -> tuple[str, Sequence[Box]]:
        path = storage.join(self.folder, label_file(image))
        annotations = (fragment for fragment in self._parser.parse(path) if isinstance(fragment, Annotation))
        return path, [box for annotation in annotations for box in annotation.boxes]

    def digests(self, record: Record, image: str) -> Mapping[str, str]:
        path = storage.join(self.folder, label_file(image))
        return {self._data_file: meaning_digest(self._meanings, record), path: label_digest(storage.read(path))}

    @cached_property
    def _data_file(self) -> str:
        return storage.join(self.folder, DATA_FILE)

    @cached_property
    def _meanings(self) -> dict[str, str]:
        data = storage.read(self._data_file)
        with decoding(self._data_file):
            return meanings(data)

    @cached_property
    def _parser(self) -> Parser:
        labels = storage.join(self.folder, "labels", self.split)
        images = storage.join(self.folder, usual_folder(self.split))
        storage.open(self._data_file).close()  # The parser would blame a config for its absence.
        return PARSERS["yolo"](Source("yolo", labels, images, self.split, options={"names": self._data_file}))
