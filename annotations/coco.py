"""COCO's detection JSON, as COCO, LVIS, CVAT, Roboflow and Label Studio write it. The file is never held whole."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from boxwright.annotations.base import TextParser, refusing
from boxwright.annotations.boxes import BOXES_ONLY, BoxReader, Place, faulty, look_like_fractions, shapeless
from boxwright.annotations.json_stream import JsonStream, decode_document, with_plain_keys
from boxwright.annotations.text import UnreadableError, glimpse, read_blocks
from boxwright.annotations.values import finite_or_none, integer_of, is_set, label_of, text_of
from boxwright.schemas import storage
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.fragments import ClassIds, Fragment, MoreBoxes, StrayFault
from boxwright.schemas.objects import Annotation, Box
from boxwright.schemas.text import quoted

_TAIL_BYTES = 2 << 20  # Room for LVIS's 1,203 categories.
_LARGEST_CLASS_ID = 2**31 - 2
_SECTION = re.compile(r'"(?:images|annotations|categories|licenses)"\s*:\s*\[|"image_id"\s*:', re.IGNORECASE)
_OTHER_TASK = re.compile(r"(?:captions|person_keypoints|panoptic|stuff|image_info)_", re.IGNORECASE)
_FILLED = re.compile(rb'[\[\s]*[-\d{"]')


class _Image(Struct, gc=False):
    id: Any
    file_name: Any = None
    filename: Any = None
    coco_url: Any = None
    width: Any = None
    height: Any = None


class _Object(Struct, gc=False):
    image_id: Any
    category_id: Any
    id: Any = None
    bbox: Any = None
    area: Any = None
    iscrowd: Any = 0
    attributes: Any = None
    # Most of a file's bytes, and seldom needed: they stay undecoded.
    segmentation: Raw = Raw()
    keypoints: Raw = Raw()


_Entry = TypeVar("_Entry", _Image, _Object)


class CocoParser(TextParser):
    suffixes = (".json",)

    @classmethod
    def recognises(cls, path: str, head: bytes) -> bool:
        return _SECTION.search(glimpse(head)) is not None

    @classmethod
    def is_side_file(cls, name: str) -> bool:
        return _OTHER_TASK.match(name) is not None

    def parse(self, path: str) -> Iterator[Fragment]:
        with refusing(path):
            yield from self._read(path)

    def _read(self, path: str) -> Iterator[Fragment]:
        stream = JsonStream(read_blocks(path, self.encoding))
        if stream.peek() == "[":
            raise UnreadableError(
                "It is a list, as a model's COCO results are, and names no images or categories.",
                "Give the dataset's own file, an object with `images`, `annotations` and `categories`.",
            )
        scope = "" if path == self.source.annotations else f"{self.relative(path)}:"
        objects: _Objects | None = None
        missing = {"images", "annotations"}
        for key in stream.keys():  # noqa: SIM118
            section = key.strip().lower() if stream.peek() == "[" else ""
            missing.discard(section)
            if section == "images":
                for images in _entries(stream, _Image):
                    yield from (self._image(image, scope) for image in images)
            elif section == "annotations":
                objects = objects or _Objects(self._categories_ahead(path), self.boxes, scope)
                for batch in _entries(stream, _Object):
                    yield from objects.read(batch)
            elif section == "categories" and objects is None:
                objects = _Objects(stream.value(), self.boxes, scope)
            else:
                stream.skip()
        stream.expect_end()
        if missing or objects is None:
            raise UnreadableError(
                f"It has no `{min(missing)}` list.", "Give a COCO detection file, such as instances_train.json."
            )
        yield from objects.summary()

    def _image(self, image: _Image, scope: str) -> Annotation | StrayFault:
        name = text_of(image.file_name) or text_of(image.filename) or text_of(image.coco_url)
        written = _id_of(image.id)
        if written == "" and not name:
            return StrayFault(Fault(Code.ANNOTATION_UNREADABLE, "An entry of `images` has no id and no file_name."))
        if written == "":
            return Annotation(name, fault=Fault(Code.ANNOTATION_UNREADABLE, "The image's entry has no id."))
        return Annotation(
            name=name or str(written),
            size=self.boxes.size(image.width, image.height),
            key=f"{scope}{written}",
            image_id=written if isinstance(written, int) else None,
            fault=None if name else Fault(Code.ANNOTATION_UNREADABLE, f"Image {quoted(written)} has no file_name."),
        )

    def _categories_ahead(self, path: str) -> list[Any]:
        """The categories of a file that has them after its annotations, as COCO's own do."""
        if self.encoding is None and (entry := storage.stat(path)):
            tail = storage.read(path, max(0, entry.size - _TAIL_BYTES))
            # Only from a key of the outermost object is the rest of the file a whole document.
            with suppress(UnreadableError, ValueError):
                found = decode_document("{" + tail[tail.rindex(b'"categories"') :].decode())["categories"]
                return found if isinstance(found, list) else []
        stream = JsonStream(read_blocks(path, self.encoding))
        for key in stream.keys():  # noqa: SIM118
            if key.strip().lower() == "categories" and stream.peek() == "[":
                return list(stream.value())
            stream.skip()
        return []


class _Objects:
    """Turns one file's `annotations` into boxes."""

    def __init__(self, categories: list[Any], boxes: BoxReader, scope: str) -> None:
        self.boxes, self.scope = boxes, scope
        self.names: dict[int | str, str] = {}
        for category in (with_plain_keys(entry) for entry in categories if isinstance(entry, dict)):
            written, name = _id_of(category.get("id")), label_of(category.get("name"))
            if written != "" and name and self.names.setdefault(written, name) != name:
                both = f"{quoted(self.names[written])} and {quoted(name)}"
                raise UnreadableError(f"The categories {both} share the id {quoted(written)}.")
        self.used: set[int | str] = set()
        self.has_masks = False
        self.only_fractions: bool | None = None

    def read(self, entries: Iterable[_Object]) -> Iterator[MoreBoxes | StrayFault]:
        by_image: defaultdict[int | str, list[Box]] = defaultdict(list)
        for entry in entries:
            at = None if entry.id is None else _id_of(entry.id)
            if (image := _id_of(entry.image_id)) == "":
                yield StrayFault(Fault(Code.ANNOTATION_UNREADABLE, "An entry of `annotations` has no image_id."), at)
                continue
            by_image[image].append(self._box(entry, at))
            self.has_masks = self.has_masks or _is_filled(entry.segmentation) or _is_filled(entry.keypoints)
        if self.only_fractions is None:
            self.only_fractions = look_like_fractions(box for boxes in by_image.values() for box in boxes)
            if self.only_fractions:
                raise UnreadableError(
                    "Its boxes all lie between 0 and 1, as if normalized, and COCO counts in pixels.",
                    "Export the boxes in pixels.",
                )
        for image, boxes in by_image.items():
            yield MoreBoxes(f"{self.scope}{image}", tuple(boxes), str(image))

    def summary(self) -> Iterator[Fragment]:
        if self.has_masks:
            yield BOXES_ONLY
        ids = [key for key in self.names if isinstance(key, int) and 0 <= key <= _LARGEST_CLASS_ID]
        if ids and len(ids) == len(self.names):
            by_name: dict[str, int] = {}
            for key in sorted(ids, key=lambda key: (key not in self.used, key)):  # Two ids may share a name.
                if key or key in self.used:
                    by_name.setdefault(self.names[key], key)
            yield ClassIds(tuple(sorted(by_name.items(), key=lambda pair: pair[1])))

    def _box(self, entry: _Object, at: Place) -> Box:
        category = _id_of(entry.category_id)
        if (label := self.names.get(category)) is None:
            if category == "":
                return faulty("", at, Code.BOX_UNREADABLE, "The annotation has no category_id.")
            problem = f"The category id {quoted(category)} has no name in `categories`."
            return faulty(str(category), at, Code.LABEL_UNKNOWN, problem, "Add it there, or correct the id.")
        self.used.add(category)
        box = self._shape(entry, label, at)
        area = entry.area if type(entry.area) is float and math.isfinite(entry.area) else finite_or_none(entry.area)
        box = replace(box, area=area, crowd=entry.iscrowd != 0 and is_set(entry.iscrowd))
        if isinstance(attributes := entry.attributes, dict):  # CVAT's.
            flags = {flag: is_set(attributes.get(flag)) for flag in ("occluded", "truncated", "difficult")}
            box = self.boxes.turned(replace(box, **flags), attributes.get("rotation"))
        return box

    def _shape(self, entry: _Object, label: str, at: Place) -> Box:
        bbox = entry.bbox
        if isinstance(bbox, list) and any(bbox):
            return self.boxes.corner_and_size(label, bbox, at)
        if bbox and not isinstance(bbox, list):
            return faulty(label, at, Code.BOX_UNREADABLE, f"The bbox {quoted(bbox)} is not a list of four numbers.")
        outline: Any = entry.segmentation
        if isinstance(outline, Raw):
            outline = decode_document(bytes(outline).decode()) if outline else None
        if outline and not isinstance(outline, list):
            return faulty(label, at, Code.BOX_UNREADABLE, "The annotation has a run-length mask, but no bbox.")
        points = [value for part in outline or () for value in (part if isinstance(part, list) else [part])]
        if points:
            return self.boxes.polygon(label, points, at)
        return self.boxes.corner_and_size(label, bbox, at) if bbox else shapeless(label, at)


def _entries(stream: JsonStream, kind: type[_Entry]) -> Iterator[list[_Entry]]:
    for batch in stream.batches(msgspec.json.Decoder(list[kind])):  # type: ignore[valid-type]
        yield batch if isinstance(batch[0], kind) else [_from_plain(value, kind) for value in batch]


def _from_plain(value: object, kind: type[_Entry]) -> _Entry:
    entry = with_plain_keys(value) if isinstance(value, dict) else {}
    if kind is _Object and "caption" in entry and "category_id" not in entry:
        raise UnreadableError("It holds captions, not boxes.", "Give the instances file of the same set.")
    return kind(*map(entry.get, kind.__struct_fields__))  # type: ignore[arg-type]


def _id_of(value: object) -> int | str:
    """One form for every spelling of an id; empty if there is none."""
    if type(value) is int and -(10**18) < value < 10**18:
        return value
    whole = integer_of(value)
    return text_of(value) if whole is None else whole


def _is_filled(value: object) -> bool:
    if isinstance(value, Raw):
        return _FILLED.match(value) is not None
    return any(value) if isinstance(value, list) else bool(value)
