"""A user's session, in a process that lacks what Windows lacks. On Windows and macOS it takes nothing away.

Its one argument is a config, as JSON.
"""

import errno
import importlib
import json
import os
import pkgutil
import shutil  # noqa: F401  It must see the real system.
import stat
import subprocess  # noqa: F401  So must this.
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

import boxwright
from boxwright.schemas.errors import StorageError

MISSING_CALLS = ["pread", "pwrite", "fork", "chown", "geteuid", "sched_getaffinity"]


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


def main(config):
    out = Path(config["output"]["path"])
    if sys.platform == "linux":
        imitate_windows(str(out))
    for module in pkgutil.walk_packages(boxwright.__path__, "boxwright."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    from boxwright.dataset import journal
    from boxwright.dataset.verify import verify
    from boxwright.storage import absolute, system

    first = boxwright.build(config | {"output": config["output"] | {"num_shards": 2}})
    with journal.locked(absolute(out)), pytest.raises(StorageError, match="Another build is writing"):
        boxwright.build(config)

    dataset = boxwright.open(out, format="tfrecord")
    with ThreadPoolExecutor(8) as pool:
        names = [item.filename for item in pool.map(dataset.__getitem__, range(len(dataset)))]
    assert names == [item.filename for item in dataset]
    if system.PROTECTS_FILES:
        with pytest.raises(StorageError, match=r"\.tfrecord is open or protected\. Close the programs"):
            boxwright.build(config)
        assert [item.filename for item in dataset] == names
    del dataset
    assert not verify(absolute(out)).problems

    (out / "tfrecord/notes.txt").write_bytes(b"mine")
    for path in (out / "manifest.json", *out.glob("tfrecord/*.*")):
        path.chmod(stat.S_IREAD)
    assert boxwright.build(config).build != first.build
    assert not verify(absolute(out)).problems


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
