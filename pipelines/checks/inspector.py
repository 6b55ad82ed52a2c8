"""Inspects a bucket of images, but none that an earlier run inspected and that has not changed since."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from boxwright import storage
from boxwright.dataset import layout
from boxwright.imaging.inspection import INSPECTION_VERSION, Inspection, InspectionOptions, Prerender, inspect_bytes
from boxwright.imaging.pictures import Budget
from boxwright.pipelines import cache
from boxwright.pipelines.checks.prerender import prerender
from boxwright.pipelines.context import Count, RunContext, find_context
from boxwright.pipelines.planning.versions import rendering_versions
from boxwright.pipelines.spool import FETCHES_AT_ONCE, room_for
from boxwright.schemas.config import Config
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.hashing import fingerprint
from boxwright.schemas.limits import MAX_IMAGE_BYTES
from boxwright.schemas.objects import ImageFile
from boxwright.storage.system import core_count
from boxwright.storage.threads import map_on

_BYTES_AT_ONCE = Budget(512 << 20)
_SECONDS_BETWEEN_SAVES = 20  # The most work that a kill can cost.


class _Saved(NamedTuple):
    key: str  # Of the options and the versions that they were made with.
    inspections: dict[ImageFile, Inspection]


class Inspector:
    """Serves one worker for one job, between `open` and `close`. Many threads may inspect at once."""

    def __init__(self, config: Config) -> None:
        self.waits = storage.concurrency(*(source.images for source in config.sources)) > 1  # For a store's answers.
        self._reuses, self._is_trial = config.output.cache, bool(config.limit)
        self._config, self.output = config, config.output.path
        self._folder = storage.join(config.output.path, layout.INSPECTIONS)
        decode, images, tiled = config.validation.decode == "full", config.images, config.tiles is not None
        self._options = InspectionOptions(decode, images.max_pixels, None if tiled else images.max_side, tiled=tiled)
        self._fetchers: ThreadPoolExecutor | None = None

    def has_earlier_work(self) -> bool:
        return self._reuses and storage.is_folder(self._folder)

    def open(self) -> None:
        """Runs on the worker. The threads that fetch remote images are shared by all buckets."""
        self._key = fingerprint(self._options, INSPECTION_VERSION, rendering_versions())
        # On a first build, this one request takes the place of one for each bucket.
        self._has_earlier_work = self.has_earlier_work()
        if self.waits:
            self._fetchers = ThreadPoolExecutor(max(FETCHES_AT_ONCE, 16 * core_count()), "fetch-images")

    def close(self) -> None:
        """Drops the fetches that wait, and lets the threads end. It does not wait, as Ctrl-C comes this way too."""
        if self._fetchers:
            self._fetchers.shutdown(wait=False, cancel_futures=True)

    def inspect(self, bucket: str, files: Sequence[ImageFile], *, fingerprints: bool) -> dict[ImageFile, Inspection]:
        """Returns an inspection for each file. `bucket` must be the same for the same file on every run."""
        path = storage.join(self._folder, bucket)
        saved = cache.load(path, _Saved) if self._has_earlier_work else None
        key = self._key + "+" * (fingerprints and not self._options.decode)  # Decoding for them finds more faults.
        earlier = saved.inspections if saved and saved.key == key else {}
        found = {file: earlier[file] for file in files if file.stamp and file in earlier}
        if fingerprints:
            found = {file: known for file, known in found.items() if known.fault or known.fingerprint is not None}
        context = find_context(self.output)
        context.add(Count.CACHED, len(found))
        cached = len(found)
        context.early.finish()
        options = self.options(fingerprints=fingerprints)
        found |= {file: known for file in files if (known := context.early.found.get((file, options)))}
        context.add(Count.INSPECTED, len(found))

        def save() -> None:
            # A trial sees only a sample, and must not make the next full build forget the rest.
            cache.store(path, _Saved(key, earlier | found if self._is_trial else found))

        waiting, saved_at = [file for file in files if file not in found], time.monotonic()
        for file, inspection in zip(waiting, self.inspect_anew(waiting, options), strict=True):
            found[file] = inspection
            context.add(Count.INSPECTED)
            if time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                save()
                saved_at = time.monotonic()
        if len(found) > cached:
            save()
        # What the cache happens to hold must not start a search.
        return found if fingerprints else {file: replace(known, fingerprint=None) for file, known in found.items()}

    def options(self, *, fingerprints: bool) -> InspectionOptions:
        return self._options._replace(fingerprint=fingerprints)

    def inspect_anew(self, files: Sequence[ImageFile], options: InspectionOptions) -> Iterator[Inspection]:
        context = find_context(self.output)
        keep = partial(prerender, context.renders, self._config) if context.renders else None
        return inspect_files(files, options, context, self._fetchers, keep)


def inspect_files(
    files: Sequence[ImageFile],
    options: InspectionOptions,
    context: RunContext,
    fetchers: Executor | None,
    keep: Prerender | None = None,
) -> Iterator[Inspection]:
    """Yields an inspection for each file, in order.

    `fetchers` only fetch: decoding on all their threads would take a third more CPU time.
    """
    ahead = min(FETCHES_AT_ONCE, room_for(files))
    if fetchers is None or ahead <= 1:
        yield from (inspect_file(file, options, context, keep) for file in files)
        return
    with closing(map_on(fetchers, context.fetch_image, files, ahead)) as fetched:
        yield from (inspect_bytes(data, options, keep) for data in fetched)


def inspect_file(
    file: ImageFile, options: InspectionOptions, context: RunContext, keep: Prerender | None = None
) -> Inspection:
    if file.size > MAX_IMAGE_BYTES:
        problem = f"The file has {file.size:,} bytes, past the limit of {MAX_IMAGE_BYTES:,}."
        return Inspection(fault=Fault(Code.IMAGE_TOO_LARGE, problem, "Shrink the image, or cut it into several files."))
    with _BYTES_AT_ONCE.reserve(file.size):
        return inspect_bytes(context.fetch_image(file), options, keep)
