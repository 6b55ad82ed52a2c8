"""The SHA-256 of each source's annotations, for provenance.json."""

import hashlib
import posixpath
from collections.abc import Iterator
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from typing import TypeVar, cast

from boxwright import storage
from boxwright.annotations.base import FilePerImageParser
from boxwright.annotations.parser import Parser
from boxwright.pipelines.statistics.census import Census
from boxwright.schemas.config import Source
from boxwright.schemas.errors import ConfigError
from boxwright.storage.digests import WATCHED, FileDigest

T = TypeVar("T")


def watched(fragments: Iterator[T], digest: FileDigest) -> Iterator[T]:
    """Shows the digest what is read while each fragment is made, on whichever thread that is."""
    context = copy_context()
    context.run(WATCHED.set, digest)
    return cast(Iterator[T], iter(partial(context.run, next, fragments, None), None))


def complete(digest: FileDigest, parser: Parser) -> None:
    """Reads what the parser did not read in order, as Parquet's does not, or did not read through `storage`."""
    # Ours for one image read all of a file, unless it is too large or a dead link.
    if digest.sha256 or isinstance(parser, FilePerImageParser):
        return
    with suppress(ConfigError):  # What a plug-in lists need not be a file, nor even a path.
        if storage.stat(digest.path):
            with storage.backend(digest.path).open(digest.path) as stream:
                digest.read_rest(stream)


def add_to_census(digest: FileDigest, index: int, source: Source, root: str, census: Census) -> None:
    """A source that is one file has that file's SHA-256. Otherwise each file adds that of its line in `sha256sum`."""
    if (sha256 := digest.sha256) is None:
        return
    if (path := digest.path) != source.annotations:
        # A YOLO data file may name folders that lie beside its own.
        name = storage.below(root, path) or posixpath.relpath(f"/{path}", f"/{root}")
        sha256 = hashlib.sha256(f"{sha256}  {name}\n".encode()).hexdigest()
    census.annotation_files[index] += 1
    census.annotation_digests[index] += int(sha256, 16)
