"""Finds each annotation's image among the listed files, and gathers what is said about each image."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from boxwright import storage
from boxwright.annotations.listing import is_image_name
from boxwright.annotations.naming import split_in, stem_key
from boxwright.pipelines.ingest import backgrounds
from boxwright.pipelines.ingest.choosing import Match, Unmatched, ambiguity, candidates, resolve_conflicts, written_name
from boxwright.pipelines.ingest.inputs import Inputs
from boxwright.pipelines.ingest.membership import SplitListing
from boxwright.pipelines.ingest.names import FilesByStem, ListedFile, ListLine
from boxwright.pipelines.ingest.namesakes import source_names
from boxwright.pipelines.ingest.parsing import PendingAnnotation
from boxwright.schemas.config import Source
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.objects import AnnotatedImage, Annotation, ImageFile
from boxwright.schemas.remedies import for_source, source_option
from boxwright.schemas.text import quoted, some

_SHARED_IMAGES = "Some images are labelled in several files or entries of one source, and got the boxes of all."


class Claim(Struct, frozen=True, array_like=True, gc=False, tag="claim"):
    """Marks the rows under a key as taken by an annotation that went on to another key."""

    key: str
    to_images: bool = True  # It may mean the files, so they are not unannotated. If not, it took lines of split lists.


class UnusedFile(Struct, frozen=True, array_like=True, gc=False, tag="unused"):
    """Names a file that no source reads. If it holds labels, an image of its name is no background."""

    path: str


Row = PendingAnnotation | ListedFile | ListLine | Claim | UnusedFile
_Found = tuple[ListedFile | None, list[PendingAnnotation]]  # The file is None for an embedded image.


def has_two_keys(entry: PendingAnnotation) -> bool:
    """Returns whether the annotation file's stem and the name inside it must be looked up apart. That is rare."""
    name, stem = entry.annotation.name, entry.annotation.stem
    return name is not None and stem is not None and stem_key(name) != stem_key(stem)


def lookup_key(row: Row, sources: Sequence[Source]) -> str:
    """Returns the stem key by which the row is joined with the list of image files next."""
    if isinstance(row, ListedFile):
        return stem_key(row.relative)
    if isinstance(row, ListLine):
        return stem_key(row.name)
    if isinstance(row, UnusedFile):
        return stem_key(posixpath.splitext(row.path)[0])
    if isinstance(row, Claim):
        return row.key
    annotation = row.annotation
    if annotation.stem is not None and row.by_stem is None:
        return stem_key(annotation.stem)
    if row.by_name is not None and len(files := candidates(row, sources)) == 1:
        return stem_key(files[0].relative)
    return stem_key(annotation.name or "")


class Bucket:
    """Joins the annotations with the image files and the split lists, given all the rows of some stem keys."""

    def __init__(self, rows: Iterable[Row], inputs: Inputs, *, keeps_unlisted: bool = False) -> None:
        by_kind: dict[type, list[Any]] = defaultdict(list)
        for row in rows:
            by_kind[type(row)].append(row)
        self._folders, self._sources = inputs.folders, inputs.sources
        entries: list[PendingAnnotation] = by_kind[PendingAnnotation]
        self._entries = [entry for entry in entries if not entry.annotation.record]
        self._records = [entry for entry in entries if entry.annotation.record]
        self._listed: list[ListedFile] = by_kind[ListedFile]
        self._claimed = {claim.key for claim in by_kind[Claim] if claim.to_images}
        self._taken = {claim.key for claim in by_kind[Claim] if not claim.to_images}
        self._split_lists = SplitListing(by_kind[ListLine], self._taken, inputs, keeps_unlisted=keeps_unlisted)
        self._strays = backgrounds.StrayLabels(file.path for file in by_kind[UnusedFile])
        files = defaultdict(list)
        for file in self._listed if self._entries else ():
            files[file.folder, stem_key(file.relative)].append(file)
        self._by_stem = {key: FilesByStem(same_stem) for key, same_stem in files.items()}
        self._used: set[str] = set()
        self._lost_keys: set[str] = set()
        self.notes = self._split_lists.notes

    def with_stems_looked_up(self) -> Iterator[PendingAnnotation | Claim]:
        for entry in self._split_lists.with_lines([(entry, None) for entry in self._entries]):
            yield self._look_up_stem(entry)
            if entry.lines:
                yield Claim(stem_key(entry.annotation.stem or ""), to_images=False)

    def with_names_looked_up(self) -> Iterator[PendingAnnotation | Claim]:
        yield from (Claim(key, to_images=False) for key in self._taken)
        for entry in map(self._look_up_name, self._entries):
            yield entry
            if len(candidates(entry, self._sources)) != 1:
                yield Claim(stem_key(entry.annotation.stem or ""))

    def images(self) -> Iterator[AnnotatedImage]:
        """Yields one for each image that is named, whether or not it was found, and one for each record."""
        images = list(self._named_images())
        yield from images
        if self._records:
            yield from self._images_of_records({(image.source, image.filename) for image in images})

    def unannotated(self, *, surely: bool) -> list[ListedFile]:
        """Returns the files that `images` left over. `surely` omits near misses, such as a.jpg for a.png."""
        claimed = self._claimed | self._lost_keys if surely else self._claimed
        unused = {
            path: file
            for file in sorted(self._listed, key=lambda file: -file.folder)  # Folders may overlap: the first wins.
            if (path := self._folders.path(file)) not in self._used
            and is_image_name(path)
            and stem_key(path) not in claimed
            and not (surely and self._strays.meant_for(path))
        }
        return list(unused.values())

    def _images_of_records(self, taken: set[tuple[str, str]]) -> Iterator[AnnotatedImage]:
        entries = self._split_lists.with_lines([(entry, None) for entry in self._records])
        for entry, source in zip(entries, source_names(entries, self._sources, taken, self.notes), strict=True):
            name, record = written_name(entry.annotation), entry.annotation.record
            self._lost_keys.add(stem_key(name))  # A file of its name may be its original, and is no background.
            yield AnnotatedImage(source, name, record.image if record else None, self._split_lists.annotations([entry]))

    def _named_images(self) -> Iterator[AnnotatedImage]:
        found, lost = self._match()
        stray_labels = {stem_key(m.annotation.stem): m.annotation.file for m, _ in reversed(lost) if m.annotation.stem}
        for file, entries in found:
            image = self._image(entries, file)
            labels = None
            if image.file and backgrounds.is_presumed_empty(image):
                labels = stray_labels.get(stem_key(image.filename)) or self._strays.meant_for(image.file.path)
            yield backgrounds.with_stray_labels(image, labels) if labels else image
        by_name: dict[tuple[int, str, str], list[Unmatched]] = defaultdict(list)
        for entry, fault in lost:
            # The name inside a file-per-image annotation may be stale, so it cannot tell images apart.
            folder, annotation = self._folders.of_source[entry.source], entry.annotation
            self._lost_keys.add(stem_key(written_name(annotation)))
            by_name[folder, annotation.stem or "", written_name(annotation)].append((entry, fault))
        for (first, fault), *others in by_name.values():
            first = replace(first, annotation=replace(first.annotation, fault=first.annotation.fault or fault))
            annotations = self._split_lists.annotations([first, *(entry for entry, _ in others)])
            yield AnnotatedImage(self._sources[first.source].name, written_name(first.annotation), None, annotations)

    def _match(self) -> tuple[list[_Found], list[Unmatched]]:
        """Returns the entries of each image, and the entries that found none."""
        entries = [self._look_up_name(self._look_up_stem(m)) for m in sorted(self._entries, key=lambda m: m.order)]
        fitting = [candidates(entry, self._sources) for entry in entries]
        pairs = [(entry, files[0] if len(files) == 1 else None) for entry, files in zip(entries, fitting, strict=True)]
        by_path: dict[str, list[Match]] = defaultdict(list)
        found: list[_Found] = []
        lost = []
        for entry, files in zip(self._split_lists.with_lines(pairs), fitting, strict=True):
            if len(files) == 1:
                by_path[self._folders.path(files[0])].append((entry, files[0]))
            elif files:
                self._claimed.add(lookup_key(entry, self._sources))
                lost.append((entry, ambiguity(entry, files)))
            elif entry.annotation.embedded:
                found.append((None, [entry]))
            else:
                lost.append((entry, self._missing(entry)))
        self._used = set(by_path)
        for matches in by_path.values():
            sure, doubted = resolve_conflicts(matches)
            lost += doubted
            if sure:
                found.append((sure[0][1], [entry for entry, _ in sure]))
        return found, lost

    def _image(self, entries: list[PendingAnnotation], file: ListedFile | None) -> AnnotatedImage:
        first, annotations = entries[0], self._split_lists.annotations(entries)
        if file is None:
            return self._embedded(first, annotations)
        source = self._sources[first.source]
        if len(entries) > 1 and _share_a_source(entries):
            stale = f" If the names inside those files are stale, use {source_option('match', 'stem')}"
            note = _SHARED_IMAGES + (stale if first.annotation.stem and first.annotation.name else "")
            self.notes.add(for_source(note, source.key))
        annotations = with_folder_split(annotations, file, source)
        return AnnotatedImage(source.name, file.relative, self._folders.image_file(file), annotations)

    def _among(self, entry: PendingAnnotation, name: str) -> FilesByStem:
        return self._by_stem.get((self._folders.of_source[entry.source], stem_key(name))) or FilesByStem(())

    def _look_up_stem(self, entry: PendingAnnotation) -> PendingAnnotation:
        stem, name = entry.annotation.stem, entry.annotation.name
        if stem is None or entry.by_stem is not None:
            return entry
        same_stem = self._among(entry, stem)
        if name and name.rpartition(".")[0] == stem and name in same_stem.files:  # The usual case.
            return replace(entry, by_stem=same_stem.find(name))
        return replace(entry, by_stem=same_stem.find(stem) or same_stem.find(storage.name(stem)))

    def _look_up_name(self, entry: PendingAnnotation) -> PendingAnnotation:
        name = entry.annotation.name
        if entry.by_name is not None:
            return entry
        files = self._among(entry, name).find(name) if name else ()
        if name and len(files) > 1 and (path := entry.annotation.path):
            files = self._among(entry, name).find(path) or files
        return replace(entry, by_name=files)

    def _embedded(self, entry: PendingAnnotation, annotations: tuple[Annotation, ...]) -> AnnotatedImage:
        annotation, found = entry.annotation, storage.stat(entry.path)
        size, stamp = (found.size, found.stamp) if found else (0, "")
        file = ImageFile(entry.path, size, stamp, self._sources[entry.source].format)
        # Named after the annotation file, which is unique, as the name inside need not be.
        written = written_name(annotation)
        suffix = written[written.rfind(".") :] if is_image_name(written) else ""
        filename = annotation.stem + suffix if annotation.stem else written
        return AnnotatedImage(self._sources[entry.source].name, filename, file, annotations)

    def _missing(self, entry: PendingAnnotation) -> Fault:
        name = written_name(entry.annotation)
        similar = [quoted(path) for path in islice(self._among(entry, name).files, 3)]
        hint = f" Files of a similar name: {some(similar)}." if similar else ""
        folder = storage.name(self._sources[entry.source].images)
        return Fault(Code.IMAGE_MISSING, f"No file in the folder {quoted(folder)} fits {quoted(name, 300)}.{hint}")


def _share_a_source(entries: Iterable[PendingAnnotation]) -> bool:
    places = {(each.source, each.path, each.annotation.key) for each in entries if each.annotation.boxes}
    return len(places) > len({source for source, _, _ in places})


def with_folder_split(annotations: tuple[Annotation, ...], file: ListedFile, source: Source) -> tuple[Annotation, ...]:
    if not source.split_by_folder or any(annotation.split for annotation in annotations):
        return annotations
    return replace(annotations[0], split=split_in(file.relative.rpartition("/")[0])), *annotations[1:]
