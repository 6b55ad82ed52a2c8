"""Streams Create ML's JSON, as labelImg and Roboflow write it too: a list of images, with boxes by centre and size."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from boxwright.annotations.base import refuse_if_unreadable
from boxwright.annotations.boxes import faulty
from boxwright.annotations.formats.exports import ExportParser
from boxwright.annotations.json_stream import first_object, read_elements, with_plain_keys
from boxwright.annotations.naming import stem_key
from boxwright.annotations.orders import ORDER_OPTION, UNKNOWN_SIZE, order_clues, require_order
from boxwright.annotations.text import HEAD_BYTES, UnreadableError, decode_head, read_blocks, read_head
from boxwright.annotations.values import label_of, text_of
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.fragments import Clue, Fragment, StrayFault
from boxwright.schemas.objects import Annotation, Box
from boxwright.schemas.text import quoted

_IMAGE_KEYS = ("image", "imagefilename")
_OBJECTS_KEYS = ("annotations", "annotation")
_NUMBERS = ("x", "y", "width", "height")
_ORDER = "cxcywh"


class CreateMlParser(ExportParser):
    suffixes = (".json",)
    options: ClassVar[Mapping[str, Any]] = {**ExportParser.options, "bbox_order": ORDER_OPTION}

    @classmethod
    def recognises(cls, path: str, head: bytes) -> bool:
        text = decode_head(head)
        if not text.lstrip().startswith("["):
            return False
        first = first_object(text)
        if '"coordinates"' in text.lower():
            return not first.keys().isdisjoint(_OBJECTS_KEYS)
        return _value(first, _OBJECTS_KEYS) == [] and isinstance(_value(first, _IMAGE_KEYS), str)

    def parse(self, path: str) -> Iterator[Fragment]:
        with refuse_if_unreadable(path):
            try:
                yield from self._read(path)
            except UnreadableError as error:
                if not (name := _only_image_of(path)):
                    raise
                fault = Fault(Code.ANNOTATION_UNREADABLE, error.problem, error.remedy)
                yield Annotation(name, at=error.line, fault=fault)

    def _read(self, path: str) -> Iterator[Fragment]:
        clues: Counter[Clue] = Counter()
        has_images = False
        for number, entry in enumerate(read_elements(read_blocks(path, self.encoding)), 1):
            image = self._image(entry, f"entry {number}", clues)
            has_images |= isinstance(image, Annotation)
            yield image
        if not has_images:
            raise UnreadableError("No entry has an `image` or an `imagefilename`.", "Check the source's `format`.")
        if "bbox_order" not in self.source.options:  # Scripts often write the top left corner for the centre.
            require_order(_ORDER, clues)

    def _image(self, entry: object, at: str, clues: Counter[Clue]) -> Annotation | StrayFault:
        about = with_plain_keys(entry)
        if not (name := text_of(_value(about, _IMAGE_KEYS))):
            return StrayFault(Fault(Code.ANNOTATION_UNREADABLE, f"The entry {quoted(entry)} names no image."), at)
        objects = _value(about, _OBJECTS_KEYS)
        if not isinstance(objects, list):
            problem = f"The entry {quoted(entry)} has no list of `annotations`."
            return Annotation(name, at=at, fault=Fault(Code.ANNOTATION_UNREADABLE, problem))
        boxes = tuple(self._box(each, f"{at}, box {number}", clues) for number, each in enumerate(objects, 1))
        return Annotation(name, boxes, at=at, labeller=at)

    def _box(self, written: object, at: str, clues: Counter[Clue]) -> Box:
        about = with_plain_keys(written)
        label, coordinates = label_of(about.get("label")), with_plain_keys(about.get("coordinates"))
        if not coordinates:
            return faulty(label, at, Code.BOX_UNREADABLE, f"The box {quoted(written)} has no object of `coordinates`.")
        values = [coordinates.get(name) for name in _NUMBERS]
        box = self.boxes.read(self.source.options.get("bbox_order", _ORDER), label, values, at)
        if not box.fault:
            clues.update(order_clues(_ORDER, self.boxes.numbers(values, _NUMBERS), UNKNOWN_SIZE))
        return box


def _only_image_of(path: str) -> str:
    """Returns the image that a short file is named after, as labelImg's are, if it mentions no other."""
    text = decode_head(head := read_head(path))
    name = text_of(_value(first_object(text), _IMAGE_KEYS))
    has_one_entry = len(head) < HEAD_BYTES and sum(text.lower().count(f'"{key}"') for key in _IMAGE_KEYS) == 1
    return name if has_one_entry and stem_key(name) == stem_key(path.rpartition(".")[0]) else ""


def _value(entry: Mapping[str, Any], spellings: tuple[str, ...]) -> Any:
    return next((entry[key] for key in spellings if key in entry), None)
