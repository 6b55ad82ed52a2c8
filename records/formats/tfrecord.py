"""TFRecord: a tf.Example for each image, with an index of offsets beside each uncompressed shard."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from boxwright.records.containers.compression import SUFFIXES, compressing
from boxwright.records.containers.framing import TFRECORD
from boxwright.records.containers.messages import decode_example, encode_example, join_example
from boxwright.records.descriptions.tfds import describe_for_tfds
from boxwright.records.feature_keys import to_features
from boxwright.records.feature_reader import FeatureReader
from boxwright.records.folder import FormatFolder
from boxwright.records.format import AddRecord, RecordFormat, Shard, ShardReader, WrittenShard, shard_patterns
from boxwright.records.label_map import LABEL_MAP_NAME, encode_label_map
from boxwright.records.seeking import encode_offsets
from boxwright.schemas.manifest import SplitCounts
from boxwright.schemas.objects import Record


class TFRecordFormat(RecordFormat):
    depends_on_classes = "used"

    @property
    def _suffix(self) -> str:
        return ".tfrecord" + SUFFIXES[self.compression]

    @contextmanager
    def writer(self, folder: FormatFolder, shard: Shard) -> Iterator[AddRecord]:
        sizes: list[int] = []
        with folder.create(shard.stem + self._suffix, shard=shard) as file, compressing(file, self.compression) as out:

            def add(record: Record) -> None:
                features = to_features(record, self.labels, self.optional_fields)
                sizes.append(TFRECORD.write(out, encode_example(features)))

            yield add
        if self.compression == "none":
            # Not .tfrecord.idx: some tools take every name that holds "record" for a shard.
            folder.write(f"{shard.stem}.idx", encode_offsets(sizes))

    def finish(
        self, folder: FormatFolder, shards: Sequence[WrittenShard], splits: Mapping[str, SplitCounts]
    ) -> dict[str, Any]:
        folder.write(LABEL_MAP_NAME, encode_label_map(self.labels))
        details = {"compression": self.compression, "patterns": shard_patterns(shards, self._suffix)}
        if self.compression != "none":  # TFDS cannot read these.
            return details
        notes = describe_for_tfds(folder, shards, self.labels, self.optional_fields)
        return {**details, "notes": notes} if notes else details

    def reader(self, path: str) -> ShardReader:
        index_path = path.removesuffix(self._suffix) + ".idx"
        return FeatureReader(path, index_path, TFRECORD, join_example, decode_example, self.compression)
