"""Tells apart records that have the same file name. A source's name and a file name must identify one image."""

from collections import Counter
from collections.abc import Collection, Sequence

from boxwright import storage
from boxwright.pipelines.ingest.choosing import written_name
from boxwright.pipelines.ingest.parsing import PendingAnnotation
from boxwright.schemas.config import Source

_SHARED_NAMES = (
    "Some records share a file name. They stay separate images, and their `source` says which file each came from."
)


def source_names(
    entries: Sequence[PendingAnnotation], sources: Sequence[Source], taken: Collection[tuple[str, str]], notes: set[str]
) -> list[str]:
    """Returns the name of each record's source, with as much of the record's place as sets it apart.

    `entries` must hold all records of each file name, and `taken` the sources and names of the other images.
    """
    parts = [_parts(entry, sources[entry.source]) for entry in entries]
    filenames = [written_name(entry.annotation) for entry in entries]
    names = [""] * len(entries)
    shared = list(range(len(entries)))
    while shared:
        for index in shared:
            names[index] += parts[index].pop(0)
        counts = Counter([*taken, *zip(names, filenames, strict=True)])
        shared = [index for index, left in enumerate(parts) if left and counts[names[index], filenames[index]] > 1]
        if shared:
            notes.add(_SHARED_NAMES)
    return names


def _parts(entry: PendingAnnotation, source: Source) -> list[str]:
    record, file = entry.annotation.record, storage.below(source.images, entry.path) or entry.annotation.file
    assert record
    return [record.source or source.name, f"/{file}", f"#{record.number}", f"@{entry.source}"]
