"""Decides which archives are opened as folders."""

from boxwright import storage
from boxwright.annotations.listing import annotation_files, is_glob
from boxwright.annotations.registry import PARSERS, format_of_file
from boxwright.annotations.tree import folders_below


def entered(annotations: str, format: str | None) -> str:
    """Returns a path that someone typed, leading into the archive on it. A parser's own kind of file stays a file."""
    path = storage.through_archives(annotations)
    if storage.is_archive_name(path) and storage.stat(path) and is_packed(path, format or format_of_file(path)):
        return storage.into_archives(path)
    return path


def is_packed(path: str, format: str | None) -> bool:
    """Returns whether the file is an archive, and not what the format's parser reads whole."""
    return storage.is_archive_name(path) and not (format and path.lower().endswith(PARSERS[format].suffixes))


def archives_at(place: str) -> list[str]:
    """Returns the top folder of each archive that lies in a folder or fits a glob. None is opened inside another."""
    if storage.archive_of(place):
        return []
    if storage.is_folder(place):
        paths = [storage.join(folder, name) for folder, names in folders_below(place) for name in names]
    else:
        paths = list(annotation_files(place, ("",))) if is_glob(place) else []
    return sorted(map(storage.into_archives, filter(storage.is_archive_name, paths)))
