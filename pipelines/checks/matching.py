"""Finds each annotation's image among the listed files, and gathers what is said about each image."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from boxwright.annotations.listing import is_image_name
from boxwright.annotations.naming import split_in, stem_key
from boxwright.pipelines.checks import backgrounds
from boxwright.pipelines.checks.choosing import ambiguity, candidates, without_namesakes, written_name
from boxwright.pipelines.checks.inputs import Inputs
from boxwright.pipelines.checks.membership import SplitListing
from boxwright.pipelines.checks.names import ListedFile, ListLine, Namesakes
from boxwright.pipelines.checks.parsing import Mention
from boxwright.schemas import storage
from boxwright.schemas.config import Source
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.objects import AnnotatedImage, Annotation, ImageFile
from boxwright.schemas.remedies import for_source, source_option
from boxwright.schemas.text import quoted, some

_SHARED_IMAGES = "Some images are labelled in several files or entries of one source, and got the boxes of all."


class Claim(Struct, frozen=True, array_like=True, gc=False, tag="claim"):
    """An annotation that went on to another key has a claim to the rows under this one."""

    key: str
    to_images: bool = True  # It may mean the files, so they are not unannotated. If not, it took lines of split lists.


class UnusedFile(Struct, frozen=True, array_like=True, gc=False, tag="unused"):
    """A file that no source reads. If it holds labels, an image of its name is no background."""

    path: str


Row = Mention | ListedFile | ListLine | Claim | UnusedFile


def has_two_keys(mention: Mention) -> bool:
    """Whether its own stem and the name inside it must be looked up apart. That is rare."""
    name, stem = mention.annotation.name, mention.annotation.stem
    return name is not None and stem is not None and stem_key(name) != stem_key(stem)


def lookup_key(row: Row, sources: Sequence[Source]) -> str:
    """Returns the stem key under which the row has to meet the listing next."""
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
    """All the rows of some stem keys."""

    def __init__(self, rows: Iterable[Row], inputs: Inputs, *, keeps_unlisted: bool = False) -> None:
        by_kind: dict[type, list[Any]] = defaultdict(list)
        for row in rows:
            by_kind[type(row)].append(row)
        self._folders, self._sources = inputs.folders, inputs.sources
        self._mentions: list[Mention] = by_kind[Mention]
        self._listed: list[ListedFile] = by_kind[ListedFile]
        self._claimed = {claim.key for claim in by_kind[Claim] if claim.to_images}
        self._taken = {claim.key for claim in by_kind[Claim] if not claim.to_images}
        self._split_lists = SplitListing(by_kind[ListLine], self._taken, inputs, keeps_unlisted=keeps_unlisted)
        self._unused: dict[str, list[str]] = defaultdict(list)
        for file in sorted(by_kind[UnusedFile], key=lambda file: file.path):
            self._unused[lookup_key(file, self._sources)].append(file.path)
        self._files: dict[tuple[int, str], list[ListedFile]] = defaultdict(list)
        for file in self._listed if self._mentions else ():
            self._files[file.folder, stem_key(file.relative)].append(file)
        self._namesakes: dict[tuple[int, str], Namesakes] = {}
        self._strays: dict[str, backgrounds.StrayLabels] = {}
        self._used: set[str] = set()
        self._lost_keys: set[str] = set()
        self.notes = self._split_lists.notes

    def with_stems_looked_up(self) -> Iterator[Mention | Claim]:
        for mention in self._split_lists.with_lines([(mention, None) for mention in self._mentions]):
            yield self._look_up_stem(mention)
            if mention.lines:
                yield Claim(stem_key(mention.annotation.stem or ""), to_images=False)

    def with_names_looked_up(self) -> Iterator[Mention | Claim]:
        yield from (Claim(key, to_images=False) for key in self._taken)
        for mention in map(self._look_up_name, self._mentions):
            yield mention
            if len(candidates(mention, self._sources)) != 1:
                yield Claim(stem_key(mention.annotation.stem or ""))

    def images(self) -> Iterator[AnnotatedImage]:
        """Yields one for each image that is named, whether or not it was found."""
        found, lost = self._match()
        stray_labels = {stem_key(m.annotation.stem): m.annotation.file for m, _ in reversed(lost) if m.annotation.stem}
        for file, mentions in found:
            image = self._image(mentions, file)
            labels = None
            if image.file and backgrounds.is_presumed_empty(image):
                labels = stray_labels.get(stem_key(image.filename)) or self._unused_labels(image.file.path)
            yield backgrounds.with_stray_labels(image, labels) if labels else image
        by_name: dict[tuple[int, str, str], list[tuple[Mention, Fault]]] = defaultdict(list)
        for mention, fault in lost:
            # The name inside a file-per-image annotation may be stale, so it cannot tell images apart.
            folder, annotation = self._folders.of_source[mention.source], mention.annotation
            self._lost_keys.add(stem_key(written_name(annotation)))
            by_name[folder, annotation.stem or "", written_name(annotation)].append((mention, fault))
        for (first, fault), *others in by_name.values():
            first = replace(first, annotation=replace(first.annotation, fault=first.annotation.fault or fault))
            annotations = self._split_lists.annotations([first, *(mention for mention, _ in others)])
            yield AnnotatedImage(self._name(first), written_name(first.annotation), None, annotations)

    def unannotated(self, *, surely: bool) -> list[ListedFile]:
        """The image files that nothing names; with `surely`, not even wrongly, as a.png names a.jpg. After `images`."""
        claimed = self._claimed | self._lost_keys if surely else self._claimed
        unused = {
            path: file
            for file in sorted(self._listed, key=lambda file: -file.folder)  # Folders may overlap: the first wins.
            if (path := self._folders.path(file)) not in self._used
            and is_image_name(path)
            and stem_key(path) not in claimed
            and not (surely and self._unused_labels(path))
        }
        return list(unused.values())

    def _match(self) -> tuple[list[tuple[ListedFile | None, list[Mention]]], list[tuple[Mention, Fault]]]:
        """Returns the mentions of each image, with None for one that is embedded; and those that found none."""
        mentions = [self._look_up_name(self._look_up_stem(m)) for m in sorted(self._mentions, key=lambda m: m.order)]
        fitting = [candidates(mention, self._sources) for mention in mentions]
        pairs = [
            (mention, files[0] if len(files) == 1 else None) for mention, files in zip(mentions, fitting, strict=True)
        ]
        by_path: dict[str, list[tuple[Mention, ListedFile]]] = defaultdict(list)
        found: list[tuple[ListedFile | None, list[Mention]]] = []
        lost = []
        for mention, files in zip(self._split_lists.with_lines(pairs), fitting, strict=True):
            if len(files) == 1:
                by_path[self._folders.path(files[0])].append((mention, files[0]))
            elif files:
                self._claimed.add(lookup_key(mention, self._sources))
                lost.append((mention, ambiguity(mention, files)))
            elif mention.annotation.embedded:
                found.append((None, [mention]))
            else:
                lost.append((mention, self._missing(mention)))
        self._used = set(by_path)
        for matches in by_path.values():
            sure, doubted = without_namesakes(matches)
            lost += doubted
            if sure:
                found.append((sure[0][1], [mention for mention, _ in sure]))
        return found, lost

    def _image(self, mentions: list[Mention], file: ListedFile | None) -> AnnotatedImage:
        first, annotations = mentions[0], self._split_lists.annotations(mentions)
        if file is None:
            return self._embedded(first, annotations)
        if len(mentions) > 1 and _share_a_source(mentions):
            stale = f" If the names inside those files are stale, use {source_option('match', 'stem')}"
            note = _SHARED_IMAGES + (stale if first.annotation.stem and first.annotation.name else "")
            self.notes.add(for_source(note, self._sources[first.source].key))
        annotations = with_folder_split(annotations, file, self._sources[first.source])
        return AnnotatedImage(self._name(first), file.relative, self._folders.image_file(file), annotations)

    def _unused_labels(self, image: str) -> str | None:
        """Returns the short name of a file that no source reads, and that may hold the labels of this image."""
        if (key := stem_key(image)) not in self._strays:
            self._strays[key] = backgrounds.StrayLabels(self._unused.get(key, ()))
        return self._strays[key].meant_for(image)

    def _name(self, mention: Mention) -> str:
        return self._sources[mention.source].name

    def _among(self, mention: Mention, name: str) -> Namesakes:
        key = self._folders.of_source[mention.source], stem_key(name)
        if key not in self._namesakes:
            self._namesakes[key] = Namesakes(self._files.get(key, ()))
        return self._namesakes[key]

    def _look_up_stem(self, mention: Mention) -> Mention:
        stem, name = mention.annotation.stem, mention.annotation.name
        if stem is None or mention.by_stem is not None:
            return mention
        namesakes = self._among(mention, stem)
        if name and name.rpartition(".")[0] == stem and name in namesakes:  # The usual case.
            return replace(mention, by_stem=namesakes.find(name))
        return replace(mention, by_stem=namesakes.find(stem) or namesakes.find(storage.name(stem)))

    def _look_up_name(self, mention: Mention) -> Mention:
        name = mention.annotation.name
        if mention.by_name is not None:
            return mention
        files = self._among(mention, name).find(name) if name else ()
        if name and len(files) > 1 and (path := mention.annotation.path):
            files = self._among(mention, name).find(path) or files
        return replace(mention, by_name=files)

    def _embedded(self, mention: Mention, annotations: tuple[Annotation, ...]) -> AnnotatedImage:
        annotation, entry = mention.annotation, storage.stat(mention.path)
        size, stamp = (entry.size, entry.stamp) if entry else (0, "")
        file = ImageFile(mention.path, size, stamp, self._sources[mention.source].format)
        # Named after the annotation file, which is unique, as the name inside need not be.
        written = written_name(annotation)
        filename = (
            annotation.stem + written[written.rfind(".") :] * is_image_name(written) if annotation.stem else written
        )
        return AnnotatedImage(self._name(mention), filename, file, annotations)

    def _missing(self, mention: Mention) -> Fault:
        name = written_name(mention.annotation)
        similar = self._among(mention, name).first(3)
        hint = f" Files of a similar name: {some([quoted(path) for path in similar])}." if similar else ""
        folder = storage.name(self._sources[mention.source].images)
        return Fault(Code.IMAGE_MISSING, f"No file in the folder {quoted(folder)} fits {quoted(name, 300)}.{hint}")


def _share_a_source(mentions: Iterable[Mention]) -> bool:
    entries = {(each.source, each.path, each.annotation.key) for each in mentions if each.annotation.boxes}
    return len(entries) > len({source for source, _, _ in entries})


def with_folder_split(annotations: tuple[Annotation, ...], file: ListedFile, source: Source) -> tuple[Annotation, ...]:
    if not source.split_by_folder or any(annotation.split for annotation in annotations):
        return annotations
    return replace(annotations[0], split=split_in(file.relative.rpartition("/")[0])), *annotations[1:]
