"""Tells boxwright's own output from the inputs among which it lies. Only what a build wrote is passed over."""

import re
from collections.abc import Collection

from boxwright.schemas import storage
from boxwright.schemas.errors import ConfigError, DataError, MissingFileError
from boxwright.schemas.manifest import GENERATOR, MANIFEST_NAME, read_manifest

# What a build writes that could pass for input. Its caches have no file extension, and its staging is hidden.
LIKE_OUTPUT = re.compile(
    r"(?:^|(?<=/))(?:(?:yolo|coco|(?<=builds/)[0-9a-f]{16})(?=/)|(?:manifest|statistics|contents)\.json$)"
)

_CONTENTS = "contents.json"  # Stands in for the manifest after a check or a refusal.
_CLAIM = ".boxwright"  # Marks a build's folder on an object store.
_REPORT_FILES = frozenset({MANIFEST_NAME, _CONTENTS, "statistics.json"})


def is_build_folder(folder: str) -> bool:
    return storage.name(storage.parent(folder)) == "builds" and storage.stat(storage.join(folder, _CLAIM)) is not None


def output_names(folder: str, files: Collection[str] = _REPORT_FILES) -> frozenset[str]:
    """Returns the names in the folder that a build wrote. The folder's `files`, if known, save the look-ups."""
    if MANIFEST_NAME in files:
        try:
            manifest = read_manifest(folder)
            return _REPORT_FILES.union(() if manifest.prefix else manifest.formats)
        except DataError:  # It is ours, though damaged.
            return _REPORT_FILES | {"coco", "yolo"}
        except ConfigError:
            pass
    return _REPORT_FILES if _CONTENTS in files and _is_ours(storage.join(folder, _CONTENTS)) else frozenset()


def _is_ours(path: str) -> bool:
    try:
        return f'"generator": "{GENERATOR}"'.encode() in storage.read(path, 0, 100)
    except MissingFileError:
        return False
