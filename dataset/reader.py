"""`boxwright.open`: a built dataset as a sequence of items, whatever its format."""

import operator
import os
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, islice, pairwise
from typing import overload

from boxwright import storage
from boxwright.dataset.item import Item, to_item
from boxwright.dataset.journal import require_settled
from boxwright.dataset.manifest import read_manifest
from boxwright.dataset.shards import Shards
from boxwright.dataset.split_choice import choose_split
from boxwright.schemas.errors import ConfigError
from boxwright.schemas.manifest import FileEntry
from boxwright.schemas.objects import Record
from boxwright.schemas.remedies import setting


def open(
    folder: str | os.PathLike[str], split: str | Iterable[str] | None = None, format: str | None = None
) -> "Dataset":
    """Opens the output of a build: by default every split, in the first format that it was built in.

    Several splits are opened as one dataset, in the order given.
    """
    path = storage.absolute(folder)
    require_settled(path)
    manifest = read_manifest(path)
    shards = Shards(path, manifest, format)
    if split is None:
        return Dataset(shards, shards.entries)
    names = dict.fromkeys(
        choose_split(each, manifest.splits, path) for each in ([split] if isinstance(split, str) else split)
    )
    if not names:
        raise ConfigError(f"The list of splits is empty. Choose from: {', '.join(manifest.splits)}.")
    return Dataset(shards, [entry for name in names for entry in shards.entries if entry.split == name])


class Dataset(Sequence[Item]):
    """The items of a built dataset. It pickles, serves many threads and processes, and opens files as needed."""

    def __init__(self, shards: Shards, entries: Sequence[FileEntry]) -> None:
        self._shards, self._entries = shards, entries
        self._starts = [0, *accumulate(entry.records or 0 for entry in entries)]

    @property
    def format(self) -> str:
        return self._shards.format_name

    @property
    def labels(self) -> dict[str, int]:
        """The label map."""
        return dict(self._shards.format.labels)

    @property
    def classes(self) -> list[str]:
        """The names, by `Item.class_index`."""
        return list(self._shards.format.class_indices)

    @property
    def seekable(self) -> bool:
        """If not, the shards are compressed, and can be iterated but not indexed."""
        return self._shards.format.compression == "none"

    def __repr__(self) -> str:
        return f"<boxwright.Dataset of {len(self):,} images in {self.format} at {self._shards.folder}>"

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[Item]:
        for entry in self._entries:
            for record in self._shards.scan(entry):
                yield self._item(record, entry)

    @overload
    def __getitem__(self, index: int) -> Item: ...

    @overload
    def __getitem__(self, index: slice) -> list[Item]: ...

    def __getitem__(self, index: int | slice) -> Item | list[Item]:
        if isinstance(index, slice):
            return [self[position] for position in range(len(self))[index]]
        if not self.seekable:
            raise ConfigError(
                f"The shards in {self._shards.folder} are compressed, so they can only be read in order. "
                f"Iterate over the dataset, or build it with {setting('output.compression', 'none')}"
            )
        if not -len(self) <= (position := operator.index(index)) < len(self):
            raise IndexError(f"There is no item {position} in a dataset of {len(self):,}.")
        entry, offset = self._locate(position % len(self))
        return self._item(self._shards.read(entry, offset), entry)

    # The next three are the loader's way to sequential reads. They are no part of the public interface.

    @property
    def _favours_scans(self) -> bool:
        return not self._shards.format.file_per_image

    def _shard_spans(self) -> list[range]:
        return [range(start, stop) for start, stop in pairwise(self._starts)]

    def _scan(self, span: range) -> Iterator[Callable[[], Item]]:
        """Reads neighbouring records of one shard in order. Yields for each the function that makes its item."""
        entry, offset = self._locate(span.start)
        for record in islice(self._shards.scan(entry, offset), len(span)):
            yield partial(self._item, record, entry)

    def _locate(self, position: int) -> tuple[FileEntry, int]:
        shard = bisect_right(self._starts, position) - 1
        return self._entries[shard], position - self._starts[shard]

    def _item(self, record: Record, entry: FileEntry) -> Item:
        return to_item(record, entry.split or "", self._shards.format)
