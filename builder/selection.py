"""Which shards a path on the command line means: a dataset, a part of one, or files that others wrote."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import NamedTuple

from boxwright.records.features.files import FRAMINGS, RecordFile, list_files, record_files
from boxwright.records.features.framing import damaged
from boxwright.schemas import storage
from boxwright.schemas.errors import BoxwrightError, ConfigError, DataError
from boxwright.schemas.manifest import FileEntry, Manifest, read_manifest
from boxwright.schemas.text import printable, quoted, suggestion

_DEEPEST_SHARD = 6  # Levels below its manifest, as in builds/<id>/yolo/.shards/train/<name>.


class Selection(NamedTuple):
    paths: list[str]
    # The rest only if a dataset's manifest lists the paths, which are then of one format.
    manifest: Manifest | None = None
    entries: Sequence[FileEntry] = ()

    @property
    def format(self) -> str | None:
        return self.entries[0].format if self.entries else None

    @property
    def holds_feature_maps(self) -> bool:
        return self.format is None or self.format in FRAMINGS

    def record_files(self) -> Iterator[RecordFile]:
        return record_files(self.paths, _mention)

    def require_listed_sizes(self) -> None:
        """A shard that was cut between two records looks sound to everything but the manifest."""
        for path, entry in zip(self.paths, self.entries, strict=False):
            size = found.size if (found := storage.stat(path)) else 0
            if size != entry.bytes:
                problem = f"it has {size:,} bytes, and the manifest lists {entry.bytes:,}" if found else "it is missing"
                raise damaged(path, min(size, entry.bytes), problem)


def select(path: str, split: str | None) -> Selection:
    """Raises ConfigError if there is nothing at the path."""
    folder, manifest = _enclosing_dataset(path)
    entries = _entries_at(manifest, storage.below(folder, path)) if manifest else []
    if not entries:
        return _loose_files(path, split)
    splits = {entry.split for entry in entries if entry.split}
    if split is not None and split not in splits:
        raise ConfigError(f"{path} has no split {quoted(split)}. {suggestion(split, splits)}")
    # TFRecord and OFRecord come first, because they need no extra and `convert` reads no others.
    chosen = min(entries, key=lambda entry: entry.format not in FRAMINGS).format
    entries = [entry for entry in entries if entry.format == chosen and split in (None, entry.split)]
    return Selection([storage.join(folder, entry.path) for entry in entries], manifest, entries)


def no_records(path: str) -> DataError:
    return DataError(f"{path} holds no records. Give a dataset, or TFRecord, OFRecord or JSON Lines files.")


def _mention(path: str) -> None:
    print(printable(f"Left out {path}, which does not look like a file of records."), file=sys.stderr)


def _loose_files(path: str, split: str | None) -> Selection:
    paths = list_files(path)
    if not paths and not storage.is_folder(path):
        raise ConfigError(f"There is nothing at {path}. Give a folder, a file, or a glob in quotes.")
    if split is not None:
        raise ConfigError(f"--split needs a dataset's manifest, and none lists {path}. Choose the files with a glob.")
    return Selection(paths)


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
    """On an object store too, `tfrecord` means that format's folder, though it lies in `builds/<id>/`."""

    def matches(name: str) -> bool:
        return relative is None or f"{name}/".startswith(f"{relative}/") or fnmatchcase(name, relative)

    return [
        entry for entry in manifest.files if matches(entry.path) or matches(entry.path.removeprefix(manifest.prefix))
    ]
