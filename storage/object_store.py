"""What S3 and GCS share: folders made of key prefixes, retries with back-off, and errors that explain themselves."""

import io
import math
import random
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from enum import Enum, auto
from functools import partial
from itertools import chain, islice
from typing import BinaryIO, ClassVar, NamedTuple, Protocol, TypeVar, cast

from boxwright.schemas.errors import MissingFileError, StorageError
from boxwright.storage.backend import Children, Entry, ReadRange
from boxwright.storage.streams import PartWriter, RangeReader

T = TypeVar("T")

CONNECTIONS = 128
CONNECT_SECONDS, READ_SECONDS = 10, 60
PAUSES = (0.2, 0.5, 1, 2, 4, 8, 8)  # At most this many seconds before each further attempt.
PART_SIZE = 16 << 20  # S3 takes 10,000 parts, so a file may have 156 GiB.
_SECONDS_TRUSTED = 5
_PAGES_AHEAD = 20
_FOLDER_MARKERS = ("/", "_$folder$")  # Empty objects that consoles and Hadoop create to stand for a folder.


class ErrorKind(Enum):
    TRANSIENT = auto()
    ABSENT = auto()  # The object or its whole bucket: the status does not tell which.
    FORBIDDEN = auto()
    UNTRUSTED = auto()
    CHANGED = auto()
    PAST_THE_END = auto()
    OTHER = auto()

    @staticmethod
    def of_status(status: int) -> "ErrorKind":
        if status in (408, 429, 500, 502, 503, 504):
            return ErrorKind.TRANSIENT
        known = {403: ErrorKind.FORBIDDEN, 404: ErrorKind.ABSENT, 412: ErrorKind.CHANGED, 416: ErrorKind.PAST_THE_END}
        return known.get(status, ErrorKind.OTHER)


class Key(NamedTuple):
    bucket: str
    name: str

    @staticmethod
    def of(path: str) -> "Key":
        bucket, _, name = path.partition("://")[2].partition("/")
        return Key(bucket, name)


class Page(NamedTuple):
    objects: list[Entry]  # Their paths are keys' names.
    prefixes: list[str]
    next_token: str | None


class Upload(Protocol):
    """An object sent in parts, invisible until all are there. Repeating a call does no harm."""

    def send(self, number: int, part: bytes, *, last: bool) -> None:
        """Parts count from 1."""

    def complete(self) -> None: ...

    def abort(self) -> None: ...


class _Listing:
    """Fetches its first pages in the background."""

    def __init__(self, pages: Iterator[Page]) -> None:
        lister, self._rest = ThreadPoolExecutor(1), pages
        self.first = lister.submit(pages.__next__)
        self._next: Future[list[Page]] = lister.submit(list, islice(pages, _PAGES_AHEAD - 1))
        lister.shutdown(wait=False)

    def pages(self) -> Iterator[Page]:
        return chain([self.first.result()], self._next.result(), self._rest)


class _RefusedError(StorageError):
    trouble = ErrorKind.OTHER


class ObjectStore(ABC):
    """A `Backend`, built on single requests. These raise their client's own errors, and never retry."""

    access_advice: ClassVar[str]
    parts_at_once: ClassVar[int]  # Of one upload.

    concurrency, can_rename, is_shared = 64, False, True

    def __init__(self) -> None:
        self._answered_at: dict[str, float] = {}  # By bucket.
        self._begun: dict[str, _Listing] = {}  # By folder.

    @abstractmethod
    def _trouble(self, error: Exception) -> ErrorKind: ...

    @abstractmethod
    def _list(self, prefix: Key, *, delimiter: str, token: str | None, most: int) -> Page: ...

    @abstractmethod
    def _head(self, key: Key) -> tuple[int, str]:
        """The size and the stamp."""

    @abstractmethod
    def _get(self, key: Key, start: int, length: int | None, stamp: str | None) -> bytes: ...

    @abstractmethod
    def _put(self, key: Key, data: bytes) -> None: ...

    @abstractmethod
    def _put_if(self, key: Key, data: bytes, stamp: str | None) -> None: ...

    @abstractmethod
    def _start_upload(self, key: Key) -> Upload: ...

    @abstractmethod
    def _copy(self, source: Key, target: Key) -> None: ...

    @abstractmethod
    def _remove(self, key: Key) -> None: ...

    def local_path(self, path: str) -> None:
        return None

    def open_ranged(self, path: str) -> ReadRange:
        return partial(self.read, path)  # There is nothing to hold: a build's files are never overwritten here.

    def walk(self, folder: str) -> Iterator[Entry]:
        root = f"{folder.partition('://')[0]}://{Key.of(folder).bucket}/"
        begun = self._begun.pop(folder, None)
        for page in begun.pages() if begun else self._pages(folder):
            yield from (entry._replace(path=root + entry.path) for entry in _files(page))

    def walk_inputs(self, folder: str, is_clutter: Callable[[str], bool]) -> Iterator[Entry]:
        return self.walk(folder)

    @contextmanager
    def walking_ahead(self, folder: str) -> Iterator[None]:
        self._begun[folder] = _Listing(self._pages(folder))
        try:
            yield
        finally:
            self._begun.pop(folder, None)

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
        key = Key.of(path)
        if not key.name or key.name.endswith(_FOLDER_MARKERS):
            return None
        try:
            entry = Entry(path, *self._fetch(path, lambda: self._head(key)))
        except MissingFileError:
            return None
        except _RefusedError as error:
            if error.trouble is ErrorKind.FORBIDDEN and self._is_listed_as_no_file(path):
                return None
            raise
        return None if entry.size == 0 and self.is_folder(path) else entry  # Some tools' markers have no slash.

    def is_folder(self, path: str) -> bool:
        if (begun := self._begun.get(path)) and begun.first.result().objects:
            return True
        return any(page.objects for page in self._pages(path, most=1)) or not Key.of(path).name

    def read(self, path: str, start: int = 0, length: int | None = None) -> bytes:
        return self._read(path, start, length, None)

    def open(self, path: str) -> BinaryIO:
        size, stamp = self._fetch(path, lambda: self._head(Key.of(path)))
        return io.BufferedReader(RangeReader(lambda start, length: self._read(path, start, length, stamp), size))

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
                with suppress(Exception):  # Only to free the parts, which nobody can see.
                    upload.abort()
            raise

    def replace(self, path: str, data: bytes, stamp: str | None) -> bool:
        current = self.stat(path)  # Some stores that imitate S3 and GCS ignore the condition.
        if (current and current.stamp) != stamp:
            return False
        try:
            self._request("write", path, lambda: self._put_if(Key.of(path), data, stamp))
        except _RefusedError as error:
            if error.trouble is not ErrorKind.CHANGED:
                raise
            return self.read(path) == data  # The change may be our own first attempt, whose answer was lost.
        return True

    def duplicate(self, source: str, target: str) -> None:
        self._request(f"copy {source} to", target, lambda: self._copy(Key.of(source), Key.of(target)))

    def delete(self, path: str) -> None:
        with suppress(MissingFileError):
            self._fetch(path, lambda: self._remove(Key.of(path)), verb="delete")

    def _is_listed_as_no_file(self, path: str) -> bool:
        """Rights that are granted on `folder/*` do not cover a request about the name `folder`."""
        key = Key.of(path)
        for prefix in (key, _prefix(path)):
            with suppress(_RefusedError):
                page = self._request("list", path, partial(self._list, prefix, delimiter="", token=None, most=1))
                return all(entry.path != key.name for entry in page.objects)
        return False

    def _read(self, path: str, start: int, length: int | None, stamp: str | None) -> bytes:
        try:  # HTTP has no empty range.
            return self._fetch(path, lambda: self._get(Key.of(path), start, 1 if length == 0 else length, stamp))[
                :length
            ]
        except _RefusedError as error:
            if error.trouble is ErrorKind.PAST_THE_END:
                return b""
            raise

    def _pages(self, folder: str, *, delimiter: str = "", most: int = 1000) -> Iterator[Page]:
        token: str | None = None

        def next_page() -> Page:
            return self._list(_prefix(folder), delimiter=delimiter, token=token, most=most)

        while True:
            yield (page := self._request("list", folder, next_page))
            if not (token := page.next_token):
                return

    def _fetch(self, path: str, request: Callable[[], T], verb: str = "read") -> T:
        """A request about one object. It counts as missing only if its bucket answers, or has just done so."""
        try:
            return self._request(verb, path, request)
        except _RefusedError as error:
            if error.trouble is not ErrorKind.ABSENT:
                raise
        if time.monotonic() - self._answered_at.get(Key.of(path).bucket, -math.inf) > _SECONDS_TRUSTED:
            self._request(verb, path, lambda: self._list(Key.of(path), delimiter="", token=None, most=1))
        raise MissingFileError(f"Cannot read {path}: no such file. Put the file back, then run the command again.")

    def _request(self, verb: str, path: str, request: Callable[[], T]) -> T:
        pauses = iter(PAUSES)
        while True:
            try:
                answer = request()
                self._answered_at[Key.of(path).bucket] = time.monotonic()
                return answer
            except StorageError:
                raise
            except Exception as error:
                trouble = ErrorKind.UNTRUSTED if "CERTIFICATE_VERIFY_FAILED" in str(error) else self._trouble(error)
                if trouble is not ErrorKind.TRANSIENT or (pause := next(pauses, None)) is None:
                    reason = str(error).replace(" (reached max retries: 0)", "").rstrip(".")  # The retries are ours.
                    refusal = _RefusedError(f"Cannot {verb} {path}: {reason}. {self._advice(trouble)}")
                    refusal.trouble = trouble
                    raise refusal from error
            time.sleep(pause * random.uniform(0.5, 1))  # Threads that failed together must not return together.

    def _advice(self, trouble: ErrorKind) -> str:
        return {
            ErrorKind.TRANSIENT: f"It was tried {len(PAUSES) + 1} times. Check the connection, then try again.",
            ErrorKind.ABSENT: "Check the path, and that its bucket exists.",
            ErrorKind.UNTRUSTED: "If the store has a certificate authority of its own, name it in REQUESTS_CA_BUNDLE.",
            ErrorKind.CHANGED: "The file changed while it was being read. Run the command again.",
        }.get(trouble, self.access_advice)


def _prefix(folder: str) -> Key:
    bucket, name = Key.of(folder)
    return Key(bucket, name and name.removesuffix("/") + "/")


def _files(page: Page) -> Iterator[Entry]:
    return (entry for entry in page.objects if not entry.path.endswith(_FOLDER_MARKERS))
