"""Reads one record's features under the keys of the Object Detection API, Model Garden and TensorFlow Datasets."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from boxwright.annotations.boxes import LARGEST_FRACTION, BoxReader, with_fault
from boxwright.annotations.values import integer_of, text_of
from boxwright.dataset.sources.entries import with_details
from boxwright.dataset.sources.records.classes import Classes
from boxwright.records.containers.feature import Features, RecordError
from boxwright.records.feature_keys import ENCODED_KEY
from boxwright.records.fields import CLASS_NAME, CORNERS, DETAILS, LABEL
from boxwright.schemas.findings import Code
from boxwright.schemas.objects import Box
from boxwright.schemas.remedies import source_option
from boxwright.schemas.text import counted

_CORNER_KEYS = tuple(str(field.key) for field in CORNERS)
_TFDS_BOXES = "objects/bbox"  # ymin, xmin, ymax and xmax of one box after another.
_TFDS_DETAILS = {"area": "area", "crowd": "is_crowd", "difficult": "is_difficult", "truncated": "is_truncated"}
_ID_KEYS = (str(LABEL.key), "image/object/bbox/label", "objects/label")


class Example:
    """Its methods raise RecordError if a feature has the wrong kind or length."""

    def __init__(self, features: Features) -> None:
        self.features = features

    @property
    def has_box_keys(self) -> bool:
        return any(key in self.features for key in (*_CORNER_KEYS, _TFDS_BOXES))

    def image(self) -> bytes:
        kind, values = self.features.get(ENCODED_KEY) or self.features.get("image") or (None, ())
        return values[0] if kind == "bytes" and len(values) == 1 else b""

    def values(self, key: str) -> Sequence[Any]:
        """Returns numbers as they are, and bytes as text."""
        kind, values = self.features.get(key, (None, ()))
        return [value.decode(errors="backslashreplace") for value in values] if kind == "bytes" else values

    def numbers(self, key: str) -> Sequence[float]:
        kind, values = self.features.get(key, (None, ()))
        if values and kind == "bytes":
            raise RecordError(f"{key} holds bytes, not numbers")
        return values

    def text(self, *keys: str) -> str:
        """Returns the first value that any of the keys has."""
        return next((text for key in keys for value in self.values(key)[:1] if (text := text_of(value))), "")

    def column(self, count: int, *keys: str) -> Sequence[Any]:
        """Returns a value for each box, from the first key that has any. They are all None if no key has."""
        for key in keys:
            if values := self.values(key):
                if len(values) != count:
                    raise RecordError(f"{key} has {counted(len(values), 'value')} for {counted(count, 'box')}")
                return values
        return [None] * count

    def size(self) -> tuple[float, float] | None:
        width, height = self.text("image/width"), self.text("image/height")
        return BoxReader().size(width, height) if width or height else None

    def boxes(self, classes: Classes, normalized: bool | None) -> list[Box]:
        """`normalized` is the option, if it is given."""
        corners = self._corners()
        count, boxes = len(corners), []
        texts, ids = self.column(count, str(CLASS_NAME.key)), self.column(count, *_ID_KEYS)
        details = {
            name: self.column(count, str(key), f"objects/{_TFDS_DETAILS.get(name, name)}")
            for name, _, key, *_ in DETAILS
        }
        for index, numbers in enumerate(corners):
            number = integer_of(ids[index])
            label, fault = classes.name(texts[index] or (ids[index] if number is None else ""), number)
            box = replace(BoxReader().read("xyxy", label, numbers, None), normalized=normalized is not False)
            box = with_details(
                replace(box, fault=box.fault or fault), {name: each[index] for name, each in details.items()}
            )
            boxes.append(_unless_in_pixels(box) if normalized is None else box)
        return boxes

    def _corners(self) -> list[tuple[float, ...]]:
        if flat := self.numbers(_TFDS_BOXES):
            if len(flat) % 4:
                raise RecordError(f"{_TFDS_BOXES} has {counted(len(flat), 'value')}, not four for each box")
            return list(zip(flat[1::4], flat[0::4], flat[3::4], flat[2::4], strict=True))
        columns = [self.numbers(key) for key in _CORNER_KEYS]
        if len(set(lengths := list(map(len, columns)))) > 1:
            raise RecordError("its xmin, ymin, xmax and ymax have {}, {}, {} and {} values".format(*lengths))
        return list(zip(*columns, strict=True))


def _unless_in_pixels(box: Box) -> Box:
    if not max(box.xmax, box.ymax) > LARGEST_FRACTION:
        return box
    problem = f"The box reaches to ({box.xmax:.8g}, {box.ymax:.8g}), and records count in fractions of the picture."
    remedy = f"If all of them are in pixels, use {source_option('normalized', False)}"
    return with_fault(box, Code.BOX_UNREADABLE, problem, remedy)
