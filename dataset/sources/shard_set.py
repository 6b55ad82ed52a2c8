"""Holds what the parsers of other tools' records share: finding the files, and reading their names."""

import re
from collections.abc import Iterator

from boxwright import storage
from boxwright.annotations.container import ContainerParser
from boxwright.annotations.listing import annotation_files, names_in
from boxwright.annotations.naming import split_in
from boxwright.annotations.text import read_head
from boxwright.annotations.tree import folders_below
from boxwright.dataset.own_files import without_own_files
from boxwright.schemas.fragments import Note
from boxwright.schemas.text import quoted

_NUMBERED = re.compile(r"(?P<set>.*)-\d+-of-(?P<count>\d{1,9})(?!\d)")
# Our own folds, and Hugging Face's rule for a split of any name.
_NAMED_SPLIT = re.compile(r"(?:^|/)(fold\d+)[-/]|/data/(\w+)-\d{5}(?:-of-\d{5}[^/]*)?\.parquet$")


class ShardSetParser(ContainerParser):
    """Reads all the files below a folder as one source, each in the split that its path names."""

    def files(self) -> Iterator[str]:
        annotations = self.source.annotations

        def is_wanted(path: str) -> bool:
            if self.is_own_name(storage.name(path)):
                return True
            # A glob that ends in a star also takes in side files, such as an index of offsets.
            return annotations != self.root and (
                not annotations.endswith("*") or self.recognises(path, read_head(path))
            )

        return without_own_files(self.root, filter(is_wanted, annotation_files(annotations, ("",))))

    def some_files(self) -> list[str]:
        """Returns those of `files` that a bounded search finds, sorted."""
        if self.source.annotations != self.root:
            return sorted(self.files())
        paths = (storage.join(folder, name) for folder, names in folders_below(self.root) for name in names)
        return sorted(path for path in paths if self.is_own_name(storage.name(path)))

    def split_of(self, path: str) -> str | None:
        relative = self.relative(path)
        named = _NAMED_SPLIT.search(f"/data/{relative}" if storage.name(self.root) == "data" else f"/{relative}")
        usual = split_in(relative.replace("testdev", "test"))  # The Object Detection API's name for COCO's test-dev.
        return self.source.split or usual or (named[1] or named[2] if named else None)

    def folders_around(self, path: str) -> Iterator[str]:
        """Yields the folders in which the names of a file's classes may lie, the nearest first."""
        name = storage.name(self.root)
        top = storage.parent(self.root) if name == "data" or split_in(name) else self.root
        while storage.below(top, path):
            yield (path := storage.parent(path))


def missing_shards(path: str) -> Iterator[Note]:
    """Tells if the file's name says that there are more like it than its folder has."""
    if own := _NUMBERED.match(storage.name(path)):
        names = (_NUMBERED.match(name) for name in names_in(storage.parent(path)).files)
        present = len({name[0] for name in names if name and name.groups() == own.groups()})
        if present < int(own["count"]):
            yield Note(f"Only {present:,} of the {int(own['count']):,} shards of {quoted(own['set'])} are there.")
