"""Finds the files that a written name fits."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from operator import ne

from msgspec import Struct

from boxwright import storage
from boxwright.annotations.listing import IMAGE_SUFFIXES
from boxwright.annotations.naming import fold_path, without_upload_prefix
from boxwright.schemas.config import Source
from boxwright.schemas.objects import ImageFile

MAX_CANDIDATES = 20  # Enough for a message; thousands of folders may each hold a 0001.jpg.

Parts = tuple[str, ...]


class ListedFile(Struct, frozen=True, array_like=True, gc=False, tag="file"):
    folder: int  # Which images folder it was listed in.
    relative: str
    size: int
    stamp: str


class ListLine(Struct, frozen=True, array_like=True, gc=False, tag="line"):
    """Holds a line of a split list."""

    lists: int  # Which of the build's sets of lists it is in.
    name: str  # Without its extension.
    split: str
    file: str


class ImageFolders:
    """Numbers the distinct images folders of the sources, so that each is listed once."""

    def __init__(self, sources: Sequence[Source]) -> None:
        real = [storage.real(source.images) for source in sources]
        self.sources = sources
        self.paths = list(dict.fromkeys(real))
        self.of_source = [self.paths.index(path) for path in real]

    def sources_of(self, folder: int) -> list[Source]:
        return [source for source, its in zip(self.sources, self.of_source, strict=True) if its == folder]

    def path(self, file: ListedFile) -> str:
        return storage.join(self.paths[file.folder], file.relative)

    def image_file(self, file: ListedFile) -> ImageFile:
        return ImageFile(self.path(file), file.size, file.stamp)


def path_ends_with(path: str, name: str) -> bool:
    """Compares by whole folder names, and with or without the path's image extension."""
    wanted, parts = path_parts(name), path_parts(path)
    return any(spelling[-len(wanted) :] == wanted for spelling in _spellings(parts))


def lie_apart(first: str, second: str) -> bool:
    """Returns whether two written paths name different folders, as train/1.jpg and val/1.jpg do."""
    return any(map(ne, reversed(path_parts(first)[:-1]), reversed(path_parts(second)[:-1])))


class FilesByStem:
    """Looks names up among the files of one images folder that share a stem key."""

    def __init__(self, files: Iterable[ListedFile]) -> None:
        self.files = {file.relative: file for file in sorted(files, key=lambda file: file.relative)}
        self._by_path: dict[Parts, list[ListedFile]] = defaultdict(list)
        self._by_ending: dict[Parts, list[ListedFile]] = defaultdict(list)
        self._found: dict[str, tuple[ListedFile, ...]] = {}

    def find(self, name: str) -> tuple[ListedFile, ...]:
        """Returns the files that fit best: none, the one, or several that fit equally."""
        if name in self.files:
            return (self.files[name],)
        if name not in self._found:
            *folders, base = parts = path_parts(name)
            files = self._fitting(parts) or self._fitting((*folders, without_upload_prefix(base)))
            self._found[name] = _closest(name, files)
        return self._found[name]

    def _fitting(self, parts: Parts) -> Sequence[ListedFile]:
        if not self._by_path:  # Most names are exact, and need no index.
            for relative, file in self.files.items():
                for spelling in _spellings(path_parts(relative)):
                    self._by_path[spelling].append(file)
                    for start in range(1, len(spelling)):
                        self._by_ending[spelling[start:]].append(file)
        if files := self._by_path.get(parts) or self._by_ending.get(parts):
            return files
        endings = (parts[start:] for start in range(1, len(parts)))
        return next((self._by_path[ending] for ending in endings if ending in self._by_path), ())


def _closest(name: str, files: Sequence[ListedFile]) -> tuple[ListedFile, ...]:
    """Prefers the files that keep the name's letter case, then those that need no extension added."""
    written = "/" + name.replace("\\", "/")

    def distance(file: ListedFile) -> int:
        paths = f"/{file.relative}", f"/{file.relative.rpartition('.')[0]}"
        return next((rank for rank, path in enumerate(paths) if path.endswith(written) or written.endswith(path)), 2)

    best = min(map(distance, files), default=0)
    return tuple(file for file in files if distance(file) == best)[:MAX_CANDIDATES]


def _spellings(parts: Parts) -> tuple[Parts, ...]:
    if parts[-1].endswith(IMAGE_SUFFIXES):
        return parts, (*parts[:-1], parts[-1].rpartition(".")[0])
    return (parts,)


@lru_cache(maxsize=4096)  # Matching asks for the same few names many times in a row.
def path_parts(name: str) -> Parts:
    return tuple(part for part in fold_path(name).split("/") if part not in ("", ".")) or ("",)
