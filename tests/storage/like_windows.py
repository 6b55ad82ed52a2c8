"""Runs a module in a process that lacks what Windows lacks. On Windows and macOS it takes nothing away.

Its arguments are a folder in which open files are protected, the module, and the module's arguments.
"""

import errno
import os
import runpy
import shutil  # noqa: F401  It must see the real system.
import stat
import subprocess  # noqa: F401  So must this.
import sys
from contextlib import suppress
from types import SimpleNamespace

import pytest

MISSING_CALLS = ["pread", "pwrite", "fork", "register_at_fork", "chown", "getuid", "geteuid", "sched_getaffinity"]


def imitate_windows(out):
    import fcntl

    def locking(descriptor, mode, length):
        try:
            fcntl.flock(descriptor, mode)
        except BlockingIOError:
            raise PermissionError(errno.EACCES, "Permission denied") from None

    def sync(descriptor, real=os.fsync):
        if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
            raise OSError(errno.EBADF, "Bad file descriptor")
        real(descriptor)

    def refusing(real, is_refused):
        def call(*arguments, **options):
            if str(arguments[0]).startswith(out) and is_refused(*arguments):
                raise PermissionError(errno.EACCES, "Access is denied")
            return real(*arguments, **options)

        return call

    sys.modules.update(fcntl=None, resource=None)
    for name in MISSING_CALLS:
        delattr(os, name)
    import boxwright.schemas.errors  # noqa: F401

    with pytest.MonkeyPatch.context() as patch:  # Only for our module: libraries would look for their Windows builds.
        msvcrt = SimpleNamespace(locking=locking, LK_NBLCK=fcntl.LOCK_EX | fcntl.LOCK_NB, LK_UNLCK=fcntl.LOCK_UN)
        patch.setitem(sys.modules, "msvcrt", msvcrt)
        patch.setattr(sys, "platform", "win32")
        from boxwright.storage import system
    system.sys = SimpleNamespace(platform="win32")
    system._RETRY_PAUSES = (0, 0)
    os.stat_result.st_reparse_tag = property(lambda status: stat.S_ISLNK(status.st_mode))
    stat.IO_REPARSE_TAG_SYMLINK, stat.IO_REPARSE_TAG_MOUNT_POINT = True, None
    os.fsync = sync
    os.open = refusing(os.open, lambda path, *_: os.path.isdir(path))
    os.unlink = refusing(os.unlink, is_protected)
    os.replace = refusing(os.replace, lambda source, target: is_open(source) or is_protected(target))
    os.rename = refusing(
        os.rename, lambda source, target: is_open(source) or (source != target and os.path.lexists(target))
    )


def is_open(path):
    """Tells whether this process has the file open, or one below the folder."""
    for descriptor in os.listdir("/proc/self/fd"):
        with suppress(OSError):
            if f"{os.readlink(f'/proc/self/fd/{descriptor}')}/".startswith(f"{path}/"):
                return True
    return False


def is_protected(path):
    return is_open(path) or (os.path.exists(path) and not os.stat(path).st_mode & stat.S_IWUSR)


if __name__ == "__main__":
    _, folder, *sys.argv = sys.argv
    if sys.platform == "linux":
        imitate_windows(folder)
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
