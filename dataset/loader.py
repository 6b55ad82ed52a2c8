"""`boxwright.Loader`: batches from a dataset, read and prepared ahead on threads."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from boxwright.dataset import epochs
from boxwright.dataset.item import Item
from boxwright.dataset.reader import Dataset
from boxwright.schemas.errors import ConfigError
from boxwright.storage.system import core_count
from boxwright.storage.threads import map_on

_BUFFER_IF_COMPRESSED = 1000

_MakeItem = Callable[[], Item]


def _decoded(item: Item) -> Item:
    item.image, item.masks  # noqa: B018
    return item


class Loader:
    """Yields one epoch of batches on each pass. A batch is a list of what `preprocess` returns for its items.

    The order depends on the arguments and the epoch, never on the threads.

    Args:
        threads: How many items are prepared at once; by default one for each core.
        prefetch: How many batches are prepared ahead, or more if the threads would otherwise idle.
        shuffle: Give each epoch another order, which follows from `seed`. All ranks need the same seed.
        buffer: When shuffling, read shards in order through a buffer of this many records, and not at random.
        exact: Give each item to exactly one rank. By default all ranks get equally many, and a few may repeat.
        preprocess: Runs on the threads. By default it decodes the item's image and masks, and returns the item.
    """

    def __init__(
        self,
        dataset: Dataset,
        batch_size: int = 1,
        *,
        threads: int | None = None,
        prefetch: int = 2,
        shuffle: bool = False,
        seed: int = 0,
        buffer: int | None = None,
        rank: int = 0,
        world_size: int = 1,
        exact: bool = False,
        preprocess: Callable[[Item], Any] | None = None,
    ) -> None:
        threads = core_count() if threads is None else threads
        _require_at_least(1, batch_size=batch_size, threads=threads, world_size=world_size)
        _require_at_least(0, prefetch=prefetch, seed=seed, rank=rank)
        if rank >= world_size:
            raise ConfigError(f"rank is {rank}, and world_size is {world_size}. Count ranks from 0.")
        if buffer is not None:
            _require_at_least(1, buffer=buffer)
        elif not dataset.seekable:
            buffer = _BUFFER_IF_COMPRESSED
        self._dataset, self._batch_size, self._preprocess = dataset, batch_size, preprocess or _decoded
        self._threads, self._prefetch = threads, max(prefetch, (threads - 1) // batch_size)
        self._shuffle, self._seed, self._buffer, self._epoch = shuffle, seed, buffer, 0
        self._positions = epochs.rank_positions(len(dataset), rank, world_size, exact=exact)

    def set_epoch(self, epoch: int) -> None:
        """Sets the next pass's epoch, as when resuming. Otherwise passes count from 0."""
        _require_at_least(0, epoch=epoch)
        self._epoch = epoch

    def __len__(self) -> int:
        """Returns how many batches this rank gets in an epoch. The last may be short."""
        return -(-len(self._positions) // self._batch_size)

    def __iter__(self) -> Generator[list[Any], None, None]:
        self._epoch += 1
        return self._batches(self._work(self._epoch - 1))

    def _batches(self, work: Generator[_MakeItem, None, None]) -> Generator[list[Any], None, None]:
        reader = ThreadPoolExecutor(1, "boxwright-read")
        workers = ThreadPoolExecutor(self._threads, "boxwright-prepare")
        share = -(-self._batch_size // self._threads)

        def start_batch(_: int) -> list[Future[Any]]:
            # A task for each thread: one for each item would cost as much as reading it.
            items = list(islice(work, self._batch_size))
            return [workers.submit(self._prepare, items[at : at + share]) for at in range(0, len(items), share)]

        try:
            for batch in map_on(reader, start_batch, range(len(self)), self._prefetch + 1):
                yield [prepared for future in batch for prepared in future.result()]
        finally:
            # In this order, because the reader feeds the workers and holds the open shard.
            reader.shutdown(cancel_futures=True)
            workers.shutdown(cancel_futures=True)
            work.close()

    def _prepare(self, items: list[_MakeItem]) -> list[Any]:
        return [self._preprocess(make_item()) for make_item in items]

    def _work(self, epoch: int) -> Generator[_MakeItem, None, None]:
        """Yields a call for each item, for the workers. Unless records are read in order, the call reads one too."""
        random = np.random.default_rng([self._seed, epoch])
        if self._shuffle and self._buffer is None:
            yield from self._by_index(random.permutation(len(self._dataset)).take(self._positions, mode="wrap"))
            return
        shards = self._dataset._shard_spans()
        if self._shuffle and self._buffer:
            items = self._in_order(epochs.shuffled_spans(shards, random))
            yield from epochs.shuffled_in_buffer(items, self._buffer, random)
        else:
            yield from self._in_order(shards)

    def _in_order(self, shards: list[range]) -> Iterator[_MakeItem]:
        for span in epochs.spans_at(shards, self._positions):
            yield from self._dataset._scan(span) if self._dataset._favours_scans else self._by_index(span)

    def _by_index(self, indexes: Iterable[int]) -> Iterator[_MakeItem]:
        return (partial(self._dataset.__getitem__, index) for index in indexes)


def _require_at_least(least: int, **arguments: object) -> None:
    for name, value in arguments.items():
        if not isinstance(value, Integral) or int(value) < least:
            raise ConfigError(f"{name} is {value!r}. Give a whole number of {least} or more.")
