"""Applies `select.include` and `select.exclude`, which choose images by their paths."""

import posixpath
import re
import unicodedata
from collections.abc import Iterable, Iterator
from fnmatch import translate
from functools import lru_cache

from boxwright.pipelines.statistics.census import Census
from boxwright.schemas.config import FileFilter, Select
from boxwright.schemas.objects import AnnotatedImage
from boxwright.schemas.text import counted, quoted


def file_filter(entry: str, patterns: Iterable[str]) -> FileFilter:
    """Every pattern is a name, as `photo[1].jpg` may well be. One with a wildcard is a glob too."""
    names = frozenset(map(normalized, patterns))
    return FileFilter(entry, names, tuple(sorted(name for name in names if re.search(r"[*?\[]", name))))


def normalized(path: str) -> str:
    return unicodedata.normalize("NFC", posixpath.normpath(path.strip().replace("\\", "/")).casefold())


def why_unwanted(image: AnnotatedImage, select: Select, census: Census) -> str | None:
    """Returns the config key that leaves the image out, if one does. The census counts what each entry matches."""
    path = normalized(image.filename)
    names = {path, posixpath.splitext(path)[0], *_folders(path), normalized(f"{image.source}/{image.filename}")}
    names.update([normalized(image.file.path)] if image.file else [])
    included, excluded = (
        {each.entry for each in filters if names & each.names or (each.globs and _compiled(each.globs).match(path))}
        for filters in (select.include, select.exclude)
    )
    census.filter_matches.update(included | excluded)
    return "select.include" if select.include and not included else "select.exclude" if excluded else None


def filter_notes(select: Select, census: Census) -> Iterator[str]:
    """Tells of the entries that match fewer images than they name, as they are probably misspelt."""
    for key, filters in (("select.include", select.include), ("select.exclude", select.exclude)):
        for each in filters:
            if (matched := census.filter_matches[each.entry]) < len(each.names):
                named = f", though it lists {len(each.names):,}" * (len(each.names) > 1)
                yield (
                    f"`{key}`: {quoted(each.entry)} matches {counted(matched, 'image')}{named}. "
                    "Paths start at the images folder."
                )


def _folders(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


@lru_cache(64)
def _compiled(globs: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, globs)))
