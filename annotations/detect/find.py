"""Describes some annotations that detection came upon."""

from typing import NamedTuple

from boxwright.annotations.registry import PARSERS


class Find(NamedTuple):
    format: str
    path: str  # A source's `annotations`.
    example: str  # One of its files.

    @property
    def is_folder_of_files(self) -> bool:
        """Returns whether it is a folder or a glob with a file for each image."""
        return PARSERS[self.format].file_per_image and self.path != self.example
