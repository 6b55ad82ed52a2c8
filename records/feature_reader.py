"""Reads our TFRecord and OFRecord shards, which differ only in their frames and their message."""

from collections.abc import Callable, Iterator
from itertools import islice

from boxwright.records.containers.compression import open_decompressed
from boxwright.records.containers.feature import Features, Joined, RecordError
from boxwright.records.containers.framing import Framing, damaged
from boxwright.records.feature_keys import from_features
from boxwright.records.joined_features import separate
from boxwright.records.seeking import IndexedReader
from boxwright.schemas.config import Compression
from boxwright.schemas.objects import Record


class FeatureReader(IndexedReader):
    def __init__(
        self,
        path: str,
        index_path: str,
        framing: Framing,
        join: Callable[[bytes], Joined],
        decode: Callable[[bytes], Features],
        compression: Compression = "none",
    ) -> None:
        super().__init__(path, index_path)
        self._framing, self._join, self._decode, self._compression = framing, join, decode, compression

    def count(self) -> int:
        return super().count() if self._compression == "none" else sum(1 for _ in self._payloads(0))

    def read(self, index: int) -> Record:
        frame, offset = self.frame(index), self.offset(index)
        return self._record(offset, self._framing.unframe(frame, self.path, offset))

    def scan(self, start: int = 0) -> Iterator[Record]:
        seeks = self._compression == "none"
        for offset, payload in self._payloads(self.offset(start)) if seeks else islice(self._payloads(0), start, None):
            yield self._record(offset, payload)

    def _payloads(self, offset: int) -> Iterator[tuple[int, bytes]]:
        with open_decompressed(self.path, self._compression) as file:
            if offset:
                file.seek(offset)
            yield from self._framing.stream(file, self.path, offset)

    def _record(self, offset: int, payload: bytes) -> Record:
        try:
            return from_features(separate(self._join(payload)) or self._decode(payload))
        except RecordError as error:
            raise damaged(self.path, offset, error) from None
