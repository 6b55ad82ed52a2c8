"""Everything that differs between Linux, macOS and Windows.

Our paths have forward slashes on every system. On Windows they start with a drive, `C:` or `//server/share`, which
by itself names its root folder, as a bucket does.
"""

import errno
import ntpath
import os
import re
import shutil
import stat
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from boxwright.schemas.errors import ConfigError
from boxwright.storage import cores

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl
    import resource

WINDOWS_PATHS = os.sep == "\\"
NOT_IN_NAMES = re.compile(r"[\0\\:]" if WINDOWS_PATHS else r"\0")  # Windows would see a folder, a drive or a stream.
# An open file cannot be renamed or deleted, nor can a folder above it be renamed. Nor can a read-only file be deleted.
PROTECTS_FILES = sys.platform == "win32"
# With these arguments to Popen, Ctrl-C does not reach the child. 0x200 is CREATE_NEW_PROCESS_GROUP.
OWN_PROCESS_GROUP: dict[str, Any] = {"creationflags": 0x200} if os.name == "nt" else {"start_new_session": True}

_LONG_PREFIX = re.compile(r"^//\?/(?:UNC(?=/)|(?=.:))")
_DEVICE = re.compile(r"(?<=/)(?:con|prn|aux|nul|com[1-9]|lpt[1-9])(?= *(?:[./]|$))", re.IGNORECASE)
_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG)
_ABSENT_ON_WINDOWS = (21, 123, 1921)  # A drive with no disk, a name with a wildcard, and a circle of links.
_RETRY_PAUSES = (0.01, 0.05, 0.2, 0.5, 1, 0)  # Seconds.
_AT_FDCWD, _EXCHANGE = -100, 2  # From the headers of Linux. The flag is the same on macOS.
_seek_locks: dict[int, threading.Lock] = {}  # By file descriptor.


def drive_of(path: str) -> str:
    return ntpath.splitdrive(path)[0] if WINDOWS_PATHS else ""


def from_native(path: str) -> str:
    """Returns our spelling of a path that the system gave."""
    if not WINDOWS_PATHS:
        return path
    path = _LONG_PREFIX.sub(lambda prefix: "/" * prefix[0].endswith("UNC"), path.replace("\\", "/"))
    return drive if (drive := drive_of(path)) and path == f"{drive}/" else path


def to_native(path: str) -> str:
    """Returns the spelling for system calls. On Windows that has the prefix which lifts the limit of 260 characters."""
    if not (WINDOWS_PATHS and drive_of(path := from_native(path))):
        return path
    return re.sub(r"^(?=.:)|^\\(?=\\[^?.])", lambda unc: "\\\\?\\" + "UNC" * len(unc[0]), ntpath.normpath(f"{path}/"))


def expand(written: str) -> str:
    """Resolves `file://` and `~`, and on Windows the paths that are half absolute: `C:x` and `/x`."""
    if not WINDOWS_PATHS:
        return os.path.expanduser(written.removeprefix("file://"))
    path = ntpath.expanduser(re.sub(r"^file:(?:///?(?=.:)|//(?=/)|(?=//))", "", from_native(written)))
    if path != drive_of(path) and (drive_of(path) or path.startswith("/")):
        path = ntpath.abspath(ntpath.join(os.getcwd(), path))
    return path[0].upper() + path[1:] if path[1:2] == ":" else path


def real_path(path: str) -> str:
    """Resolves links, and gives each name the letter case that it has on the disk."""
    if sys.platform == "darwin":  # Its `realpath` keeps the case that it was given.
        with suppress(OSError), _opened(path) as descriptor:
            return os.fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).partition(b"\0")[0])
    return os.path.realpath(path)


def require_usable_name(path: str) -> None:
    """Raises ConfigError for a path that other programs would take for a device."""
    if WINDOWS_PATHS and (device := _DEVICE.search(path, len(drive_of(path)))):
        raise ConfigError(f"Cannot write {path}: Windows reserves the name {device[0]}. Rename that split or folder.")


def is_absent(error: OSError) -> bool:
    return error.errno in _ABSENT or getattr(error, "winerror", None) in _ABSENT_ON_WINDOWS


def is_link(path: str | Path) -> bool:
    """Tells whether it is a symbolic link, or a junction of Windows, which Python takes for a plain folder."""
    if sys.platform == "win32" and os.path.lexists(path):
        return os.lstat(path).st_reparse_tag in (stat.IO_REPARSE_TAG_SYMLINK, stat.IO_REPARSE_TAG_MOUNT_POINT)
    return os.path.islink(path)


def identity(path: str | Path, status: os.stat_result) -> tuple[int, int | str]:
    """Returns what all names of one file share. Some drives of Windows give every file the number 0."""
    return status.st_dev, status.st_ino or os.path.realpath(path)


def is_owned_by_user(path: Path) -> bool:
    return sys.platform == "win32" or path.stat().st_uid == os.geteuid()


def core_count() -> int:
    """Returns the number of cores that this thread may keep busy."""
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return cores.within_limits(visible)


def after_fork(action: Callable[[], None]) -> None:
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=action)


def open_file_limit() -> int | None:
    if sys.platform == "win32":
        return None
    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return None if files == resource.RLIM_INFINITY else files


def path_of(file: IO[bytes]) -> str:
    """Returns a path without control codes that leads to the file while it is open."""
    return from_native(file.name) if sys.platform == "win32" else f"/dev/fd/{file.fileno()}"


def read_whole(path: str) -> bytes:
    """Takes four system calls where `open` and `read` take seven. Threads hand over the GIL at each."""
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    try:
        size = os.fstat(descriptor).st_size
        if len(data := os.read(descriptor, size + 1)) == size:
            return data
        with open(descriptor, "rb", closefd=False) as file:  # One read need not give all, as of a pipe.
            return data + file.read()
    finally:
        os.close(descriptor)


def read_at(file: IO[bytes], start: int, length: int) -> bytes:
    """Reads a range. Many threads may do so at once."""
    if sys.platform != "win32":
        return os.pread(file.fileno(), length, start)
    with _seek_locks.setdefault(file.fileno(), threading.Lock()):
        os.lseek(file.fileno(), start, os.SEEK_SET)
        return os.read(file.fileno(), length)


def write_at(file: IO[bytes], start: int, data: bytes) -> int:
    """Writes a range, and returns how many bytes were written. Many threads may do so at once."""
    if sys.platform != "win32":
        return os.pwrite(file.fileno(), data, start)
    with _seek_locks.setdefault(file.fileno(), threading.Lock()):
        os.lseek(file.fileno(), start, os.SEEK_SET)
        return os.write(file.fileno(), data)


def evict(file: IO[bytes]) -> None:
    """Starts writing a file's new bytes to the disk, and frees the page cache of those that are there already."""
    if hasattr(os, "posix_fadvise"):
        with suppress(OSError):  # It is only advice.
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def change(operation: Callable[..., None], *paths: str | Path) -> None:
    """Renames, replaces or deletes. On Windows it waits a little for a virus scanner or a reader to close the file."""
    for pause in _RETRY_PAUSES:
        try:
            return operation(*paths)
        except PermissionError:
            if not PROTECTS_FILES:
                raise
        if operation is not os.rename and not is_link(paths[-1]):
            with suppress(OSError):
                os.chmod(paths[-1], os.stat(paths[-1]).st_mode | stat.S_IWRITE)
        time.sleep(pause)
    raise OSError(errno.EBUSY, f"{' or '.join(dict.fromkeys(from_native(str(p)) for p in paths))} is open or protected")


def exchange(one: Path, other: Path) -> bool:
    """Swaps two names in one step, and tells whether it did. Windows cannot, nor can every file system."""
    if sys.platform == "win32":
        return False
    import ctypes

    library, first, second = ctypes.CDLL(None), bytes(one), bytes(other)
    if sys.platform == "darwin":
        return bool(library.renamex_np(first, second, _EXCHANGE) == 0)
    return hasattr(library, "renameat2") and library.renameat2(_AT_FDCWD, first, _AT_FDCWD, second, _EXCHANGE) == 0


def copy_attributes(source: Path, target: Path) -> None:
    """Copies the group, owner, mode, times and access lists, as far as this user and this file system may."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(target, -1, source.stat().st_gid)
            os.chown(target, source.stat().st_uid, -1)
    with suppress(OSError):
        shutil.copystat(source, target)


@contextmanager
def lock_folder(folder: str) -> Iterator[None]:
    """Raises BlockingIOError if someone else holds it. The system frees a dead process's lock."""
    with ExitStack() as stack:
        if sys.platform == "win32":  # It locks only files. The last to close this one deletes it.
            stack.callback(_delete_unless_open, path := os.path.join(folder, ".boxwright-lock"))
            descriptor = stack.enter_context(open(path, "ab")).fileno()
            try:
                msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
            except PermissionError:
                raise BlockingIOError from None
            stack.callback(msvcrt.locking, descriptor, msvcrt.LK_UNLCK, 1)
        else:
            fcntl.flock(stack.enter_context(_opened(folder)), fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


def sync_folders(*folders: str | Path) -> None:
    """Makes the names in the folders survive a power cut. Windows has no call for that."""
    for folder in folders if sys.platform != "win32" else ():
        with _opened(folder) as descriptor:
            try:
                os.fsync(descriptor)
            except OSError as error:
                if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some network file systems cannot.
                    raise
            if sys.platform == "darwin":  # Its `fsync` stops at the drive's cache. This empties that, for all files.
                with suppress(OSError):
                    fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def _delete_unless_open(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)


@contextmanager
def _opened(folder: str | Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
