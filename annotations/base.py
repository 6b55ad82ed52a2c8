"""Holds what the built-in parsers share: the options for text, and the handling of unreadable files."""

import posixpath
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, Self

from boxwright import storage
from boxwright.annotations.boxes import BoxReader
from boxwright.annotations.foreign import foreign_kind
from boxwright.annotations.listing import annotation_root
from boxwright.annotations.parser import Parser
from boxwright.annotations.text import UnreadableError, check_encoding, read_head, read_whole
from boxwright.schemas.config import Source
from boxwright.schemas.errors import DataError
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.fragments import Clue, Fragment
from boxwright.schemas.objects import Annotation


@contextmanager
def refuse_if_unreadable(path: str) -> Iterator[None]:
    """Raises DataError for a file that covers many images, so that a part of it never passes for the whole."""
    try:
        yield
    except UnreadableError as error:
        if storage.stat(path) and (kind := foreign_kind(path, read_head(path))):
            raise DataError(f"Cannot read {path}. {kind.message}") from None
        raise refusal(path, error) from None


def refusal(file: str, error: UnreadableError) -> DataError:
    place = file if error.line is None else f"{file}, line {error.line}"
    return DataError(f"Cannot read {place}. {error.problem} {error.remedy or 'Correct the file, or export it again.'}")


class TextParser(Parser):
    options: ClassVar[Mapping[str, Any]] = {
        "encoding": {"type": "string"},
        "decimal": {"type": "string", "enum": [".", ","]},
        "image_sets": {"type": "boolean"},
    }

    declares_splits = False  # It has found its own account of the splits, so no split lists are looked for.
    keeps_unlisted: ClassVar[bool] = False  # An image that no split list names is still part of the dataset.

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.encoding: str | None = source.options.get("encoding")
        check_encoding(self.encoding)
        self.boxes = BoxReader(source.options.get("decimal"), source.include)
        self.root = annotation_root(source.annotations)

    @classmethod
    def reads_shapes_from(cls, source: Source, path: str) -> bool:
        """Returns whether included shapes come from this file or folder, which lies beside the source's own files."""
        return False

    def relative(self, path: str) -> str:
        """Returns a file's path below the annotations folder."""
        return storage.below(self.root, path) or storage.name(path)


class FilePerImageParser(TextParser):
    """Reads a format with one file for each image. An unreadable file costs only its image."""

    file_per_image = True
    options: ClassVar[Mapping[str, Any]] = {
        **TextParser.options,
        "match": {"type": "string", "enum": ["stem", "filename"]},
    }

    def parse(self, path: str) -> Iterator[Fragment]:
        try:
            yield from self.read(read_whole(path, self.encoding), path)
        except UnreadableError as error:
            fault = Fault(Code.ANNOTATION_UNREADABLE, error.problem, error.remedy)
            yield Annotation(stem=self.stem(path), at=error.line, fault=fault)

    def stem(self, path: str) -> str:
        return posixpath.splitext(self.relative(path))[0]

    @abstractmethod
    def read(self, text: str, path: str) -> Iterator[Fragment]:
        """Yields the fragments of one file's text. It may raise UnreadableError before it yields the annotation."""


class DialectParser(FilePerImageParser):
    """Reads a format whose lines can mean two things. The meaning is decided once, from all of a source's files.

    At first it yields `Clues` for each file. The pipeline adds them up, and gives the files that had to wait to the
    parser that `settled` returns.
    """

    @abstractmethod
    def settled(self, clues: Counter[Clue]) -> Self:
        """Returns a copy that can read every file. Raises DataError if the clues leave a doubt."""

    def summary(self) -> Iterator[Fragment]:
        """Yields what a settled parser has to say about the whole source."""
        return iter(())
