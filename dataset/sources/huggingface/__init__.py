"""Reads Hugging Face's datasets for detection: Parquet files, or a folder of images with a metadata.jsonl."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar

from boxwright.annotations.base import refusal
from boxwright.annotations.orders import ORDER_OPTION
from boxwright.annotations.text import UnreadableError, decode_head
from boxwright.dataset.sources.shard_set import ShardSetParser, missing_shards
from boxwright.schemas.config import Source
from boxwright.schemas.fragments import Fragment, Note

_BOX_KEY = re.compile(r'"(?:b|bounding_)?box(?:es)?"\s*:|"objects"\s*:', re.IGNORECASE)


class HuggingFaceParser(ShardSetParser):
    """Imports what reads the files only when it is used, because every detection imports this module."""

    suffixes = (".parquet", "metadata.jsonl")
    options: ClassVar[Mapping[str, Any]] = {
        **ShardSetParser.options,
        "bbox_order": ORDER_OPTION,
        "normalized": {"type": "boolean"},
        "names": {"type": "array", "items": {"type": "string"}},
        "label": {"type": "string", "minLength": 1},
    }

    def __init__(self, source: Source) -> None:
        from boxwright.dataset.sources.huggingface.rows import read_rows
        from boxwright.dataset.sources.huggingface.survey import decide_dialect

        super().__init__(source)
        paths = self.some_files()
        with _refusing(source.annotations):
            self._dialect, self._notes = decide_dialect(paths, source.options, self.encoding)
            first = next(read_rows(paths[0], self.encoding), None) if paths == [source.annotations] else None
        self.needs_image_files = not (first and first.image)

    @classmethod
    def recognises(cls, path: str, head: bytes) -> bool:
        """Parquet's suffix is enough, so that a file whose start is damaged is reported as such."""
        if head.startswith(b"PAR1") or path.lower().endswith(".parquet"):
            return True
        return path.lower().endswith(cls.suffixes) and _BOX_KEY.search(decode_head(head)) is not None

    def parse(self, path: str) -> Iterator[Fragment]:
        from boxwright.dataset.sources.huggingface.classes import Classes
        from boxwright.dataset.sources.huggingface.reading import FileReader

        yield from map(Note, self._notes)
        yield from missing_shards(path)
        classes = Classes(path, self.source.options, self.folders_around(path))
        reader = FileReader(self.relative(path), self.split_of(path), self._dialect, classes, self.source)
        with _refusing(path):
            yield from reader.fragments(path)

    @classmethod
    def unpack(cls, path: str, block: int) -> Iterator[bytes]:
        from boxwright.dataset.sources.huggingface.parquet import images_of_group

        return images_of_group(path, block)


@contextmanager
def _refusing(path: str) -> Iterator[None]:
    """Unlike `refuse_if_unreadable`, it does not take a binary file for a mistake."""
    try:
        yield
    except UnreadableError as error:
        raise refusal(path, error) from None
