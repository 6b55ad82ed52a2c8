"""Tells the shards and findings of built datasets from the files among which they lie."""

from collections.abc import Iterable, Iterator
from functools import cache

from boxwright import storage
from boxwright.annotations.outputs import output_names
from boxwright.dataset import layout

_FINDINGS = frozenset({layout.ERRORS, layout.FAILED, layout.CHECKED})


def without_own_files(folder: str, paths: Iterable[str]) -> Iterator[str]:
    """Yields those of the paths below the folder that belong to no build."""
    from boxwright.records.registry import FORMATS  # Detection imports this module, and seldom calls it.

    suspects, written = _FINDINGS.union(FORMATS.names()), cache(output_names)

    def is_ours(path: str) -> bool:
        parts = (storage.below(folder, path) or "").split("/")
        for depth, name in enumerate(parts):
            names = written(storage.join(folder, *parts[:depth])) if name in suspects else ()
            if names and (name in names or name in _FINDINGS):
                return True
        return False

    return (path for path in paths if not is_ours(path))
