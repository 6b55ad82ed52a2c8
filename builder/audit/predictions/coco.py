"""Reads COCO results, and the predictions.json of Ultralytics, which has the same form."""

import posixpath
from itertools import chain
from typing import Any

import msgspec

from boxwright.annotations.json_stream import JsonStream, with_plain_keys
from boxwright.annotations.text import UnreadableError, read_blocks
from boxwright.annotations.values import integer_of, text_of
from boxwright.builder.audit.predictions.model import Written, as_number, bounds, refusal
from boxwright.schemas.text import quoted

_FORM = 'Give a list of entries like {"image_id": 1, "category_id": 1, "bbox": [x, y, width, height], "score": 0.9}.'
_ENTRIES = msgspec.json.Decoder(list[Any])


def read_coco(path: str) -> Written:
    written = Written(path, is_yolo=False)
    try:
        stream = JsonStream(read_blocks(path, None))
        if (start := stream.peek()) not in ("[", ""):
            raise UnreadableError(f"The file starts with {quoted(start)}, so it is not a list of COCO results.")
        for number, entry in enumerate(chain.from_iterable(stream.batches(_ENTRIES)), 1):
            place = f"{path}, entry {number}"
            try:
                _add(written, entry, place)
            except UnreadableError as error:
                raise refusal(place, error.problem, error.remedy or _FORM) from None
        stream.expect_end()
    except UnreadableError as error:
        place = f"{path}, line {error.line}" if error.line else path
        raise refusal(place, error.problem, f"{_FORM} Save it as UTF-8.") from None
    return written


def _add(written: Written, given: object, place: str) -> None:
    entry = given if isinstance(given, dict) and "score" in given and "bbox" in given else with_plain_keys(given)
    if not written.names:
        written.has_file_names = isinstance(entry.get("file_name"), str)
    if written.has_file_names:
        name = posixpath.splitext(text_of(_required(entry, "file_name")).replace("\\", "/"))[0]
    elif isinstance(image := _required(entry, "image_id"), float) and image.is_integer():
        name = str(int(image))
    else:
        name = text_of(image) or str(image)
    if (label := integer_of(category := _required(entry, "category_id"))) is None:
        raise UnreadableError(f"`category_id` is {quoted(category)}.", "Give the class's id from label_map.pbtxt.")
    is_rotated = "poly" in entry and "bbox" not in entry  # As Ultralytics writes it.
    box = bounds(_numbers(entry, "poly", 8)) if is_rotated else _numbers(entry, "bbox", 4)
    written.add(name, label, box, as_number(_required(entry, "score"), "`score`", "."), place)


def _required(entry: dict[str, Any], key: str) -> Any:
    if (value := entry.get(key)) is None:
        raise UnreadableError(f"It has no `{key}`.")
    return value


def _numbers(entry: dict[str, Any], key: str, count: int) -> list[float]:
    if not isinstance(values := _required(entry, key), list) or len(values) != count:
        raise UnreadableError(f"`{key}` is {quoted(values)}, not a list of {count} numbers.")
    return [as_number(value, f"`{key}`", ".") for value in values]
