"""What an output folder holds before a build, where the build's files go, and whether they all got there."""

import hashlib
from collections.abc import Collection
from contextlib import suppress

from msgspec import Struct

from boxwright import storage
from boxwright.dataset import layout
from boxwright.dataset.manifest import Manifest, NewerFormatError, read_manifest
from boxwright.pipelines import cache
from boxwright.pipelines.planning.history import OutputFolder
from boxwright.pipelines.publishing.shard_cache import Reusable
from boxwright.schemas.errors import DataError, StorageError
from boxwright.schemas.manifest import MANIFEST_NAME, FileEntry


class Published(Struct, frozen=True):
    """What workers need to know of the dataset that is there already. The default stands for none."""

    stamp: str | None = None  # The manifest's.
    prefix: str = ""
    untouched: bool = False  # It lacks no file, and none has changed since it was published.
    folder: OutputFolder = OutputFolder()


class Destination(Struct, frozen=True):
    root: str  # A staging folder, or the output folder where files are published without being moved.
    prefix: str = ""  # The build's files lie there below `root`, and after publishing below the output folder.
    findings_only: bool = False  # It is a `check`, or was refused.
    unchanged: bool = False  # The published dataset is this very build, so nothing is to be written.
    reusable: Reusable = Reusable()

    @property
    def folder(self) -> str:
        return storage.join(self.root, self.prefix).rstrip("/")

    @property
    def needs_shards(self) -> bool:
        return not (self.findings_only or self.unchanged)


def manifest_stamp(output: str) -> str | None:
    entry = storage.stat(storage.join(output, MANIFEST_NAME))
    return entry.stamp if entry else None


def current_manifest(output: str) -> tuple[str | None, Manifest | None]:
    """Returns the stamp and the manifest. A damaged one is None, for a rebuild to repair. A foreign or newer raises."""
    stamp = manifest_stamp(output)
    try:
        return stamp, None if stamp is None else read_manifest(output)
    except NewerFormatError:
        raise
    except DataError:
        return stamp, None


def is_untouched(output: str, manifest: Manifest, extras: Collection[str]) -> bool:
    """Tells whether the dataset has the top-level files `extras`, and no file has changed since `remember_stamps`."""
    complete = {manifest.prefix + name for name in extras} <= {entry.path for entry in manifest.side_files}
    return complete and cache.load(storage.join(output, layout.STAMPS_DIGEST), str) == _digest_stamps(output, manifest)


def remember_stamps(output: str, manifest: Manifest) -> None:
    with suppress(StorageError):  # The dataset is published; without the digest the next build only does more.
        cache.store(storage.join(output, layout.STAMPS_DIGEST), _digest_stamps(output, manifest))


def require_staged(folder: str, files: Collection[FileEntry]) -> None:
    """Raises StorageError unless each file is in the folder, with its size."""
    sizes = {storage.below(folder, entry.path): entry.size for entry in storage.walk(folder)}
    for file in files:
        if sizes.get(file.path) != file.bytes:
            raise StorageError(
                f"{storage.join(folder, file.path)} is not as the workers wrote it. Check that they see the same "
                "storage as this machine and that no other build is clearing the folder, then run the build again."
            )


def concurrent_publish(output: str) -> StorageError:
    return StorageError(f"Another build published to {output} while this one ran. Run the build again.")


def _digest_stamps(output: str, manifest: Manifest) -> str:
    paths = (entry.path for entry in (*manifest.files, *manifest.side_files))
    names = {manifest.prefix.rstrip("/")} if manifest.prefix else layout.top_names(paths)
    total = 0
    for path in (storage.join(output, name) for name in names | {MANIFEST_NAME}):
        for entry in [file] if (file := storage.stat(path)) else storage.walk(path):
            total += int.from_bytes(hashlib.sha256(repr(entry).encode()).digest())
    return f"{manifest.build} {total:x}"
