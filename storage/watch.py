"""Notes what a process has seen of files and folders, so that another can tell cheaply whether any has changed."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from boxwright.schemas.hashing import digest
from boxwright.storage.backend import Backend, Children, Entry

Call = Literal["stat", "is_folder", "children", "walk"]  # The methods of a `Backend` that describe what is there.
IsIgnored = Callable[[str], bool]

_MODULUS = 1 << 63


class Seen(NamedTuple):
    call: Call
    path: str
    digest: int | None  # Of what the call gave. None until some walk of the folder has come to its end.
    skipped: frozenset[str] = frozenset()  # The names of the folders that a walk did not enter.

    def is_current(self, store: Backend, is_ignored: IsIgnored) -> bool:
        if self.call != "walk":
            return self.digest == _digest(self.path, getattr(store, self.call)(self.path), is_ignored)
        entries = store.walk(self.path, self.skipped.__contains__)
        return self.digest == sum(_digest(entry.path, entry, is_ignored) for entry in entries) % _MODULUS


class Watch:
    """It serves many threads. What was seen first counts, as the caller may have acted on it."""

    def __init__(self, is_ignored: IsIgnored) -> None:
        self._is_ignored = is_ignored
        self._seen: dict[tuple[Call, str], Seen] = {}

    @property
    def seen(self) -> list[Seen]:
        return list(self._seen.values())

    def note(self, call: Call, path: str, result: Callable[[], object]) -> None:
        """`result` is called only if it is needed."""
        if not ((call, path) in self._seen or (call == "stat" and self._was_listed(path)) or self._is_ignored(path)):
            self._seen.setdefault((call, path), Seen(call, path, _digest(path, result(), self._is_ignored)))

    def walking(self, folder: str, entries: Iterator[Entry], skipped: set[str]) -> Iterator[Entry]:
        """Passes the entries on. The walk is to fill `skipped` as it goes."""
        key: tuple[Call, str] = "walk", folder
        if self._is_ignored(folder) or self._seen.setdefault(key, Seen(*key, None)).digest is not None:
            yield from entries
            return
        total = 0
        for entry in entries:
            total += _digest(entry.path, entry, self._is_ignored)
            yield entry
        if self._seen[key].digest is None:
            self._seen[key] = Seen(*key, total % _MODULUS, frozenset(skipped))

    def _was_listed(self, path: str) -> bool:
        folder, between = path.rpartition("/")[0], set[str]()
        while folder and ".." not in between:
            walk = self._seen.get(("walk", folder))
            if walk and walk.digest is not None and between.isdisjoint(walk.skipped):
                return True
            folder, _, name = folder.rpartition("/")
            between.add(name)
        return False


def _digest(path: str, result: object, is_ignored: IsIgnored) -> int:
    if isinstance(result, Children):
        result = [[name for name in names if not is_ignored(f"{path}/{name}")] for names in result]
    return 0 if is_ignored(path) else digest(repr(result).encode())
