"""Defines the interface of an input format."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from boxwright import storage
from boxwright.annotations.listing import annotation_files
from boxwright.schemas.config import Source
from boxwright.schemas.fragments import Fragment


class Parser(ABC):
    """Reads one source. It is made once, before the run, and pickled to the workers.

    The constructor may make a bounded number of look-ups, such as a file of class names, and raises ConfigError
    for options that cannot work.
    """

    suffixes: ClassVar[tuple[str, ...]]  # Of its annotation files, in lower case.
    options: ClassVar[Mapping[str, Any]] = {}  # A JSON Schema for each key of the source's `options`.
    file_per_image: ClassVar[bool] = False  # If so, detection makes a source of a folder, not of each file.
    secondary: ClassVar[bool] = False  # If so, detection takes it only where it finds no other annotations.

    def __init__(self, source: Source) -> None:
        self.source = source

    @classmethod
    def recognises(cls, path: str, head: bytes) -> bool:
        """Returns whether a file with one of the suffixes, which starts with `head`, is of this format."""
        return False

    @classmethod
    def is_side_file(cls, name: str) -> bool:
        """Returns whether a file of this name is passed over where it lies among others, as a list of classes is."""
        return False

    @classmethod
    def images_folder(cls, annotations: str, options: Mapping[str, Any]) -> str | None:
        """Returns the folder in which the format's own rules put the images. With None, detection searches for it."""
        return None

    def files(self) -> Iterator[str]:
        """Yields the paths to parse, in any order. It runs on one worker."""
        side_files, others_seen = [], False
        for path in annotation_files(self.source.annotations, self.suffixes):
            if self.is_side_file(storage.name(path)):
                side_files.append(path)
            else:
                others_seen = True
                yield path
        if not others_seen:
            yield from side_files

    @abstractmethod
    def parse(self, path: str) -> Iterator[Fragment]:
        """Yields one file's fragments, never pixels.

        A fault that costs one image or entry is yielded. DataError is raised, and refuses the build, only if a
        file that covers many images cannot be read to its end, or its layout cannot be told.
        """

    @classmethod
    def embedded_image(cls, path: str) -> bytes:
        """Returns the image inside a file whose annotation said `embedded`; empty if it cannot be decoded."""
        return b""
