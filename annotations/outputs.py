"""Tells boxwright's own output from the inputs among which it lies. Only what a build wrote is passed over."""

import re
from collections.abc import Collection
from contextlib import suppress

import msgspec

from boxwright import storage
from boxwright.schemas.errors import MissingFileError
from boxwright.schemas.manifest import MANIFEST_NAME, SIGNATURE, is_foreign

# What a build writes that could pass for input. Its caches have no file extension, and its staging is hidden.
LIKE_OUTPUT = re.compile(
    r"(?:^|(?<=/))(?:(?:yolo|coco|(?<=builds/)[0-9a-f]{16})(?=/)|(?:manifest|statistics|contents)\.json$)"
)

_CONTENTS = "contents.json"  # Stands in for the manifest after a check or a refusal.
_CLAIM = ".boxwright"  # Marks a build's folder on an object store.
_REPORT_FILES = frozenset({MANIFEST_NAME, _CONTENTS, "statistics.json"})


class _Layout(msgspec.Struct):
    """Holds what a manifest says about where the records are."""

    formats: dict[str, msgspec.Raw]
    prefix: str = ""


def is_build_folder(folder: str) -> bool:
    return storage.name(storage.parent(folder)) == "builds" and storage.stat(storage.join(folder, _CLAIM)) is not None


def output_names(folder: str, files: Collection[str] = _REPORT_FILES) -> frozenset[str]:
    """Returns the names in the folder that a build wrote. The folder's `files`, if known, save the look-ups."""
    with suppress(MissingFileError):
        if MANIFEST_NAME in files and not is_foreign(manifest := storage.read(storage.join(folder, MANIFEST_NAME))):
            return _REPORT_FILES.union(_format_folders(manifest))
    with suppress(MissingFileError):
        if _CONTENTS in files and SIGNATURE in storage.read(storage.join(folder, _CONTENTS), 0, 100):
            return _REPORT_FILES
    return frozenset()


def _format_folders(manifest: bytes) -> Collection[str]:
    try:
        layout = msgspec.json.decode(manifest, type=_Layout)
    except (msgspec.DecodeError, UnicodeDecodeError):  # It is ours, though damaged.
        return "coco", "yolo"
    return () if layout.prefix else layout.formats
