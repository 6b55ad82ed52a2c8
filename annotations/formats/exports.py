"""Holds what the parsers share whose files have endings that other files in a dataset have too."""

from collections.abc import Iterator

from boxwright import storage
from boxwright.annotations.base import TextParser
from boxwright.annotations.text import read_head


class ExportParser(TextParser):
    secondary = True

    def files(self) -> Iterator[str]:
        """Yields the files that were named. Of a folder's, it yields its own, and the build reports the others."""
        is_in_folder = storage.is_folder(self.source.found_in or self.source.annotations)
        for path in super().files():
            is_named = path == self.source.annotations or not is_in_folder
            if is_named or (storage.stat(path) and self.recognises(path, read_head(path))):
                yield path
