"""Finds the format, the images folder and the splits that a call or a config leaves out.

Paths are absolute. The work is bounded: listings of some folders, and the start of a few files.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from boxwright.annotations.detect.images import ImageSearch
from boxwright.annotations.detect.kinds import Find, finds_at, format_of_file
from boxwright.annotations.detect.tree import Tree
from boxwright.annotations.listing import annotation_root, common_folder, is_clutter, is_glob
from boxwright.annotations.naming import split_in
from boxwright.annotations.registry import PARSERS
from boxwright.annotations.text import HEAD_BYTES, glimpse
from boxwright.schemas import storage
from boxwright.schemas.config import Source
from boxwright.schemas.errors import ConfigError, DataError
from boxwright.schemas.objects import Annotation
from boxwright.schemas.text import some

__all__ = ["complete", "discover", "is_config"]

_STARTS_WITH_SOURCES = re.compile(r"""[\s{]*["']?sources["']?\s*:""")
_SAMPLE_FILES = 5
_SAMPLE_IMAGES = 200


def is_config(path: str) -> bool:
    """Whether the path is meant as a config, sound or not, rather than as a dataset."""
    usual = path.lower().endswith((".yaml", ".yml", ".json"))
    if not storage.stat(path):
        return usual and not storage.is_folder(path) and not is_glob(storage.name(path))
    if _STARTS_WITH_SOURCES.match(glimpse(storage.read(path, 0, HEAD_BYTES))):
        return True
    if usual:
        return format_of_file(path, PARSERS.names()) is None
    return not any(path.lower().endswith(PARSERS[name].suffixes) for name in PARSERS.names())


def complete(
    annotations: str, *, format: str | None, images: str | None, split: str | None, options: Mapping[str, Any]
) -> list[Source]:
    """A config's source with its format and images folder. It becomes several if their images lie apart."""
    if format and images:
        return [Source(format, annotations, images, split, options=options)]
    tree = Tree()
    finds = _finds(tree, annotations, format, "the source's `format`")
    format = finds[0].format
    places = [
        images
        or PARSERS[format].images_folder(find.path, options)
        or ImageSearch(tree, find, annotations, _sample(tree, find, options)).folder()
        for find in finds
    ]
    # The folder as given also takes in the files that are too broken to be recognised.
    if finds[0].is_folder_of_files and len(set(map(storage.parent, places))) == 1:
        return [Source(format, annotations, common_folder(places), split, options=options)]
    return [Source(format, find.path, place, split, options=options) for find, place in zip(finds, places, strict=True)]


def discover(dataset: str, *, format: str | None = None, images: str | None = None) -> list[Source]:
    """The sources in a folder or a file, with the splits that the names of their folders and files tell."""
    tree, sources = Tree(), []
    for find in _finds(tree, dataset, format, "--from"):
        parser, sample = PARSERS[find.format], _sample(tree, find, {})
        search = ImageSearch(tree, find, dataset, sample)
        place = search.within(images) if images else parser.images_folder(find.path, {}) or search.folder()
        # What the files declare comes before what their names suggest.
        declared = any(each.needs_membership or each.split not in (None, "default") for each in sample)
        declared |= parser.file_per_image and not find.is_folder_of_files  # A data file.
        named = split_in(storage.below(annotation_root(dataset), find.path) or "")
        by_folder = not (declared or named) and any(map(split_in, tree.children(place).folders))
        sources.append(Source(find.format, find.path, place, None if declared else named, split_by_folder=by_folder))
    return sources


def _finds(tree: Tree, place: str, format: str | None, setting: str) -> list[Find]:
    """What lies at the place: at least one find, and all of one format."""
    if not (storage.stat(place) or storage.is_folder(place) or is_glob(place)):
        raise ConfigError(f"There is no file or folder {place}. Check the path.")
    finds = finds_at(tree, place, format)
    if not finds and format:
        raise ConfigError(f"There are no {format} annotations in {place}. Check the path and {setting}.")
    if not finds:
        raise ConfigError(
            f"No annotations were recognised in {place}. "
            f"Check the path, or name their format with {setting}: {', '.join(PARSERS.names())}."
        )
    examples = {find.format: storage.below(place, find.path) or storage.name(find.example) for find in reversed(finds)}
    if len(examples) > 1:
        kinds = some([f"{name} ({example})" for name, example in sorted(examples.items())], 10)
        raise ConfigError(f"{place} holds several kinds of annotation: {kinds}. Choose one with {setting}.")
    return finds


def _sample(tree: Tree, find: Find, options: Mapping[str, Any]) -> list[Annotation]:
    """Some of a find's first annotations; none if they cannot be read, as the build will explain."""
    paths, sample = [find.example], list[Annotation]()
    if find.path != find.example:
        folder, suffix = storage.parent(find.example), find.example.rpartition(".")[2]
        alike = (name for name in tree.children(folder).files if name.endswith(f".{suffix}") and not is_clutter(name))
        paths += [storage.join(folder, name) for name in islice(alike, _SAMPLE_FILES)]
    with suppress(DataError):
        parser = PARSERS[find.format](Source(find.format, find.path, annotation_root(find.path), options=options))
        for path in paths:
            # LVIS lists its images after its boxes.
            sample += islice((each for each in parser.parse(path) if isinstance(each, Annotation)), _SAMPLE_IMAGES)
    return sample
