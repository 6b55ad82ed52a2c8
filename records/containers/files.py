"""Finds record files, and tells their format and compression from their first bytes."""

import re
import zlib
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from boxwright import storage
from boxwright.annotations.listing import annotation_files, annotation_root
from boxwright.records.containers.compression import WINDOW_BITS, open_decompressed
from boxwright.records.containers.framing import LINES, OFRECORD, TFRECORD, Framing, damaged, is_tfrecord_header
from boxwright.schemas.config import Compression
from boxwright.storage.threads import map_ahead

Container = Literal["tfrecord", "ofrecord", "jsonl"]
FRAMINGS: dict[Container, Framing] = {"tfrecord": TFRECORD, "ofrecord": OFRECORD, "jsonl": LINES}

_HEAD_BYTES = 4096
_SIDE_FILE = re.compile(
    r"(?:\.(?:crc|csv|html|idx|index|md|pbtxt|ya?ml|labels\.txt)|/(?:dataset_info|features)\.json)$", re.IGNORECASE
)
# Such a file counts as JSON Lines only if there is no other: it may just describe the records beside it.
_MAYBE_METADATA = re.compile(r"(?!part-).*\.(?:json|txt)", re.IGNORECASE)
_NAMED_LIKE_RECORDS = re.compile(r"record|\.tfrec|\.jsonl|\.ndjson|^part-|-of-\d|^[^.]*\d$", re.IGNORECASE)


class RecordFile(Struct, frozen=True):
    path: str
    container: Container
    compression: Compression

    def payloads(self, offset: int = 0) -> Iterator[tuple[int, bytes]]:
        """Yields the offset and the bytes of each record. A compressed file can only be read from its start."""
        with open_decompressed(self.path, self.compression) as file:
            if offset:
                file.seek(offset)
            yield from FRAMINGS[self.container].stream(file, self.path, offset)


def list_files(path: str) -> list[str]:
    """Returns the file itself, a glob's matches, or all files below a folder, with part-2 before part-10.

    Hidden files are left out, and so is what Spark and Hadoop mark with an underscore.
    """
    if storage.stat(path):
        return [path]
    root = annotation_root(path)
    found = (file for file in annotation_files(path, ("",)) if "/_" not in f"/{storage.below(root, file)}")
    return sorted(found, key=_natural_order)


def record_files(paths: list[str], leave_out: Callable[[str], None]) -> Iterator[RecordFile]:
    """Yields the record files. Any other goes to `leave_out`, or raises DataError if it is named like one."""
    paths = [path for path in paths if not _SIDE_FILE.search(path)] or paths
    if likely := [path for path in paths if not _MAYBE_METADATA.fullmatch(storage.name(path))]:
        for path in sorted({*paths} - {*likely}):
            leave_out(path)
        paths = likely
    heads = map_ahead(_read_head, paths, storage.concurrency(*paths[:1]))
    for path, (head, compression) in zip(paths, heads, strict=True):
        if container := _container_of(head):
            yield RecordFile(path, container, compression)
        elif len(head) < _HEAD_BYTES and not head.strip():
            continue  # Spark writes a file for an empty partition too.
        elif is_named_like_records(path):
            raise damaged(path, 0, f"it starts with {head[:12]!r}, unlike TFRecord, OFRecord and JSON Lines")
        else:
            leave_out(path)


def is_named_like_records(path: str) -> bool:
    return bool(_NAMED_LIKE_RECORDS.search(storage.name(path))) and not _SIDE_FILE.search(path)


def identify(path: str) -> RecordFile | None:
    """Returns None if the file does not start as a TFRecord or an OFRecord does."""
    head, compression = _read_head(path)
    container = _container_of(head)
    return RecordFile(path, container, compression) if container and container != "jsonl" else None


def _read_head(path: str) -> tuple[bytes, Compression]:
    head = storage.read(path, 0, _HEAD_BYTES)
    if not _container_of(head):  # First, because a record's length can look like a compressed stream's header.
        for compression, bits in WINDOW_BITS.items():
            with suppress(zlib.error):
                inflater = zlib.decompressobj(bits)
                if (inflated := inflater.decompress(head, _HEAD_BYTES)) or inflater.eof:
                    return inflated, compression
    return head, "none"


def _container_of(head: bytes) -> Container | None:
    if is_tfrecord_header(head):
        return "tfrecord"
    if head[4:9] == b"\0\0\0\0\n":  # The top half of the length, and the tag of the first feature.
        return "ofrecord"
    if re.match(rb'\s*\{\s*["}]', head.removeprefix(BOM_UTF8)):
        return "jsonl"
    return None


def _natural_order(path: str) -> tuple[list[int | str], str]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split("([0-9]+)", path))], path
