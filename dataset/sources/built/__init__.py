"""Reads a dataset that boxwright built, through the reader of one of its formats."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from boxwright import storage
from boxwright.annotations.container import ContainerParser
from boxwright.schemas.config import Source
from boxwright.schemas.fragments import Fragment
from boxwright.schemas.manifest import MANIFEST_NAME, SIGNATURE


class BuiltDatasetParser(ContainerParser):
    suffixes = (MANIFEST_NAME,)
    options: ClassVar[Mapping[str, Any]] = {"format": {"type": "string"}}
    declares_splits = True

    def __init__(self, source: Source) -> None:
        from boxwright.dataset.sources.built.reading import BuiltDataset  # Every detection imports this module.

        super().__init__(source)
        self._dataset = BuiltDataset(self.root, source)

    @classmethod
    def recognises(cls, path: str, head: bytes) -> bool:
        return storage.name(path) == MANIFEST_NAME and SIGNATURE in head

    def files(self) -> Iterator[str]:
        return iter(self._dataset.entries)

    def parse(self, path: str) -> Iterator[Fragment]:
        """Takes a shard, or the manifest for all of them."""
        for shard in [path] if path in self._dataset.entries else self.files():
            yield from self._dataset.fragments(shard)

    @classmethod
    def unpack(cls, path: str, block: int) -> Iterator[bytes]:
        from boxwright.dataset.sources.built.scanning import images_of_shard

        return images_of_shard(path)
