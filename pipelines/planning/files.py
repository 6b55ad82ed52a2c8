"""Applies `select.include` and `select.exclude`, which choose images by their paths."""

import posixpath
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import translate
from functools import lru_cache

from boxwright import storage
from boxwright.pipelines.statistics.census import Census
from boxwright.schemas.config import FileFilter, Select
from boxwright.schemas.objects import AnnotatedImage
from boxwright.schemas.text import quoted, some

_WILDCARD = re.compile(r"[*?\[]")


def file_filter(entry: str, patterns: Iterable[str], bases: Sequence[str]) -> FileFilter:
    """Every pattern is a name, as `photo[1].jpg` may well be. One with a wildcard is a glob too.

    A pattern may also start at one of the `bases`, as a shell completes it.
    """
    names: dict[str, str] = {}
    for pattern in patterns:
        path = pattern.strip().replace("\\", "/")
        spellings = [path] if _starts_with_wildcard(path) else [path, *(storage.join(base, path) for base in bases)]
        names |= dict.fromkeys(map(_normalized, spellings), pattern)
    return FileFilter(entry, names, tuple(sorted(name for name in names if _WILDCARD.search(name))))


def why_unwanted(image: AnnotatedImage, select: Select, census: Census) -> str | None:
    """Returns the config key that leaves the image out, if one does. The census notes the patterns that match."""
    inside = _normalized(_path_of(image))
    longer = [
        _normalized(path)
        for path in (f"{image.source}/{inside}", *([storage.as_typed(image.file.path)] if image.file else []))
    ]
    included, excluded = (
        {each.names[name] for each in filters for name in _matching(each, inside, longer)}
        for filters in (select.include, select.exclude)
    )
    census.matched_patterns |= included | excluded
    return "select.include" if select.include and not included else "select.exclude" if excluded else None


def filter_notes(select: Select, census: Census) -> Iterator[str]:
    """Tells of the patterns that match no image, as they are probably misspelt."""
    for key, filters in (("select.include", select.include), ("select.exclude", select.exclude)):
        for each in filters:
            if not each.names:
                yield f"`{key}`: {quoted(each.entry)} is empty."
            elif unmatched := sorted(set(each.names.values()) - census.matched_patterns):
                place = f" in {quoted(each.entry)}" * (unmatched != [each.entry])
                listed = some([*map(quoted, unmatched)])
                yield f"`{key}`: no image matches {listed}{place}. Paths start at the images folder."


def _path_of(image: AnnotatedImage) -> str:
    """Returns the path below the images folder. A missing image is taken to lie as its annotation file does."""
    if image.file or "/" in image.filename:
        return image.filename
    stem = next((annotation.stem for annotation in image.annotations if annotation.stem), "")
    return posixpath.join(posixpath.dirname(stem), image.filename)


def _matching(entry: FileFilter, inside: str, longer: Sequence[str]) -> Iterator[str]:
    for path in (inside, *longer):
        yield from (name for name in (path, posixpath.splitext(path)[0], *_folders(path)) if name in entry.names)
        if entry.globs and _compiled(entry.globs).match(path):
            # `*/a.jpg` must not find the folder that it asks for above the images folder.
            globs = (glob for glob in entry.globs if path is inside or not _starts_with_wildcard(glob))
            yield from (glob for glob in globs if _compiled((glob,)).match(path))


def _normalized(path: str) -> str:
    return unicodedata.normalize("NFC", posixpath.normpath(path.replace("\\", "/")).casefold())


def _starts_with_wildcard(pattern: str) -> bool:
    return bool(_WILDCARD.search(pattern.partition("/")[0]))


def _folders(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


@lru_cache(4096)
def _compiled(globs: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, globs)))
