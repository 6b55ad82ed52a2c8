"""Finds the shards that a path on the command line means: a dataset, a part of one, or files that others wrote."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial
from itertools import count
from typing import NamedTuple

from boxwright import storage
from boxwright.dataset.journal import require_settled
from boxwright.dataset.manifest import Manifest, read_manifest
from boxwright.dataset.split_choice import choose_split
from boxwright.records.containers.files import FRAMINGS, RecordFile, is_named_like_records, list_files, record_files
from boxwright.records.containers.framing import damaged
from boxwright.records.locate import format_of
from boxwright.schemas.errors import BoxwrightError, ConfigError, DataError
from boxwright.schemas.manifest import FileEntry
from boxwright.schemas.text import printable

_DEEPEST_SHARD = 5  # Levels below its manifest, as in builds/<id>/ofrecord/train/part-0.
_MOST_WARNINGS = 5


class ShardPaths(NamedTuple):
    paths: list[str]
    # One of our formats that only its own reader can read. None for TFRecord, OFRecord and JSON Lines.
    special_format: str | None = None
    # The fields below are set only if a dataset's manifest lists the paths, which then have one format.
    folder: str = ""
    manifest: Manifest | None = None
    entries: Sequence[FileEntry] = ()

    def record_files(self) -> Iterator[RecordFile]:
        return record_files(self.paths, partial(_warn_left_out, count(1)))

    def require_listed_sizes(self) -> None:
        """Raises DataError for a shard of the wrong size. Nothing else reveals a cut between two records."""
        for path, entry in zip(self.paths, self.entries, strict=False):
            size = found.size if (found := storage.stat(path)) else 0
            if size != entry.bytes:
                problem = f"it has {size:,} bytes, and the manifest lists {entry.bytes:,}" if found else "it is missing"
                raise damaged(path, min(size, entry.bytes), problem)


def find_shards(path: str, split: str | None) -> ShardPaths:
    """Returns the shards at the path, all of one format. Raises ConfigError if nothing is there."""
    folder, manifest = _enclosing_dataset(path)
    entries = _entries_at(manifest, storage.below(folder, path)) if manifest else []
    if not entries:
        if manifest:
            _refuse_side_files(folder, manifest, path)
        return _without_manifest(path, split)
    require_settled(folder)
    if split is not None:
        split = choose_split(split, {entry.split for entry in entries if entry.split}, path)
    # TFRecord and OFRecord come first, because they need no extra and `convert` reads no others.
    chosen = min(entries, key=lambda entry: entry.format not in FRAMINGS).format
    entries = [entry for entry in entries if entry.format == chosen and split in (None, entry.split)]
    paths = [storage.join(folder, entry.path) for entry in entries]
    return ShardPaths(paths, None if chosen in FRAMINGS else chosen, folder, manifest, entries)


def no_records(path: str) -> DataError:
    return DataError(f"{path} holds no records. Give a dataset, or TFRecord, OFRecord or JSON Lines files.")


def _refuse_side_files(folder: str, manifest: Manifest, path: str) -> None:
    """Refuses a dataset's files that are not shards. Findings and COCO files would be mistaken for JSON Lines."""
    if path == folder:
        raise no_records(path)
    name = (storage.below(folder, path) or "").removeprefix(manifest.prefix).partition("/")[0]
    if name in manifest.formats and name not in FRAMINGS:
        raise ConfigError(f"The dataset has no shard at {path}. Give {storage.join(folder, name)}, and --split.")


def _warn_left_out(numbers: Iterator[int], path: str) -> None:
    if (number := next(numbers)) <= _MOST_WARNINGS:
        print(printable(f"Left out {path}, which does not look like a file of records."), file=sys.stderr)
    elif number == _MOST_WARNINGS + 1:
        print("Left out further such files.", file=sys.stderr)


def _without_manifest(path: str, split: str | None) -> ShardPaths:
    paths = list_files(path)
    if not paths and not storage.is_folder(path):
        raise ConfigError(f"There is nothing at {path}. Give a folder, a file, or a glob in quotes.")
    if split is not None:
        raise ConfigError(f"--split needs a dataset's manifest, and none lists {path}. Choose the files with a glob.")
    if any(is_named_like_records(file) and not format_of(file) for file in paths):
        return ShardPaths(paths)
    # COCO and YOLO keep their shards in a hidden folder.
    every_file = sorted(entry.path for entry in storage.walk(path)) if storage.is_folder(path) else paths
    special = next(filter(None, map(format_of, every_file)), None)
    return ShardPaths([file for file in every_file if format_of(file) == special] if special else paths, special)


def _enclosing_dataset(path: str) -> tuple[str, Manifest | None]:
    with suppress(ConfigError):
        return path, read_manifest(path)
    folder = path
    for _ in range(_DEEPEST_SHARD):
        if folder == (folder := storage.parent(folder)):
            break
        with suppress(BoxwrightError):  # The user asked for nothing up there, and may not be allowed to read it.
            return folder, read_manifest(folder)
    return path, None


def _entries_at(manifest: Manifest, relative: str | None) -> list[FileEntry]:
    """Returns the shards that a path or glob names. The `builds/<id>/` of an object store may be left out."""

    def matches(name: str) -> bool:
        return relative is None or f"{name}/".startswith(f"{relative}/") or fnmatchcase(name, relative)

    return [
        entry for entry in manifest.files if matches(entry.path) or matches(entry.path.removeprefix(manifest.prefix))
    ]
