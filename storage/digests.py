"""Takes the SHA-256 of a file from the reads that are made of it anyway."""

import hashlib
import io
from contextvars import ContextVar
from typing import Any, BinaryIO, cast

_BLOCK = 1 << 20


class FileDigest:
    """While it is the value of `WATCHED`, `storage.read` and `storage.open` show it what they read of its file.

    Of a file that is read several times, the last pass from its start to its end counts.
    """

    def __init__(self, path: str) -> None:
        self.path = path
        self.sha256: str | None = None  # None until some pass has reached the end.
        self._latest = 0, hashlib.sha256()  # How far a pass that ended early came.

    def saw_whole(self, data: bytes) -> None:
        self.sha256 = hashlib.sha256(data).hexdigest()

    def watching(self, stream: BinaryIO) -> BinaryIO:
        return cast(BinaryIO, io.BufferedReader(_Pass(stream, self)))

    def read_rest(self, stream: BinaryIO) -> None:
        """Completes the digest of a file that no pass read to its end."""
        position, hash = self._latest
        stream.seek(position)
        while block := stream.read(_BLOCK):
            hash.update(block)
        self.sha256 = hash.hexdigest()


WATCHED: ContextVar[FileDigest | None] = ContextVar("watched", default=None)


def watcher_of(path: str) -> FileDigest | None:
    return digest if (digest := WATCHED.get()) and digest.path == path else None


class _Pass(io.RawIOBase):
    """Hashes a buffered stream for as long as its reads leave no gap."""

    def __init__(self, stream: Any, digest: FileDigest) -> None:
        self._stream, self._digest = stream, digest
        self._hashed, self._hash = 0, hashlib.sha256()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        return int(self._stream.seek(offset, whence))

    def fileno(self) -> int:
        return int(self._stream.fileno())

    def close(self) -> None:
        self._stream.close()
        super().close()

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(_BLOCK), b""))

    def readinto(self, buffer: Any, /) -> int:
        start, target = self._stream.tell(), memoryview(buffer)
        count: int = self._stream.readinto(target)
        if start <= self._hashed <= start + count:
            self._hash.update(target[self._hashed - start : count])
            self._hashed = start + count
            self._digest._latest = self._hashed, self._hash
            if count < len(target):  # A buffered stream falls short only at its end.
                self._digest.sha256 = self._hash.hexdigest()
        return count
