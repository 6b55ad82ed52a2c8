"""The interface of a record format."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any, ClassVar, Literal

from msgspec import Struct

from boxwright.records.folder import FormatFolder
from boxwright.records.label_map import class_indices
from boxwright.schemas.config import Compression
from boxwright.schemas.errors import ConfigError
from boxwright.schemas.manifest import FileEntry, SplitCounts
from boxwright.schemas.objects import ImageFile, Record
from boxwright.schemas.shapes import DatasetShapes, ShapeKind

AddRecord = Callable[[Record], None]


class Shard(Struct, frozen=True):
    split: str
    index: int
    count: int  # Of shards in the split. 0 in a stable dataset, where a shard outlives that number.
    records: int  # In this shard; never 0.

    @property
    def stem(self) -> str:
        return f"{self.split}-{self.index:05}{_of(self.count)}"


class WrittenShard(Struct, frozen=True):
    shard: Shard
    files: tuple[FileEntry, ...]  # Paths start at the build's folder, so with the format's name.
    note: str  # What its writer left in `FormatFolder.note`.


def shard_patterns(shards: Sequence[WrittenShard], suffix: str, folder: str = "") -> dict[str, str]:
    """Returns a glob for each split's shards. A plain `train-*` would match a split named `train-extra` too."""
    counts = {written.shard.split: written.shard.count for written in shards}
    return {split: f"{folder}{split}-?????{_of(count)}{suffix}" for split, count in counts.items()}


def _of(count: int) -> str:
    return f"-of-{count:05}" if count else ""


class ShardReader(ABC):
    """Reads one shard, for many threads of one process. Damage raises DataError. Its files close when it is dropped.

    If the folder is rebuilt, `read` must go on giving the old records or raise, so open files in the constructor.
    """

    @abstractmethod
    def count(self) -> int:
        """Returns the number of records, as the shard itself gives it."""

    @abstractmethod
    def read(self, index: int) -> Record:
        """Returns one record, found by seeking."""

    def scan(self, start: int = 0) -> Iterator[Record]:
        """Yields the records from `start` on. It may open the shard again, but not after the first record."""
        return map(self.read, range(start, self.count()))

    def problems(self) -> Iterator[str]:
        """Yields, for `verify`, the faults that the checksums of the dataset's own files cannot show."""
        return iter(())


class ReferringReader(ShardReader):
    """Reads a shard whose images lie in other files."""

    @abstractmethod
    def image_file(self, index: int) -> ImageFile | None:
        """Returns where a record's image lies, or None if it is made anew each time that it is read."""


class RecordFormat(ABC):
    """Writes and reads one format. The same records, labels and options must give the same bytes."""

    version: ClassVar[int] = 1  # Raise it when the same records give other bytes, so that no cached shard is used.
    options_schema: ClassVar[Mapping[str, Any]] = {}  # A JSON Schema for each key of `output.options.<name>`.
    # Its files depend on where the images lie, not only on what they hold.
    refers_to_images: ClassVar[bool] = False
    # Each image is a file of its own, so threads that read at once beat one that reads in order.
    file_per_image: ClassVar[bool] = False
    longest_side: ClassVar[int | None] = None  # In pixels. A longer picture is image-too-large.
    # Which classes decide a shard's bytes: those that its records use, all, or a list that its reader takes the names
    # from. A stable dataset keeps a shard whose list has only been added to since.
    depends_on_classes: ClassVar[Literal["used", "listed", "all"]] = "all"
    numbers_shards_without_gaps: ClassVar[bool] = False  # Its readers count the files up from 0.
    # These two describe the dataset. They are set once the format is made.
    optional_fields: Collection[str] = ()
    shapes = DatasetShapes()

    def __init__(
        self, labels: Mapping[str, int], options: Mapping[str, Any], compression: Compression = "none"
    ) -> None:
        self.labels, self.options, self.compression = labels, options, compression

    @cached_property
    def class_indices(self) -> dict[str, int]:
        """The classes in the order of their ids, numbered from 0 with no gaps."""
        return class_indices(self.labels)

    @classmethod  # noqa: B027
    def check_installed(cls) -> None:
        """Raises ConfigError, before the build starts, if a library is missing."""

    @classmethod  # noqa: B027
    def check_options(cls, options: Mapping[str, Any], include: Collection[ShapeKind]) -> None:
        """Raises ConfigError, before the build starts, if options that fit the schema do not fit `objects.include`."""

    @classmethod
    def notes(cls, splits: Collection[str]) -> Iterator[str]:
        """Yields what the summary should say about training from this format with these splits."""
        return iter(())

    @abstractmethod
    def writer(self, folder: FormatFolder, shard: Shard) -> AbstractContextManager[AddRecord]:
        """Writes one shard on a worker, and creates exactly one file with `shard=`. Two attempts may run at once."""

    def finish(
        self, folder: FormatFolder, shards: Sequence[WrittenShard], splits: Mapping[str, SplitCounts]
    ) -> dict[str, Any]:
        """Writes what spans the shards, which come in order, and returns the manifest's entry for the format.

        By convention the entry's `patterns` maps each split to a glob or path, below the format's folder, to give
        to a trainer. The summary repeats the sentences in its `notes`. It runs on one worker, and may run twice.
        """
        return {}

    def reader(self, path: str) -> ShardReader:
        """Opens the file that a writer created with `shard=`.

        For reading, the format is made with the `options` and `compression` of its entry in the manifest, if any.
        """
        raise ConfigError(f"{path} is in a format that has no reader. Choose another of the dataset's formats.")
