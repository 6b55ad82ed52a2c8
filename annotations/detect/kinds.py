"""Finds the annotations at a path, and groups them into sources."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from boxwright import storage
from boxwright.annotations.container import ContainerParser
from boxwright.annotations.detect import containers
from boxwright.annotations.detect.dota import dota_or_others, refuse_versions
from boxwright.annotations.detect.find import Find
from boxwright.annotations.foreign import foreign_kind
from boxwright.annotations.formats.csv.headers import has_row_with_box
from boxwright.annotations.formats.yolo.data_file import has_usual_name, read_data_file
from boxwright.annotations.formats.yolo.lines import has_pixel_lines
from boxwright.annotations.listing import annotation_files
from boxwright.annotations.naming import split_in, suggests_annotations
from boxwright.annotations.registry import BUILT, PARSERS, format_of_file, suffixes_of
from boxwright.annotations.text import decode_head, read_head
from boxwright.annotations.tree import folders_below
from boxwright.schemas.errors import ConfigError, DataError

_MAX_SAMPLED = 40  # Files with one suffix in one folder. More are taken to be all alike.
_ENOUGH_ALIKE = 3


def finds_at(place: str, format: str | None, *, last_resort: bool = False, output: str | None = None) -> list[Find]:
    """Returns the annotations in a folder, a file or a glob. With a `format`, the right suffix is enough.

    The `last_resort` is any table, and then a built dataset, which often lies beside what it was built from.
    """
    formats = [format] if format else PARSERS.names()
    if not storage.is_folder(place):
        for path in sorted(islice(annotation_files(place, suffixes_of(formats)), _MAX_SAMPLED)):
            if name := format or format_of_file(path, formats) or _only_format_for(path):
                return [Find(name, place, path)]
        return containers.by_content(place, formats)
    sampled: set[str] = set()
    folders = list(folders_below(place, sampled=sampled))
    plain = [name for name in formats if not issubclass(PARSERS[name], ContainerParser)]
    recognised = [find for folder, names in folders if plain for find in _recognised(folder, names, plain)]
    results = list(filter(_is_coco_results, recognised))
    recognised = [find for find in recognised if find not in results]
    files = [find for find in recognised if not PARSERS[find.format].secondary]
    files += _splits_of_negatives(place, folders, files)
    for name in [] if format else ["yolo", "csv"]:
        files = files or [find for find in _unknown(folders, name) if _has_boxes(find) and not _is_side_file(find)]
    files = files or recognised + containers.by_name(place, folders, formats)
    if format == BUILT:
        files = containers.built_datasets(folders, output)
    elif format:
        files = files or _by_suffix_in(folders, format)
    elif last_resort and not files:
        built = containers.built_datasets(folders, output)
        outside = [(folder, names) for folder, names in folders if not containers.lies_in_any(built, folder)]
        files = _unknown(outside, "csv") or _by_suffix_in(outside, "spreadsheet") or built or results
    main = [find for find in files if not _is_side_file(find)]
    sources = sorted(_as_sources(sampled, place, dota_or_others(main or files)))
    refuse_versions(place, sources)
    return sources


def spread_sample(paths: list[str]) -> list[str]:
    """Returns enough of one folder's sorted files, all with one suffix, to tell what they are."""
    if len(paths) <= _MAX_SAMPLED:
        return paths
    # Names that sort first or last stand out, and a run of empty files tells nothing.
    return sorted({*paths[:5], *paths[:: len(paths) // _MAX_SAMPLED], *paths[-5:]})


def _is_side_file(find: Find) -> bool:
    return PARSERS[find.format].is_side_file(storage.name(find.path))


def _is_coco_results(find: Find) -> bool:
    """Returns whether it is a model's list of detections, which cannot be built, and so must hide nothing."""
    return find.format == "coco" and _is_side_file(find) and decode_head(read_head(find.example)).lstrip()[:1] == "["


def _only_format_for(path: str) -> str | None:
    """Returns the only format with the file's suffix, whose parser can say best what is wrong with the file."""
    suited = [name for name in PARSERS.names() if path.lower().endswith(PARSERS[name].suffixes)]
    return suited[0] if len(suited) == 1 else None


def _unknown(folders: list[tuple[str, list[str]]], format: str) -> list[Find]:
    """Returns the files with the format's suffix that are of no known kind."""
    return [
        find
        for find in _by_suffix_in(folders, format)
        if not (foreign_kind(find.example, read_head(find.example)) or format_of_file(find.example))
    ]


def _has_boxes(find: Find) -> bool:
    """Returns whether the parser can ask for what it lacks: the columns of a table, or the order of YOLO's numbers."""
    head = read_head(find.example)
    return has_pixel_lines(head) if find.format == "yolo" else has_row_with_box(decode_head(head))


def _recognised(folder: str, names: list[str], formats: Sequence[str]) -> Iterator[Find]:
    """Yields each file that covers many images, and the folder for each format that has a file an image."""
    for suffix in suffixes_of(formats):
        paths = [storage.join(folder, name) for name in names if name.lower().endswith(suffix)]
        crowded = len(paths) > _MAX_SAMPLED
        seen: dict[str, list[str]] = {}
        for path in spread_sample(paths):
            if name := format_of_file(path, formats):
                seen.setdefault(name, []).append(path)
        for name, own in seen.items():
            if PARSERS[name].file_per_image and suffix == PARSERS[name].suffixes[0]:
                yield Find(name, folder, own[0])
            elif crowded and len(own) > _ENOUGH_ALIKE:
                yield Find(name, storage.join(folder, f"*{own[0][-len(suffix) :]}"), own[0])
            else:
                yield from (Find(name, path, path) for path in own)


def _by_suffix_in(folders: list[tuple[str, list[str]]], format: str) -> list[Find]:
    return [find for folder, names in folders for find in _by_suffix(folder, names, format)]


def _by_suffix(folder: str, names: list[str], format: str) -> list[Find]:
    parser = PARSERS[format]
    paths = [storage.join(folder, name) for name in names if name.lower().endswith(parser.suffixes)]
    if parser.file_per_image:
        return [Find(format, folder, path) for path in paths if not parser.is_side_file(storage.name(path))][:1]
    return [Find(format, path, path) for path in paths if not path.lower().endswith(".txt") or format != "csv"]


def _splits_of_negatives(place: str, folders: list[tuple[str, list[str]]], finds: list[Find]) -> list[Find]:
    """Returns the folders of blank files, such as labels/val, with the format of those in labels/train."""

    def without_splits(folder: str) -> tuple[str | None, ...]:
        return tuple(None if split_in(part) else part for part in (storage.below(place, folder) or "").split("/"))

    known = {find.path for find in finds}
    formats = {without_splits(find.path): find.format for find in finds if find.is_folder_of_files}
    return [
        find
        for folder, names in folders
        if folder not in known and (format := formats.get(without_splits(folder)))
        for find in _by_suffix(folder, names, format)
        if not read_head(find.example).strip()
    ]


def _as_sources(sampled: set[str], place: str, finds: list[Find]) -> Iterator[Find]:
    for format in {find.format for find in finds}:
        own = [find for find in finds if find.format == format]
        if not PARSERS[format].file_per_image:
            _refuse_partial_view(sampled, own)
            yield from own
        elif indexes := [find for find in own if not find.is_folder_of_files]:  # YOLO's data files name the rest.
            yield from _one_index_a_folder(indexes)
        else:
            yield from _folders_joined(sampled, place, own)


def _one_index_a_folder(indexes: list[Find]) -> Iterator[Find]:
    """Yields each folder's data.yaml. Without one, it yields all data files that differ in their classes."""
    for folder in {storage.parent(find.path) for find in indexes}:
        inside = (find for find in indexes if storage.parent(find.path) == folder)
        *others, chosen = sorted(inside, key=lambda find: has_usual_name(find.path))
        yield chosen
        if not has_usual_name(chosen.path):
            yield from (find for find in others if _class_names(find) != _class_names(chosen))


def _class_names(index: Find) -> object:
    with suppress(DataError):  # The build will explain.
        return read_data_file(index.path, None).classes.names if index.format == "yolo" else None
    return None


def _folders_joined(sampled: set[str], place: str, finds: list[Find]) -> Iterator[Find]:
    """Yields one source for all the folders that lie below one that is named for annotations or for a split."""
    tops = {find: _top_folder(sampled, place, find.path) for find in finds}
    # A folder that holds another source cannot stand for its own files: they are named folder by folder.
    outer = {top for top in tops.values() if any(storage.below(top, other) for other in tops.values())}
    globs = [
        find._replace(path=storage.join(find.path, f"*.{find.example.rpartition('.')[2]}"))
        for find, top in tops.items()
        if top in outer
    ]
    _refuse_partial_view(sampled, globs)
    yield from globs
    yield from {top: find._replace(path=top) for find, top in reversed(tops.items()) if top not in outer}.values()


def _top_folder(sampled: set[str], place: str, folder: str) -> str:
    top = current = place
    for part in filter(None, (storage.below(place, folder) or "").split("/")):
        if current in sampled and not (split_in(part) or suggests_annotations(part)):
            return current
        current = storage.join(current, part)
        if split_in(part) or suggests_annotations(part):
            top = current
    return top


def _refuse_partial_view(sampled: set[str], finds: list[Find]) -> None:
    """Raises ConfigError if subfolders that were not looked into may hold files like these."""
    for folder in sorted(sampled):
        inside = [relative for find in finds if "/" in (relative := storage.below(folder, find.path) or "")]
        if len({relative.partition("/")[0] for relative in inside}) > _ENOUGH_ALIKE:
            pattern = storage.join(folder, "*", inside[0].partition("/")[2])
            raise ConfigError(f"{folder} has too many subfolders to search. Give a glob instead, such as '{pattern}'.")
