"""COCO's detection JSON, as COCO, LVIS, CVAT, Roboflow and Label Studio write it. The file is never held whole."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain
from typing import Annotated, Any, ClassVar

import msgspec
from msgspec import Meta, Raw, Struct
from msgspec.structs import asdict, replace

from boxwright.annotations.base import TextParser, refusing
from boxwright.annotations.boxes import BOXES_ONLY, Place, faulty, shapeless
from boxwright.annotations.coco.survey import BoxSurvey, outline_of
from boxwright.annotations.foreign import foreign_kind
from boxwright.annotations.json_stream import JsonStream, decode_document, with_plain_keys
from boxwright.annotations.naming import split_in
from boxwright.annotations.orders import ORDER_OPTION
from boxwright.annotations.text import HEAD_BYTES, UnreadableError, glimpse, read_blocks
from boxwright.annotations.values import finite_or_none, flags_in, integer_of, is_set, label_of, text_of
from boxwright.schemas import storage
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.fragments import ClassIds, Fragment, MoreBoxes, StrayFault
from boxwright.schemas.limits import MAX_LABEL_ID
from boxwright.schemas.objects import Annotation, Box
from boxwright.schemas.text import quoted

_TAIL_BYTES = 2 << 20  # Room for LVIS's 1,203 categories.
_SAMPLE_ENTRIES = 50  # Of each chunk, so that all parts of the file have their say.
_SECTION = re.compile(r'"(?:images|annotations|licenses)"\s*:\s*\[|"image_id"\s*:', re.IGNORECASE)
_SIDE_FILE = re.compile(
    r"(?:captions|(?:person_)?keypoints|panoptic|stuff|image_info)[-_.]|(?:.*_)?(?:results|predictions)\.",
    re.IGNORECASE,
)
_SUBSET_FILE = re.compile(r"(.*)/annotations/instances_([^/]+)\.json")
_NO_ANNOTATIONS = re.compile(rb'"annotations"\s*:\s*\[\s*\]')
_UNLABELLED = Fault(Code.SPLIT_UNLABELLED, "The file of the split 'test' has no annotations at all.")
_FILLED = re.compile(rb'[\[\s]*[-\d{"]')
_Id = Annotated[int, Meta(gt=-(10**18), lt=10**18)]


class _CleanEntry(Struct, gc=False):
    """An annotation as COCO's own files have it. A chunk with any other is read as plain values."""

    image_id: _Id
    category_id: _Id
    bbox: tuple[float, float, float, float]
    id: _Id | None = None
    area: float | None = None
    iscrowd: int = 0
    attributes: Any = None
    # Most of a file's bytes, and seldom needed: they stay undecoded.
    segmentation: Raw = Raw()
    keypoints: Raw = Raw()


_IMAGES = msgspec.json.Decoder(list[Any])
_ENTRIES = msgspec.json.Decoder(list[_CleanEntry])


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
        text = glimpse(head)
        # A short file with categories alone is Label Studio's note beside YOLO labels.
        alike = _SECTION.search(text) is not None or (len(head) == HEAD_BYTES and '"categories"' in text)
        return alike and ('"category_id"' in text or '"file_name"' in text or foreign_kind(path, head) is None)

    @classmethod
    def is_side_file(cls, name: str) -> bool:
        return _SIDE_FILE.match(name) is not None

    @classmethod
    def images_folder(cls, annotations: str, options: Mapping[str, Any]) -> str | None:
        """CVAT's folder for a subset of any name. Those of the usual splits are left to the search."""
        match = _SUBSET_FILE.fullmatch(annotations)
        folder = f"{match[1]}/images/{match[2]}" if match and not split_in(match[2]) else None
        return folder if folder and storage.is_folder(folder) else None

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
        survey = BoxSurvey(self.source.options)
        missing = {"images", "annotations"}
        unlabelled = _UNLABELLED if self._is_unlabelled_test_set(path) else None
        for key in stream.members():
            section = key.strip().lower() if stream.peek() == "[" else ""
            missing.discard(section)
            if section == "images":
                for image in chain.from_iterable(stream.batches(_IMAGES)):
                    yield (entry := self._image(with_plain_keys(image), scope, unlabelled))
                    if isinstance(entry, Annotation) and entry.size:
                        survey.add_size(*entry.size)
            elif section == "annotations":
                objects = objects or _Objects(self._categories_ahead(path), self, survey, scope)
                for batch in stream.batches(_ENTRIES):
                    yield from objects.read(batch)
            elif section == "categories" and objects is None:
                objects = _Objects(stream.value(), self, survey, scope)
            else:
                stream.skip()
        stream.expect_end()
        if missing or objects is None:
            raise UnreadableError(
                f"It has no `{min(missing)}` list.", "Give a COCO detection file, such as instances_train.json."
            )
        yield from survey.conclude()
        yield from objects.summary()

    def _is_unlabelled_test_set(self, path: str) -> bool:
        """Competitions list the test images, and keep their labels back."""
        if self.source.split != "test" or not (entry := storage.stat(path)):
            return False
        ends = storage.read(path, 0, HEAD_BYTES) + storage.read(path, max(0, entry.size - _TAIL_BYTES))
        return _NO_ANNOTATIONS.search(ends) is not None and b'"image_id"' not in ends

    def _image(self, image: dict[str, Any], scope: str, usual_fault: Fault | None) -> Annotation | StrayFault:
        name = text_of(image.get("file_name")) or text_of(image.get("filename")) or text_of(image.get("coco_url"))
        written = _id_of(image.get("id"))
        if written == "":
            fault = Fault(Code.ANNOTATION_UNREADABLE, "An entry of `images` has no id.")
            return Annotation(name, fault=fault) if name else StrayFault(fault)
        return Annotation(
            name=name or str(written),
            size=self.boxes.size(image.get("width"), image.get("height")),
            key=f"{scope}{written}",
            image_id=written if isinstance(written, int) else None,
            fault=usual_fault
            if name
            else Fault(Code.ANNOTATION_UNREADABLE, f"Image {quoted(written)} has no file_name."),
            path=text_of(image["path"]) if "path" in image else "",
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
        for key in stream.members():
            if key.strip().lower() == "categories" and stream.peek() == "[":
                return list(stream.value())
            stream.skip()
        return []


class _Objects:
    """Turns one file's `annotations` into boxes."""

    def __init__(self, categories: list[Any], parser: CocoParser, survey: BoxSurvey, scope: str) -> None:
        self.boxes, self.survey, self.scope = parser.boxes, survey, scope
        options = parser.source.options
        self.order, self.normalized = options.get("bbox_order", "xywh"), options.get("normalized", False)
        self.reads_crowds = options.get("crowd", True)
        self.is_usual = self.order == "xywh" and self.reads_crowds and not self.normalized
        self.names: dict[int | str, str] = {}
        for category in map(with_plain_keys, categories):
            written, name = _id_of(category.get("id")), label_of(category.get("name"))
            if written != "" and name and self.names.setdefault(written, name) != name:
                both = f"{quoted(self.names[written])} and {quoted(name)}"
                raise UnreadableError(f"The categories {both} share the id {quoted(written)}.")
        self.used: set[int | str] = set()
        self.has_masks = False

    def read(self, entries: list[Any]) -> Iterator[MoreBoxes | StrayFault]:
        by_image: defaultdict[int | str, list[Box]] = defaultdict(list)
        for entry in entries:
            if type(entry) is _CleanEntry:
                self.has_masks = self.has_masks or _is_filled(entry.segmentation) or _is_filled(entry.keypoints)
                x, y, width, height = entry.bbox
                if width and self.is_usual and not entry.attributes and (label := self.names.get(entry.category_id)):
                    self.used.add(entry.category_id)
                    box = Box(label, x, y, x + width, y + height, entry.id, entry.area, entry.iscrowd == 1)
                    by_image[entry.image_id].append(box)
                    continue
            entry = _as_plain(entry)
            self.has_masks = (
                self.has_masks or _is_filled(entry.get("segmentation")) or _is_filled(entry.get("keypoints"))
            )
            at = None if (written := _id_of(entry.get("id"))) == "" else written
            if (image := _id_of(entry.get("image_id"))) == "":
                yield StrayFault(Fault(Code.ANNOTATION_UNREADABLE, "An entry of `annotations` has no image_id."), at)
            else:
                by_image[image].append(self._box(entry, at))
        self.survey.add([_as_plain(entry) for entry in entries[:: 1 + len(entries) // _SAMPLE_ENTRIES]])
        for image, boxes in by_image.items():
            yield MoreBoxes(f"{self.scope}{image}", tuple(boxes), str(image))

    def summary(self) -> Iterator[Fragment]:
        if self.has_masks:
            yield BOXES_ONLY
        ids = [key for key in self.names if isinstance(key, int) and 0 <= key < MAX_LABEL_ID]
        if ids and len(ids) == len(self.names):
            by_name: dict[str, int] = {}
            for key in sorted(ids, key=lambda key: (key not in self.used, key)):  # Two ids may share a name.
                if key or key in self.used:
                    by_name.setdefault(self.names[key], key)
            yield ClassIds(tuple(sorted(by_name.items(), key=lambda pair: pair[1])))

    def _box(self, entry: dict[str, Any], at: Place) -> Box:
        category = _id_of(entry.get("category_id"))
        if category == "":
            if "caption" in entry and not self.names:
                raise UnreadableError("It holds captions, not boxes.", "Give the instances file of the same set.")
            return faulty("", at, Code.BOX_UNREADABLE, "The annotation has no category_id.")
        if (label := self.names.get(category)) is None:
            problem = f"The category id {quoted(category)} has no name in `categories`."
            return faulty(str(category), at, Code.LABEL_UNKNOWN, problem, "Add it there, or correct the id.")
        self.used.add(category)
        attributes = with_plain_keys(entry.get("attributes"))  # CVAT's.
        area = finite_or_none(entry.get("area"), self.boxes.decimal)
        self.survey.has_cvat_crowds |= bool(attributes) and is_set(entry.get("iscrowd"))
        box = self._shape(entry, label, at)
        # Where the bbox breaks COCO's rules, the area may have been worked out from it all the same.
        if area and (area <= 1 if self.normalized else self.order == "xyxy" and area > _area_of(box)):
            area = None
        return replace(
            self.boxes.turned(box, attributes.get("rotation")),
            area=area,
            crowd=self.reads_crowds and is_set(entry.get("iscrowd")),
            normalized=self.normalized,
            **flags_in(attributes),
        )

    def _shape(self, entry: dict[str, Any], label: str, at: Place) -> Box:
        bbox = entry.get("bbox") or ()
        if not isinstance(bbox, list | tuple):
            return faulty(label, at, Code.BOX_UNREADABLE, f"The bbox {quoted(bbox)} is not a list of four numbers.")
        if any(bbox):
            return self.boxes.in_order(self.order, label, bbox, at)
        if (points := outline_of(entry)) is None:
            return faulty(label, at, Code.BOX_UNREADABLE, "The annotation has a run-length mask, but no bbox.")
        if points:
            return self.boxes.polygon(label, points, at)
        return self.boxes.corner_and_size(label, bbox, at) if bbox else shapeless(label, at)


def _area_of(box: Box) -> float:
    return (box.xmax - box.xmin) * (box.ymax - box.ymin)


def _as_plain(entry: object) -> dict[str, Any]:
    return asdict(entry) if type(entry) is _CleanEntry else with_plain_keys(entry)


def _id_of(value: object) -> int | str:
    """One form for every spelling of an id; empty if there is none."""
    whole = integer_of(value)
    return text_of(value) if whole is None else whole


def _is_filled(value: object) -> bool:
    if isinstance(value, Raw):
        return _FILLED.match(value) is not None
    return any(value) if isinstance(value, list) else bool(value)
