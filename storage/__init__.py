"""The one way to files, whether a path is local, s3://, gs:// or in an archive.

`backend.Backend` states what each call promises.
"""

import importlib
import os
import posixpath
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from itertools import chain, islice
from typing import BinaryIO

from boxwright.schemas.errors import ConfigError
from boxwright.schemas.registry import require_extra
from boxwright.storage import archives, system
from boxwright.storage.backend import DEAD_LINK, Backend, Children, Entry, ReadRange
from boxwright.storage.digests import watcher_of
from boxwright.storage.local import LocalBackend, as_native, as_text
from boxwright.storage.watch import Watch

__all__ = ["DEAD_LINK", "Children", "Entry", "close_archives"]

_LOCAL = LocalBackend()
_CONNECTING = threading.Lock()
_FILES_AHEAD = 20_000
_EARLY_LISTINGS: dict[tuple[Backend, str], Future[Iterator[Entry]]] = {}  # A forked child has other backends.
_WATCHES: list[Watch] = []
# Scheme: the extra and our module of the same name, the client that it needs, and our class.
_OBJECT_STORES = {"s3": ("s3", "boto3", "S3Backend"), "gs": ("gcs", "google.cloud.storage", "GcsBackend")}

close_archives = archives.close_all


def is_remote(path: str) -> bool:
    return not path.startswith("/") and "://" in path


def is_absolute(path: str) -> bool:
    return path.startswith("/") or is_remote(path) or bool(system.drive_of(path))


def absolute(path: str | os.PathLike[str], base: str | None = None) -> str:
    """Returns the path with forward slashes and none at its end. A relative one starts at `base`, or else here."""
    if not is_absolute(text := as_text(system.expand(os.fspath(path)))):
        text = join(base or as_text(os.getcwd()), text)
    start = text[: text.index("://") + 3] if is_remote(text) else system.drive_of(text)
    return text if text == start else as_text(start + posixpath.normpath(text[len(start) :]))


def real(path: str) -> str:
    """Returns the same text for every spelling of one folder, whatever its links and letter case."""
    return path if is_remote(path) else as_text(system.real_path(as_native(path)))


def join(folder: str, *names: str) -> str:
    return "/".join((folder.removesuffix("/"), *names))


def parent(path: str) -> str:
    """The parent of a bucket, a drive or the root is itself."""
    folder = posixpath.dirname(path)
    return path if (is_remote(path) and not is_remote(folder)) or path == system.drive_of(path) else folder


def name(path: str) -> str:
    return path.rpartition("/")[2]


def below(folder: str, path: str) -> str | None:
    """Returns the part of `path` below `folder`, or None. It compares text: for places, pass both through `real`."""
    prefix = folder.removesuffix("/") + "/"
    return path[len(prefix) :] if path.startswith(prefix) else None


def stays_inside(relative: str) -> bool:
    """Tells whether joining this to a folder gives a place below that folder."""
    return not (system.NOT_IN_NAMES.search(relative) or {"", ".", ".."} & set(relative.split("/")))


def store_of(path: str) -> str:
    """Returns the top folder of the archive or bucket that the path is in, or nothing for a file of this machine."""
    if archive := _archive_around(path):
        return archive.root
    return "/".join(path.split("/")[:3]) if is_remote(path) else ""


def is_archive_name(path: str) -> bool:
    return path.lower().endswith(archives.SUFFIXES)


def into_archives(path: str) -> str:
    """Returns our spelling of a path that names an archive, or leads through one as `export.zip/train` does."""
    for suffix in archives.UNMARKED.finditer(path):
        file, rest = path[: suffix.end()], path[suffix.end() :]
        if archive := archives.current(file, _holder(file)):
            return archive.root + rest
        if _holder(file).stat(file):
            raise ConfigError(f"The folder {file}{archives.MARK} hides the archive beside it. Rename one of them.")
    return path


def through_archives(path: str) -> str:
    """Works like `into_archives`, but an archive at the end of the path stays a file."""
    folder, slash, last = path.rpartition("/")
    return into_archives(folder) + slash + last


def as_typed(path: str) -> str:
    """Undoes `into_archives`."""
    archive = _archive_around(path)
    return archive.file.path + path.removeprefix(archive.root) if archive else path


def unpacked_name(folder: str) -> str:
    """Returns a folder's name. That of an archive's top folder is the one that unpacking would give it."""
    typed = name(as_typed(folder))
    return typed if typed == name(folder) else archives.UNMARKED.sub("", typed)


def archive_of(path: str) -> str | None:
    """Returns the file of the archive that the path is in."""
    return archive.file.path if (archive := _archive_around(path)) else None


def archive_notes(path: str) -> list[str]:
    """Returns sentences that name the members which cannot be used, if the path is in an archive."""
    return archive.notes() if (archive := _archive_around(path)) else []


def concurrency(*paths: str) -> int:
    return max((_holder(path).concurrency for path in paths), default=1)


def is_dead_link(path: str) -> bool:
    if archive := _archive_around(path):
        return archive.is_dead_link(path)
    return not is_remote(path) and os.path.islink(as_native(path)) and not os.path.exists(as_native(path))


def local_path(path: str) -> str | None:
    return backend(path).local_path(path)


def open_ranged(path: str) -> ReadRange:
    return _for_reading(path).open_ranged(path)


def walk(folder: str) -> Iterator[Entry]:
    """Yields every file below the folder, without the dead links that `walk_inputs` gives."""
    return (entry for entry in walk_inputs(folder, "lost+found".__eq__) if entry.size != DEAD_LINK)


def walk_inputs(folder: str, is_clutter: Callable[[str], bool]) -> Iterator[Entry]:
    def skips(name: str) -> bool:
        skipped.update([name] * is_clutter(name))
        return name in skipped

    early, skipped = _EARLY_LISTINGS.pop((store := backend(folder), folder), None), set[str]()
    entries = early.result() if early else store.walk(folder, skips)
    for watch in _watches_of(store):
        entries = watch.walking(folder, entries, skipped)
    return entries


@contextmanager
def walking_ahead(folder: str) -> Iterator[None]:
    """Begins a slow listing now, in the background, for the first walk of the folder inside the block."""
    entries, lister = (store := backend(folder)).walk(folder, lambda _: False), ThreadPoolExecutor(1)
    _EARLY_LISTINGS[store, folder] = lister.submit(lambda: chain(list(islice(entries, _FILES_AHEAD)), entries))
    lister.shutdown(wait=False)
    try:
        yield
    finally:
        _EARLY_LISTINGS.pop((store, folder), None)


def children(folder: str, most: int | None = None) -> Children:
    found = (store := backend(folder)).children(folder, most)
    for watch in _watches_of(store):
        watch.note("children", folder, lambda: found if len(found.files) != most else store.children(folder))
    return found


def stat(path: str) -> Entry | None:
    found = (store := backend(path)).stat(path)
    for watch in _watches_of(store):
        watch.note("stat", path, lambda: found)
    return found


def is_folder(path: str) -> bool:
    found = (store := backend(path)).is_folder(path)
    for watch in _watches_of(store):
        watch.note("is_folder", path, lambda: found)
    return found


def read(path: str, start: int = 0, length: int | None = None) -> bytes:
    data = _for_reading(path).read(path, start, length)
    if (digest := watcher_of(path)) and not start and len(data) != length:
        digest.saw_whole(data)
    return data


def open(path: str) -> BinaryIO:
    stream = _for_reading(path).open(path)
    return digest.watching(stream) if (digest := watcher_of(path)) else stream


def create(path: str, *, durable: bool = True) -> AbstractContextManager[BinaryIO]:
    return backend(path).create(path, durable=durable)


def replace(path: str, data: bytes, stamp: str | None) -> bool:
    """Writes only if the file still has this stamp, or with None is still absent. Tells whether it did."""
    current = stat(path)
    return (current and current.stamp) == stamp and backend(path).write_if_unchanged(path, data, stamp)


def has_conditional_writes(scratch: str, *, replacing: bool) -> bool:
    return backend(scratch).has_conditional_writes(scratch, replacing=replacing)


def delete(path: str) -> None:
    backend(path).delete(path)


def write(path: str, data: bytes, *, durable: bool = True) -> None:
    with create(path, durable=durable) as file:
        file.write(data)


def duplicate(source: str, target: str) -> None:
    backend(target).duplicate(source, target)


@contextmanager
def watching(watch: Watch) -> Iterator[None]:
    """Shows the watch every file and folder that any thread looks at inside the block."""
    _WATCHES.append(watch)
    try:
        yield
    finally:
        _WATCHES.remove(watch)


def _watches_of(store: Backend) -> list[Watch]:
    """Returns those that are to be told of a call. For a call into an archive, they are told of its file instead."""
    if not isinstance(store, archives.ArchiveBackend):
        return _WATCHES[:]
    for watch in _WATCHES[:]:
        watch.note("stat", store.file.path, lambda: store.file.entry)
    return []


def _for_reading(path: str) -> Backend:
    """A file's stamp is taken before it is read, so that a change in between shows as one."""
    for watch in _watches_of(store := backend(path)):
        watch.note("stat", path, lambda: store.stat(path))
    return store


def backend(path: str) -> Backend:
    """Raises ConfigError for an unknown scheme or a missing extra."""
    return _archive_around(path) or _holder(path)


def _archive_around(path: str) -> archives.ArchiveBackend | None:
    return archives.around(path, _holder(path)) if archives.MARK in path else None


def _holder(path: str) -> Backend:
    """Returns the storage that the path starts in, whether or not it goes on into an archive."""
    if not is_remote(path):
        return _LOCAL
    with _CONNECTING:  # Or threads that start together would each make a client.
        return _object_store(path.partition("://")[0], os.getpid())


@cache
def _object_store(scheme: str, process: int) -> Backend:
    """Makes one client in each process: a forked child must not share its parent's connections."""
    if scheme not in _OBJECT_STORES:
        raise ConfigError(f"Paths that start with {scheme}:// cannot be used. Give a local path, s3:// or gs://.")
    extra, client, class_name = _OBJECT_STORES[scheme]
    require_extra(client, extra, f"A {scheme}:// path")
    store: Backend = getattr(importlib.import_module(f"{__name__}.{extra}"), class_name)()
    return store
