"""Refuses a build whose inputs lie in what it replaces or deletes, by whatever path they are reached."""

import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from boxwright import storage
from boxwright.annotations.listing import annotation_root, files_below, is_clutter, is_glob, is_image_name, lies_in
from boxwright.annotations.registry import PARSERS
from boxwright.dataset import layout
from boxwright.pipelines.publishing import leftovers, object_store, ownership
from boxwright.pipelines.publishing.destination import current_manifest
from boxwright.schemas.config import Config, Output, Source
from boxwright.schemas.errors import ConfigError, DataError
from boxwright.storage.local import as_native, as_text

_MOST_LINKS = 40  # In a chain, as on Linux.

_IsReplaced = Callable[[str], bool]


def require_inputs_outside(config: Config) -> None:
    """Raises ConfigError for the first such input. One that holds the output is none: listings pass over our files."""
    output = config.output.path
    sources = [source for source in config.sources if any(_may_reach(path, output) for path in _named_paths(source))]
    if not sources or not (places := _replaced_places(config.output)):
        return
    is_replaced = _among_objects(places) if storage.is_remote(output) else _among_files(places)
    for source in sources:
        for path in filter(is_replaced, _paths_to_check(source, output, places, is_replaced)):
            raise ConfigError(f"The input {path} is part of the dataset to be replaced. Choose another output.")


def _named_paths(source: Source) -> list[str]:
    """Returns the annotations, the images, and any file that an option names, such as a list of classes."""
    options = (value for value in source.options.values() if isinstance(value, str))
    return [
        source.annotations,
        source.images,
        *(text for text in options if text[:1] == "/" or storage.is_remote(text)),
    ]


def _may_reach(path: str, output: str) -> bool:
    """Spares the requests where the names settle it: an object store has no links."""
    if not (storage.is_remote(path) or storage.is_remote(output)):
        return True
    ours = [storage.join(output, name) for name in (layout.BUILDS, layout.ERRORS, layout.FAILED, layout.CHECKED)]
    start = re.split(r"[*?\[]", path)[0]
    return any(lies_in(folder, path) or (is_glob(path) and folder.startswith(start)) for folder in ours)


def _replaced_places(output: Output) -> list[str]:
    """Returns the files and folders that this build replaces or deletes, or leaves for the next one to retire."""
    names, folders = ownership.findings_beside(output.path), []
    if output.formats and storage.is_remote(output.path):
        folders = object_store.build_folders(output.path)
    elif output.formats:
        folders, manifest = leftovers.staging_folders(output.path), current_manifest(output.path)
        entries = (*manifest.files, *manifest.side_files) if manifest else ()
        names |= {entry.path.partition("/")[0] for entry in entries}
    return [*folders, *(storage.join(output.path, name) for name in names)]


def _paths_to_check(source: Source, output: str, places: list[str], is_replaced: _IsReplaced) -> Iterator[str]:
    """Yields the source's own paths, and the files below them. A listing takes time, so only one that can matter."""

    @cache
    def leads_there(folder: str) -> bool:
        if is_replaced(folder) or (storage.below(output, folder) and any(lies_in(folder, place) for place in places)):
            return True
        return not storage.is_remote(folder) and any(map(is_replaced, _links_below(folder, is_replaced)))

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
                if entry.is_symlink():
                    yield as_text(entry.path)
                if os.path.isdir(entry.path):
                    waiting.append(entry.path)


def _among_objects(places: list[str]) -> _IsReplaced:
    return lambda path: any(lies_in(place, path) for place in places)


def _among_files(places: list[str]) -> _IsReplaced:
    """Knows a folder by its inode, as links and mounts give it many names. A file's hard links come to no harm."""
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
                    is_ours = (status.st_dev, status.st_ino) in identities and _entry(path) in entries
                    return is_ours or is_replaced_folder(os.path.dirname(path))
                path = os.path.join(os.path.dirname(path), os.readlink(path))
        return False

    return is_replaced


def _entry(path: str) -> tuple[tuple[int, int] | None, str]:
    folder, name = os.path.split(path)
    return _identity(folder), name.lower()  # Some file systems ignore case.


def _identity(path: str) -> tuple[int, int] | None:
    with suppress(OSError):
        status = os.stat(path)
        return status.st_dev, status.st_ino
    return None
