"""Whole-file gzip and zlib, as TensorFlow applies them to a TFRecord file."""

import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import TYPE_CHECKING, BinaryIO

from boxwright import storage
from boxwright.records.containers.feature import RecordError
from boxwright.schemas.config import Compression

if TYPE_CHECKING:
    from _typeshed import SupportsWrite, WriteableBuffer

SUFFIXES: dict[Compression, str] = {"none": "", "gzip": ".gz", "zlib": ".zz"}
# zlib writes the gzip header too, with no name and no time in it, so the bytes are the same in every run.
WINDOW_BITS: dict[Compression, int] = {"gzip": 16 + zlib.MAX_WBITS, "zlib": zlib.MAX_WBITS}
_BLOCK = 1 << 16


@contextmanager
def compressing(file: BinaryIO, compression: Compression) -> Iterator["SupportsWrite[bytes]"]:
    """Yields a stream that compresses into `file`, and leaves it open."""
    if compression == "none":
        yield file
        return
    deflater = zlib.compressobj(wbits=WINDOW_BITS[compression])
    yield SimpleNamespace(write=lambda data: file.write(deflater.compress(data)))
    file.write(deflater.flush())


@contextmanager
def open_decompressed(path: str, compression: Compression) -> Iterator[BinaryIO]:
    """Yields a stream that can seek only if the file is not compressed. Reading a damaged one raises RecordError."""
    with storage.open(path) as file:
        yield file if compression == "none" else io.BufferedReader(_Inflating(file, compression), _BLOCK)


class _Inflating(io.RawIOBase):
    """Decompresses a file, which may hold several streams joined end to end."""

    def __init__(self, file: BinaryIO, compression: Compression) -> None:
        self._file, self._compression = file, compression
        self._inflater: zlib._Decompress | None = None  # None between streams.
        self._unread = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer", /) -> int:
        target = memoryview(buffer)
        while True:
            block = self._unread or self._file.read(_BLOCK)
            if not block and self._inflater is None:
                return 0
            inflater = self._inflater or zlib.decompressobj(WINDOW_BITS[self._compression])
            try:
                data = inflater.decompress(block, len(target))
            except zlib.error as error:
                raise RecordError(f"the {self._compression} stream is broken ({error})") from None
            self._inflater = None if inflater.eof else inflater
            self._unread = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            if data:
                target[: len(data)] = data
                return len(data)
            if not block and not inflater.eof:
                raise RecordError(f"the {self._compression} stream is cut short")
