"""Keeps the report's thumbnails for the next build, whose gallery is mostly the same."""

from collections.abc import Iterable
from contextlib import suppress

from boxwright import storage
from boxwright.builder.report.thumbnails import Request, Thumbnail, make_thumbnails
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
        self._saved = (self._path and cache.load(self._path, dict[str, Thumbnail])) or {}
        self._versions = fingerprint(BUILD_VERSION, rendering_versions(), max_pixels)
        self.made: dict[Request, Thumbnail] = {}

    def add(self, requests: Iterable[Request]) -> None:
        wanted = [request for request in requests if request not in self.made]
        self.made |= {request: saved for request in wanted if (saved := self._saved.get(self._key(request)))}
        missing = (request for request in wanted if request not in self.made)
        self.made |= make_thumbnails(missing, self._max_pixels, self._context)

    def save(self) -> None:
        """Leaves out those that failed, and those of a file with no stamp to tell that it has changed."""
        lasting = {self._key(key): made for key, made in self.made.items() if made.url and key[0].file.stamp}
        if self._path and lasting != self._saved:
            with suppress(StorageError):  # The next build only does more.
                cache.store(self._path, lasting)

    def _key(self, request: Request) -> str:
        return fingerprint(self._versions, request)
