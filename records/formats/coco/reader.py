"""Reads a COCO export back, and notices when its JSON file has changed."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar, cast

import msgspec

from boxwright import storage
from boxwright.annotations.registry import PARSERS
from boxwright.records.formats.coco.entries import Entry
from boxwright.records.image_files import ImageFilesReader
from boxwright.schemas.config import Source
from boxwright.schemas.errors import decoding
from boxwright.schemas.fragments import MoreBoxes
from boxwright.schemas.hashing import fingerprint
from boxwright.schemas.objects import Annotation, Box, Record

T = TypeVar("T")


def annotation_file(split: str) -> str:
    return f"annotations/instances_{split}.json"


def image_digest(categories: str, image: Entry, annotations: Iterable[Entry]) -> str:
    """Returns a digest of all that the file says about an image. `categories` is the fingerprint of that list."""
    return fingerprint(categories, image, list(map(fingerprint, annotations)))


class ParsedSplits:
    """A split's file is parsed once in a process, however many shards and threads ask for it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._parsed: dict[tuple[str, object], Any] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(self), ()

    def get(self, source: Source, parse: Callable[[Source], T]) -> T:
        with self._lock:
            if (key := (source.annotations, parse)) not in self._parsed:
                self._parsed[key] = parse(source)
        return cast(T, self._parsed[key])


class CocoReader(ImageFilesReader):
    def __init__(self, path: str, splits: ParsedSplits) -> None:
        super().__init__(path)
        self._splits = splits
        path = storage.join(self.folder, annotation_file(self.split))
        # We wrote it, so nothing in it may raise the doubts that the parser has about other files.
        self._source = Source("coco", path, self.images, options={"bbox_order": "xywh", "normalized": False})

    def parsed(self, record: Record) -> tuple[str, Sequence[Box]]:
        return self._source.annotations, self._splits.get(self._source, _boxes_by_image).get(record.source_id, [])

    def digests(self, record: Record) -> Mapping[str, str]:
        return {self._source.annotations: self._splits.get(self._source, _digests_by_image).get(record.source_id, "")}


def _boxes_by_image(source: Source) -> dict[int | None, list[Box]]:
    keys: dict[int | None, str | None] = {}
    boxes: defaultdict[str | None, list[Box]] = defaultdict(list)
    for fragment in PARSERS["coco"](source).parse(source.annotations):
        if isinstance(fragment, Annotation):
            keys[fragment.image_id] = fragment.key
        if isinstance(fragment, Annotation | MoreBoxes):
            boxes[fragment.key] += fragment.boxes
    return {image_id: boxes[key] for image_id, key in keys.items()}


class _Document(msgspec.Struct):
    categories: list[Entry]
    images: list[Entry]
    annotations: list[msgspec.Raw]  # Decoded, all the polygons would take many times the file's size.


class _Owner(msgspec.Struct):
    image_id: int


def _digests_by_image(source: Source) -> dict[int, str]:
    def without_id(text: msgspec.Raw) -> Entry:
        return {key: value for key, value in msgspec.json.decode(text).items() if key != "id"}

    data = storage.read(source.annotations)
    with decoding(source.annotations):
        document = msgspec.json.decode(data, type=_Document)
        by_image: defaultdict[int, list[msgspec.Raw]] = defaultdict(list)
        for text in document.annotations:
            by_image[msgspec.json.decode(text, type=_Owner).image_id].append(text)
        categories = fingerprint(document.categories)
        return {
            image["id"]: image_digest(categories, image, map(without_id, by_image[image["id"]]))
            for image in document.images
        }
