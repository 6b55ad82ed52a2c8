"""Turns the entries of a COCO file's `annotations` into boxes."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Raw, Struct
from msgspec.structs import asdict, replace

from boxwright.annotations.boxes import BoxReader, Place, faulty, shapeless
from boxwright.annotations.formats.coco.shapes import ShapeReader
from boxwright.annotations.formats.coco.source_info import supercategories_in
from boxwright.annotations.formats.coco.survey import BoxSurvey, outline_of
from boxwright.annotations.formats.coco.values import id_of
from boxwright.annotations.json_stream import with_plain_keys
from boxwright.annotations.text import UnreadableError
from boxwright.annotations.values import finite_or_none, flags_in, is_set, label_of
from boxwright.schemas.config import Source
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.fragments import ClassIds, Fragment, MoreBoxes, StrayFault
from boxwright.schemas.limits import MAX_LABEL_ID
from boxwright.schemas.objects import Box
from boxwright.schemas.text import quoted

_SAMPLE_ENTRIES = 50  # Of each chunk, so that all parts of the file have their say.
_Id = Annotated[int, Meta(gt=-(10**18), lt=10**18)]


class _CleanEntry(Struct, gc=False):
    """Holds an annotation as COCO's own files have it. A chunk with any other is read as plain values."""

    image_id: _Id
    category_id: _Id
    bbox: tuple[float, float, float, float]
    id: _Id | None = None
    area: float | None = None
    iscrowd: int = 0
    attributes: Any = None
    corners: Any = None
    # Most of a file's bytes, so they stay undecoded unless they are included.
    segmentation: Raw = Raw()
    keypoints: Raw = Raw()


ENTRIES = msgspec.json.Decoder(list[_CleanEntry])


class EntryReader:
    """Serves one file. `scope` starts the keys of its images."""

    def __init__(
        self, categories: list[Any], source: Source, shapes: ShapeReader, survey: BoxSurvey, scope: str
    ) -> None:
        options, self.shapes, self.include = source.options, shapes, source.include
        self.boxes, self.survey, self.scope = BoxReader(options.get("decimal")), survey, scope
        self.order, self.normalized = options.get("bbox_order", "xywh"), options.get("normalized", False)
        self.reads_crowds = options.get("crowd", True)
        self.is_usual = self.order == "xywh" and self.reads_crowds and not self.normalized
        self.names: dict[int | str, str] = {}
        for category in map(with_plain_keys, categories):
            written, name = id_of(category.get("id")), label_of(category.get("name"))
            if written != "" and name and self.names.setdefault(written, name) != name:
                both = f"{quoted(self.names[written])} and {quoted(name)}"
                raise UnreadableError(f"The categories {both} share the id {quoted(written)}.")
        self.used: set[int | str] = set()
        self._categories = categories

    def read(self, entries: list[Any]) -> Iterator[MoreBoxes | StrayFault]:
        by_image: defaultdict[int | str, list[Box]] = defaultdict(list)
        shapes = self.shapes
        for entry in entries:
            if type(entry) is _CleanEntry:
                shapes.look_at(entry.segmentation, entry.keypoints)
                x, y, width, height = entry.bbox
                is_usual = width and self.is_usual and not (entry.attributes or entry.corners)
                if is_usual and (label := self.names.get(entry.category_id)):
                    self.used.add(entry.category_id)
                    box = Box(label, x, y, x + width, y + height, entry.id, entry.area, entry.iscrowd == 1)
                    if self.include:
                        box = shapes.with_mask(box, entry.segmentation)
                        box = shapes.with_keypoints(box, entry.keypoints, entry.category_id, entry.image_id, entry.bbox)
                    by_image[entry.image_id].append(box)
                    continue
            entry = _as_plain(entry)
            shapes.look_at(entry.get("segmentation"), entry.get("keypoints"))
            at = None if (written := id_of(entry.get("id"))) == "" else written
            if (image := id_of(entry.get("image_id"))) == "":
                yield StrayFault(Fault(Code.ANNOTATION_UNREADABLE, "An entry of `annotations` has no image_id."), at)
            else:
                by_image[image].append(self._box(entry, image, at))
        self.survey.add([_as_plain(entry) for entry in entries[:: 1 + len(entries) // _SAMPLE_ENTRIES]])
        for image, boxes in by_image.items():
            yield MoreBoxes(f"{self.scope}{image}", tuple(boxes), str(image))

    def summary(self) -> Iterator[Fragment]:
        yield from self.shapes.summary()
        ids = [key for key in self.names if isinstance(key, int) and 0 <= key < MAX_LABEL_ID]
        if ids and len(ids) == len(self.names):
            by_name: dict[str, int] = {}
            for key in sorted(ids, key=lambda key: (key not in self.used, key)):  # Two ids may share a name.
                if key or key in self.used:
                    by_name.setdefault(self.names[key], key)
            yield ClassIds(tuple(sorted(by_name.items(), key=lambda pair: pair[1])))

    def supercategories(self) -> dict[str, str]:
        """Roboflow's category 0 only stands for the project, and may have the name of a real one."""
        return supercategories_in(self._categories, unused={0} - self.used)

    def _box(self, entry: dict[str, Any], image: int | str, at: Place) -> Box:
        category = id_of(entry.get("category_id"))
        if category == "":
            if "caption" in entry and not self.names:
                raise UnreadableError("It holds captions, not boxes.", "Give the instances file of the same set.")
            return faulty("", at, Code.BOX_UNREADABLE, "The annotation has no category_id.")
        if (label := self.names.get(category)) is None:
            problem = f"The category id {quoted(category)} has no name in `categories`."
            return faulty(str(category), at, Code.LABEL_UNKNOWN, problem, "Add it there, or correct the id.")
        self.used.add(category)
        attributes = self.shapes.cvat_values(entry)
        area = finite_or_none(entry.get("area"), self.boxes.decimal)
        self.survey.has_cvat_crowds |= bool(attributes) and is_set(entry.get("iscrowd"))
        box = self._shape(entry, category, label, at)
        box_area = (box.xmax - box.xmin) * (box.ymax - box.ymin)
        # Where the bbox breaks COCO's rules, the area may have been worked out from it all the same.
        if area and (area <= 1 if self.normalized else self.order == "xyxy" and area > box_area):
            area = None
        box = self.shapes.with_rotation(box, entry, attributes.get("rotation"))
        box = self.shapes.with_attributes(box, entry.get("attributes"), attributes)
        box = self.shapes.with_mask(box, entry.get("segmentation"))
        return replace(
            self.shapes.with_keypoints(box, entry.get("keypoints"), category, image, entry.get("bbox")),
            area=area,
            crowd=self.reads_crowds and is_set(entry.get("iscrowd")),
            normalized=self.normalized,
            **flags_in(attributes),
        )

    def _shape(self, entry: dict[str, Any], category: int | str, label: str, at: Place) -> Box:
        bbox = entry.get("bbox") or ()
        if not isinstance(bbox, list | tuple):
            return faulty(label, at, Code.BOX_UNREADABLE, f"The bbox {quoted(bbox)} is not a list of four numbers.")
        if any(bbox):
            return self.boxes.read(self.order, label, bbox, at)
        if points := outline_of(entry):
            return self.boxes.polygon(label, points, at)
        if box := self.shapes.bounds(entry, category, label, at):
            return box
        if points is None:
            return faulty(label, at, Code.BOX_UNREADABLE, "The annotation has a run-length mask, but no bbox.")
        return self.boxes.read("xywh", label, bbox, at) if bbox else shapeless(label, at)


def _as_plain(entry: object) -> dict[str, Any]:
    return asdict(entry) if type(entry) is _CleanEntry else with_plain_keys(entry)
