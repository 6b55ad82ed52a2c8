"""Accounts for the files in a dataset's folder that no source reads: each is named, with the reason."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import product, starmap
from typing import NamedTuple

from boxwright import storage
from boxwright.annotations import foreign, split_lists
from boxwright.annotations.base import TextParser
from boxwright.annotations.detect.archives import archives_at
from boxwright.annotations.detect.kinds import spread_sample
from boxwright.annotations.formats.yolo.data_file import DATA_SUFFIXES
from boxwright.annotations.listing import files_below, is_image_name, lies_in, mentions_an_image
from boxwright.annotations.registry import PARSERS, format_of_file, suffixes_of
from boxwright.annotations.text import decode_head, read_head
from boxwright.dataset import layout
from boxwright.pipelines.statistics.collector import FindingCollector
from boxwright.schemas.config import Source
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.text import counted, quoted, some
from boxwright.storage.threads import map_ahead

_READS_AT_ONCE = 16
_OTHER_PICTURES = (".dcm", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".jxl", ".exr", ".psd", ".tga", ".pfm")
_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?(?![\w.])")


class Labels(NamedTuple):
    """Describes files that look like labels."""

    what: str  # Completes "It is ...".
    remedy: str = ""


def folders_to_account_for(sources: Sequence[Source]) -> list[str]:
    folders = {source.found_in for source in sources if source.found_in and storage.is_folder(source.found_in)}
    return sorted(folder for folder in folders if not any(storage.below(other, folder) for other in folders))


def possible_labels(folder: str, sources: Sequence[Source], collector: FindingCollector) -> Iterator[str]:
    """Yields each file below the folder that may hold labels, and notes the pictures that lie in no images folder."""
    suffixes = _label_suffixes() + foreign.SUFFIXES + split_lists.SUFFIXES + _OTHER_PICTURES
    pictures: Counter[str] = Counter()
    for relative, entry in _files_and_members(folder, sources):
        if is_image_name(relative):
            pictures[relative.rpartition("/")[0]] += 1
        elif _holds_shapes(entry.path, sources):
            continue
        elif entry.size == storage.DEAD_LINK or (entry.size and relative.lower().endswith(suffixes)):
            yield entry.path
    used = {storage.real(source.images) for source in sources} | {source.images for source in sources}
    paths = {name: storage.join(folder, name).removesuffix("/") for name in sorted(pictures)}
    spellings = {name: (path, storage.real(path)) for name, path in paths.items() if not _holds_shapes(path, sources)}
    if apart := [name for name, own in spellings.items() if not any(starmap(lies_in, product(used, own)))]:
        places = some([f"{quoted(name or '.')} ({pictures[name]:,})" for name in apart])
        collector.census.notes.add(f"Pictures that lie outside the images folders were not used: {places}.")


def _files_and_members(folder: str, sources: Sequence[Source]) -> Iterator[tuple[str, storage.Entry]]:
    """Works like `files_below`, but an archive that was opened gives its members in place of itself."""
    named = (value for source in sources for value in (source.annotations, source.images, *source.options.values()))
    used = {storage.store_of(path) for path in named if isinstance(path, str)}
    opened = {top for top in used if storage.archive_of(top) and storage.below(folder, top)}
    if any(storage.store_of(source.annotations) in opened for source in sources if source.found_in == folder):
        opened.update(archives_at(folder))  # Detection looked into them all.
    files = set(map(storage.archive_of, opened))
    yield from ((relative, entry) for relative, entry in files_below(folder) if entry.path not in files)
    for top in sorted(opened):
        yield from ((f"{storage.below(folder, top)}/{relative}", entry) for relative, entry in files_below(top))


def _holds_shapes(path: str, sources: Sequence[Source]) -> bool:
    parsers = ((source, PARSERS[source.format]) for source in sources if source.include)
    return any(issubclass(parser, TextParser) and parser.reads_shapes_from(source, path) for source, parser in parsers)


def _label_suffixes() -> tuple[str, ...]:
    """Returns the endings of all formats' label files."""
    return tuple(set(suffixes_of()) - set(DATA_SUFFIXES))


def report_unused(folder: str, paths: Sequence[str], collector: FindingCollector) -> None:
    """Makes a finding for the labels in each subfolder, and a note for each other reason."""
    groups = defaultdict(list)
    for path in sorted(set(paths)):
        groups[storage.parent(path), path.rpartition(".")[2]].append(path)
    sample = [path for group in groups.values() for path in spread_sample(group)]
    kinds = dict(zip(sample, map_ahead(_classify, sample, _READS_AT_ONCE), strict=True))
    others: dict[str, list[str]] = defaultdict(list)
    for group in groups.values():
        # The files that were not looked into are taken to be like most of the sample.
        ((usual, _),) = Counter(kinds[path] for path in group if path in kinds).most_common(1)
        by_kind = defaultdict(list)
        for path in group:
            by_kind[kinds.get(path, usual)].append(storage.below(folder, path) or path)
        for kind, names in by_kind.items():
            if isinstance(kind, Labels):
                _report_labels(kind, names, collector)
            elif kind:
                others[kind] += names
    for reason, names in others.items():
        collector.census.notes.add(f"{reason}: {some(list(map(quoted, names)))}.")


def _report_labels(labels: Labels, names: list[str], collector: FindingCollector) -> None:
    more = f", nor {counted(len(names) - 1, 'file')} like it in that folder" if len(names) > 1 else ""
    problem = f"No source reads this file{more}. It is {labels.what}."
    collector.report(
        Fault(Code.ANNOTATION_UNUSED, problem, labels.remedy), annotation=names[0], related=tuple(names[1:5])
    )


def _classify(path: str) -> Labels | str | None:
    """Returns the kind of labels, or else why the file was not used. A README or a list of classes needs no reason."""
    name = storage.name(path)
    if storage.is_dead_link(path):
        if name.lower().endswith(_label_suffixes()):
            return Labels("a link to a file that is not there", "Put that file back.")
        return "Links that lead nowhere"
    if name.lower().endswith(_OTHER_PICTURES):
        return "Pictures of a kind that cannot be read"
    format, kind = format_of_file(path), foreign.foreign_kind(path, head := read_head(path))
    if kind and not kind.holds_labels and (format is None or PARSERS[format].secondary):
        return "Archives, records and other binary files are not opened"
    if format:
        if not PARSERS[format].is_side_file(name):
            return Labels(f"in the {format} format")
        if format == "csv" and "sample" not in name.lower():  # It may hold predictions that someone corrected.
            return Labels("a table that is named as a model's results are")
        return "Passed over, because their names are those of results, or of labels other than boxes"
    if kind:
        return Labels(kind.description, kind.remedy)
    text = decode_head(head)
    has_numbers = len(_NUMBER.findall(text[:2000])) >= 4
    if mentions_an_image(text) and has_numbers and not name.lower().endswith(".txt"):
        return Labels("in no format that is known, though it has images' names and numbers")
    if split_lists.is_named_like_a_list(path) and not name.lower().endswith(".json"):
        return "Not used as split lists"
    is_known = any(PARSERS[format].is_side_file(name) for format in PARSERS.names())
    is_known |= any(name in names for names in layout.DESCRIPTIONS.values())
    return None if is_known or not text.strip() else "Not recognised as labels"
