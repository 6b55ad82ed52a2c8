"""Finds each annotation's image among the listed files, and gathers what is said about each image."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from boxwright.annotations.listing import is_image_name
from boxwright.annotations.naming import split_in
from boxwright.pipelines.checks.choosing import ambiguity, candidates, without_namesakes, written_name
from boxwright.pipelines.checks.names import ListedFile, Namesakes, stem_key
from boxwright.pipelines.checks.parsing import Mention
from boxwright.schemas import storage
from boxwright.schemas.config import Source
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.objects import AnnotatedImage, Annotation, ImageFile
from boxwright.schemas.text import quoted, some


class Claim(Struct, frozen=True, array_like=True, gc=False, tag="claim"):
    """An ambiguous annotation may mean the files with this stem key, so they are not unannotated."""

    key: str


Row = Mention | ListedFile | Claim


class ImageFolders:
    """The distinct images folders of the sources. Each is listed once."""

    def __init__(self, sources: Sequence[Source]) -> None:
        real = [storage.real(source.images) for source in sources]
        self.sources = sources
        self.paths = list(dict.fromkeys(real))
        self.of_source = [self.paths.index(path) for path in real]

    def sources_of(self, folder: int) -> list[Source]:
        return [source for source, its in zip(self.sources, self.of_source, strict=True) if its == folder]

    def path(self, file: ListedFile) -> str:
        return storage.join(self.paths[file.folder], file.relative)

    def image_file(self, file: ListedFile) -> ImageFile:
        return ImageFile(self.path(file), file.size, file.stamp)


def has_two_keys(mention: Mention) -> bool:
    """Whether its own stem and the name inside it must be looked up apart. That is rare."""
    name, stem = mention.annotation.name, mention.annotation.stem
    return name is not None and stem is not None and stem_key(name) != stem_key(stem)


def lookup_key(row: Row, folders: ImageFolders) -> str:
    """The stem key under which the row has to meet the listing next."""
    if isinstance(row, ListedFile):
        return stem_key(row.relative)
    if isinstance(row, Claim):
        return row.key
    annotation = row.annotation
    if annotation.stem is not None and row.by_stem is None:
        return stem_key(annotation.stem)
    if row.by_name is not None and len(files := candidates(row, folders.sources)) == 1:
        return stem_key(files[0].relative)
    return stem_key(annotation.name or "")


class Bucket:
    """All the rows of some stem keys."""

    def __init__(self, rows: Iterable[Row], folders: ImageFolders) -> None:
        self._folders = folders
        self._mentions: list[Mention] = []
        self._claimed: set[str] = set()
        self._files: dict[tuple[int, str], list[ListedFile]] = defaultdict(list)
        self._namesakes: dict[tuple[int, str], Namesakes] = {}
        self._used: set[str] = set()
        self._lost_keys: set[str] = set()
        self.has_shared_images = False  # Several annotation files of one source, each meant for one image, name one.
        listed = []
        for row in rows:
            if isinstance(row, Mention):
                self._mentions.append(row)
            elif isinstance(row, Claim):
                self._claimed.add(row.key)
            else:
                listed.append(row)
        self._listed = listed
        for file in listed if self._mentions else ():
            self._files[file.folder, stem_key(file.relative)].append(file)

    def with_stems_looked_up(self) -> Iterator[Mention]:
        return map(self._look_up_stem, self._mentions)

    def with_names_looked_up(self) -> Iterator[Mention | Claim]:
        for mention in map(self._look_up_name, self._mentions):
            yield mention
            if len(candidates(mention, self._folders.sources)) != 1:
                yield Claim(stem_key(mention.annotation.stem or ""))

    def images(self) -> Iterator[AnnotatedImage]:
        """One for each image that is named, whether or not it was found."""
        found: dict[str, list[tuple[Mention, ListedFile]]] = defaultdict(list)
        lost: dict[tuple[int, str, str], list[tuple[Mention, Fault]]] = defaultdict(list)

        def lose(mention: Mention, fault: Fault) -> None:
            # The name inside a file-per-image annotation may be stale, so it cannot tell images apart.
            folder, annotation = self._folders.of_source[mention.source], mention.annotation
            self._lost_keys.add(stem_key(written_name(annotation)))
            lost[folder, annotation.stem or "", written_name(annotation)].append((mention, fault))

        for unmatched in sorted(self._mentions, key=lambda mention: mention.order):
            mention = self._look_up_name(self._look_up_stem(unmatched))
            files = candidates(mention, self._folders.sources)
            if len(files) == 1:
                found[self._folders.path(files[0])].append((mention, files[0]))
            elif files:
                self._claimed.add(lookup_key(mention, self._folders))
                lose(mention, ambiguity(mention, files))
            elif mention.annotation.embedded:
                yield self._embedded(mention)
            else:
                lose(mention, self._missing(mention))
        self._used = set(found)
        for matches in found.values():
            sure, doubted = without_namesakes(matches)
            for mention, fault in doubted:
                lose(mention, fault)
            self.has_shared_images |= len(sure) > 1 and _share_a_source(mention for mention, _ in sure)
            if sure:
                first, file = sure[0]
                annotations = tuple(mention.annotation for mention, _ in sure)
                annotations = with_folder_split(annotations, file, self._folders.sources[first.source])
                yield AnnotatedImage(self._name(first), file.relative, self._folders.image_file(file), annotations)
        for (first, fault), *others in lost.values():
            annotations = (
                replace(first.annotation, fault=first.annotation.fault or fault),
                *(m.annotation for m, _ in others),
            )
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
        }
        return list(unused.values())

    def _name(self, mention: Mention) -> str:
        return self._folders.sources[mention.source].name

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
        return replace(mention, by_name=self._among(mention, name).find(name) if name else ())

    def _embedded(self, mention: Mention) -> AnnotatedImage:
        annotation, entry = mention.annotation, storage.stat(mention.path)
        size, stamp = (entry.size, entry.stamp) if entry else (0, "")
        file = ImageFile(mention.path, size, stamp, self._folders.sources[mention.source].format)
        # Named after the annotation file, which is unique, as the name inside need not be.
        written = written_name(annotation)
        filename = (
            annotation.stem + written[written.rfind(".") :] * is_image_name(written) if annotation.stem else written
        )
        return AnnotatedImage(self._name(mention), filename, file, (annotation,))

    def _missing(self, mention: Mention) -> Fault:
        name = written_name(mention.annotation)
        similar = self._among(mention, name).first(3)
        hint = f" Files of a similar name: {some([quoted(path) for path in similar])}." if similar else ""
        folder = storage.name(self._folders.sources[mention.source].images)
        return Fault(Code.IMAGE_MISSING, f"No file in the folder {quoted(folder)} fits {quoted(name, 300)}.{hint}")


def _share_a_source(mentions: Iterable[Mention]) -> bool:
    files = {(mention.source, mention.path) for mention in mentions if mention.annotation.stem is not None}
    return len(files) > len({source for source, _ in files})


def with_folder_split(annotations: tuple[Annotation, ...], file: ListedFile, source: Source) -> tuple[Annotation, ...]:
    if not source.split_by_folder or any(annotation.split for annotation in annotations):
        return annotations
    return replace(annotations[0], split=split_in(file.relative.rpartition("/")[0])), *annotations[1:]
