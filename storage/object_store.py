"""What S3 and GCS share: folders made of key prefixes, retries with back-off, and errors that give a remedy."""

import io
import math
import random
import shutil
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from enum import Enum, auto
from functools import partial
from typing import Any, BinaryIO, ClassVar, NamedTuple, Protocol, TypeVar, cast

from boxwright.schemas.errors import MissingFileError, StorageError
from boxwright.storage.backend import Children, Entry, ReadRange
from boxwright.storage.streams import PartWriter, RangeReader

T = TypeVar("T")
Send = Callable[[Callable[[], Any]], Any]  # Makes one request, with retries, and returns its answer.

CONNECTIONS = 128
CONNECT_SECONDS, READ_SECONDS = 10, 60
PAUSES = (0.2, 0.5, 1, 2, 4, 8, 8)  # The longest wait before each retry, in seconds.
PART_SIZE = 16 << 20  # S3 takes 10,000 parts, so a file may have 156 GiB.
_BUCKET_CHECK_SECONDS = 5  # For this long after it answered, a bucket is taken to exist.
_FOLDER_MARKERS = ("/", "_$folder$")  # Empty objects that consoles and Hadoop create to stand for a folder.


class ErrorKind(Enum):
    TRANSIENT = auto()
    NOT_FOUND = auto()  # The object or its whole bucket: the status does not tell which.
    FORBIDDEN = auto()
    TLS_ERROR = auto()
    CHANGED = auto()  # The object is not the version that the request asked for.
    BAD_RANGE = auto()
    UNSUPPORTED = auto()  # The store lacks this part of the protocol.
    OTHER = auto()

    @staticmethod
    def of_status(status: int) -> "ErrorKind":
        known = {
            403: ErrorKind.FORBIDDEN,
            404: ErrorKind.NOT_FOUND,
            412: ErrorKind.CHANGED,
            416: ErrorKind.BAD_RANGE,
            501: ErrorKind.UNSUPPORTED,
        }
        return ErrorKind.TRANSIENT if status in (408, 429, 500, 502, 503, 504) else known.get(status, ErrorKind.OTHER)


class Key(NamedTuple):
    bucket: str
    name: str

    @staticmethod
    def of(path: str) -> "Key":
        bucket, _, name = path.partition("://")[2].partition("/")
        return Key(bucket, name)


class Page(NamedTuple):
    objects: list[Entry]  # Each path is a key's name, without the scheme and bucket.
    prefixes: list[str]
    next_token: str | None


class Upload(Protocol):
    """An object that is sent in parts, numbered from 1, and is invisible until complete. Any call may be repeated."""

    def send(self, number: int, part: bytes, *, last: bool) -> None: ...

    def complete(self) -> None: ...

    def abort(self) -> None: ...


class RequestError(StorageError):
    kind = ErrorKind.OTHER


class ObjectStore(ABC):
    """A `Backend` made of single requests. Subclasses send each request once, and raise their client's own errors."""

    access_advice: ClassVar[str]
    parts_at_once: ClassVar[int]  # How many parts of one upload may be sent at once.

    concurrency, can_rename = 64, False

    def __init__(self) -> None:
        self._answered_at: dict[str, float] = {}  # By bucket.
        self._matches_stamps: set[str] = set()  # The buckets that are known to judge a stamp rightly.

    @abstractmethod
    def _classify(self, error: Exception) -> ErrorKind: ...

    @abstractmethod
    def _list(self, prefix: Key, most: int, delimiter: str = "", token: str | None = None) -> Page: ...

    @abstractmethod
    def _head(self, key: Key) -> tuple[int, str]:
        """Returns the object's size and stamp."""

    @abstractmethod
    def _get(self, key: Key, start: int, length: int | None, stamp: str | None) -> bytes: ...

    @abstractmethod
    def _put(self, key: Key, data: bytes, if_stamp: str | None = None) -> None:
        """With `if_stamp`, writes only if the object has that stamp. An empty stamp means that it must not exist."""

    @abstractmethod
    def _start_upload(self, key: Key) -> Upload: ...

    @abstractmethod
    def _copy(self, source: Key, target: Key, size: int, send: Send) -> None:
        """Copies inside the store. Each request goes through `send`, so that a long copy never starts again."""

    @abstractmethod
    def _delete(self, key: Key) -> None: ...

    def local_path(self, path: str) -> None:
        return None

    def open_ranged(self, path: str) -> ReadRange:
        return partial(self.read, path)  # No handle is needed: a build's files are never overwritten here.

    def walk(self, folder: str, is_clutter: Callable[[str], bool]) -> Iterator[Entry]:
        root = f"{folder.partition('://')[0]}://{Key.of(folder).bucket}/"
        for page in self._pages(folder):
            yield from (entry._replace(path=root + entry.path) for entry in _files(page))

    def children(self, folder: str, most: int | None = None) -> Children:
        start = len(_prefix(folder).name)
        folders: set[str] = set()
        files: list[str] = []
        for page in self._pages(folder, delimiter="/"):
            folders.update(prefix[start:-1] for prefix in page.prefixes)
            files = [*files, *(entry.path[start:] for entry in _files(page))][:most]
            if len(files) == most:
                break
        return Children(sorted(folders - {""}), sorted(set(files) - folders))

    def stat(self, path: str) -> Entry | None:
        if not Key.of(path).name or path.endswith(_FOLDER_MARKERS):
            return None
        try:
            entry = Entry(path, *self._object_request("read", path, self._head))
        except MissingFileError:
            return None
        except RequestError as error:
            if error.kind is ErrorKind.FORBIDDEN and self._listing_lacks(path):
                return None
            raise
        return None if entry.size == 0 and self.is_folder(path) else entry  # Some folder markers have no slash.

    def is_folder(self, path: str) -> bool:
        return any(page.objects for page in self._pages(path, most=1)) or not Key.of(path).name

    def read(self, path: str, start: int = 0, length: int | None = None, *, stamp: str | None = None) -> bytes:
        get = partial(self._get, start=start, length=1 if length == 0 else length, stamp=stamp)  # No range is empty.
        try:
            return self._object_request("read", path, get)[:length]
        except RequestError as error:
            if error.kind is ErrorKind.BAD_RANGE:
                return b""
            raise

    def open(self, path: str) -> BinaryIO:
        size, stamp = self._object_request("read", path, self._head)
        return io.BufferedReader(RangeReader(partial(self.read, path, stamp=stamp), size))

    @contextmanager
    def create(self, path: str, *, durable: bool = True) -> Iterator[BinaryIO]:
        key = Key.of(path)
        upload: Upload | None = None

        def send(number: int, part: bytes, last: bool) -> Future[None] | None:
            nonlocal upload
            if last and upload is None:
                self._request("write", path, lambda: self._put(key, part))
                return None
            started = upload = upload or self._request("write", path, lambda: self._start_upload(key))
            return senders.submit(self._request, "write", path, lambda: started.send(number, part, last=last))

        try:
            with ThreadPoolExecutor(self.parts_at_once) as senders:
                writer = PartWriter(send, PART_SIZE, self.parts_at_once)
                yield cast(BinaryIO, writer)
                writer.finish()
            if upload:
                self._request("write", path, upload.complete)
        except BaseException:
            if upload:
                with suppress(Exception):  # Aborting only frees the parts, which no reader can see.
                    upload.abort()
            raise

    def write_if_unchanged(self, path: str, data: bytes, stamp: str | None) -> bool:
        try:
            self._request("write", path, lambda: self._put(Key.of(path), data, if_stamp=stamp or ""))
        except RequestError as error:
            if error.kind not in (ErrorKind.CHANGED, ErrorKind.UNSUPPORTED):
                raise
            # A refusal counts for more than a read, which may come from a cache.
            is_judged = error.kind is ErrorKind.CHANGED and (not stamp or Key.of(path).bucket in self._matches_stamps)
            if is_judged or ((current := self.stat(path)) and current.stamp) != stamp:
                return self.read(path) == data  # The change may be our own first attempt, whose answer was lost.
            # The condition holds, so this store cannot judge it. `has_conditional_writes` tells that beforehand.
            self._request("write", path, lambda: self._put(Key.of(path), data))
        return True

    def has_conditional_writes(self, scratch: str, *, replacing: bool) -> bool:
        if (honoured := self._probe_conditions(scratch, replacing=replacing)) and replacing:
            self._matches_stamps.add(Key.of(scratch).bucket)
        return honoured

    def _probe_conditions(self, scratch: str, *, replacing: bool) -> bool:
        return True

    def duplicate(self, source: str, target: str) -> None:
        size, _ = self._object_request("copy", source, self._head)
        try:
            self._copy(Key.of(source), Key.of(target), size, partial(self._request, f"copy {source} to", target))
        except RequestError as error:
            if error.kind is not ErrorKind.UNSUPPORTED:
                raise
            with self.open(source) as original, self.create(target) as copy:
                shutil.copyfileobj(original, copy)

    def delete(self, path: str) -> None:
        with suppress(MissingFileError):
            self._object_request("delete", path, self._delete)

    def _listing_lacks(self, path: str) -> bool:
        """Tells whether a listing shows no such file. Rights on `folder/*` do not let us ask about `folder` itself."""
        key = Key.of(path)
        for prefix in (key, _prefix(path)):
            try:
                page = self._request("list", path, partial(self._list, prefix, most=1))
                return all(entry.path != key.name for entry in page.objects)
            except RequestError as error:
                if error.kind is not ErrorKind.FORBIDDEN:
                    break
        return False

    def _pages(self, folder: str, *, delimiter: str = "", most: int = 1000) -> Iterator[Page]:
        list_page = partial(self._list, _prefix(folder), most, delimiter)
        yield (page := self._request("list", folder, list_page))
        while page.next_token:
            yield (page := self._request("list", folder, partial(list_page, page.next_token)))

    def _object_request(self, verb: str, path: str, request: Callable[[Key], T]) -> T:
        """Sends a request about one object. Raises MissingFileError only if the bucket is known to exist."""
        key = Key.of(path)
        try:
            return self._request(verb, path, partial(request, key))
        except RequestError as error:
            if error.kind is not ErrorKind.NOT_FOUND:
                raise
        if time.monotonic() - self._answered_at.get(key.bucket, -math.inf) > _BUCKET_CHECK_SECONDS:
            self._request(verb, path, partial(self._list, _prefix(path), most=1))  # S3 Express lists only folders.
        raise MissingFileError(f"Cannot read {path}: no such file. Put the file back, then run the command again.")

    def _request(self, verb: str, path: str, request: Callable[[], T]) -> T:
        """Sends the request, retries it after transient errors, and turns any other error into a StorageError."""
        pauses = iter(PAUSES)
        while True:
            try:
                answer = request()
                self._answered_at[Key.of(path).bucket] = time.monotonic()
                return answer
            except StorageError:
                raise
            except Exception as error:
                kind = ErrorKind.TLS_ERROR if "CERTIFICATE_VERIFY_FAILED" in str(error) else self._classify(error)
                if kind is not ErrorKind.TRANSIENT or (pause := next(pauses, None)) is None:
                    reason = str(error).replace(" (reached max retries: 0)", "").rstrip(".")  # The retries are ours.
                    failure = RequestError(f"Cannot {verb} {path}: {reason}. {self._advice(kind)}")
                    failure.kind = kind
                    raise failure from error
            time.sleep(pause * random.uniform(0.5, 1))  # Threads that failed together must not retry together.

    def _advice(self, kind: ErrorKind) -> str:
        return {
            ErrorKind.TRANSIENT: f"It was tried {len(PAUSES) + 1} times. Check the connection, then try again.",
            ErrorKind.NOT_FOUND: "Check the path, and that its bucket exists.",
            ErrorKind.TLS_ERROR: "If the store has a certificate authority of its own, name it in REQUESTS_CA_BUNDLE.",
            ErrorKind.UNSUPPORTED: "The store does not support this request. Use another store, or a local folder.",
            ErrorKind.CHANGED: "The file changed while it was being read. Run the command again.",
        }.get(kind, self.access_advice)


def _prefix(folder: str) -> Key:
    bucket, name = Key.of(folder)
    return Key(bucket, name and name.removesuffix("/") + "/")


def _files(page: Page) -> Iterator[Entry]:
    return (entry for entry in page.objects if not entry.path.endswith(_FOLDER_MARKERS))
