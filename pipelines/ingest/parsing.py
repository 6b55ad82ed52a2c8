"""Runs a parser over a file, and joins the fragments that belong to one image."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from boxwright import storage
from boxwright.annotations.base import DialectParser
from boxwright.annotations.parser import Parser
from boxwright.annotations.places import entry_name
from boxwright.pipelines.ingest import digests
from boxwright.pipelines.ingest.names import ListedFile, ListLine
from boxwright.pipelines.statistics.collector import FindingCollector
from boxwright.schemas.config import Source
from boxwright.schemas.errors import ConfigError, DataError
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.fragments import (
    ClassIds,
    Clue,
    Clues,
    Fragment,
    HasShapes,
    Membership,
    MoreBoxes,
    Note,
    StrayFault,
)
from boxwright.schemas.objects import Annotation
from boxwright.schemas.remedies import for_source
from boxwright.schemas.source_info import SourceInfo
from boxwright.schemas.splits import split_name
from boxwright.schemas.text import quoted, some
from boxwright.storage.digests import FileDigest
from boxwright.storage.threads import map_ahead

UNLISTED = Fault(Code.IMAGE_UNLISTED, "It is in none of the split lists.")

_SHARED_HINT = "\nThe setting reaches the source's other files too. If they differ, give each a source of its own."


class PendingAnnotation(Struct, frozen=True, array_like=True, gc=False, tag="entry"):
    """Holds an annotation whose image has yet to be found."""

    source: int
    path: str  # Of the annotation file.
    position: int  # Among the file's fragments.
    annotation: Annotation
    by_stem: tuple[ListedFile, ...] | None = None  # The files that its stem fits, once that is looked up.
    by_name: tuple[ListedFile, ...] | None = None
    lines: tuple[ListLine, ...] = ()  # Of the split lists, that name it.

    @property
    def order(self) -> tuple[int, str, int]:
        return self.source, self.path, self.position


class Attachment(Struct, frozen=True, array_like=True, gc=False, tag="attachment"):
    """Holds a fragment that has yet to be joined to the annotation with its key."""

    source: int
    file: str
    position: int
    fragment: MoreBoxes | Membership


class Waiting(NamedTuple):
    """Names a file that is parsed again when its source's dialect is settled."""

    path: str


def join_key(row: PendingAnnotation | Attachment) -> str | None:
    key = row.annotation.key if isinstance(row, PendingAnnotation) else row.fragment.key
    return None if key is None else f"{row.source}:{key}"


def parse_files(
    parser: Parser, source: int, root: str, paths: Iterable[str], collector: FindingCollector, clues: Counter[Clue]
) -> Iterator[PendingAnnotation | Attachment | Waiting]:
    """Yields the rows of some files below `root`, and adds what they say of their dialect to `clues`."""
    for digest, fragments in map_ahead(partial(_start_parsing, parser), paths, storage.concurrency(root)):
        path, waits = digest.path, False
        file = _shown_name(path, parser.source.annotations, root)
        for position, fragment in enumerate(fragments):
            if isinstance(fragment, Annotation):
                yield PendingAnnotation(source, path, position, _declared(fragment, file, source, parser.source))
            elif isinstance(fragment, MoreBoxes | Membership):
                yield Attachment(source, file, position, fragment)
            elif isinstance(fragment, Clues):
                clues.update(fragment.counts)
                waits |= fragment.waits
            elif isinstance(fragment, StrayFault):
                fault = fragment.fault.about(parser.source.key)
                where = entry_name(parser.source.format, fragment.at)
                collector.report(fault, source=parser.source.name, annotation=file, at=fragment.at, where=where)
            else:
                _count(fragment, source, parser.source, collector)
        if waits:
            yield Waiting(path)
        else:
            digests.add_to_census(digest, source, parser.source, root, collector.census)


def settle_dialect(parser: DialectParser, source: int, clues: Counter[Clue], collector: FindingCollector) -> bool:
    """Notes what the parser concludes from all of its source's files, and returns whether that leaves no doubt."""
    try:
        for fragment in parser.settled(clues).summary():
            _count(fragment, source, parser.source, collector)
    except DataError as error:
        _count(error, source, parser.source, collector)
        return False
    return True


def _count(fragment: Fragment | DataError, index: int, source: Source, collector: FindingCollector) -> None:
    if isinstance(fragment, ClassIds):
        collector.census.class_ids.setdefault(index, set()).update(fragment.pairs)
    elif isinstance(fragment, SourceInfo):
        collector.census.licenses.update(fragment.licenses)
        collector.census.supercategories.update((index, *pair) for pair in fragment.supercategories.items())
    elif isinstance(fragment, HasShapes):
        collector.census.shapes.offered.update(fragment.kinds)
    elif isinstance(fragment, Note):
        collector.census.notes.add(for_source(fragment.text, source.key))
    else:
        message = for_source(str(fragment), source.key)
        has_other_files = source.shares_key or f" {source.annotations}/" in message
        collector.census.unreadable.add(message + _SHARED_HINT * (has_other_files and "--set" in message))


def _start_parsing(parser: Parser, path: str) -> tuple[FileDigest, Iterator[Fragment | DataError]]:
    """Parses a small file whole, which a thread can do ahead of time, and only the start of a large one.

    The digest is complete once the fragments have ended.
    """
    digest = FileDigest(path)

    def fragments() -> Iterator[Fragment | DataError]:
        try:
            yield from parser.parse(path)
            digests.complete(digest, parser)
        except DataError as error:
            yield error
        except ConfigError as error:
            raise ConfigError(for_source(str(error), parser.source.key)) from None

    rest = digests.watched(fragments(), digest)
    return digest, chain(list(islice(rest, 2)), rest)


def join_fragments(
    rows: Iterable[PendingAnnotation | Attachment], sources: Sequence[Source], collector: FindingCollector
) -> Iterator[PendingAnnotation]:
    """Yields each annotation with its attachments. `rows` must hold every fragment of each key that it holds."""
    entries: dict[str | None, list[PendingAnnotation]] = defaultdict(list)
    attachments: dict[str | None, list[Attachment]] = defaultdict(list)
    for row in rows:
        if isinstance(row, PendingAnnotation):
            entries[join_key(row)].append(row)
        else:
            attachments[join_key(row)].append(row)
    for key, group in entries.items():
        attached = sorted(attachments.pop(key, ()), key=lambda row: (row.file, row.position))
        group.sort(key=lambda entry: entry.order)
        yield from _joined(group, [row.fragment for row in attached], sources[group[0].source])
    for orphan in chain.from_iterable(attachments.values()):
        _report_orphan(orphan, sources[orphan.source], collector)


def _joined(
    group: list[PendingAnnotation], fragments: list[MoreBoxes | Membership], source: Source
) -> Iterator[PendingAnnotation]:
    boxes = tuple(chain.from_iterable(part.boxes for part in fragments if isinstance(part, MoreBoxes)))
    splits = sorted({part.split for part in fragments if isinstance(part, Membership)})
    names = sorted({entry.annotation.name or "" for entry in group}) if len(group) > 1 else []
    for entry in group:
        annotation = entry.annotation
        if annotation.needs_membership and not splits:
            annotation = replace(annotation, fault=UNLISTED)
        elif len(names) > 1 and annotation.stem is None:
            shared = annotation.key if annotation.image_id is None else annotation.image_id
            problem = f"The images {some([quoted(name) for name in names])} share the id {quoted(shared)}."
            annotation = replace(annotation, fault=Fault(Code.IMAGE_AMBIGUOUS, problem, "Give each its own id."))
        elif boxes and entry is group[0]:
            annotation = replace(annotation, boxes=annotation.boxes + boxes)
        if not splits:
            yield replace(entry, annotation=annotation)
        for split in splits:  # Several are a leak, which the checks report.
            declared = _declared(replace(annotation, split=split), annotation.file, entry.source, source)
            yield replace(entry, annotation=declared)
            annotation = replace(annotation, boxes=())


def _report_orphan(orphan: Attachment, source: Source, collector: FindingCollector) -> None:
    if isinstance(orphan.fragment, Membership):
        collector.census.notes.add(f"{orphan.file} lists images that have no annotation file; they were left out.")
        return
    problem = f"The box belongs to the image {quoted(orphan.fragment.written_key)}, which the file does not declare."
    fault = Fault(Code.ANNOTATION_UNREADABLE, problem, "Declare the image, or delete the box.")
    for box in orphan.fragment.boxes:
        where = entry_name(source.format, box.at)
        collector.report(fault, source=source.name, annotation=orphan.file, at=box.at, where=where)


def _declared(annotation: Annotation, file: str, index: int, source: Source) -> Annotation:
    try:
        split = source.split or (annotation.split and split_name(annotation.split))
        return replace(annotation, file=file, source=index, split=split)
    except ValueError as error:
        fault = Fault(Code.ANNOTATION_UNREADABLE, str(error), "Give the split another name.")
        return replace(annotation, file=file, source=index, split=None, fault=annotation.fault or fault)


def _shown_name(path: str, annotations: str, root: str) -> str:
    """Returns a short name for the file, which is the same wherever the dataset lies."""
    if path == annotations:
        return storage.name(path)
    return storage.below(storage.parent(root), path) or storage.name(path)
