"""Which files in an output folder are ours. No other file is ever deleted or overwritten."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec
from msgspec import Struct

from boxwright import storage
from boxwright.annotations.listing import is_clutter, is_image_name
from boxwright.dataset import layout
from boxwright.dataset.manifest import Manifest, read_inventory
from boxwright.pipelines.publishing import leftovers
from boxwright.pipelines.publishing.shard_cache import is_intact
from boxwright.schemas.errors import ConfigError, DataError, MissingFileError
from boxwright.schemas.manifest import GENERATOR, MANIFEST_NAME, FileEntry
from boxwright.storage import folders
from boxwright.storage.local import as_native, as_text, explained
from boxwright.storage.threads import map_ahead


class Contents(Struct, frozen=True):
    """contents.json"""

    generator: str
    files: tuple[str, ...]


def encode_contents(paths: Iterable[str]) -> bytes:
    return msgspec.json.format(msgspec.json.encode(Contents(GENERATOR, tuple(sorted(paths))))) + b"\n"


def findings_files(output: str, prefix: str) -> set[str]:
    """What a `check` or a refused build left below `prefix`."""
    try:
        contents = msgspec.json.decode(storage.read(storage.join(output, prefix + layout.CONTENTS)), type=Contents)
    except (MissingFileError, msgspec.DecodeError, UnicodeDecodeError):
        return set()
    names = filter(storage.stays_inside, (*contents.files, layout.CONTENTS))
    return {prefix + name for name in names} if contents.generator == GENERATOR else set()


def findings_beside(output: str) -> set[str]:
    prefixes = "", f"{layout.FAILED}/", f"{layout.CHECKED}/"
    return set().union(*map_ahead(partial(findings_files, output), prefixes, len(prefixes)))


def dataset_files(output: str, manifest: Manifest) -> Iterator[str]:
    """As far as they can be told: the files of an inventory that is damaged or gone count as someone else's."""
    for entry in (*manifest.files, *manifest.side_files):
        if entry.inventory:
            with suppress(DataError, MissingFileError):
                yield from (manifest.prefix + file.path for file in read_inventory(storage.join(output, entry.path)))
        yield entry.path


def delete_findings(output: str) -> None:
    """Deletes what checks and refused builds left, and the folders that this empties."""
    # A contents.json goes last: it is what tells that the others are ours.
    paths = sorted(findings_beside(output), key=lambda path: path.endswith(layout.CONTENTS))
    if storage.is_remote(output):
        for path in paths:
            storage.delete(storage.join(output, path))
        return
    root = Path(as_native(output))
    for path in map(as_native, paths):
        above = [root / parent for parent in folders.parents(path)]
        if all(map(folders.is_folder, above)):  # A link may lead to the findings of another output.
            storage.delete(str(root / path))
            folders.remove_if_empty(*above)


def require_work_folders(output: str) -> None:
    """Raises ConfigError if a file is in the place of a local folder that a build works in, or staging is elsewhere."""
    if storage.is_remote(output):
        return
    inside = layout.staging_root(output), layout.inspections(output), layout.receipts(output), layout.outcomes(output)
    for path in (work := storage.join(output, layout.WORK), *inside):
        if os.path.lexists(as_native(path)) and not storage.is_folder(path):
            raise layout.in_the_way(path)
    for path in filter(storage.is_folder, (work, layout.staging_root(output))):
        if _device(path) != _device(output):
            raise ConfigError(
                f"{path} is on another file system than {output}, so files cannot be published from it. "
                "Remove the link or mount, or choose an output folder on that file system."
            )


def _device(path: str) -> int:
    return os.stat(as_native(path)).st_dev


def clear_the_way(output: str, arriving: Collection[FileEntry], ours: set[str]) -> set[str]:
    """`ours`, and the files that equal those arriving. Raises if any other file is in the way.

    So is one that a reader would take for ours: in a format's folder that we did not make, or among the findings.
    """
    by_path = {file.path: file for file in arriving if file.path != MANIFEST_NAME}
    our_tops, tops = _tops(ours), _tops(by_path)
    present = {path for top in sorted(tops | our_tops) for path in _files_at(output, top, by_path)}
    needed_folders = {parent for path in by_path for parent in folders.parents(path)}
    unknown_formats = _tops(path for path, file in by_path.items() if file.format) - our_tops
    # Readers find shards, and the images and labels of an inventory, by listing. They open side files by name.
    listed = {_kind(path) for path, file in by_path.items() if file.split or not file.format}
    equal = set()
    for path in sorted(present - ours):
        if path in by_path and is_intact(by_path[path], storage.join(output, path)):
            equal.add(path)
            continue
        top, _, inside = path.partition("/")
        if top in unknown_formats:
            misleads = _kind(path) in listed or leftovers.is_build_file(path)
        else:
            misleads = top == layout.ERRORS and top not in our_tops and path.endswith(".jsonl")
        if path in by_path or path in needed_folders or (misleads and not is_clutter(inside)):
            raise layout.in_the_way(storage.join(output, path))
    return ours | equal


def _kind(path: str) -> tuple[str, ...]:
    """Returns the folder and the extension. A reader takes images of any extension, from a split's subfolders too."""
    if is_image_name(path):
        return tuple(path.split("/")[:3])  # As in yolo/images/train.
    return os.path.dirname(path), os.path.splitext(path)[1]


def _files_at(output: str, top: str, arriving: Collection[str]) -> list[str]:
    """Returns the files and links at or below a top-level name. Raises for a folder that could not be replaced."""
    path = storage.join(output, top)
    if storage.is_remote(path):
        return [top] if storage.stat(path) else [top + entry.path[len(path) :] for entry in storage.walk(path)]
    if os.path.islink(as_native(path)):
        raise layout.in_the_way(path)
    with explained("list", path):
        tree = folders.tree(root := Path(as_native(output)), as_native(top))
        for name in filter(tree.get, tree):
            if as_text(name) in arriving:
                raise layout.in_the_way(storage.join(output, as_text(name)))
            _require_movable(root / name, is_top="/" not in name)
    return [as_text(name) for name, is_folder in tree.items() if not is_folder]


def _require_movable(folder: Path, *, is_top: bool) -> None:
    """Refuses before the commit what would stop a publish half way. Our user's read-only subfolders do not."""
    if os.path.ismount(folder):
        problem = "is a mount point"
    elif not os.access(folder, os.W_OK) and (is_top or folder.stat().st_uid != os.geteuid()):
        problem = "is read-only"
    else:
        return
    raise ConfigError(
        f"{as_text(str(folder))} {problem}, so the dataset there cannot be replaced. "
        "Change that, or choose another output folder."
    )


def _tops(paths: Iterable[str]) -> set[str]:
    return {path.partition("/")[0] for path in paths}
