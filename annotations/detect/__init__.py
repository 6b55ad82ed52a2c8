"""Finds the format, the images folder and the splits that a call or a config leaves out.

Paths are absolute. The work is bounded: listings of some folders, and the first bytes of a few files.
"""

import re
from collections.abc import Mapping
from typing import Any

from boxwright.annotations.detect.images import images_folder
from boxwright.annotations.detect.kinds import Find, finds_at, format_of_file
from boxwright.annotations.detect.tree import Tree
from boxwright.annotations.listing import annotation_root
from boxwright.annotations.naming import split_in
from boxwright.annotations.registry import PARSERS
from boxwright.annotations.text import HEAD_BYTES, glimpse
from boxwright.schemas import storage
from boxwright.schemas.config import Source
from boxwright.schemas.errors import ConfigError
from boxwright.schemas.text import some

__all__ = ["complete", "discover", "is_config"]

_CONFIG_KEY = re.compile(
    r"""^["']?sources["']?\s*:|\A\s*\{\s*["']?sources\b|"sources"\s*:\s*\[\s*\{\s*"(?:format|annotations)""",
    re.MULTILINE,
)


def is_config(path: str) -> bool:
    """Whether the path is meant as a config, sound or not, rather than as a dataset."""
    suffix = path.lower().rpartition(".")[2]
    if not storage.stat(path):
        return suffix in ("yaml", "yml", "json") and not storage.is_folder(path) and "*" not in path
    if _CONFIG_KEY.search(glimpse(storage.read(path, 0, HEAD_BYTES))):
        return True
    return suffix not in ("csv", "tsv", "xml") and format_of_file(path, PARSERS.names()) is None


def complete(
    annotations: str, *, format: str | None, images: str | None, split: str | None, options: Mapping[str, Any]
) -> list[Source]:
    """A config's source with its format and images folder. It is several if their images lie apart."""
    if format and images:
        return [Source(format, annotations, images, split, options=options)]
    tree = Tree()
    finds = _finds(tree, annotations, format, "the source's `format`")
    format = finds[0].format
    places = {images or images_folder(tree, find, annotations, options) for find in finds}
    if len(places) == 1 and (len(finds) == 1 or PARSERS[format].file_per_image or "*" in annotations):
        whole = annotations if PARSERS[format].file_per_image or len(finds) > 1 else finds[0].path
        return [Source(format, whole, places.pop(), split, options=options)]
    return [
        Source(format, find.path, images or images_folder(tree, find, annotations, options), split, options=options)
        for find in finds
    ]


def discover(dataset: str, *, format: str | None = None, images: str | None = None) -> list[Source]:
    """The sources in a folder or a file, with the splits that the names of their folders and files tell."""
    tree = Tree()
    root = annotation_root(dataset)
    return [
        Source(
            find.format,
            find.path,
            images_folder(tree, find, dataset, {}, within=images),
            split_in(storage.below(root, find.path) or ""),
        )
        for find in _finds(tree, dataset, format, "--from")
    ]


def _finds(tree: Tree, place: str, format: str | None, setting: str) -> list[Find]:
    """What lies at the place, which is not empty and all of one format."""
    if not (storage.stat(place) or storage.is_folder(place) or re.search(r"[*?\[]", place)):
        raise ConfigError(f"There is no file or folder {place}. Check the path.")
    finds = finds_at(tree, place, format)
    if not finds:
        if format:
            raise ConfigError(f"There are no {format} annotations in {place}. Check the path and {setting}.")
        raise ConfigError(
            f"No annotations were recognised in {place}. "
            f"Check the path, or name their format with {setting}: {', '.join(PARSERS.names())}."
        )
    examples = {find.format: storage.below(place, find.path) or storage.name(find.path) for find in reversed(finds)}
    if len(examples) > 1:
        kinds = some([f"{name} ({example})" for name, example in sorted(examples.items())], 10)
        raise ConfigError(f"{place} holds several kinds of annotation: {kinds}. Choose one with {setting}.")
    return finds
