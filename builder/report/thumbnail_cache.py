"""Keeps the report's thumbnails for the next build, whose gallery is mostly the same."""

from collections.abc import Iterable
from contextlib import closing, suppress

from boxwright import storage
from boxwright.builder.report.thumbnails import Batch, Request, Thumbnail, in_batches, make_thumbnails, requests_of
from boxwright.dataset import layout
from boxwright.pipelines import cache
from boxwright.pipelines.context import RunContext
from boxwright.pipelines.planning.plan import BUILD_VERSION
from boxwright.pipelines.planning.versions import rendering_versions
from boxwright.schemas.config import Output
from boxwright.schemas.errors import StorageError
from boxwright.schemas.hashing import fingerprint


class Thumbnails:
    """Makes each thumbnail once. With an `output`, it starts from those that the last build saved there."""

    def __init__(self, max_pixels: int, context: RunContext, output: Output | None = None) -> None:
        self._max_pixels, self._context = max_pixels, context
        self._path = storage.join(output.path, layout.THUMBNAILS) if output and output.cache else None
        self._saved = (self._path and cache.load(self._path, dict[str, list[Thumbnail]])) or {}
        self._lasting: dict[str, list[Thumbnail]] = {}
        self._versions = fingerprint(BUILD_VERSION, rendering_versions(), max_pixels)
        self._is_stopped = False
        self.made: dict[Request, Thumbnail] = {}

    def add(self, requests: Iterable[Request]) -> None:
        # A whole batch is saved or made, because its most detailed view decides the scale of decoding for all.
        batches = in_batches(request for request in requests if request not in self.made)
        by_key = {fingerprint(self._versions, requests_of(batch)): batch for batch in batches}
        missing = [batch for key, batch in by_key.items() if key not in self._saved]
        with closing(make_thumbnails(missing, self._max_pixels, self._context)) as anew:
            for key, batch in by_key.items():
                if self._is_stopped:
                    return
                self._keep(key, batch, self._saved[key] if key in self._saved else next(anew))

    def stop(self) -> None:
        """Makes `add` return early on another thread."""
        self._is_stopped = True

    def forget_failures(self) -> None:
        self.made = {request: made for request, made in self.made.items() if made.url}

    def save(self) -> None:
        if self._path and self._lasting != self._saved:
            with suppress(StorageError):  # The next build only does more.
                cache.store(self._path, self._lasting)

    def _keep(self, key: str, batch: Batch, made: list[Thumbnail]) -> None:
        self.made.update(zip(requests_of(batch), made, strict=True))
        # Without a stamp, nothing would tell that the file has changed.
        if all(thumbnail.url for thumbnail in made) and all(source.file.stamp for source in batch):
            self._lasting[key] = made
