"""Reads a COCO export back, and notices when its JSON file has changed."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar, cast

import msgspec

from boxwright import storage
from boxwright.annotations.registry import PARSERS
from boxwright.records.formats.coco.entries import Entry
from boxwright.records.formats.coco.layout import annotation_file
from boxwright.records.image_files import ImageFilesReader
from boxwright.schemas.config import Source
from boxwright.schemas.errors import decoding
from boxwright.schemas.fragments import MoreBoxes
from boxwright.schemas.hashing import fingerprint
from boxwright.schemas.objects import Annotation, Box, Record

T = TypeVar("T")


def by_id(categories: Iterable[Entry]) -> dict[int, str]:
    return {entry["id"]: fingerprint(entry) for entry in categories}


def image_digest(categories: Mapping[int, str], image: Entry, annotations: Iterable[Entry]) -> str:
    """Returns a digest of what the file says about an image and its classes. `by_id` gives the `categories`.

    Licences and supercategories are no part of it: they are added when all shards are written.
    """
    return fingerprint(
        image, [fingerprint(entry, categories.get(entry.get("category_id", 0))) for entry in annotations]
    )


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

    def parsed(self, record: Record, image: str) -> tuple[str, Sequence[Box]]:
        source = self._source(storage.parent(image))
        return source.annotations, self._splits.get(source, _boxes_by_image).get(record.source_id, [])

    def digests(self, record: Record, image: str) -> Mapping[str, str]:
        source = self._source(storage.parent(image))
        return {source.annotations: self._splits.get(source, _digests_by_image).get(record.source_id, "")}

    def _source(self, images: str) -> Source:
        path, folder = storage.join(self.folder, annotation_file(images)), storage.join(self.folder, images)
        # We wrote it, so nothing in it may raise the doubts that the parser has about other files.
        return Source("coco", path, folder, options={"bbox_order": "xywh", "normalized": False})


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
        return _without("id", msgspec.json.decode(text))

    data = storage.read(source.annotations)
    with decoding(source.annotations):
        document = msgspec.json.decode(data, type=_Document)
        by_image: defaultdict[int, list[msgspec.Raw]] = defaultdict(list)
        for text in document.annotations:
            by_image[msgspec.json.decode(text, type=_Owner).image_id].append(text)
        categories = by_id(_without("supercategory", entry) for entry in document.categories)
        return {
            image["id"]: image_digest(categories, _without("license", image), map(without_id, by_image[image["id"]]))
            for image in document.images
        }


def _without(unwanted: str, entry: Entry) -> Entry:
    return {key: value for key, value in entry.items() if key != unwanted}
