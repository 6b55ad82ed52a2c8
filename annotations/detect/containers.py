"""Finds files of records, and built datasets."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from boxwright import storage
from boxwright.annotations.container import ContainerParser
from boxwright.annotations.detect.find import Find
from boxwright.annotations.listing import annotation_files, lies_in, names_in
from boxwright.annotations.registry import BUILT, PARSERS
from boxwright.annotations.text import read_head
from boxwright.schemas.manifest import MANIFEST_NAME

Folders = Sequence[tuple[str, Sequence[str]]]  # Each with the names of its files.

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


def built_datasets(folders: Folders, output: str | None) -> list[Find]:
    """Returns the manifest of each, other than the output. One inside another was most likely made from it."""
    finds: list[Find] = []
    for folder, _ in folders:  # Outer ones come first. Their names leave out all that boxwright wrote.
        is_candidate = MANIFEST_NAME in names_in(folder).files and not lies_in_any(finds, folder)
        if is_candidate and not (output and storage.real(output) == storage.real(folder)):
            finds += _first_recognised(BUILT, path := storage.join(folder, MANIFEST_NAME), [path])
    return finds


def lies_in_any(built: Iterable[Find], folder: str) -> bool:
    return any(lies_in(storage.parent(find.path), folder) for find in built)


def _parsers(formats: Sequence[str]) -> Iterator[tuple[str, type[ContainerParser]]]:
    return (
        (name, parser) for name in formats if issubclass(parser := PARSERS[name], ContainerParser) and name != BUILT
    )


def _first_recognised(format: str, place: str, paths: Iterable[str]) -> list[Find]:
    recognised = (path for path in islice(paths, _MAX_OPENED) if PARSERS[format].recognises(path, read_head(path)))
    return [Find(format, place, path) for path in islice(recognised, 1)]
