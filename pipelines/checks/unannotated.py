"""Image files that no source names."""

import heapq
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from boxwright.pipelines.checks.matching import ImageFolders
from boxwright.pipelines.checks.names import ListedFile
from boxwright.pipelines.planning.ledger import Ledger
from boxwright.schemas import storage
from boxwright.schemas.findings import Action, Code, Fault
from boxwright.schemas.objects import AnnotatedImage, Annotation
from boxwright.schemas.summary import Exhibit
from boxwright.schemas.text import counted, quoted

_MOST_EXAMPLES = 5


class Unannotated(NamedTuple):
    """Of one images folder."""

    total: int
    examples: list[ListedFile]


def merge_unannotated(parts: Iterable[Unannotated]) -> Unannotated:
    parts = list(parts)
    examples = chain.from_iterable(part.examples for part in parts)
    first = heapq.nsmallest(_MOST_EXAMPLES, examples, key=lambda file: file.relative)
    return Unannotated(sum(part.total for part in parts), first)


def as_negative(file: ListedFile, folders: ImageFolders) -> AnnotatedImage:
    sources = folders.sources_of(file.folder)
    split = sources[0].split if len({source.split for source in sources}) == 1 else None
    return AnnotatedImage(sources[0].name, file.relative, folders.image_file(file), (Annotation(split=split),))


def report_unannotated(found: Unannotated, folders: ImageFolders, ledger: Ledger) -> None:
    source = folders.sources_of(found.examples[0].folder)[0]
    names = [file.relative for file in found.examples]
    problem = (
        f"No annotation names {counted(found.total, 'image')} in the folder {quoted(storage.name(source.images))}: "
        f"{', '.join(map(quoted, names))}{', …' * (found.total > len(names))}."
    )
    action = ledger.report(
        Fault(Code.IMAGE_UNANNOTATED, problem),
        source=source.name,
        related=tuple(names),
        exhibits=tuple(Exhibit(file.relative, folders.image_file(file)) for file in found.examples[:4]),
    )
    if action in (Action.REJECT, Action.FAIL):
        ledger.census.rejected += found.total
