"""Chooses among the files that fit an annotation. In doubt it takes none, as a guess could misplace boxes."""

from collections import Counter
from collections.abc import Sequence

from boxwright.annotations.naming import (
    base_name,
    folder_name,
    split_in,
    stem_key,
    suggests_masks,
    without_upload_prefix,
)
from boxwright.pipelines.ingest.names import ListedFile, lie_apart, path_ends_with, path_parts
from boxwright.pipelines.ingest.parsing import PendingAnnotation
from boxwright.schemas.config import Source
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.objects import Annotation
from boxwright.schemas.remedies import source_option
from boxwright.schemas.text import quoted

_MAX_RIVALS = 100  # Keeps the comparison linear where thousands of folders lead to one file.

Match = tuple[PendingAnnotation, ListedFile]
Unmatched = tuple[PendingAnnotation, Fault]


def written_name(annotation: Annotation) -> str:
    return annotation.name or annotation.stem or ""


def candidates(entry: PendingAnnotation, sources: Sequence[Source]) -> tuple[ListedFile, ...]:
    """Returns the one file that the annotation means, or none, or the several that it could mean."""
    by_name, by_stem = _plausible(entry, entry.by_name), _plausible(entry, entry.by_stem)
    name, stem = entry.annotation.name, entry.annotation.stem
    if name is None or stem is None or by_name == by_stem:
        return by_name or by_stem
    # Where one of the two is vague and the other singles out a file that fits both, they agree.
    if len(by_name) == 1 and (by_name[0] in by_stem or (len(by_stem) > 1 and stem_key(name) == stem_key(stem))):
        return by_name
    if len(by_stem) == 1 and (by_stem[0] in by_name or path_ends_with(by_stem[0].relative, name)):
        return by_stem
    if match := sources[entry.source].options.get("match"):
        return by_stem if match == "stem" else by_name
    # An exact name beats a near one: a.xml that names a.jpg does not mean the a.png beside it.
    is_exact = stem_key(name) == stem_key(stem) and not any(_has_name(file, name) for file in by_stem)
    if is_exact and by_name and not _is_like_a_mask(by_name[0], stem):
        return by_name
    return tuple(dict.fromkeys(by_stem + by_name))


def ambiguity(entry: PendingAnnotation, files: Sequence[ListedFile]) -> Fault:
    annotation, paths = entry.annotation, ", ".join(quoted(file.relative, 300) for file in files)
    if entry.by_stem and entry.by_name and not set(entry.by_stem) & set(entry.by_name):
        return Fault(
            Code.IMAGE_AMBIGUOUS,
            f"The file's own name and the name inside it, {quoted(annotation.name)}, fit different images: {paths}.",
            f"Say which counts, with {source_option('match', 'stem')} or {source_option('match', 'filename')}",
        )
    return Fault(Code.IMAGE_AMBIGUOUS, f"{quoted(written_name(annotation))} fits several files: {paths}.")


def resolve_conflicts(matches: list[Match]) -> tuple[list[Match], list[Unmatched]]:
    """Divides one file's matches into sure and doubted: train/1 and val/1 cannot both mean the only 1.jpg."""
    if len(matches) == 1:
        return matches, []
    spellings = sorted({(entry.source, _path_to_compare(entry, file)) for entry, file in matches})[:_MAX_RIVALS]
    prefixes = {(each.source, _upload_prefix(each, file)) for each, file in matches if not each.annotation.presumed}
    prefix_counts = Counter(source for source, _ in prefixes)
    sure, doubted = [], []
    for entry, file in matches:
        path = _path_to_compare(entry, file)
        rivals = [other for source, other in spellings if source == entry.source and lie_apart(path, other)]
        if prefix_counts[entry.source] > 1 and _upload_prefix(entry, file):
            name = quoted(written_name(entry.annotation))
            problem = f"{name} fits {quoted(file.relative)} only without its prefix, and another annotation does too."
            doubted.append((entry, Fault(Code.IMAGE_AMBIGUOUS, problem)))
        elif not rivals or _names_its_folder(path, file):
            sure.append((entry, file))
        elif any(_names_its_folder(other, file) for other in rivals):
            problem = f"No file fits {quoted(path)}: {quoted(file.relative)} belongs to another annotation."
            doubted.append((entry, Fault(Code.IMAGE_MISSING, problem)))
        else:
            problem = f"{quoted(path)} and {quoted(rivals[0])} both fit only {quoted(file.relative)}."
            doubted.append((entry, Fault(Code.IMAGE_AMBIGUOUS, problem)))
    return sure, doubted


def _plausible(entry: PendingAnnotation, files: tuple[ListedFile, ...] | None) -> tuple[ListedFile, ...]:
    """Drops the files that only a bare stem or name leads to, against what the annotation's folders say."""
    name, stem = entry.annotation.name, entry.annotation.stem
    if not files or stem is None or not any("/" in file.relative for file in files):
        return files or ()
    splits = {_folder_split(entry.path), _folder_split(name or "")} - {None}

    def contradicted(path: str) -> bool:
        in_another_split = bool(splits) and _folder_split(path) not in {None, *splits}
        return in_another_split or (lie_apart(path, name or "") and lie_apart(path, stem))

    fitting = [file for file in files if not contradicted(file.relative)]
    photos = [file for file in fitting if _has_name(file, name or "") or not _is_like_a_mask(file, stem)]
    # With only a stem to go by, a lone picture is taken: it may show a face mask.
    return tuple(photos if photos or name else fitting)


def _is_like_a_mask(file: ListedFile, stem: str) -> bool:
    is_png = file.relative.lower().endswith(".png")
    return is_png and suggests_masks(file.relative.rpartition("/")[0]) and not suggests_masks(stem.rpartition("/")[0])


def _upload_prefix(entry: PendingAnnotation, file: ListedFile) -> str:
    """Returns what had to be taken off the front of the annotation's name for it to fit the file."""
    written, own = (path_parts(path)[-1] for path in (written_name(entry.annotation), file.relative))
    return written[:9] if written != without_upload_prefix(written) and not own.startswith(written[:9]) else ""


def _has_name(file: ListedFile, name: str) -> bool:
    return base_name(file.relative) == base_name(name)


def _folder_split(path: str) -> str | None:
    """Returns a split only if the file's own folder has exactly a split's name."""
    folder = folder_name(path)
    return split_in(folder) if folder.isalpha() and (folder.islower() or folder.istitle()) else None


def _path_to_compare(entry: PendingAnnotation, file: ListedFile) -> str:
    """Returns the annotation's path. Its file's own folder counts only if the images lie in folders too."""
    annotation = entry.annotation
    if annotation.stem is None:
        return annotation.path if "/" in file.relative and annotation.path else written_name(annotation)
    return annotation.stem if "/" in file.relative else ""


def _names_its_folder(path: str, file: ListedFile) -> bool:
    return "/" in file.relative and not lie_apart(file.relative, path)
