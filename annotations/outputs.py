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
    r"""(?:^|(?<=/)) (?:
        (?:yolo|coco|(?<=builds/)[0-9a-f]{16}) (?=/)
      | (?:tfrecord|parquet) (?=/[^/]+\.(?:json|txt)$)  # Their descriptions. The shards can be asked for.
      | (?:(?:manifest|statistics|contents|provenance)\.json | (?:similar|changes)\.jsonl | findings\.csv) $
    )""",
    re.VERBOSE,
)

_CONTENTS = "contents.json"  # Stands in for the manifest after a check or a refusal.
_CLAIM = ".boxwright"  # Marks a build's folder on an object store.
_REPORT_FILES = frozenset({MANIFEST_NAME, _CONTENTS, "statistics.json"})


class _File(msgspec.Struct):
    path: str


class _Layout(msgspec.Struct):
    """Holds what a manifest says about where the build's files are."""

    formats: dict[str, msgspec.Raw]
    prefix: str = ""
    side_files: tuple[_File, ...] = ()


class _Contents(msgspec.Struct):
    files: tuple[str, ...]


def is_build_folder(folder: str) -> bool:
    return storage.name(storage.parent(folder)) == "builds" and storage.stat(storage.join(folder, _CLAIM)) is not None


def output_names(folder: str, files: Collection[str] = _REPORT_FILES) -> frozenset[str]:
    """Returns the names in the folder that a build wrote. The folder's `files`, if known, save the look-ups."""
    with suppress(MissingFileError):
        if MANIFEST_NAME in files and not is_foreign(manifest := storage.read(storage.join(folder, MANIFEST_NAME))):
            return _REPORT_FILES.union(_in_manifest(manifest))
    with suppress(MissingFileError):
        if _CONTENTS in files and SIGNATURE in storage.read(storage.join(folder, _CONTENTS), 0, 100):
            return _REPORT_FILES.union(_in_contents(storage.read(storage.join(folder, _CONTENTS))))
    return frozenset()


def _in_manifest(manifest: bytes) -> Collection[str]:
    """Returns the formats' folders and the top-level files. A findings.csv that is not listed is someone else's."""
    try:
        layout = msgspec.json.decode(manifest, type=_Layout)
    except (msgspec.DecodeError, UnicodeDecodeError):  # It is ours, though damaged.
        return "coco", "yolo"
    return (
        () if layout.prefix else [*layout.formats, *(file.path for file in layout.side_files if "/" not in file.path)]
    )


def _in_contents(contents: bytes) -> Collection[str]:
    try:
        return [path for path in msgspec.json.decode(contents, type=_Contents).files if "/" not in path]
    except (msgspec.DecodeError, UnicodeDecodeError):
        return ()
