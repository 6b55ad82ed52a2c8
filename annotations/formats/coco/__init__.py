"""Streams COCO's detection JSON, as COCO, LVIS, CVAT, Roboflow and Label Studio write it."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from itertools import chain
from typing import Any, ClassVar

import msgspec

from boxwright import storage
from boxwright.annotations.base import TextParser, refuse_if_unreadable
from boxwright.annotations.foreign import foreign_kind
from boxwright.annotations.formats.coco.entries import ENTRIES, EntryReader
from boxwright.annotations.formats.coco.keypoints_file import (
    KeypointsFile,
    instances_file_beside,
    keypoints_file_beside,
)
from boxwright.annotations.formats.coco.shapes import ShapeReader
from boxwright.annotations.formats.coco.source_info import Licenses, licenses_in
from boxwright.annotations.formats.coco.survey import BoxSurvey
from boxwright.annotations.formats.coco.values import id_of
from boxwright.annotations.json_stream import JsonStream, decode_document, with_plain_keys
from boxwright.annotations.listing import annotation_files
from boxwright.annotations.naming import split_in
from boxwright.annotations.orders import ORDER_OPTION
from boxwright.annotations.text import HEAD_BYTES, UnreadableError, decode_head, read_blocks, read_head
from boxwright.annotations.values import text_of
from boxwright.schemas.config import Source
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.fragments import Fragment, HasShapes, StrayFault
from boxwright.schemas.objects import Annotation
from boxwright.schemas.source_info import SourceInfo
from boxwright.schemas.splits import TEST
from boxwright.schemas.text import quoted

_TAIL_BYTES = 2 << 20  # Room for LVIS's 1,203 categories.
_HUGGING_FACE_TYPE = re.compile(r'"_type"\s*:\s*"(?:Value|Image|ClassLabel)"')
_SECTION = re.compile(r'"(?:images|annotations|licenses)"\s*:\s*\[|"image_id"\s*:', re.IGNORECASE)
_SIDE_FILE = re.compile(
    r"(?:captions|(?:person_)?keypoints|panoptic|stuff|image_info)[-_.]|(?:.*_)?(?:results|predictions)\.",
    re.IGNORECASE,
)
_SUBSET_FILE = re.compile(r"(.*)/annotations/instances_([^/]+)\.json")
_NO_ANNOTATIONS = re.compile(rb'"annotations"\s*:\s*\[\s*\]')
_OWN_INFO = re.compile(r'"info"\s*:\s*\{[^{}]*"generator"\s*:\s*"boxwright"')
_UNLABELLED = Fault(Code.SPLIT_UNLABELLED, "The file of the split 'test' has no annotations at all.")
_IMAGES = msgspec.json.Decoder(list[Any])


class CocoParser(TextParser):
    suffixes = (".json",)
    options: ClassVar[Mapping[str, Any]] = {
        **TextParser.options,
        "bbox_order": ORDER_OPTION,
        "normalized": {"type": "boolean"},
        "crowd": {"type": "boolean"},
    }

    @classmethod
    def recognises(cls, path: str, head: bytes) -> bool:
        text = decode_head(head)
        if _HUGGING_FACE_TYPE.search(text):  # A dataset_info.json names columns as COCO names keys.
            return False
        # A short file with categories alone is Label Studio's note beside YOLO labels.
        alike = _SECTION.search(text) is not None or (len(head) == HEAD_BYTES and '"categories"' in text)
        return alike and ('"category_id"' in text or '"file_name"' in text or foreign_kind(path, head) is None)

    @classmethod
    def is_side_file(cls, name: str) -> bool:
        return _SIDE_FILE.match(name) is not None

    @classmethod
    def images_folder(cls, annotations: str, options: Mapping[str, Any]) -> str | None:
        """Returns CVAT's folder for a subset of any name. Those of the usual splits are left to the search."""
        match = _SUBSET_FILE.fullmatch(annotations)
        folder = f"{match[1]}/images/{match[2]}" if match and not split_in(match[2]) else None
        return folder if folder and storage.is_folder(folder) else None

    @classmethod
    def reads_shapes_from(cls, source: Source, path: str) -> bool:
        instances = instances_file_beside(path) if "keypoints" in source.include else None
        return instances is not None and instances in annotation_files(source.annotations, cls.suffixes)

    def parse(self, path: str) -> Iterator[Fragment]:
        beside = None
        if keypoints_path := keypoints_file_beside(path):
            yield HasShapes(("keypoints",))
            if "keypoints" in self.source.include:
                beside = KeypointsFile(keypoints_path, self.encoding, self.boxes.decimal)
        with refuse_if_unreadable(path):
            yield from self._read(path, beside)
        if beside:
            yield from beside.summary(storage.name(path))

    def _read(self, path: str, beside: KeypointsFile | None) -> Iterator[Fragment]:
        stream = JsonStream(read_blocks(path, self.encoding))
        if stream.peek() == "[":
            raise UnreadableError(
                "It is a list, as a model's COCO results are, and names no images or categories.",
                "Give the dataset's own file, an object with `images`, `annotations` and `categories`.",
            )
        scope = "" if path == self.source.annotations else f"{self.relative(path)}:"
        objects: EntryReader | None = None
        survey = BoxSurvey(self.source.options)
        missing = {"images", "annotations"}
        unlabelled = _UNLABELLED if self._is_unlabelled_test_set(path) else None
        listed: list[Any] | None = None  # The licences, once the stream has passed them.
        licenses = cache(lambda: licenses_in(self._list_ahead(path, "licenses") if listed is None else listed))

        def reader(categories: list[Any]) -> EntryReader:
            shapes = ShapeReader(self.source, categories, beside, cache(partial(_is_own_export, path)))
            return EntryReader(categories, self.source, shapes, survey, scope)

        for key in stream.members():
            section = key.strip().lower() if stream.peek() == "[" else ""
            missing.discard(section)
            if section == "images":
                for image in chain.from_iterable(stream.batches(_IMAGES)):
                    yield (entry := self._image(with_plain_keys(image), scope, unlabelled, licenses))
                    if isinstance(entry, Annotation) and entry.size:
                        survey.add_size(*entry.size)
            elif section == "annotations":
                objects = objects or reader(self._list_ahead(path, "categories"))
                for batch in stream.batches(ENTRIES):
                    yield from objects.read(batch)
            elif section == "categories" and objects is None:
                objects = reader(stream.value())
            elif section == "licenses":
                listed = stream.value()
            else:
                stream.skip()
        stream.expect_end()
        if missing or objects is None:
            raise UnreadableError(
                f"It has no `{min(missing)}` list.", "Give a COCO detection file, such as instances_train.json."
            )
        yield from survey.conclude()
        yield from objects.summary()
        yield SourceInfo(tuple(licenses_in(listed or []).values()), objects.supercategories())

    def _is_unlabelled_test_set(self, path: str) -> bool:
        """Competitions list the test images, and keep their labels back."""
        if self.source.split != TEST or not (entry := storage.stat(path)):
            return False
        ends = read_head(path) + storage.read(path, max(0, entry.size - _TAIL_BYTES))
        return _NO_ANNOTATIONS.search(ends) is not None and b'"image_id"' not in ends

    def _image(
        self, image: dict[str, Any], scope: str, usual_fault: Fault | None, licenses: Callable[[], Licenses]
    ) -> Annotation | StrayFault:
        name = text_of(image.get("file_name")) or text_of(image.get("filename")) or text_of(image.get("coco_url"))
        written = id_of(image.get("id"))
        if written == "":
            fault = Fault(Code.ANNOTATION_UNREADABLE, "An entry of `images` has no id.")
            return Annotation(name, fault=fault) if name else StrayFault(fault)
        nameless = None if name else Fault(Code.ANNOTATION_UNREADABLE, f"Image {quoted(written)} has no file_name.")
        return Annotation(
            name=name or str(written),
            size=self.boxes.size(image.get("width"), image.get("height")),
            key=f"{scope}{written}",
            image_id=written if isinstance(written, int) else None,
            fault=nameless or usual_fault,
            path=text_of(image["path"]) if "path" in image else "",
            license=licenses().get(id_of(image["license"])) if image.get("license") is not None else None,
        )

    def _list_ahead(self, path: str, section: str) -> list[Any]:
        """Returns a list that comes after the entries that refer to it, as the categories of COCO's own files do."""
        if self.encoding is None and (entry := storage.stat(path)):
            tail = storage.read(path, max(0, entry.size - _TAIL_BYTES))
            # Only from a key of the outermost object is the rest of the file a whole document.
            with suppress(UnreadableError, ValueError):
                found = decode_document("{" + tail[tail.rindex(f'"{section}"'.encode()) :].decode())[section]
                return found if isinstance(found, list) else []
        stream = JsonStream(read_blocks(path, self.encoding))
        for key in stream.members():
            if key.strip().lower() == section and stream.peek() == "[":
                return list(stream.value())
            stream.skip()
        return []


def _is_own_export(path: str) -> bool:
    """Looks for our `info` at both ends, since a script that saves the file again may move it."""
    entry = storage.stat(path)
    tail = storage.read(path, max(0, entry.size - _TAIL_BYTES)) if entry else b""
    return _OWN_INFO.search(decode_head(read_head(path)) + tail.decode("latin-1")) is not None
