"""Reports the image files that no source names, or turns them into negatives."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from boxwright import storage
from boxwright.pipelines.ingest.matching import with_folder_split
from boxwright.pipelines.ingest.names import ImageFolders, ListedFile
from boxwright.pipelines.planning.files import why_unwanted
from boxwright.pipelines.statistics.census import Census
from boxwright.pipelines.statistics.collector import FindingCollector
from boxwright.schemas.config import Select
from boxwright.schemas.findings import Action, Code, Fault
from boxwright.schemas.objects import AnnotatedImage, Annotation
from boxwright.schemas.summary import FindingImage
from boxwright.schemas.text import counted, quoted

_MAX_EXAMPLES = 5


class Unannotated(NamedTuple):
    """Counts the unannotated files of one images folder."""

    total: int
    examples: list[ListedFile]


def by_folder(files: Sequence[ListedFile]) -> dict[int, Unannotated]:
    groups = defaultdict(list)
    for file in files:
        groups[file.folder].append(file)
    return {folder: Unannotated(len(group), _first(group)) for folder, group in groups.items()}


def wanted(files: Sequence[ListedFile], select: Select, folders: ImageFolders, census: Census) -> Sequence[ListedFile]:
    """Returns the files that `select.include` and `select.exclude` let through."""
    if not (select.include or select.exclude):
        return files
    return [file for file in files if not why_unwanted(as_negative(file, folders), select, census)]


def as_negative(file: ListedFile, folders: ImageFolders) -> AnnotatedImage:
    sources = folders.sources_of(file.folder)
    split = sources[0].split if len({source.split for source in sources}) == 1 else None
    annotations = with_folder_split((Annotation(split=split),), file, sources[0])
    return AnnotatedImage(sources[0].name, file.relative, folders.image_file(file), annotations)


def report(parts: Sequence[Unannotated], folders: ImageFolders, collector: FindingCollector) -> None:
    """Makes one finding for all the parts of a folder."""
    total, examples = sum(part.total for part in parts), _first(file for part in parts for file in part.examples)
    source = folders.sources_of(examples[0].folder)[0]
    names = [file.relative for file in examples]
    problem = (
        f"No annotation names {counted(total, 'image')} in the folder {quoted(storage.name(source.images))}: "
        f"{', '.join(map(quoted, names))}{', …' * (total > len(names))}."
    )
    action = collector.report(
        Fault(Code.IMAGE_UNANNOTATED, problem),
        source=source.name,
        related=tuple(names),
        pictures=tuple(FindingImage(file.relative, folders.image_file(file)) for file in examples[:4]),
    )
    if action in (Action.REJECT, Action.FAIL):
        collector.census.rejected += total
        collector.census.left_out_by[Code.IMAGE_UNANNOTATED] += total
        collector.census.reasons[str(Code.IMAGE_UNANNOTATED)] += total


def _first(files: Iterable[ListedFile]) -> list[ListedFile]:
    return heapq.nsmallest(_MAX_EXAMPLES, files, key=lambda file: file.relative)
