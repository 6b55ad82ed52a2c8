"""The interface of a record format."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar

from msgspec import Struct

from boxwright.records.folder import FormatFolder
from boxwright.schemas.config import Compression
from boxwright.schemas.manifest import FileEntry, SplitCounts
from boxwright.schemas.objects import Record

AddRecord = Callable[[Record], None]


class Shard(Struct, frozen=True):
    split: str
    index: int
    count: int  # Of shards in the split.
    records: int  # In this shard; never 0.

    @property
    def stem(self) -> str:
        return f"{self.split}-{self.index:05}-of-{self.count:05}"


class WrittenShard(Struct, frozen=True):
    shard: Shard
    files: tuple[FileEntry, ...]  # Paths start at the build's folder, so with the format's name.
    note: str  # What its writer left in `FormatFolder.note`.


class RecordFormat(ABC):
    """Writes and reads one format. The same records, labels and options must give the same bytes."""

    options_schema: ClassVar[Mapping[str, Any]] = {}  # A JSON Schema for each key of `output.options.<name>`.
    # Its files depend on where the images lie, not only on what they hold.
    refers_to_images: ClassVar[bool] = False

    def __init__(
        self, labels: Mapping[str, int], options: Mapping[str, Any], compression: Compression = "none"
    ) -> None:
        self.labels, self.options, self.compression = labels, options, compression

    @classmethod  # noqa: B027
    def check_installed(cls) -> None:
        """Raise ConfigError, before the build starts, if a library is missing."""

    @abstractmethod
    def writer(self, folder: FormatFolder, shard: Shard) -> AbstractContextManager[AddRecord]:
        """Write one shard on a worker, creating exactly one file with `shard=`. It may run twice, at once."""

    def finish(
        self, folder: FormatFolder, shards: Sequence[WrittenShard], splits: Mapping[str, SplitCounts]
    ) -> dict[str, Any]:
        """Write what spans the shards, which come in order, and return the manifest's entry for the format.

        By convention the entry's `patterns` maps each split to a glob or path, below the format's folder, to give
        to a trainer. It runs on one worker, and may run twice.
        """
        return {}
