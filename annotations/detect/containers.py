"""Finds files of records, and built datasets."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from boxwright import storage
from boxwright.annotations.container import ContainerParser
from boxwright.annotations.detect.find import Find
from boxwright.annotations.listing import annotation_files, names_in
from boxwright.annotations.registry import PARSERS
from boxwright.annotations.text import read_head
from boxwright.schemas.manifest import MANIFEST_NAME

Folders = Sequence[tuple[str, Sequence[str]]]  # Each with the names of its files.

_BUILT = "boxwright"
_MAX_OPENED = 40


def by_name(place: str, folders: Folders, formats: Sequence[str]) -> list[Find]:
    """Returns the whole folder for each format that has files in it: one dialect must hold for all of its shards."""
    finds: list[Find] = []
    for format, parser in _parsers(formats):
        paths = (storage.join(folder, name) for folder, names in folders for name in filter(parser.is_own_name, names))
        finds += _first_recognised(format, place, paths)
    return finds


def by_content(place: str, formats: Sequence[str]) -> list[Find]:
    """Returns the records in a file or a glob, whose names need not tell what they are."""
    paths = sorted(islice(annotation_files(place, ("",)), _MAX_OPENED))
    return [find for format, _ in _parsers(formats) for find in _first_recognised(format, place, paths)]


def built_datasets(folders: Folders, formats: Sequence[str]) -> list[Find]:
    """Returns the manifest of each. The names in `folders` leave out all that boxwright wrote."""
    manifests = (storage.join(each, MANIFEST_NAME) for each, _ in folders if MANIFEST_NAME in names_in(each).files)
    return [find for path in manifests if _BUILT in formats for find in _first_recognised(_BUILT, path, [path])]


def _parsers(formats: Sequence[str]) -> Iterator[tuple[str, type[ContainerParser]]]:
    return (
        (name, parser) for name in formats if issubclass(parser := PARSERS[name], ContainerParser) and name != _BUILT
    )


def _first_recognised(format: str, place: str, paths: Iterable[str]) -> list[Find]:
    recognised = (path for path in islice(paths, _MAX_OPENED) if PARSERS[format].recognises(path, read_head(path)))
    return [Find(format, place, path) for path in islice(recognised, 1)]
