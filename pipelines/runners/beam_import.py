"""Imports Beam as cheaply as it can be. On a small dataset, that takes longer than the work."""

import gc
import importlib
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

# Beam does not require these, yet loads them if they are installed, which doubles the time.
_OPTIONAL = ("apitools", "boto3", "google.api_core", "google.auth", "google.cloud", "pandas")

_process_is_ours = False


def claim_process() -> None:
    """Declare that no other pipeline will run in this process, and so none can miss Beam's connectors."""
    global _process_is_ours
    _process_is_ours = True


def import_beam(*, runs_locally: bool) -> None:
    with _without_collecting(), _hidden(_OPTIONAL if runs_locally and _process_is_ours else ()):
        importlib.import_module("apache_beam")


@contextmanager
def _without_collecting() -> Iterator[None]:
    """A quarter of the time would go into looking for garbage that is not there."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


@contextmanager
def _hidden(packages: Iterable[str]) -> Iterator[None]:
    """Those that are not loaded yet seem not to be installed."""
    unloaded = [name for name in packages if name not in sys.modules]
    sys.modules.update(dict.fromkeys(unloaded))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in unloaded:
            del sys.modules[name]
