"""OFRecord, for OneFlow: a folder of numbered parts for each split, with TFRecord's keys and a count of objects."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

from msgspec.structs import replace

from boxwright import storage
from boxwright.imaging import pictures
from boxwright.records.containers.framing import OFRECORD
from boxwright.records.containers.messages import decode_ofrecord, encode_ofrecord, join_ofrecord
from boxwright.records.feature_keys import COUNT_KEY, to_features
from boxwright.records.feature_reader import FeatureReader
from boxwright.records.folder import FormatFolder
from boxwright.records.format import AddRecord, RecordFormat, Shard, ShardReader, WrittenShard
from boxwright.records.seeking import OFFSETS_FOLDER, encode_offsets
from boxwright.schemas.manifest import SplitCounts
from boxwright.schemas.objects import Record

_ONEFLOW_DEFAULTS = {"part_name_prefix": "part-", "part_name_suffix_length": -1}


class OFRecordFormat(RecordFormat):
    depends_on_classes = "used"
    numbers_shards_without_gaps = True
    options_schema: ClassVar[Mapping[str, Any]] = {
        "part_name_prefix": {"type": "string", "pattern": r"^([A-Za-z0-9][A-Za-z0-9_.-]{0,63})?$(?!\n)"},
        "part_name_suffix_length": {"type": "integer", "minimum": -1, "maximum": 20},
    }
    longest_side = pictures.LONGEST_JPEG_SIDE  # Every picture becomes a JPEG.

    @property
    def _naming(self) -> tuple[str, int]:
        options = {**_ONEFLOW_DEFAULTS, **self.options}
        return options["part_name_prefix"], int(options["part_name_suffix_length"])

    @contextmanager
    def writer(self, folder: FormatFolder, shard: Shard) -> Iterator[AddRecord]:
        prefix, digits = self._naming
        name = f"{shard.split}/{prefix}{str(shard.index).zfill(digits)}"
        sizes: list[int] = []
        with folder.create(name, shard=shard) as file:
            yield lambda record: sizes.append(OFRECORD.write(file, self._encode(record)))
        folder.write(f"{OFFSETS_FOLDER}/{name}.idx", encode_offsets(sizes))

    def finish(
        self, folder: FormatFolder, shards: Sequence[WrittenShard], splits: Mapping[str, SplitCounts]
    ) -> dict[str, Any]:
        prefix, digits = self._naming
        filled = {split: counts for split, counts in splits.items() if counts.shards}
        return {
            "patterns": {split: f"{split}/{prefix}*" for split in filled},
            "part_name_prefix": prefix,
            "part_name_suffix_length": digits,
            "splits": {
                split: {"data_part_num": counts.shards, "records": counts.images, "max_boxes": counts.max_boxes}
                for split, counts in filled.items()
            },
        }

    def reader(self, path: str) -> ShardReader:
        split = storage.parent(path)
        index = storage.join(storage.parent(split), OFFSETS_FOLDER, storage.name(split), f"{storage.name(path)}.idx")
        return FeatureReader(path, index, OFRECORD, join_ofrecord, decode_ofrecord)

    def _encode(self, record: Record) -> list[bytes]:
        features = to_features(_with_rgb_jpeg(record), self.labels, self.optional_fields)
        features[COUNT_KEY] = "int64", (len(record.boxes),)
        return encode_ofrecord(features)


def _with_rgb_jpeg(record: Record) -> Record:
    """Converts any other picture: OneFlow's decoder ends the process on a PNG, and silently garbles a gray JPEG."""
    with pictures.open_picture(record.image) as picture:
        if record.encoding == "jpeg" and picture.mode == "RGB":
            return record
        with pictures.PIXEL_BUDGET.reserve(record.width * record.height):
            image = pictures.encode(pictures.eight_bit(picture).convert("RGB"), "jpeg")
    return replace(record, image=image, encoding="jpeg", sha256=hashlib.sha256(image).hexdigest())
