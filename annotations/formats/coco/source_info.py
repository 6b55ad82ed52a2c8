"""Reads a COCO file's licences and supercategories."""

from collections.abc import Container
from typing import Any

from boxwright.annotations.formats.coco.values import id_of
from boxwright.annotations.json_stream import with_plain_keys
from boxwright.annotations.values import integer_of, label_of, text_of
from boxwright.schemas.source_info import License

Licenses = dict[int | str, License]  # By the id that images name them with.


def licenses_in(entries: list[Any]) -> Licenses:
    """A licence whose id is no whole number takes its place in the list, from 1."""
    licenses: Licenses = {}
    for place, entry in enumerate(map(with_plain_keys, entries), 1):
        number, name, url = integer_of(entry.get("id")), text_of(entry.get("name")), text_of(entry.get("url"))
        if number is not None or name or url:
            licenses.setdefault(id_of(entry.get("id", place)), License(place if number is None else number, name, url))
    return licenses


def supercategories_in(categories: list[Any], unused: Container[int | str]) -> dict[str, str]:
    """Passes over the categories with an id in `unused`."""
    entries = (entry for entry in map(with_plain_keys, categories) if id_of(entry.get("id")) not in unused)
    pairs = ((label_of(entry.get("name")), label_of(entry.get("supercategory"))) for entry in entries)
    return {name: parent for name, parent in pairs if name and parent}
