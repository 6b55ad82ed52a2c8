"""Remembers a build's summary, so that the same build needs no job while nothing that it read has changed."""

import re
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

import boxwright
from boxwright import storage
from boxwright.annotations.registry import PARSERS
from boxwright.dataset import layout
from boxwright.pipelines import cache
from boxwright.pipelines.planning.plan import format_settings
from boxwright.pipelines.planning.provenance import installed_versions
from boxwright.pipelines.publishing.destination import Published
from boxwright.pipelines.publishing.publish import StagedBuild
from boxwright.pipelines.runners import is_in_process
from boxwright.records.label_map import LABEL_MAP_NAME
from boxwright.schemas.config import Config, Output, Runner
from boxwright.schemas.errors import StorageError
from boxwright.schemas.hashing import fingerprint
from boxwright.schemas.manifest import MANIFEST_NAME
from boxwright.schemas.summary import Summary
from boxwright.storage.local import as_text
from boxwright.storage.threads import map_ahead
from boxwright.storage.watch import Seen, Watch

_EVERYWHERE = MANIFEST_NAME, layout.WORK, layout.FAILED, layout.CHECKED
_ON_A_DISK = LABEL_MAP_NAME, layout.CATALOG, layout.REPORT, layout.STATISTICS, *layout.OPTIONAL_FILES


class _Saved(Struct, frozen=True):
    key: str
    build: str
    summary: Summary
    seen: list[Seen]


class LastResult:
    def __init__(self, config: Config, before: Published) -> None:
        self._output, self._before = config.output.path, before
        self._path = storage.join(self._output, layout.LAST_RESULT)
        self._ours = _our_paths(config.output, before.folder.taken)
        self._watch = Watch(self._is_ours)
        settings = replace(config, runner=Runner()), before.folder.taken
        self._key = self._sees_all_reads(config) and fingerprint(settings, _code_stamps(config.output))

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
        return inside is not None and self._ours.match(inside) is not None

    def _sees_all_reads(self, config: Config) -> bool:
        """Other processes read unseen, and so may a plug-in. Nor is an input watched that lies among our own files."""
        watched = all(
            PARSERS[source.format].__module__.startswith("boxwright.")
            and not (self._is_ours(source.annotations) or self._is_ours(source.images))
            for source in config.sources
        )
        return bool(config.output.formats) and config.output.cache and is_in_process(config.runner) and watched


def _our_paths(output: Output, taken: frozenset[str]) -> re.Pattern[str]:
    """Matches the paths below the output that a build writes. `Published.untouched` answers for the dataset's."""
    if storage.backend(output.path).can_rename:
        names, others = {*_EVERYWHERE, *_ON_A_DISK, *output.formats} - taken, rf"{layout.ERRORS}(/[^/]+\.jsonl)?$"
    else:
        names, others = {*_EVERYWHERE}, rf"{layout.BUILDS}($|/[0-9a-f]{{16}}(/|$))"
    return re.compile(f"({'|'.join(map(re.escape, names))})(/|$)|{others}")


def _code_stamps(output: Output) -> object:
    """Installing a package changes the time of the folder that holds them. In a checkout, our files change in place."""
    package = storage.parent(as_text(boxwright.__file__))
    files = sorted(storage.walk_inputs(package, "__pycache__".__eq__))
    settings = [format_settings(name, output) for name in output.formats]
    return files, Path(msgspec.__file__).parents[1].stat().st_mtime_ns, installed_versions(), settings
