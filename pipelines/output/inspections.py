"""Inspects a bucket of images, but none that an earlier run inspected and that has not changed since."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import NamedTuple

from boxwright.pipelines.checks.inspection import INSPECTION_VERSION, Inspection, Scrutiny, inspect_files
from boxwright.pipelines.output import cache, layout
from boxwright.pipelines.planning.hashing import fingerprint
from boxwright.pipelines.planning.software import rendering_versions
from boxwright.pipelines.progress import PROGRESS, Count
from boxwright.pipelines.spool import FETCHES_AT_ONCE
from boxwright.schemas import storage
from boxwright.schemas.config import Config
from boxwright.schemas.objects import ImageFile
from boxwright.schemas.threads import core_count

_SECONDS_BETWEEN_SAVES = 20  # The most work that a kill can cost.


class _Saved(NamedTuple):
    key: str  # Of the options and the versions that they were made with.
    inspections: dict[ImageFile, Inspection]


class Inspector:
    """Serves one worker for one job, between `open` and `close`. Many threads may inspect at once."""

    def __init__(self, config: Config, *, remote: bool) -> None:
        self._config, self._remote = config, remote
        self._folder = layout.inspections(config.output.path)
        self._scrutiny = Scrutiny(config.validation.decode == "full", config.images.max_pixels, config.images.max_side)
        self._fetchers: ThreadPoolExecutor | None = None

    def open(self) -> None:
        """Runs on the worker. The threads that fetch remote images are shared by all buckets."""
        self._key = fingerprint(self._scrutiny, INSPECTION_VERSION, rendering_versions())
        if self._remote:
            self._fetchers = ThreadPoolExecutor(max(FETCHES_AT_ONCE, 16 * core_count()), "fetch-images")

    def close(self) -> None:
        """Drops the fetches that wait, and lets the threads end. It does not wait, as Ctrl-C comes this way too."""
        if self._fetchers:
            self._fetchers.shutdown(wait=False, cancel_futures=True)

    def inspect(self, bucket: str, files: Sequence[ImageFile]) -> dict[ImageFile, Inspection]:
        """`bucket` must be the same for the same image on every run."""
        path = storage.join(self._folder, bucket)
        saved = cache.load(path, _Saved) if self._has_earlier_work else None
        earlier = saved.inspections if saved and saved.key == self._key else {}
        found = {file: earlier[file] for file in files if file.stamp and file in earlier}
        PROGRESS.add(Count.CACHED, len(found))
        PROGRESS.add(Count.INSPECTED, len(found))

        def save() -> None:
            # A trial sees only a sample, and must not make the next full build forget the rest.
            cache.store(path, _Saved(self._key, earlier | found if self._config.limit else found))

        waiting, saved_at = [file for file in files if file not in found], time.monotonic()
        for file, inspection in zip(waiting, inspect_files(waiting, self._scrutiny, self._fetchers), strict=True):
            found[file] = inspection
            PROGRESS.add(Count.INSPECTED)
            if time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                save()
                saved_at = time.monotonic()
        if waiting:
            save()
        return found

    @cached_property
    def _has_earlier_work(self) -> bool:
        """On a first build, this one request takes the place of one for each bucket."""
        return self._config.output.cache and storage.is_folder(self._folder)
