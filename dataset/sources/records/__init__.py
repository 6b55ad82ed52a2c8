"""Reads TFRecord and OFRecord files of any tool, by the usual keys for detection."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from boxwright import storage
from boxwright.dataset.sources.shard_set import ShardSetParser, missing_shards
from boxwright.schemas.config import Source
from boxwright.schemas.errors import ConfigError
from boxwright.schemas.fragments import Fragment

_EXTENSIONS = (".tfrecord", ".tfrecords", ".tfrec", ".record", ".records", ".ofrecord")
_COMPRESSED = ("", ".gz", ".gzip", ".zz", ".zlib")
# TensorFlow's checkpoints, which often lie beside the records, are named as in model.ckpt.data-00000-of-00001.
_SHARD = re.compile(
    rf"(?:(?<!\.data)-\d+-of-\d+|^part-(?:[rm]-)?\d+|record[s.]?[-_.]\d+)(?:{'|'.join(map(re.escape, _COMPRESSED))})$"
)


class RecordsParser(ShardSetParser):
    suffixes = tuple(extension + ending for extension in _EXTENSIONS for ending in _COMPRESSED)
    options: ClassVar[Mapping[str, Any]] = {
        "label_map": {"type": "string", "format": "path"},
        "normalized": {"type": "boolean"},
        "label": {"type": "string", "minLength": 1},
        "encoding": ShardSetParser.options["encoding"],
    }

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        if (label_map := source.options.get("label_map")) and not storage.stat(label_map):
            raise ConfigError(f"The option `label_map` is {label_map}, and there is no such file. Check the path.")

    @classmethod
    def is_own_name(cls, name: str) -> bool:
        return super().is_own_name(name) or _SHARD.search(name.lower()) is not None

    @classmethod
    def recognises(cls, path: str, head: bytes) -> bool:
        """A suffix is enough, so that a file whose start is damaged is reported as such."""
        from boxwright.records.containers.files import identify  # Every detection imports this module.

        return path.lower().endswith(cls.suffixes) or identify(path) is not None

    def parse(self, path: str) -> Iterator[Fragment]:
        from boxwright.dataset.sources.records.classes import Classes
        from boxwright.dataset.sources.records.reading import FileReader

        yield from missing_shards(path)
        classes = Classes(self.source.options, self.folders_around(path), self.encoding)
        yield from FileReader(path, self.relative(path), self.split_of(path), classes, self.source).fragments()

    @classmethod
    def unpack(cls, path: str, block: int) -> Iterator[bytes]:
        from boxwright.dataset.sources.records.reading import images_of_file

        return images_of_file(path)
