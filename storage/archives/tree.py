"""An archive's members as folders and files. Names are only ever looked up here, and never reach a disk."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

from boxwright.schemas.text import quoted, some
from boxwright.storage.backend import ReadRange

LONGEST_NAME = 4096  # As on Linux.
_MOST_LINKS = 40  # For one path, as on Linux.
_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")


class File(NamedTuple):
    size: int
    read: ReadRange


class Link(NamedTuple):
    target: str  # From the folder that the link is in.


Member = tuple[str, File | Link | None]  # The name as the archive has it. None stands for a folder.
Folder: TypeAlias = "dict[str, File | Link | Folder]"


class Tree:
    """Holds what unpacking the members in order would leave."""

    def __init__(self, members: Iterable[Member]) -> None:
        self._root: Folder = {}
        self._outside: set[str] = set()
        self._repeated: set[str] = set()
        for name, content in members:
            self._add(name.replace("\\", "/"), content)

    def notes(self, archive: str) -> Iterator[str]:
        """Yields what there is to say about members that are not used."""
        for names, reason in (
            (self._outside, "are not used, because their names are absolute, have '..' or are no file names"),
            (self._repeated, "occur more than once, and only the last is used"),
        ):
            if names:
                yield f"These members of {quoted(archive)} {reason}: {some([*map(quoted, sorted(names))])}."

    def find(self, path: str, *, follow_last: bool = True) -> "File | Link | Folder | None":
        """Returns what is at the path. It follows links, but never out of the archive."""
        trail: list[File | Link | Folder] = [self._root]
        waiting, links = path.split("/")[::-1], 0
        while waiting:
            part = waiting.pop()
            if not trail or not isinstance(folder := trail[-1], dict):
                return None
            if part == "..":
                trail.pop()
            elif isinstance(node := folder.get(part), Link) and (waiting or follow_last):
                if (links := links + 1) > _MOST_LINKS or _ABSOLUTE.match(node.target) or not node.target:
                    return None
                waiting += node.target.split("/")[::-1]
            elif node is not None:
                trail.append(node)
            elif part not in ("", "."):
                return None
        return trail[-1] if trail else None

    def children(self, path: str) -> "Iterator[tuple[str, File | Folder | None]]":
        """Yields each name in a folder with what it leads to, which for a dead link is None."""
        for name, node in folder.items() if isinstance(folder := self.find(path), dict) else ():
            found = self.find(f"{path}/{name}") if isinstance(node, Link) else node
            assert not isinstance(found, Link)
            yield name, found

    def _add(self, name: str, content: File | Link | None) -> None:
        parts = [part for part in name.split("/") if part not in ("", ".")]
        if not parts or ".." in parts or _ABSOLUTE.match(name) or "\0" in name or len(name) > LONGEST_NAME:
            if content is not None:
                self._outside.add(name)
            return
        folder = self._root
        for depth, part in enumerate(parts if content is None else parts[:-1], 1):
            if not isinstance(inner := folder.get(part), dict):
                if inner and not _is_empty(inner):
                    self._repeated.add("/".join(parts[:depth]))
                inner = folder[part] = {}
            folder = inner
        if content is None or (isinstance(folder.get(parts[-1]), dict) and _is_empty(content)):
            return
        if parts[-1] in folder:
            self._repeated.add("/".join(parts))
        folder[parts[-1]] = content


def _is_empty(content: File | Link) -> bool:
    """An empty file with a folder's name is how some tools write that folder."""
    return isinstance(content, File) and not content.size
