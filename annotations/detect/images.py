"""Finds the folder that holds a source's images, by looking for a few that its annotations name."""

import posixpath
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any
from urllib.parse import unquote

from boxwright.annotations.detect.kinds import Find
from boxwright.annotations.detect.tree import Tree
from boxwright.annotations.listing import annotation_root, is_image_name
from boxwright.annotations.naming import names_annotations, names_images, split_in
from boxwright.annotations.registry import PARSERS
from boxwright.schemas import storage
from boxwright.schemas.config import Source
from boxwright.schemas.errors import ConfigError, DataError, StorageError
from boxwright.schemas.objects import Annotation

_MOST_FRAGMENTS = 200


def images_folder(tree: Tree, find: Find, dataset: str, options: Mapping[str, Any], within: str | None = None) -> str:
    """With `within`, that folder itself, or the subfolder that it has for this source's split."""
    root, top = annotation_root(find.path), annotation_root(dataset)
    split = split_in(storage.below(top, find.path) or storage.name(find.path))
    if within:
        own = [name for name in tree.children(within).folders if split and split_in(name) == split]
        return storage.join(within, own[0]) if len(own) == 1 else within
    if declared := PARSERS[find.format].images_folder(find.path, options):
        return declared
    sample = _sample(find, root, options)
    stems = {_stem(name) for annotation in sample for name in (annotation.name, annotation.stem) if name}
    fallback = None
    for area in _areas(top):
        holders = _holders(tree, area, stems, ours=area == top)
        if not holders:
            continue
        best = max(
            holders, key=lambda folder: (holders[folder] > 0, _nearness(folder, find, area, split), holders[folder])
        )
        if holders[best]:
            return _widened(best, holders, area, root, split)
        fallback = fallback or (_widened(best, holders, area, root, split) if area == top or not stems else None)
    if fallback or any(annotation.embedded for annotation in sample):
        return fallback or root
    raise ConfigError(
        f"The images of {find.path} were not found near it. Name their folder with --images, or the source's `images`."
    )


def _sample(find: Find, root: str, options: Mapping[str, Any]) -> list[Annotation]:
    """Empty if the file cannot be read: the build says why."""
    parser = PARSERS[find.format](Source(find.format, find.path, root, split="train", options=options))
    sample = []
    with suppress(DataError):
        for fragment in islice(parser.parse(find.example), _MOST_FRAGMENTS):
            if isinstance(fragment, Annotation):
                sample.append(fragment)
    return sample


def _areas(top: str) -> Iterator[str]:
    """Where to search, nearest first: past a folder such as labels/train, its dataset lies higher still."""
    yield top
    parent = storage.parent(top)
    yield parent
    if names_annotations(storage.name(parent)) or split_in(storage.name(parent)):
        yield storage.parent(parent)


def _holders(tree: Tree, area: str, stems: set[str], *, ours: bool) -> dict[str, int]:
    """The folders with images, and how many of the stems each has."""
    holders = {}
    try:
        for folder, names in tree.below(area):
            if images := list(filter(is_image_name, names)):
                holders[folder] = len(stems.intersection(map(_stem, images)))
    except StorageError:
        if ours:  # Around the dataset there may be folders that are not the user's to read.
            raise
    return holders


def _nearness(folder: str, find: Find, area: str, split: str | None) -> tuple[bool, int, bool, int]:
    relative = storage.below(area, folder) or ""
    own = storage.parent(find.example).split("/")
    return (
        split_in(relative) in (split, None) or split is None,
        len(posixpath.commonprefix([folder.split("/"), own])) + (folder.split("/") == own),
        names_images(relative),
        len(set(folder.split("/")) & set(own)),
    )


def _widened(holder: str, holders: Mapping[str, int], area: str, root: str, split: str | None) -> str:
    """The sample lies in `holder`, but the source's other images may lie in the folders beside it."""
    folder = holder
    while storage.below(area, folder) and folder != root:
        name = storage.name(folder)
        if names_images(name) or (split and split_in(name) == split):
            return folder
        folder = storage.parent(folder)
    beside = [other for other in holders if other == folder or storage.below(folder, other)]
    common = "/".join(posixpath.commonprefix([other.split("/") for other in beside]))
    return root if holder != root and folder == root and len(beside) > 1 else common or folder


def _stem(name: str) -> str:
    base = unquote(name).replace("\\", "/").rpartition("/")[2]
    return unicodedata.normalize("NFC", base.rpartition(".")[0] if is_image_name(base) else base).casefold()
