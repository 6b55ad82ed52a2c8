"""Clears what earlier runs left, which no manifest lists. Files that we cannot tell to be ours stay.

A cache file is ours by its name and its content. A file of an unfinished build is ours by its name and its folder's.
"""

import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from boxwright import storage
from boxwright.annotations.listing import is_clutter
from boxwright.dataset import layout
from boxwright.dataset.journal.files import JournalFiles
from boxwright.pipelines import cache
from boxwright.records.registry import FORMATS
from boxwright.schemas.errors import MissingFileError
from boxwright.storage import folders
from boxwright.storage.local import as_native, as_text, explained
from boxwright.storage.threads import for_each

_REQUESTS_AT_ONCE = 16
_STAGING = re.compile(r"[0-9a-f]{32}(-findings)?")
_RECEIPT, _OUTCOME, _INSPECTIONS = re.compile(r"[0-9a-f]{32}"), re.compile(r"[0-9a-f]{16}"), re.compile(r"\d+-of-\d+")
# A test holds this against a build in every format.
_BUILD_FILE = re.compile(
    r"""
      (_failed/|_checked/)? (report\.html | (manifest|statistics|contents)\.json | errors/[a-z]+(-[a-z0-9]+)+\.jsonl)
    | (tfrecord/)? label_map\.pbtxt
    | \w+/ ([^/]+/)? [^/]+-\d{5,}-of-\d{5,} (-[0-9a-f]{8})? \.(tfrecord(\.gz|\.zz)?|idx|jsonl|h5|parquet|tar|lance)
    | ofrecord/ (\.offsets/)? [^/]+/ ([A-Za-z0-9][A-Za-z0-9_.-]{0,63})? \d+ (\.idx)?
    | (coco|yolo)/ (images|labels)/[^/]+/\d{12,}\.(jpg|png|txt)
    | coco/annotations/instances_[^/]+\.json
    | yolo/data\.yaml
    | lance/ (_transactions/[0-9a-f-]+\.txn | _versions/(\d+\.manifest|latest_version_hint\.json))
    """,
    re.VERBOSE,
)


def is_build_file(path: str) -> bool:
    """Tells whether a build writes this path below its own folder. All of a plug-in's folder is the plug-in's."""
    if _BUILD_FILE.fullmatch(path) or layout.PARTIAL.fullmatch(storage.name(path)):
        return True
    top, _, inside = path.partition("/")
    return bool(inside) and top not in FORMATS.built_in and top in FORMATS.names()


def staging_folders(output: str) -> list[str]:
    root = layout.staging_root(output)
    return [storage.join(root, name) for name in storage.children(root).folders if _STAGING.fullmatch(name)]


def clear_staging(folder: str) -> None:
    """Deletes the files of a build that will not be published from here."""
    if storage.is_remote(folder):
        paths = [entry.path for entry in storage.walk(folder) if is_build_file(entry.path[len(folder) + 1 :])]
        for_each(storage.delete, paths, _REQUESTS_AT_ONCE)
        return
    with suppress(OSError):  # It only takes up room, and the next build tries again.
        for path, is_folder in reversed(_local_tree(folder).items()):
            if is_folder:
                folders.remove_if_empty(Path(as_native(folder), as_native(path)))
            elif is_build_file(path):
                os.unlink(as_native(storage.join(folder, path)))
        os.rmdir(as_native(folder))


def clear_other_staging(output: str, folder: str) -> None:
    """Makes room before writing: what builds of other content left is of no use to the one in `folder`."""
    for other in staging_folders(output):
        if other != folder:
            clear_staging(other)


def clear_strays(folder: str, wanted: Collection[str]) -> None:
    """Leaves only `wanted` in a local build's folder. Raises ConfigError for a file that is someone else's."""
    with explained("list", folder):
        strays = [path for path, is_folder in _local_tree(folder).items() if not is_folder and path not in wanted]
    for path in strays:
        if is_build_file(path):
            storage.delete(storage.join(folder, path))
        elif not is_clutter(path):
            raise layout.in_the_way(storage.join(folder, path))


def clear_work(output: str) -> None:
    """Deletes all but the caches from a local `_work`."""
    staging, outcomes = layout.staging_root(output), layout.outcomes(output)
    for folder in staging_folders(output):
        clear_staging(folder)
    with suppress(OSError):
        JournalFiles(storage.join(staging, "journal")).clear()  # Earlier versions drafted the journal here.
    _delete_caches(outcomes, filter(_OUTCOME.fullmatch, storage.children(outcomes).files), header=0)
    for folder in (storage.parent(outcomes), outcomes, layout.inspections(output), layout.receipts(output)):
        for name in filter(layout.PARTIAL.fullmatch, storage.children(folder).files):
            storage.delete(storage.join(folder, name))
    folders.remove_if_empty(Path(as_native(staging)), Path(as_native(outcomes)))


def clear_receipts(output: str, keeping: Collection[str]) -> None:
    names = filter(_RECEIPT.fullmatch, storage.children(folder := layout.receipts(output)).files)
    _delete_caches(folder, (name for name in names if name not in keeping))


def clear_inspections(output: str) -> None:
    folder = layout.inspections(output)
    _delete_caches(folder, filter(_INSPECTIONS.fullmatch, storage.children(folder).files))


def _delete_caches(folder: str, names: Iterable[str], header: int = cache.DIGEST_SIZE) -> None:
    def delete(name: str) -> None:
        with suppress(MissingFileError):
            if cache.is_packed(storage.read(path := storage.join(folder, name))[header:]):
                storage.delete(path)

    for_each(delete, names, _REQUESTS_AT_ONCE if storage.is_remote(folder) else 1)


def _local_tree(folder: str) -> dict[str, bool]:
    """Returns `folders.tree` of what lies inside the folder."""
    root = Path(as_native(folder))
    return {
        as_text(path.partition("/")[2]): kind
        for path, kind in folders.tree(root.parent, root.name).items()
        if "/" in path
    }
