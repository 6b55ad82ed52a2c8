"""Defines the interface of the formats whose files hold many images, with their labels."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any

from boxwright.annotations.base import TextParser
from boxwright.annotations.listing import annotation_root


class ContainerParser(TextParser):
    """Gives each annotation a `record`, which says where in the file its image lies."""

    secondary = True
    needs_image_files = False  # Some of its annotations name an image file, in place of a `record`.

    @classmethod
    def is_own_name(cls, name: str) -> bool:
        """Returns whether its files are named so. Shards often end in a number, which `suffixes` cannot say."""
        return name.lower().endswith(cls.suffixes)

    @classmethod
    def images_folder(cls, annotations: str, options: Mapping[str, Any]) -> str:
        return annotation_root(annotations)

    @classmethod
    @abstractmethod
    def unpack(cls, path: str, block: int) -> Iterator[bytes]:
        """Yields a block's images, in the order that `ImageFile.packed` counts. One that cannot be read is empty."""
