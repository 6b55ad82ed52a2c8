"""Refuses a build whose inputs lie in what it replaces or deletes, by whatever path they are reached."""

import os
import re
import stat
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from boxwright import storage
from boxwright.annotations.listing import annotation_root, files_below, is_clutter, is_glob, is_image_name, lies_in
from boxwright.annotations.registry import PARSERS
from boxwright.dataset import layout
from boxwright.schemas.config import Config, Source
from boxwright.schemas.errors import ConfigError, DataError
from boxwright.storage import system
from boxwright.storage.local import as_native, as_text

_MOST_LINKS = 40  # In a chain, as on Linux.

_IsReplaced = Callable[[str], bool]


def require_inputs_outside(config: Config, list_replaced: Callable[[], list[str]]) -> None:
    """Raises ConfigError for the first input that lies in one of the files and folders that the build replaces.

    An input folder may hold the output, because listings pass over our files.
    """
    output = config.output.path
    sources = [source for source in config.sources if any(_may_reach(path, output) for path in _named_paths(source))]
    if not sources or not (places := list_replaced()):
        return
    is_replaced = _match_by_inode(places) if storage.local_path(output) else partial(_lies_in_any, places)
    for source in sources:
        for path in filter(is_replaced, _paths_to_check(source, output, places, is_replaced)):
            raise ConfigError(f"The input {path} is part of the dataset to be replaced. Choose another output.")


def _named_paths(source: Source) -> list[str]:
    """Returns the annotations, the images, and any file that an option names, such as a list of classes.

    An archive's file stands for all that is in it.
    """
    texts = (value for value in source.options.values() if isinstance(value, str))
    paths = [source.annotations, source.images, *filter(storage.is_absolute, texts)]
    return [storage.archive_of(path) or path for path in paths]


def _may_reach(path: str, output: str) -> bool:
    """Tells whether the path may lead into the output. An object store has no links, so there the names decide."""
    if not (storage.store_of(path) or storage.store_of(output)):
        return True
    ours = [storage.join(output, name) for name in (layout.BUILDS, layout.ERRORS, layout.FAILED, layout.CHECKED)]
    start = re.split(r"[*?\[]", path)[0]
    return any(lies_in(folder, path) or (is_glob(path) and folder.startswith(start)) for folder in ours)


def _paths_to_check(source: Source, output: str, places: list[str], is_replaced: _IsReplaced) -> Iterator[str]:
    """Yields the source's own paths, and the files below them. It lists only folders that can lead to `places`."""

    @cache
    def leads_there(folder: str) -> bool:
        if is_replaced(folder) or (storage.below(output, folder) and any(lies_in(folder, place) for place in places)):
            return True
        return bool(storage.local_path(folder)) and any(map(is_replaced, _links_below(folder, is_replaced)))

    def annotations_lead_there() -> bool:
        if storage.stat(source.annotations) and not PARSERS[source.format].file_per_image:
            return False  # It is the only file that is read.
        root = annotation_root(source.annotations)
        is_pattern = root != source.annotations and is_glob(source.annotations)
        return (is_pattern and lies_in(storage.real(root), storage.real(output))) or leads_there(root)

    yield from _named_paths(source)
    if _may_reach(source.annotations, output) and annotations_lead_there():
        with suppress(DataError):  # The job reports it.
            yield from PARSERS[source.format](source).files()
    if _may_reach(source.images, output) and leads_there(source.images):
        yield from (entry.path for name, entry in files_below(source.images) if is_image_name(name))


def _links_below(folder: str, is_replaced: _IsReplaced) -> Iterator[str]:
    """Yields the links that a listing of a local folder would follow. No other file costs a system call."""
    waiting, seen = [as_native(folder)], set()
    while waiting:
        with suppress(OSError), os.scandir(current := waiting.pop()) as entries:  # The job reports what is unreadable.
            if (identity := _identity(current)) in seen or is_replaced(current):
                continue
            seen.add(identity)
            for entry in entries:
                if entry.is_file(follow_symlinks=False) or is_clutter(f"{entry.name}/"):
                    continue
                if system.is_link(entry.path):
                    yield as_text(entry.path)
                if os.path.isdir(entry.path):
                    waiting.append(entry.path)


def _lies_in_any(places: list[str], path: str) -> bool:
    return any(lies_in(place, path) for place in places)


def _match_by_inode(places: list[str]) -> _IsReplaced:
    """Returns a test that sees through links and mounts. It is false for a hard link, which survives."""
    identities = {_identity(as_native(place)) for place in places} - {None}
    entries = {_entry(as_native(place)) for place in places}

    @cache
    def is_replaced_folder(folder: str) -> bool:
        real = Path(os.path.realpath(folder))
        return any(_identity(str(above)) in identities for above in (real, *real.parents))

    def is_replaced(path: str) -> bool:
        path = as_native(path)
        with suppress(OSError, ValueError):
            for _ in range(_MOST_LINKS):  # Several times faster than `realpath`, for a folder full of links.
                if not stat.S_ISLNK((status := os.lstat(path)).st_mode):
                    if stat.S_ISDIR(status.st_mode):
                        return is_replaced_folder(path)
                    is_ours = system.identity(path, status) in identities and _entry(path) in entries
                    return is_ours or is_replaced_folder(os.path.dirname(path))
                path = os.path.join(os.path.dirname(path), os.readlink(path))
        return False

    return is_replaced


def _entry(path: str) -> tuple[Hashable, str]:
    folder, name = os.path.split(path)
    return _identity(folder), name.lower()  # Some file systems ignore case.


def _identity(path: str) -> Hashable:
    with suppress(OSError):
        return system.identity(path, os.stat(path))
    return None
