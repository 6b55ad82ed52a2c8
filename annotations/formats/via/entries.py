"""Streams the entries of an export or a saved project of VIA 1 or 2. Each entry describes one image."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from boxwright.annotations.json_stream import JsonStream, with_plain_keys
from boxwright.annotations.text import UnreadableError
from boxwright.annotations.values import integer_of, text_of

PROJECT_PREFIX = "_via_"  # Of the sections of a saved project.

_ENTRIES_SECTION = "_via_img_metadata"


class Region(NamedTuple):
    shape: dict[str, Any]
    attributes: dict[str, Any]


class Entry(NamedTuple):
    at: str
    filename: str
    file_size: int  # In bytes; 0 if it is not known.
    regions: list[Region] | None  # None if the entry has no list of them.


def is_version_3(key: str, value: object) -> bool:
    """Returns whether this is the section with which a project of VIA 3 starts."""
    return key == "project" and isinstance(value, dict) and "pid" in value


def read_entries(blocks: Iterator[str]) -> Iterator[Entry]:
    """Raises UnreadableError."""
    for number, written in enumerate(_values(blocks), 1):
        about = with_plain_keys(written)
        regions = about.get("regions")
        regions = list(regions.values()) if isinstance(regions, dict) else regions  # VIA 1 numbers them.
        yield Entry(
            f"entry {number}",
            text_of(about.get("filename")),
            max(integer_of(about.get("size")) or 0, 0),
            list(map(_region, regions)) if isinstance(regions, list) else None,
        )


def _values(blocks: Iterator[str]) -> Iterator[object]:
    stream = JsonStream(blocks)
    if stream.peek() == "[":  # Scripts drop the keys, which only repeat each entry's name and size.
        yield from stream.elements()
    else:
        for key in stream.members():
            if key == _ENTRIES_SECTION:
                yield from (stream.value() for _ in stream.members())
            elif is_version_3(key, value := stream.value()):
                raise UnreadableError(
                    "It is a project of VIA 3, and only versions 1 and 2 are read.", "Convert it to COCO or VIA 2."
                )
            elif not key.startswith(PROJECT_PREFIX) or "regions" in with_plain_keys(value):
                yield value
    stream.expect_end()


def _region(written: object) -> Region:
    about = with_plain_keys(written)
    attributes = about.get("region_attributes")
    return Region(with_plain_keys(about.get("shape_attributes")), attributes if isinstance(attributes, dict) else {})
