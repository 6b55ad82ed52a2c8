"""Imports Beam, which on a small dataset takes longer than the work. Shortcuts are taken only in our own processes."""

import gc
import importlib
import sys

# Beam does not require these, yet loads them if they are installed, which doubles the time.
_OPTIONAL = ("apitools", "boto3", "google.api_core", "google.auth", "google.cloud", "pandas")

_fast_import = False


def allow_fast_import() -> None:
    """Declares that the process is ours: no other pipeline will run in it, so none can miss Beam's connectors."""
    global _fast_import
    _fast_import = True


def import_beam(*, runs_locally: bool) -> None:
    if not _fast_import:
        importlib.import_module("apache_beam")
        return
    hidden = [name for name in _OPTIONAL if runs_locally and name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # They seem not to be installed.
    gc.disable()  # A quarter of the time would go into looking for garbage that is not there.
    try:
        importlib.import_module("apache_beam")
    finally:
        gc.enable()
        for name in hidden:
            del sys.modules[name]
