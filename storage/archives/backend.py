"""One archive as a `Backend`."""

import io
import threading
from collections.abc import Callable, Iterator
from typing import BinaryIO, NoReturn

from boxwright.schemas.errors import ConfigError, MissingFileError
from boxwright.storage.archives.file import ArchiveFile
from boxwright.storage.archives.tree import File, Link, Tree
from boxwright.storage.backend import DEAD_LINK, Backend, Children, Entry, ReadRange
from boxwright.storage.local import changed
from boxwright.storage.streams import RangeReader

MARK = "!"


class ArchiveBackend:
    """Reads the list of members when it is first needed. Beside a `Backend`'s errors, damage raises DataError."""

    can_rename = False

    def __init__(self, entry: Entry, holder: Backend) -> None:
        self.file, self.root = ArchiveFile(entry, holder), entry.path + MARK
        self.concurrency = holder.concurrency
        self._stamp = entry.stamp  # For all members: a tar has no checksums, and times may be made up.
        self._lock = threading.Lock()
        self._tree: Tree | None = None

    def notes(self) -> list[str]:
        return list(self._members().notes(self.file.path.rpartition("/")[2]))

    def is_dead_link(self, path: str) -> bool:
        tree, name = self._members(), self._name(path)
        return isinstance(tree.find(name, follow_last=False), Link) and tree.find(name) is None

    def local_path(self, path: str) -> None:
        return None

    def open_ranged(self, path: str) -> ReadRange:
        return self._file_at(path).read

    def walk(self, folder: str, is_clutter: Callable[[str], bool]) -> Iterator[Entry]:
        tree, count = self._members(), 0
        waiting = [(folder.removesuffix("/"), {id(tree.find(self._name(folder)))})]
        while waiting:
            folder, ancestors = waiting.pop()
            for name, node in tree.children(self._name(folder)):
                self.file.limit_members(count := count + 1)  # Links to folders can multiply them.
                path = f"{folder}/{name}"
                if node is None:
                    yield Entry(path, DEAD_LINK, "")
                elif isinstance(node, File):
                    yield Entry(path, node.size, self._stamp)
                elif id(node) not in ancestors and not is_clutter(name):
                    waiting.append((path, ancestors | {id(node)}))

    def children(self, folder: str, most: int | None = None) -> Children:
        nodes = dict(self._members().children(self._name(folder)))
        folders, files = (sorted(name for name in nodes if isinstance(nodes[name], kind)) for kind in (dict, File))
        return Children(folders, files[:most])

    def stat(self, path: str) -> Entry | None:
        node = self._members().find(self._name(path))
        return Entry(path, node.size, self._stamp) if isinstance(node, File) else None

    def is_folder(self, path: str) -> bool:
        return isinstance(self._members().find(self._name(path)), dict)

    def read(self, path: str, start: int = 0, length: int | None = None, *, stamp: str | None = None) -> bytes:
        if stamp not in (None, self._stamp):
            raise changed(path)
        file = self._file_at(path)
        return file.read(start, file.size if length is None else length)

    def open(self, path: str) -> BinaryIO:
        file = self._file_at(path)
        return io.BufferedReader(RangeReader(file.read, file.size))

    def create(self, path: str, *, durable: bool = True) -> NoReturn:
        self._refuse_writing(path)

    def write_if_unchanged(self, path: str, data: bytes, stamp: str | None) -> NoReturn:
        self._refuse_writing(path)

    def has_conditional_writes(self, scratch: str, *, replacing: bool) -> NoReturn:
        self._refuse_writing(scratch)

    def duplicate(self, source: str, target: str) -> NoReturn:
        self._refuse_writing(target)

    def delete(self, path: str) -> NoReturn:
        self._refuse_writing(path)

    def _refuse_writing(self, path: str) -> NoReturn:
        raise ConfigError(f"Cannot write {path}: the archive {self.file.path} is only read. Choose a place outside it.")

    def _name(self, path: str) -> str:
        return path[len(self.root) :]

    def _file_at(self, path: str) -> File:
        if not isinstance(node := self._members().find(self._name(path)), File):
            raise MissingFileError(f"Cannot read {path}: no such member. Put it back, then run the command again.")
        return node

    def _members(self) -> Tree:
        if self._tree is None:
            with self._lock:
                self._tree = self._tree or _read_tree(self.file)
        return self._tree


def _read_tree(file: ArchiveFile) -> Tree:
    """Goes by the content before the name, as browsers decompress a .tar.gz and keep its name."""
    from boxwright.storage.archives import tar, zip  # Most commands need neither library.

    head = file.read(0, 512)
    if head.startswith((b"7z\xbc\xaf", b"Rar!")):
        raise file.refusal("it is a 7z or RAR file under another name")
    is_zip = not tar.recognises(head) and (head.startswith(b"PK") or file.path.lower().endswith(".zip"))
    with file.decoding():
        return Tree(zip.members(file) if is_zip else tar.members(file))
