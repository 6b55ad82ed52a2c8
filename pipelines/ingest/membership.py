"""Gives annotations the splits of the lines that name them in split lists."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from boxwright.annotations.listing import is_image_name
from boxwright.annotations.naming import base_name, split_in, stem_key
from boxwright.pipelines.ingest.inputs import Inputs
from boxwright.pipelines.ingest.names import ListedFile, ListLine, Parts, lie_apart, path_parts
from boxwright.pipelines.ingest.parsing import UNLISTED, PendingAnnotation
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.objects import Annotation
from boxwright.schemas.splits import TRAIN, TRAINVAL, VAL, split_name

_DEEPEST = 6  # Folders of a path that are compared.


class _Target(NamedTuple):
    """Holds the paths, without extension, of an image or an annotation file that a line may name."""

    number: int  # Of its entry.
    relative: str  # Below its source's folder.
    whole: str


class SplitListing:
    """Applies the lines of some stem keys. Those under the keys in `taken` went to entries that are elsewhere."""

    def __init__(
        self, lines: Iterable[ListLine], taken: Collection[str], inputs: Inputs, *, keeps_unlisted: bool
    ) -> None:
        self._lines, self._taken, self._inputs, self._keeps_unlisted = set(lines), taken, inputs, keeps_unlisted
        self.notes: set[str] = set()

    def with_lines(self, matches: Sequence[tuple[PendingAnnotation, ListedFile | None]]) -> list[PendingAnnotation]:
        """Returns each entry with the lines that name its file or its image, unless it has some already."""
        targets: dict[int, list[_Target]] = defaultdict(list)
        lines = defaultdict(list)
        for number, (entry, file) in enumerate(matches if self._lines else ()):
            if (lists := self._inputs.lists_of.get(entry.source)) is not None:
                targets[lists] += self._targets(number, entry, file)
        used = set()
        for lists, its in targets.items():
            for number, line in _lines_by_target((line for line in self._lines if line.lists == lists), its):
                lines[number].append(line)
                used.add(line)
        for name in {line.file for line in self._lines - used if stem_key(line.name) not in self._taken}:
            self.notes.add(f"{name} lists images that have no annotation; they were left out.")
        return [
            replace(entry, lines=tuple(lines[number])) if number in lines and not entry.lines else entry
            for number, (entry, _) in enumerate(matches)
        ]

    def annotations(self, entries: Sequence[PendingAnnotation]) -> tuple[Annotation, ...]:
        """Returns the annotations of one image, with their splits."""
        listed = {entry.source for entry in entries if entry.lines}
        annotations = []
        for entry in entries:
            annotation, lists = entry.annotation, self._inputs.lists_of.get(entry.source)
            if entry.lines and not annotation.split:
                annotations += _with_splits(annotation, entry.lines)
            elif lists is None or annotation.split or entry.source in listed:
                annotations.append(annotation)
            elif not self._inputs.split_lists[lists].complete:
                self.notes.add("Images that no split list names were kept, with no declared split.")
                annotations.append(annotation)
            elif self._keeps_unlisted:  # Its own fault still counts.
                annotations += annotation, Annotation(file=annotation.file, source=annotation.source, fault=UNLISTED)
            else:
                annotations.append(replace(annotation, fault=UNLISTED))
        return tuple(annotations)

    def _targets(self, number: int, entry: PendingAnnotation, file: ListedFile | None) -> Iterator[_Target]:
        stem, name = entry.annotation.stem, entry.annotation.name or ""
        if stem is not None:
            yield _Target(number, stem, posixpath.splitext(entry.path)[0])
        if file:
            yield _Target(number, _without_suffix(file.relative), _without_suffix(self._inputs.folders.path(file)))
        elif stem is None:
            yield _Target(number, _without_suffix(name), _without_suffix(name))


def _lines_by_target(lines: Iterable[ListLine], targets: Sequence[_Target]) -> Iterator[tuple[int, ListLine]]:
    """Yields each line with the number of every target whose path ends as the line does, for the most folders."""
    by_ending: dict[Parts, list[_Target]] = defaultdict(list)
    for target in targets:
        for ending in _endings(target.whole):
            by_ending[ending].append(target)
    for line in lines:
        longest = next((by_ending[ending] for ending in _endings(line.name) if ending in by_ending), [])
        fitting = [target for target in longest if not _contradicts(line.name, target)]
        exactly = [target for target in fitting if _parts(target.relative) == _parts(line.name)]
        yield from ((target.number, line) for target in exactly or fitting)


def _with_splits(annotation: Annotation, lines: Iterable[ListLine]) -> list[Annotation]:
    """Returns the annotation once for each split that lists it. Several are a leak, which the checks report."""
    try:
        splits = {split_name(line.split) for line in lines}
    except ValueError as error:
        return [replace(annotation, fault=Fault(Code.ANNOTATION_UNREADABLE, str(error), "Rename its list."))]
    if TRAINVAL in splits:
        splits = splits - {TRAINVAL} | ({TRAIN} if VAL not in splits else set())
    if not (declared := sorted(filter(None, splits))):
        return [annotation]
    first, *others = declared
    return [replace(annotation, split=first), *(replace(annotation, split=split, boxes=()) for split in others)]


def _contradicts(name: str, target: _Target) -> bool:
    """Returns whether the line's folders are others than the target's: val/images/1 is not train/images/1."""
    if "/" not in name and "\\" not in name:
        return False
    listed, own = (split_in("/".join(path_parts(path)[-3:-1])) for path in (name, target.whole))
    return lie_apart(name, target.relative) or (None not in (listed, own) and listed != own)


def _without_suffix(name: str) -> str:
    return posixpath.splitext(name)[0] if is_image_name(name) else name


def _parts(path: str) -> Parts:
    return *path_parts(path)[:-1], base_name(path)


def _endings(path: str) -> Iterator[Parts]:
    """Yields the ends of a path, the longest first."""
    parts = _parts(path)[-_DEEPEST:]
    return (parts[start:] for start in range(len(parts)))
