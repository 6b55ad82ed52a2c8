"""Reads the JSON of the VGG Image Annotator. `entries` finds the images in it, and `regions` reads their shapes."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

from msgspec.structs import replace

from boxwright import storage
from boxwright.annotations.base import refuse_if_unreadable
from boxwright.annotations.formats.exports import ExportParser
from boxwright.annotations.formats.via import regions
from boxwright.annotations.formats.via.entries import PROJECT_PREFIX, Entry, Region, is_version_3, read_entries
from boxwright.annotations.groups import objects_of
from boxwright.annotations.groups.parts import POINT_ATTRIBUTES_LEFT_OUT, Part, Role, named_points
from boxwright.annotations.json_stream import first_object
from boxwright.annotations.text import UnreadableError, decode_head, read_blocks
from boxwright.annotations.values import label_of
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.fragments import Fragment, HasShapes, Note, StrayFault
from boxwright.schemas.objects import Annotation
from boxwright.schemas.remedies import setting
from boxwright.schemas.shapes import ShapeKind
from boxwright.schemas.text import counted, quoted

_REGIONS = re.compile(r'"regions"\s*:\s*[\[{]', re.IGNORECASE)
_OWN_KEY = re.compile(r'"(?:shape|file)_attributes"\s*:', re.IGNORECASE)
_OF_OTHER_FORMATS = ("images", "annotations", "shapes", "imagedata")  # Converters keep VIA's keys inside these.


class ViaParser(ExportParser):
    suffixes = (".json",)
    options: ClassVar[Mapping[str, Any]] = {
        **ExportParser.options,
        "columns": {"type": "object", "properties": {"class": {"type": "string"}}, "additionalProperties": False},
        "label": {"type": "string", "minLength": 1},
    }

    @classmethod
    def recognises(cls, path: str, head: bytes) -> bool:
        text = decode_head(head)
        first = first_object(text)
        is_project = any(key.startswith(PROJECT_PREFIX) or is_version_3(key, value) for key, value in first.items())
        is_export = bool(first and _REGIONS.search(text) and _OWN_KEY.search(text))
        return (is_project or is_export) and first.keys().isdisjoint(_OF_OTHER_FORMATS)

    def parse(self, path: str) -> Iterator[Fragment]:
        with refuse_if_unreadable(path):
            reader = _EntryReader(self, read_entries(read_blocks(path, self.encoding)))
            yield from map(reader.annotation, read_entries(read_blocks(path, self.encoding)))
        if reader.kinds:
            yield HasShapes(tuple(sorted(reader.kinds)))
        yield from map(Note, sorted(reader.notes))
        if reader.negatives:
            yield Note(
                f"{storage.name(path)} has {counted(reader.negatives, 'image')} with no regions, taken for "
                "backgrounds. VIA writes an image that nobody labelled in the same way. To leave out all backgrounds, "
                f"use {setting('select.max_negatives', 0)}"
            )


class _EntryReader:
    """Reads the entries of one file, and gathers what the summary should say. It first looks at all of them."""

    def __init__(self, parser: ExportParser, entries: Iterable[Entry]) -> None:
        attribute_names: set[str] = set()
        self._file_sizes: dict[str, set[int]] = defaultdict(set)
        for entry in entries:
            if entry.filename:
                attribute_names.update(name for region in entry.regions or () for name in region.attributes)
                self._file_sizes[entry.filename] |= {entry.file_size} - {0}
        if not self._file_sizes:
            raise UnreadableError("No entry has a `filename`.", "Check the source's `format`.")
        self._boxes, options = parser.boxes, parser.source.options
        self._class_key = options.get("columns", {}).get("class") or regions.class_key_among(attribute_names)
        self._default_label = label_of(options.get("label"))
        self.kinds: set[ShapeKind] = set()  # What the file holds, included or not.
        self.notes: set[str] = set()
        self.negatives = 0

    def annotation(self, entry: Entry) -> Annotation | StrayFault:
        at, name = entry.at, entry.filename
        if not name:
            return StrayFault(Fault(Code.ANNOTATION_UNREADABLE, "The entry has no `filename`."), at)
        if entry.regions is None:
            return Annotation(name, at=at, fault=Fault(Code.ANNOTATION_UNREADABLE, "It has no list of `regions`."))
        if len(sizes := self._file_sizes[name]) > 1:
            problem = f"Files of {min(sizes):,} and of {max(sizes):,} bytes were both labelled as {quoted(name)}."
            return Annotation(name, at=at, fault=Fault(Code.IMAGE_AMBIGUOUS, problem))
        self.negatives += not entry.regions
        parts = [self._part(region, f"{at}, region {number}") for number, region in enumerate(entry.regions, 1)]
        return Annotation(name, objects_of(parts, self.notes), at=at, labeller=at)

    def _part(self, region: Region, at: str) -> Part:
        shape, include = region.shape, self._boxes.include
        label = regions.label_in(region.attributes, self._class_key) or self._default_label
        attributes = regions.other_attributes(region.attributes, self._class_key)
        if regions.kind_of(shape) == "point":
            self.kinds.add("keypoints")
            if "keypoints" in include:
                if attributes and "attributes" in include:
                    self.notes.add(POINT_ATTRIBUTES_LEFT_OUT)
                point = [shape.get("cx"), shape.get("cy")]
                return Part(named_points(self._boxes, label, point, at, hidden=False), Role.POINTS)
        box = regions.box_of(self._boxes, label, shape, at)
        if regions.kind_of(shape) in regions.OUTLINES:
            self.kinds.add("masks")
        if attributes:
            self.kinds.add("attributes")
        return Part(replace(box, attributes=attributes) if "attributes" in include else box, Role.REGION)
