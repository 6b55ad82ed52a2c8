"""Remembers a build's summary, so that the same build needs no job while nothing that it read has changed."""

import os
import sys
import sysconfig
from contextlib import AbstractContextManager, nullcontext, suppress

from msgspec import Struct
from msgspec.structs import replace

import boxwright
from boxwright import storage
from boxwright.annotations.registry import PARSERS
from boxwright.dataset import layout
from boxwright.pipelines import cache
from boxwright.pipelines.planning.plan import format_settings
from boxwright.pipelines.publishing.destination import Published
from boxwright.pipelines.publishing.publish import StagedBuild
from boxwright.pipelines.runners import is_in_process
from boxwright.records.label_map import LABEL_MAP_NAME
from boxwright.schemas.config import Config, Output
from boxwright.schemas.errors import StorageError
from boxwright.schemas.hashing import fingerprint
from boxwright.schemas.manifest import MANIFEST_NAME
from boxwright.schemas.summary import Summary
from boxwright.storage.local import as_text
from boxwright.storage.threads import map_ahead
from boxwright.storage.watch import Seen, Watch

_OUR_FOLDERS = layout.WORK, layout.BUILDS, layout.CATALOG, layout.ERRORS, layout.FAILED, layout.CHECKED
_OUR_FILES = MANIFEST_NAME, LABEL_MAP_NAME, layout.CONTENTS, "report.html", "statistics.json", *layout.OPTIONAL_FILES


class _Saved(Struct, frozen=True):
    key: str
    build: str
    summary: Summary
    seen: list[Seen]


class LastResult:
    def __init__(self, config: Config, before: Published) -> None:
        self._output, self._before = config.output.path, before
        self._path = storage.join(self._output, layout.LAST_RESULT)
        self._ours = {*_OUR_FOLDERS, *_OUR_FILES, *config.output.formats} - before.folder.taken
        self._watch = Watch(self._is_ours)
        self._key = _sees_all_reads(config) and fingerprint(config, before.folder.taken, _code_stamps(config.output))

    def load(self) -> Summary | None:
        """Returns the summary if the published dataset is what the build would give."""
        saved = cache.load(self._path, _Saved) if self._key and self._before.untouched else None
        if saved is None or (saved.key, saved.build) != (self._key, self._before.folder.build):
            return None
        threads = storage.concurrency(*(seen.path for seen in saved.seen))
        return saved.summary if all(map_ahead(self._is_current, saved.seen, threads)) else None

    def watching(self) -> AbstractContextManager[None]:
        """The job has to run inside this block."""
        return storage.watching(self._watch) if self._key else nullcontext()

    def save(self, staged: StagedBuild) -> None:
        if self._key:
            notes = tuple(note for note in staged.summary.notes if note not in staged.passing_notes)
            summary = replace(staged.summary, notes=notes, changes=None)
            with suppress(StorageError):  # The dataset is published; without this the next build only does more.
                cache.store(self._path, _Saved(self._key, staged.build, summary, self._watch.seen))

    def _is_current(self, seen: Seen) -> bool:
        return seen.is_current(storage.backend(seen.path), self._is_ours)

    def _is_ours(self, path: str) -> bool:
        """The output may lie among the inputs, and changes with each build."""
        inside = storage.below(self._output, path)
        return inside is not None and inside.partition("/")[0] in self._ours


def _sees_all_reads(config: Config) -> bool:
    """Other processes read unseen, and so may a plug-in."""
    own_parsers = all(PARSERS[source.format].__module__.startswith("boxwright.") for source in config.sources)
    return bool(config.output.formats) and config.output.cache and is_in_process(config.runner) and own_parsers


def _code_stamps(output: Output) -> object:
    """Installing any package changes its folder's time. In a checkout, our own files change in place."""
    package = storage.parent(as_text(boxwright.__file__))
    files = sorted(storage.walk_inputs(package, "__pycache__".__eq__))
    settings = [format_settings(name, output) for name in output.formats]
    return files, os.stat(sysconfig.get_path("purelib")).st_mtime_ns, settings, sys.version
