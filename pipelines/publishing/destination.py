"""What an output folder holds before a build, and where that build's files are therefore to go."""

import hashlib
from collections.abc import Collection
from contextlib import suppress

from msgspec import Struct

from boxwright import storage
from boxwright.dataset import layout
from boxwright.dataset.manifest import Manifest, NewerFormatError, read_manifest
from boxwright.pipelines import cache
from boxwright.pipelines.planning.plan import Plan
from boxwright.pipelines.planning.versions import writer_versions
from boxwright.schemas.config import Output
from boxwright.schemas.errors import DataError, StorageError
from boxwright.schemas.hashing import fingerprint
from boxwright.schemas.manifest import MANIFEST_NAME


class Published(Struct, frozen=True):
    """The dataset that is there already. The default stands for none."""

    stamp: str | None = None  # Of its manifest.
    build: str = ""
    prefix: str = ""
    labels: dict[str, int] = {}
    untouched: bool = False  # It lacks no file, and none has changed since it was published.


class Destination(Struct, frozen=True):
    folder: str  # Where this build's files are written.
    prefix: str = ""  # The same below the output folder, where files are published without being moved.
    findings_only: bool = False  # It is a `check`, or was refused.
    unchanged: bool = False  # The published dataset is this very build, so nothing is to be written.


def current_manifest(output: str) -> Manifest | None:
    """None also for one that is damaged, so that a rebuild can repair it. A foreign or newer one raises."""
    if not storage.stat(storage.join(output, MANIFEST_NAME)):
        return None
    try:
        return read_manifest(output)
    except NewerFormatError:
        raise
    except DataError:
        return None


def look_at(output: Output, extras: Collection[str] = ()) -> Published:
    """Returns what is published. `extras` are the top-level files, such as a report, that the caller would add."""
    entry = storage.stat(storage.join(output.path, MANIFEST_NAME))
    if entry is None or (manifest := current_manifest(output.path)) is None:
        return Published(entry.stamp if entry else None)
    complete = {manifest.prefix + name for name in extras} <= {entry.path for entry in manifest.side_files}
    untouched = (
        output.cache
        and complete
        and cache.load(layout.seal(output.path), str) == _listing_digest(output.path, manifest)
    )
    return Published(entry.stamp, manifest.build, manifest.prefix, manifest.labels, untouched)


def seal(output: str, manifest: Manifest) -> None:
    """Remember the published files' stamps, so that the next build can tell that nobody touched them."""
    with suppress(StorageError):  # The dataset is published; without a seal the next build only does more.
        cache.store(layout.seal(output), _listing_digest(output, manifest))


def choose_destination(plan: Plan, output: Output, published: Published) -> Destination:
    """The folder is named after the content, so a run that follows a kill finds the shards that were finished."""
    findings_only = plan.summary.refusal is not None or not output.formats
    unchanged = not findings_only and published.untouched and published.build == plan.build
    if findings_only or not storage.is_remote(output.path):
        return Destination(storage.join(layout.staging_root(output.path), plan.build), "", findings_only, unchanged)
    # Never the prefix that is being read, nor that of a rival build which would write other bytes.
    prefix = f"{layout.BUILDS}/{fingerprint(plan.build, published.prefix, writer_versions())[:16]}"
    return Destination(storage.join(output.path, prefix), f"{prefix}/", False, unchanged)


def is_overtaken(output: str, before: Published) -> bool:
    entry = storage.stat(storage.join(output, MANIFEST_NAME))
    return (entry and entry.stamp) != before.stamp


def overtaken(output: str) -> StorageError:
    return StorageError(f"Another build published to {output} while this one ran. Run the build again.")


def _listing_digest(output: str, manifest: Manifest) -> str:
    paths = {MANIFEST_NAME, *(entry.path for entry in (*manifest.files, *manifest.side_files))}
    tops = {
        manifest.prefix.rstrip("/") if manifest.prefix and path != MANIFEST_NAME else path.partition("/")[0]
        for path in paths
    }
    total = 0
    for top in (storage.join(output, name) for name in tops):
        for entry in [file] if (file := storage.stat(top)) else storage.walk(top):
            total += int.from_bytes(hashlib.sha256(repr(entry).encode()).digest())
    return f"{manifest.build} {total:x}"
