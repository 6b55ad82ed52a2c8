"""File objects over the two things that an object store offers: ranged reads, and uploads in parts."""

import io
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from boxwright.storage.backend import ReadRange

_FIRST_WINDOW, _LARGEST_WINDOW = 256 << 10, 16 << 20


def read_part(read: ReadRange, offset: int, size: int, start: int, length: int) -> bytes:
    """Reads a range of the `size` bytes that lie at `offset` in a file."""
    return read(offset + start, min(length, size - start)) if start < size else b""


class RangeReader(io.RawIOBase):
    """Reads a file by ranges. The ranges grow while reading is sequential, and start small again after a seek."""

    def __init__(self, fetch: ReadRange, size: int, first_window: int = _FIRST_WINDOW) -> None:
        self._fetch, self._size, self._first_window, self._position = fetch, size, first_window, 0
        self._window, self._window_start = memoryview(b""), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError(f"Cannot seek to {position}, before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: Any, /) -> int:
        target = memoryview(buffer).cast("B")
        data = self._take(len(target))
        target[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self._take(self._size), b""))

    def _take(self, most: int) -> memoryview:
        if self._position >= self._size:
            return memoryview(b"")
        offset = self._position - self._window_start
        if not 0 <= offset < len(self._window):
            ahead = min(4 * offset, _LARGEST_WINDOW) if offset == len(self._window) else 0
            length = min(max(most, ahead, self._first_window), self._size - self._position)
            self._window = memoryview(self._fetch(self._position, length))
            self._window_start, offset = self._position, 0
        data = self._window[offset : offset + most]
        self._position += len(data)
        return data


class PartWriter(io.RawIOBase):
    """Calls `send(number, part, last)` with parts of one size. Only `finish` sends the last: closing publishes nothing.

    Writing goes on while up to `at_once` parts are being sent.
    """

    def __init__(self, send: Callable[[int, bytes, bool], Future[None] | None], part_size: int, at_once: int) -> None:
        self._send, self._part_size, self._at_once = send, part_size, at_once
        self._sends: list[Future[None]] = []
        self._failure: Exception | None = None
        self._pending, self._written = bytearray(), 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._written

    def write(self, data: Any, /) -> int:
        view = memoryview(data)
        self._pending += view
        self._written += view.nbytes
        while len(self._pending) > self._part_size:  # Not at equality: the last part must not be empty.
            self._send_part(last=False)
        return view.nbytes

    def finish(self) -> None:
        self._send_part(last=True)
        for sending in self._sends:
            sending.result()

    def _send_part(self, *, last: bool) -> None:
        if self._failure:  # A library that writes to this file may have caught the error and carried on.
            raise self._failure
        try:
            if len(self._sends) >= self._at_once:
                self._sends[-self._at_once].result()
            if sending := self._send(len(self._sends) + 1, bytes(memoryview(self._pending)[: self._part_size]), last):
                self._sends.append(sending)
        except Exception as error:
            self._failure = error
            raise
        del self._pending[: self._part_size]
