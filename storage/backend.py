"""What a kind of storage must provide."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import BinaryIO, NamedTuple, Protocol


class Entry(NamedTuple):
    path: str
    size: int
    stamp: str  # Changes whenever the content does.


ReadRange = Callable[[int, int], bytes]  # From an offset and a length.
DEAD_LINK = -1  # In place of an entry's size.


class Children(NamedTuple):
    folders: list[str]
    files: list[str]


class Backend(Protocol):
    """Paths are literal, never globs. Every failure is a StorageError; an absent file is a MissingFileError.

    All methods may be called from many threads at once.
    """

    concurrency: int  # How many files are worth reading at once. More than 1 means that each request has to wait.
    can_rename: bool  # Files and folders can be renamed in one step, and a folder can be locked.

    def local_path(self, path: str) -> str | None:
        """Returns the operating system's name for the file, for a library that needs one, or else None."""

    def open_ranged(self, path: str) -> ReadRange:
        """Returns a reader for many threads at once. It goes on reading the same file if a rebuild replaces that."""

    def walk(self, folder: str, is_clutter: Callable[[str], bool]) -> Iterator[Entry]:
        """Yields any files and dead links below the folder, unordered. It may skip a folder whose name `is_clutter`."""

    def children(self, folder: str, most: int | None = None) -> Children:
        """Returns the sorted names directly in the folder. With `most`, it may stop at that many files."""

    def stat(self, path: str) -> Entry | None:
        """Returns None if it is not a file."""

    def is_folder(self, path: str) -> bool: ...

    def read(self, path: str, start: int = 0, length: int | None = None, *, stamp: str | None = None) -> bytes:
        """Returns fewer than `length` bytes only at the end of the file. With a `stamp`, any other version raises."""

    def open(self, path: str) -> BinaryIO:
        """Returns a buffered, seekable stream."""

    def create(self, path: str, *, durable: bool = True) -> AbstractContextManager[BinaryIO]:
        """Yields a stream that need not seek. The file appears, whole, only if the block raises nothing."""

    def write_if_unchanged(self, path: str, data: bytes, stamp: str | None) -> bool:
        """Writes, and tells whether it did. The caller has just seen `stamp`, as not every store honours conditions."""

    def has_conditional_writes(self, scratch: str, *, replacing: bool) -> bool:
        """Tells whether `write_if_unchanged` checks and writes in one step, for a new file or in `replacing` one.

        To find out, it may write and delete the file `scratch`.
        """

    def duplicate(self, source: str, target: str) -> None:
        """Gives the file a second name, without passing its bytes through this process where possible."""

    def delete(self, path: str) -> None:
        """Deletes the file. An absent one is no error."""
