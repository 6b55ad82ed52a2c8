"""Stops before each operation that changes a local folder."""

import os
import threading
from contextlib import contextmanager

import pytest

from boxwright.storage import system

OPERATIONS = ("mkdir", "fsync", "link", "rename", "replace", "unlink", "rmdir")


@contextmanager
def intercepted(folder, before_each):
    """Calls `before_each()` ahead of every operation that changes the folder, one thread at a time."""
    turn, busy = threading.RLock(), []

    def watching(name, operation):
        def watched(path, *arguments, **options):
            with turn:
                if not busy and _changes(name, path, options, folder):
                    busy.append(name)
                    try:
                        before_each()
                    finally:
                        busy.clear()
                return operation(path, *arguments, **options)

        return watched

    with pytest.MonkeyPatch.context() as patch:
        for name in OPERATIONS:
            patch.setattr(os, name, watching(name, getattr(os, name)))
        patch.setattr(system, "exchange", watching("exchange", system.exchange))
        yield


def _changes(name, path, options, folder):
    if name == "fsync" or options.get("dir_fd") is not None:
        return True
    return str(path).startswith(str(folder)) and os.path.lexists(path) != (name == "mkdir")
