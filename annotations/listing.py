"""Lists the files of a source, passing over what operating systems and editors leave behind."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from fnmatch import fnmatchcase
from functools import cache

from boxwright import storage
from boxwright.annotations.outputs import LIKE_OUTPUT, is_build_folder, output_names

IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif",
    ".heic", ".heif", ".hif", ".j2k", ".jp2", ".pbm", ".pgm", ".ppm", ".pnm",
)  # fmt: skip
_IMAGE_IN_TEXT = re.compile(rf"\w(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))})\b", re.IGNORECASE)
_CLUTTER = re.compile(
    r"(?:^|/)(?:\.|~\$|(?:thumbs\.db|desktop\.ini)$"
    r"|(?:__MACOSX|@eaDir|\$RECYCLE\.BIN|System Volume Information"
    r"|lost\+found|node_modules|site-packages|__pycache__)/)"
    r"|~$",
    re.IGNORECASE,
)
_MAX_REMOTE_NAMES = 10_000
_WILDCARD = re.compile(r"[*?\[]")
_listings: ContextVar[dict[str, storage.Children]] = ContextVar("listings")


def is_image_name(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def mentions_an_image(text: str) -> bool:
    return _IMAGE_IN_TEXT.search(text) is not None


def is_clutter(relative: str) -> bool:
    return _CLUTTER.search(relative) is not None


def is_clutter_folder(name: str) -> bool:
    return is_clutter(f"{name}/")


def is_glob(path: str) -> bool:
    return _WILDCARD.search(path) is not None


@contextmanager
def listing_once() -> Iterator[None]:
    """Makes `names_in` remember its answers, so that detection and all parsers share one listing of a folder."""
    token = _listings.set(_listings.get({}))
    try:
        yield
    finally:
        _listings.reset(token)


def names_in(folder: str) -> storage.Children:
    """Returns a folder's names. In an object store, where a long listing takes minutes, it returns only the first."""
    if folder not in (known := _listings.get({})):
        known[folder] = storage.children(folder, _MAX_REMOTE_NAMES if storage.concurrency(folder) > 1 else None)
    return known[folder]


def lies_in(folder: str, path: str) -> bool:
    return path == folder or storage.below(folder, path) is not None


def common_folder(paths: Iterable[str]) -> str:
    return "/".join(posixpath.commonprefix([path.split("/") for path in paths])) or "/"


def files_below(folder: str) -> Iterator[tuple[str, storage.Entry]]:
    """Yields each file or dead link that is not clutter or our own output, with its path below the folder."""
    start = len(folder.removesuffix("/")) + 1
    names_written = cache(output_names)

    @cache
    def is_output(relative: str) -> bool:
        path = storage.join(folder, relative)
        return storage.name(path) in names_written(storage.parent(path)) or is_build_folder(path)

    for entry in storage.walk_inputs(folder, is_clutter_folder):
        relative = entry.path[start:]
        suspects = LIKE_OUTPUT.finditer(relative)
        if not is_clutter(relative) and not any(is_output(relative[: match.end()]) for match in suspects):
            yield relative, entry


def annotation_root(annotations: str) -> str:
    """Returns the folder itself, the folder of a file, or the part of a glob before its first wildcard."""
    if storage.is_folder(annotations):
        return annotations
    folder = storage.parent(annotations)
    while is_glob(folder) and not storage.is_folder(folder):
        folder = storage.parent(folder)
    return folder


def annotation_files(annotations: str, suffixes: tuple[str, ...]) -> Iterator[str]:
    """Yields the file itself, a folder's files with these suffixes, or a glob's matches. A literal name wins."""
    if storage.stat(annotations):
        yield annotations
        return
    root = annotation_root(annotations)
    for relative, entry in files_below(root):
        is_selected = root == annotations or selects(annotations, root, relative)
        needs_suffix = root == annotations or annotations.endswith("*")
        if is_selected and (not needs_suffix or relative.lower().endswith(suffixes)):
            yield entry.path


def selects(glob: str, root: str, relative: str) -> bool:
    """Returns whether a glob takes this path below its `annotation_root`."""
    return _matches(relative.split("/"), (storage.below(root, glob) or "").split("/"))


def _matches(parts: list[str], pattern: list[str]) -> bool:
    if not parts or not pattern:
        return not parts and not pattern
    if pattern[0] == "**":
        return _matches(parts, pattern[1:]) or _matches(parts[1:], pattern) or len(pattern) == 1
    return (parts[0] == pattern[0] or fnmatchcase(parts[0], pattern[0])) and _matches(parts[1:], pattern[1:])
