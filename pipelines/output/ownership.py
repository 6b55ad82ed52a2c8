"""Which files in an output folder are ours. No other file is ever deleted or overwritten."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial

import msgspec
from msgspec import Struct

from boxwright.annotations.listing import is_clutter
from boxwright.pipelines.output import layout
from boxwright.pipelines.output.receipts import is_intact
from boxwright.schemas import storage
from boxwright.schemas.errors import ConfigError, DataError, MissingFileError
from boxwright.schemas.manifest import GENERATOR, MANIFEST_NAME, FileEntry, Manifest, read_inventory
from boxwright.schemas.storage.local import as_native
from boxwright.schemas.threads import map_ahead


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


def clear_the_way(output: str, arriving: Collection[FileEntry], ours: set[str]) -> set[str]:
    """`ours`, and the files that equal those arriving. Raises if any other file is in the way.

    So is one that a reader would take for ours: in a format's folder that we did not make, or among the findings.
    """
    by_path = {file.path: file for file in arriving if file.path != MANIFEST_NAME}
    our_tops, tops = _tops(ours), _tops(by_path)
    present = set()
    for top in sorted(tops | our_tops):
        path = storage.join(output, top)
        if not storage.is_remote(path) and os.path.islink(as_native(path)):
            raise in_the_way(path)
        present |= {top} if storage.stat(path) else {f"{top}{entry.path[len(path) :]}" for entry in storage.walk(path)}
    folders = {parent for path in by_path for parent in _parents(path)}
    unknown_formats = _tops(path for path, file in by_path.items() if file.format) - our_tops
    equal = set()
    for path in sorted(present - ours):
        if path in by_path and is_intact(by_path[path], storage.join(output, path)):
            equal.add(path)
            continue
        top, _, inside = path.partition("/")
        misleads = top in unknown_formats or (top == layout.ERRORS and top not in our_tops and path.endswith(".jsonl"))
        if path in by_path or path in folders or (misleads and not is_clutter(inside)):
            raise in_the_way(storage.join(output, path))
    return ours | equal


def in_the_way(path: str) -> ConfigError:
    return ConfigError(
        f"{path} is in the way, and no manifest says that boxwright wrote it. "
        "Move it away, or choose another output folder."
    )


def _tops(paths: Iterable[str]) -> set[str]:
    return {path.partition("/")[0] for path in paths}


def _parents(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path
