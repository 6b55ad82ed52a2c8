"""Which files in an output folder are ours. No other file is ever deleted or overwritten."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial

import msgspec
from msgspec import Struct

from boxwright import storage
from boxwright.annotations.listing import is_clutter, is_image_name
from boxwright.dataset import layout
from boxwright.dataset.manifest import Manifest, walk_files
from boxwright.pipelines.publishing.shard_cache import is_intact
from boxwright.records.image_files import announced_files
from boxwright.records.registry import FORMATS
from boxwright.schemas.config import Config
from boxwright.schemas.errors import DataError, MissingFileError
from boxwright.schemas.manifest import GENERATOR, SIGNATURE, FileEntry
from boxwright.storage import folders
from boxwright.storage.threads import map_ahead

# The names in an unfinished build, which no manifest lists. A test holds this against a build in every format.
_BUILD_FILE = re.compile(
    r"""
      (_failed/|_checked/)? (report\.html | (manifest|statistics|contents)\.json | errors/[a-z]+(-[a-z0-9]+)+\.jsonl)
    | (_failed/|_checked/)? (similar\.jsonl | findings\.csv) | changes\.jsonl | provenance\.json
    | (tfrecord/)? label_map\.pbtxt
    | \w+/ ([^/]+/)? [^/]+-\d{5,}(-of-\d{5,})? (-[0-9a-f]{8})? \.(tfrecord(\.gz|\.zz)?|idx|jsonl|h5|parquet|tar|lance)
    | \.catalog/ ([^/]+-\d{5}(-of-\d{5})? | removed)
    | ofrecord/ (\.offsets/)? [^/]+/ ([A-Za-z0-9][A-Za-z0-9_.-]{0,63})? \d+ (\.idx)?
    | (coco|yolo)/ (images|labels)/[^/]+/\d{12,}\.(jpg|png|txt)
    | coco/annotations/instances_[^/]+\.json
    | coco/ [^/]+/ (_annotations\.coco\.json | \d{12,}\.(jpg|png))
    | yolo/data(-fold\d+)?\.yaml
    | lance/ (_transactions/[0-9a-f-]+\.txn | _versions/(\d+\.manifest|latest_version_hint\.json))
    """,
    re.VERBOSE,
)


class Contents(Struct, frozen=True):
    """The layout of contents.json, which lists the files of a `check` or a refused build."""

    generator: str
    files: tuple[str, ...]


def is_build_file(path: str) -> bool:
    """Tells whether a build writes this path below its own folder. All of a plug-in's folder is the plug-in's."""
    if _BUILD_FILE.fullmatch(path) or layout.PARTIAL.fullmatch(storage.name(path)):
        return True
    top, _, inside = path.partition("/")
    if top in FORMATS.built_in:
        return inside in layout.DESCRIPTIONS.get(top, ())
    return bool(inside) and top in FORMATS.names()


def delete_build_files(folder: str, paths: Collection[str], delete: Callable[[list[str]], object]) -> None:
    """Calls `delete` with those of the paths below an unfinished build's folder that the build wrote."""
    # Files that keep their original names go first, because only the others tell that they are ours.
    delete(sorted(announced_files(folder, paths).intersection(paths)))
    delete(list(filter(is_build_file, paths)))


def encode_contents(paths: Iterable[str]) -> bytes:
    return msgspec.json.format(msgspec.json.encode(Contents(GENERATOR, tuple(sorted(paths))))) + b"\n"


def findings_files(output: str, prefix: str) -> set[str]:
    """Returns the files that a `check` or a refused build left below `prefix`."""
    try:
        contents = msgspec.json.decode(storage.read(storage.join(output, prefix + layout.CONTENTS)), type=Contents)
    except (MissingFileError, msgspec.DecodeError, UnicodeDecodeError):
        return set()
    names = filter(storage.stays_inside, (*contents.files, layout.CONTENTS))
    return {prefix + name for name in names} if contents.generator == GENERATOR else set()


def all_findings_files(output: str) -> set[str]:
    prefixes = "", f"{layout.FAILED}/", f"{layout.CHECKED}/"
    return set().union(*map_ahead(partial(findings_files, output), prefixes, len(prefixes)))


def taken_names(config: Config, manifest: Manifest | None) -> frozenset[str]:
    """Returns the optional files in whose place someone else's file or folder lies."""
    output = config.output.path
    at_the_top = storage.backend(output).can_rename if config.output.formats else manifest is None
    if not at_the_top or (manifest is None and _has_our_provenance(output)):
        return frozenset()
    ours = findings_files(output, "").union(entry.path for entry in (manifest.side_files if manifest else ()))
    described = (f"{format}/{name}" for format in config.output.formats for name in layout.DESCRIPTIONS.get(format, ()))
    paths = {name: storage.join(output, name) for name in (*layout.OPTIONAL_FILES, *described) if name not in ours}
    return frozenset(name for name, path in paths.items() if storage.stat(path) or storage.is_folder(path))


def _has_our_provenance(output: str) -> bool:
    """Tells whether a dataset is there whose manifest is lost. A build then takes over the files that equal its own."""
    path = storage.join(output, layout.PROVENANCE)
    return storage.stat(path) is not None and SIGNATURE in storage.read(path, 0, 100)


def dataset_files(output: str, manifest: Manifest) -> Iterator[str]:
    """Yields the paths of a dataset. The files of an inventory that is damaged or gone count as someone else's."""
    for entry in (*manifest.files, *manifest.side_files):
        with suppress(DataError, MissingFileError):
            yield from (file.path for file in walk_files(output, [entry], manifest.prefix))


def replaceable_files(
    output: str, arriving: Mapping[str, FileEntry], ours: set[str], files_at: Callable[[str], list[str]]
) -> set[str]:
    """Returns `ours`, and the files that equal those arriving. `files_at` lists a top-level name of the output.

    Raises ConfigError if any other file has the name of an arriving one, or if a reader would take it for ours.
    """
    our_tops = layout.top_names(ours)
    present = {path for top in sorted(layout.top_names(arriving) | our_tops) for path in files_at(top)}
    needed_folders = {parent for path in arriving for parent in folders.parents(path)}
    unknown_formats = layout.top_names(path for path, file in arriving.items() if file.format) - our_tops
    # Readers find shards, and the images and labels of an inventory, by listing. They open side files by name.
    listed = {_kind(path) for path, file in arriving.items() if file.split or not file.format}
    equal = set()
    for path in sorted(present - ours):
        if path in arriving and is_intact(arriving[path], storage.join(output, path)):
            equal.add(path)
            continue
        top, _, inside = path.partition("/")
        if top in unknown_formats:
            misleads = _kind(path) in listed or (is_build_file(path) and inside not in layout.DESCRIPTIONS.get(top, ()))
        else:
            misleads = top == layout.ERRORS and top not in our_tops and path.endswith(".jsonl")
        if path in arriving or path in needed_folders or (misleads and not is_clutter(inside)):
            raise layout.in_the_way(storage.join(output, path))
    return ours | equal


def _kind(path: str) -> tuple[str, ...]:
    """Returns the folder and the extension. A reader takes images of any extension, from a split's subfolders too."""
    if is_image_name(path):
        return tuple(path.split("/")[:3])  # As in yolo/images/train.
    return posixpath.dirname(path), posixpath.splitext(path)[1]
