"""manifest.json: what a dataset holds. It is written last, so a folder that has one is complete."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec import UNSET, Struct, UnsetType

from boxwright import storage
from boxwright.dataset.layout import top_names
from boxwright.schemas.errors import ConfigError, DataError, MissingFileError
from boxwright.schemas.manifest import (
    FORMAT_VERSION,
    GENERATOR,
    MANIFEST_NAME,
    FileEntry,
    ImageCounts,
    SplitCounts,
    Stable,
    is_foreign,
)
from boxwright.schemas.shapes import DatasetShapes


class Manifest(Struct, frozen=True, kw_only=True):
    generator: str = GENERATOR
    format_version: int = FORMAT_VERSION
    build: str  # A digest of the content.
    prefix: str = ""  # The build's folder: `builds/<build>/` on an object store. Paths in `files` include it.
    images: ImageCounts
    labels: dict[str, int]
    splits: dict[str, SplitCounts]
    findings: dict[str, int]
    formats: dict[str, dict[str, Any]]  # In the config's order: what each format's readers need to know.
    files: tuple[FileEntry, ...]  # The shards, in order within each format and split.
    side_files: tuple[FileEntry, ...]  # Everything else that the build wrote.
    objects: DatasetShapes | UnsetType = UNSET  # A dataset of boxes alone has no such key.
    records: int = 0  # With tiles, more than `images.written`. Where it is not given, the splits are added up.
    left_out: dict[str, int] = {}  # The rejected and skipped images, by finding code or config key.
    stable: Stable | UnsetType = UNSET  # Only with `output.stable`.
    limit: int | UnsetType = UNSET  # Only a trial has the key: the value of --limit.

    def __post_init__(self) -> None:
        if not self.records:
            msgspec.structs.force_setattr(self, "records", sum(split.images for split in self.splits.values()))

    @property
    def shapes(self) -> DatasetShapes:
        return self.objects or DatasetShapes()

    def encode(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"

    def every_file(self, folder: str) -> Iterator[FileEntry]:
        """Yields the shards, the side files, and the files that inventories list."""
        return walk_files(folder, (*self.files, *self.side_files), self.prefix)


def walk_files(folder: str, entries: Iterable[FileEntry], prefix: str = "") -> Iterator[FileEntry]:
    """Yields each entry, and after an inventory the files that it lists, with the build's `prefix` before their paths.

    An inventory is read only after it has been yielded. Raises DataError or MissingFileError if it cannot be.
    """
    for entry in entries:
        yield entry
        if entry.inventory:
            path = storage.join(folder, entry.path)
            try:
                listed = msgspec.json.Decoder(FileEntry).decode_lines(storage.read(path))
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                raise DataError(f"{path} is damaged: {error}. Build the dataset again.") from None
            _require_paths_inside(path, listed)
            yield from with_prefix(prefix, listed)


def side_names(manifest: Manifest) -> frozenset[str]:
    """Returns the top-level names, in the build's folder, of all that is not a shard."""
    return frozenset(top_names(file.path.removeprefix(manifest.prefix) for file in manifest.side_files))


def with_prefix(prefix: str, entries: list[FileEntry]) -> list[FileEntry]:
    return [msgspec.structs.replace(entry, path=prefix + entry.path) for entry in entries] if prefix else entries


def read_manifest(folder: str) -> Manifest:
    """Raises ConfigError if the folder is not a dataset of ours, and DataError if the manifest cannot be used."""
    path = storage.join(folder, MANIFEST_NAME)
    try:
        data = storage.read(path)
    except MissingFileError:
        raise ConfigError(f"{folder} holds no {MANIFEST_NAME}. Give the output folder of a finished build.") from None
    if is_foreign(data):
        raise ConfigError(f"{path} was not written by boxwright. Move it away, or choose another folder.")
    try:
        version = msgspec.json.decode(data, type=_Version).format_version
        if version > FORMAT_VERSION:
            raise NewerFormatError(
                f"{path} has format version {version}, which is newer than the {FORMAT_VERSION} that this "
                "boxwright reads. Upgrade boxwright."
            )
        manifest = msgspec.json.decode(data, type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise DataError(f"{path} is damaged: {error}. Restore it, or build into an empty folder.") from None
    _require_paths_inside(path, [*manifest.files, *manifest.side_files])
    return manifest


class NewerFormatError(DataError):
    """The dataset was written by a later release."""


class _Version(Struct):
    format_version: int


def _require_paths_inside(listed_in: str, entries: list[FileEntry]) -> None:
    for entry in entries:
        if not storage.stays_inside(entry.path):
            raise DataError(f"{listed_in} is damaged: {entry.path!r} lies outside the dataset. Build it again.")
