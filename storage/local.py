"""The local disk."""

import errno
import io
import os
import secrets
import shutil
import stat
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, BinaryIO

from boxwright.schemas.errors import MissingFileError, StorageError
from boxwright.storage import system
from boxwright.storage.backend import DEAD_LINK, Children, Entry, ReadRange

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

PARTIAL_PREFIX = ".partial-"  # Of a file that is still being written.
# Python spells the bytes of a name that is not UTF-8 as lone surrogates, which no encoder accepts.
# Outside this module they are private-use characters.
_TO_TEXT = {0xDC00 + byte: 0x10FE00 + byte for byte in range(0x80, 0x100)}
_TO_NATIVE = {text: native for native, text in _TO_TEXT.items()}
_WRITE_BUFFER = 1 << 20  # Threads hand over the GIL at every system call, so few large writes are faster.
_EVICT_EVERY = 4 << 20  # Bytes. A smaller file stays in the page cache.
_REMEDIES = dict.fromkeys((errno.ENOSPC, errno.EDQUOT, errno.EFBIG), "Make room")
_REMEDIES[errno.EBUSY] = "Close the programs and datasets that use it"


def as_text(path: str) -> str:
    return system.from_native(path if path.isascii() else path.translate(_TO_TEXT))


def as_native(path: str) -> str:
    return system.to_native(path if path.isascii() else path.translate(_TO_NATIVE))


@contextmanager
def explained(verb: str, path: str) -> Iterator[None]:
    """Turns the system's errors into ours."""
    try:
        yield
    except OSError as error:
        other = f" ({as_text(str(error.filename))})" if verb == "list" and error.filename else ""
        problem = f"Cannot {verb} {path}: {error.strerror or error}{other}."
        if verb == "read" and system.is_absent(error):
            raise MissingFileError(f"{problem} Put the file back, then run the command again.") from error
        remedy = _REMEDIES.get(error.errno or 0, "Check the path and its permissions")
        raise StorageError(f"{problem} {remedy}, then try again.") from error


def changed(path: str) -> StorageError:
    return StorageError(f"Cannot read {path}: the file changed while it was being read. Run the command again.")


class LocalBackend:
    concurrency, can_rename = 1, True

    def local_path(self, path: str) -> str:
        return system.from_native(as_native(path))  # Not every library knows the prefix for long paths.

    def open_ranged(self, path: str) -> ReadRange:
        def read(start: int, length: int) -> bytes:
            with explained("read", path):
                return system.read_at(file, start, length)

        weakref.finalize(read, (file := self.open(path)).close)
        return read

    def walk(self, folder: str, is_clutter: Callable[[str], bool]) -> Iterator[Entry]:
        with explained("list", folder):
            if status := _status(native := as_native(folder)):
                yield from _walk(native, is_clutter, frozenset({system.identity(native, status)}))

    def children(self, folder: str, most: int | None = None) -> Children:
        folders, files, native = [], [], as_native(folder)
        with explained("list", folder), suppress(FileNotFoundError, NotADirectoryError):
            for entry in os.scandir(native) if _status(native) else ():
                with suppress(OSError):  # A link that leads in a circle is neither.
                    if entry.is_dir():
                        folders.append(as_text(entry.name))
                    elif entry.is_file():
                        files.append(as_text(entry.name))
        return Children(sorted(folders), sorted(files)[:most])

    def stat(self, path: str) -> Entry | None:
        with explained("read", path):
            status = _status(as_native(path))
        return _entry(path, status) if status and stat.S_ISREG(status.st_mode) else None

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(as_native(path))

    def read(self, path: str, start: int = 0, length: int | None = None, *, stamp: str | None = None) -> bytes:
        with explained("read", path):
            is_whole, native = not start and length is None, as_native(path)
            data = system.read_whole(native) if is_whole else _read_part(native, start, length)
        if stamp and not ((entry := self.stat(path)) and entry.stamp == stamp):
            raise changed(path)
        return data

    def open(self, path: str) -> BinaryIO:
        with explained("read", path):
            return open(as_native(path), "rb")

    @contextmanager
    def create(self, path: str, *, durable: bool = True) -> Iterator[BinaryIO]:
        with (
            _temporary_name(path) as temporary,
            (_EvictingFile if durable else io.FileIO)(temporary, "xb") as raw,
            io.BufferedWriter(raw, _WRITE_BUFFER) as file,
        ):
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
                if file.tell() > _EVICT_EVERY:
                    system.evict(file)

    def write_if_unchanged(self, path: str, data: bytes, stamp: str | None) -> bool:
        """Always writes: here only the output folder's lock keeps other writers away."""
        with self.create(path) as file:
            file.write(data)
        return True

    def has_conditional_writes(self, scratch: str, *, replacing: bool) -> bool:
        return False

    def duplicate(self, source: str, target: str) -> None:
        with _temporary_name(target) as temporary:
            try:
                os.link(as_native(source), temporary)
            except OSError:  # The file system has no hard links.
                with open(shutil.copyfile(as_native(source), temporary), "ab") as file:
                    os.fsync(file.fileno())  # Windows can do this only to a file that is open for writing.
                shutil.copystat(as_native(source), temporary)

    def delete(self, path: str) -> None:
        with explained("delete", path), suppress(FileNotFoundError):
            system.change(os.unlink, as_native(path))


class _EvictingFile(io.FileIO):
    """Sends a large file to the disk as it grows, and drops it from the page cache, so that the images stay there."""

    _unevicted = 0

    def write(self, data: "ReadableBuffer", /) -> int:
        self._unevicted += (written := super().write(data))
        if self._unevicted >= _EVICT_EVERY:
            system.evict(self)
            self._unevicted = 0
        return written


def _read_part(native: str, start: int, length: int | None) -> bytes:
    with open(native, "rb") as file:
        if start:
            file.seek(start)
        return file.read(length)


@contextmanager
def _temporary_name(path: str) -> Iterator[str]:
    """Yields a name that no other attempt and no reader's glob shares, and renames it to `path` on success."""
    system.require_usable_name(path)
    folder = os.path.dirname(as_native(path))
    temporary = os.path.join(folder, PARTIAL_PREFIX + secrets.token_hex(8))
    with explained("write", path):
        os.makedirs(folder or ".", exist_ok=True)
        try:
            yield temporary
            system.change(os.replace, temporary, as_native(path))
        finally:
            with suppress(FileNotFoundError):
                system.change(os.unlink, temporary)


def _walk(folder: str, is_clutter: Callable[[str], bool], ancestors: frozenset[object]) -> Iterator[Entry]:
    """Follows links, as people link their data into place, but never in a circle."""
    with suppress(NotADirectoryError), os.scandir(folder) as entries:
        for entry in entries:
            if (status := _status(entry.path)) is None:
                if entry.is_symlink():
                    yield Entry(as_text(entry.path), DEAD_LINK, "")
            elif stat.S_ISREG(status.st_mode):
                yield _entry(as_text(entry.path), status)
            elif stat.S_ISDIR(status.st_mode) and not is_clutter(entry.name):
                identity = system.identity(entry.path, status)
                if identity not in ancestors:
                    yield from _walk(entry.path, is_clutter, ancestors | {identity})


def _status(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except ValueError:  # A NUL in the name.
        return None
    except OSError as error:
        if system.is_absent(error):
            return None
        raise


def _entry(path: str, status: os.stat_result) -> Entry:
    """On Windows `st_ctime` is the time of creation, so an edit that keeps the size and `st_mtime` keeps the stamp."""
    return Entry(path, status.st_size, f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}-{status.st_ino}")
