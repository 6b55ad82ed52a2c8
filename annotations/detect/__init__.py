"""Finds the format, the images folder and the splits that a call or a config leaves out.

Paths are absolute. The work is bounded: listings of some folders, and the start of a few files.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from msgspec.structs import replace

from boxwright import storage
from boxwright.annotations import foreign, listing
from boxwright.annotations.base import DialectParser
from boxwright.annotations.detect.archives import archives_at, entered, is_packed
from boxwright.annotations.detect.find import Find
from boxwright.annotations.detect.images import ImageSearch
from boxwright.annotations.detect.kinds import finds_at
from boxwright.annotations.listing import (
    annotation_files,
    annotation_root,
    is_clutter,
    is_glob,
    lies_in,
    listing_once,
    names_in,
)
from boxwright.annotations.naming import split_in, stem_key
from boxwright.annotations.registry import PARSERS, format_of_file, suffixes_of
from boxwright.annotations.split_lists import find_split_lists
from boxwright.annotations.text import decode_head, read_head
from boxwright.annotations.tree import folders_below
from boxwright.schemas.config import Source
from boxwright.schemas.errors import ConfigError, DataError
from boxwright.schemas.objects import Annotation
from boxwright.schemas.remedies import setting
from boxwright.schemas.splits import TRAIN, VAL
from boxwright.schemas.text import some

__all__ = ["Discovery", "complete", "entered", "is_config", "listing_once"]

Options = Mapping[str, Any]

_STARTS_WITH_SOURCES = re.compile(r"""[\s{]*["']?sources["']?\s*:""")
_SAMPLE_FILES = 5
_SAMPLE_IMAGES = 200
_MAX_FILES_NAMED = 200


def is_config(path: str) -> bool:
    """Returns whether the path is meant as a config, sound or not, rather than as a dataset."""
    usual = path.lower().endswith((".yaml", ".yml", ".json"))
    if not storage.stat(path):
        return usual and not storage.is_folder(path) and not is_glob(storage.name(path))
    if _STARTS_WITH_SOURCES.match(decode_head(head := read_head(path))):
        return True
    if foreign.foreign_kind(path, head):
        return False
    if usual:
        return format_of_file(path) is None
    return not path.lower().endswith(suffixes_of())


@listing_once()
def complete(
    annotations: str,
    *,
    format: str | None,
    images: str | None,
    options_for: Callable[[str], Options],
    output: str | None = None,
) -> list[Source]:
    """Returns a config's source with its format and images folder. It becomes several if their images lie apart."""
    if format and images and not _lie_in_archives(annotations, format):
        return [Source(format, annotations, images, options=options_for(format))]
    finds = _finds(annotations, format, output)
    archives = _other_archives(annotations, finds)
    format, options = finds[0].format, options_for(finds[0].format)
    places = [
        images
        or PARSERS[format].images_folder(find.path, options)
        or ImageSearch(find, annotations, _sample(find, options), archives).folder()
        for find in finds
    ]
    # The folder as given also takes in the files that are too broken to be recognised.
    is_one_folder = len(set(map(storage.parent, places))) == 1 and not _are_packed(annotations, finds)
    if finds[0].is_folder_of_files and is_one_folder:
        return [Source(format, annotations, listing.common_folder(places), options=options)]
    return [Source(format, find.path, place, options=options) for find, place in zip(finds, places, strict=True)]


class Discovery:
    """Finds the annotations in a DATASET, which is a folder, a file or an archive that was `entered`.

    `split` is that of the annotations in it for which nothing else gives one.
    """

    def __init__(
        self, dataset: str, format: str | None = None, output: str | None = None, split: str | None = None
    ) -> None:
        self._dataset, self._split = dataset, split
        self.finds = _finds(dataset, format, output, flag="--from")
        self._archives = _other_archives(dataset, self.finds)

    def source(self, find: Find, images: str | None, options: Options) -> Source:
        """Returns the find with its images folder, and the split that the names of its folders and files tell."""
        parser, sample = PARSERS[find.format], _sample(find, options)
        search = ImageSearch(find, self._dataset, sample, self._archives)
        place = search.within(images) if images else parser.images_folder(find.path, options) or search.folder()
        source = Source(find.format, find.path, place, options=options)
        # A file that is named after its one image, as labelImg's test1.json is, names no split.
        is_for_one_image = parser.secondary and search.stems == {stem_key(find.path.rpartition(".")[0])}
        own_place = storage.parent(find.path) if is_for_one_image else find.path
        named = split_in(storage.below(annotation_root(self._dataset), own_place) or "")
        # What the files declare comes before what their names suggest.
        is_data_file = parser.file_per_image and not find.is_folder_of_files
        if is_data_file or any(each.needs_membership or each.split not in (None, "default") for each in sample):
            return source
        if find_split_lists(source):
            return source
        listed = replace(source, options={"image_sets": True, **options})
        if self._may_be_divided(named) and (found := find_split_lists(listed)):
            top, splits = annotation_root(self._dataset), {each.split for each in found.lists}
            is_inside = lies_in(top if top == self._dataset else storage.parent(top), found.lists[0].path)
            if is_inside and (not named or (found.complete and len(splits) > 1)):
                return listed
        by_folder = not named and any(map(split_in, names_in(place).folders))
        return replace(source, split=named or (None if by_folder else self._split), split_by_folder=by_folder)

    def _may_be_divided(self, named: str | None) -> bool:
        """Returns whether lists may divide the file. A train.csv may hold val too, unless val has its own file."""
        names = (storage.below(annotation_root(self._dataset), find.path) or "" for find in self.finds)
        return named is None or (named == TRAIN and VAL not in map(split_in, names))


def _finds(place: str, format: str | None, output: str | None, flag: str = "") -> list[Find]:
    """Returns what lies at the place: at least one find, and all of one format."""
    shown = storage.as_typed(place)
    if not (storage.stat(place) or storage.is_folder(place) or is_glob(place)):
        raise ConfigError(f"There is no file or folder {shown}. Check the path.")
    finds = (
        _loose_finds(place, format, output=output)
        or _finds_in_archives(place, format)
        or _loose_finds(place, format, last_resort=True, output=output)
        or _finds_in_archives(place, format, last_resort=True)
        or _loose_finds(place, format, last_resort=True)  # Only the output is left, as the build will explain.
    )
    if not finds:
        problem = f"There are no {format} annotations in" if format else "No annotations were recognised in"
        advice = f"Check the path, and {flag or 'the `format`'}, which is one of: {', '.join(PARSERS.names())}."
        tops = [place, *archives_at(place)]
        reasons = (reason for top in tops for reason in chain(storage.archive_notes(top), _foreign_files(top, place)))
        raise ConfigError(f"{problem} {shown}. {next(reasons, advice)}")
    examples = {find.format: storage.below(place, find.path) or storage.name(find.example) for find in reversed(finds)}
    if len(examples) > 1:
        kinds = some([f"{name} ({example})" for name, example in sorted(examples.items())], 10)
        choices = " or ".join(setting("sources.format", name) for name in sorted(examples))
        how = f"{flag}, or with {choices}" if flag else choices
        raise ConfigError(f"{shown} holds several kinds of annotation: {kinds}. Choose one with {how}")
    return finds


def _loose_finds(place: str, format: str | None, *, last_resort: bool = False, output: str | None = None) -> list[Find]:
    finds = finds_at(place, format, last_resort=last_resort, output=output)
    return [find for find in finds if not is_packed(find.example, find.format)]


def _finds_in_archives(place: str, format: str | None, *, last_resort: bool = False) -> list[Find]:
    """Returns the annotations in the archives at a place. As in one folder, a secondary format yields to any other."""
    finds = [find for archive in archives_at(place) for find in finds_at(archive, format, last_resort=last_resort)]
    return [find for find in finds if not PARSERS[find.format].secondary] or finds


def _lie_in_archives(place: str, format: str) -> bool:
    """Returns whether the place has this format's annotations only in archives. Mostly its first file shows that."""
    parser = PARSERS[format]
    loose = (path for path in annotation_files(place, parser.suffixes) if not is_packed(path, format))
    if storage.stat(place) or any(not parser.is_side_file(storage.name(path)) for path in loose):
        return False
    return bool(archives_at(place) and not _loose_finds(place, format) and _finds_in_archives(place, format))


def _are_packed(place: str, finds: list[Find]) -> bool:
    return storage.archive_of(finds[0].path) != storage.archive_of(place)


def _other_archives(place: str, finds: list[Find]) -> list[str]:
    """Returns the archives that may hold the images, as images.zip does beside labels.zip."""
    with_annotations = {storage.store_of(find.path) for find in finds}
    return [top for top in archives_at(place) if top not in with_annotations] if _are_packed(place, finds) else []


def _foreign_files(top: str, place: str) -> Iterator[str]:
    """Yields a message for each file at `top`, a part of the place, whose kind is known though no parser reads it."""
    suffixes = (*foreign.SUFFIXES, ".json", ".csv", ".txt")
    below = (storage.join(folder, name) for folder, names in folders_below(top) for name in names)
    paths = [top] if storage.stat(top) else (path for path in below if path.lower().endswith(suffixes))
    for path in islice(paths, _MAX_FILES_NAMED):
        was_opened = storage.is_archive_name(path) and not storage.archive_of(path)
        if not was_opened and (kind := foreign.foreign_kind(path, read_head(path))):
            name = storage.below(storage.as_typed(place), storage.as_typed(path))
            yield f"{name}: {kind.message}" if name else kind.message


def _sample(find: Find, options: Options) -> list[Annotation]:
    """Returns some of a find's first annotations; none if they cannot be read, as the build will explain."""
    paths, sample = [find.example], list[Annotation]()
    if find.path != find.example:
        folder, suffix = storage.parent(find.example), find.example.rpartition(".")[2]
        alike = (name for name in names_in(folder).files if name.endswith(f".{suffix}") and not is_clutter(name))
        paths += [storage.join(folder, name) for name in islice(alike, _SAMPLE_FILES)]
    with suppress(DataError):
        parser = PARSERS[find.format](Source(find.format, find.path, annotation_root(find.path), options=options))
        if isinstance(parser, DialectParser) and find.is_folder_of_files:  # Its files say no more than their names.
            return [Annotation(stem=parser.stem(path)) for path in paths]
        for path in paths:
            # LVIS lists its images after its boxes.
            sample += islice((each for each in parser.parse(path) if isinstance(each, Annotation)), _SAMPLE_IMAGES)
    return sample
