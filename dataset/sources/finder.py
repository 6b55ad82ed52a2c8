"""Finds where a file holds its images whole, so that each can later be read alone, whatever the file's format."""

from typing import BinaryIO

import google_crc32c

_BLOCK = 1 << 18


class Finder:
    """Goes through a stretch of a file once, so the images must be asked for in the order in which they lie."""

    def __init__(self, file: BinaryIO, start: int, length: int) -> None:
        self._file, self._left = file, length
        self._window, self._window_start, self._crc = b"", file.seek(start), 0

    def find(self, image: bytes) -> int | None:
        """Returns the image's offset. After an image that is not there, it finds no other."""
        while (found := self._window.find(image)) < 0:
            if not (block := self._read(max(len(image), _BLOCK))):
                self._advance(len(self._window))
                return None
            self._advance(max(0, len(self._window) - len(image)))
            self._window += block
        self._advance(found + len(image))
        return self._window_start - len(image)

    def checksum(self) -> int:
        """Reads to the end, and returns the CRC32C of the whole stretch."""
        while self._read(_BLOCK):
            pass
        return self._crc

    def _read(self, most: int) -> bytes:
        block = self._file.read(min(most, self._left))
        self._left -= len(block)
        self._crc = google_crc32c.extend(self._crc, block)
        return block

    def _advance(self, count: int) -> None:
        self._window, self._window_start = self._window[count:], self._window_start + count
