"""Decides which items a rank reads in an epoch, and in what order. Each rank does so alone, from the same seed."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle
from typing import TypeVar

import numpy as np

T = TypeVar("T")


def rank_positions(total: int, rank: int, world_size: int, *, exact: bool) -> range:
    """Returns a rank's positions in the epoch's order. Unless `exact`, all get equally many, wrapping around."""
    start, stop = total * rank // world_size, total * (rank + 1) // world_size
    return range(start, stop if exact else start + -(-total // world_size))


def spans_at(spans: Sequence[range], positions: range) -> Iterator[range]:
    """Yields the parts of `spans` at these positions, counting through the spans in order and wrapping around."""
    skip, wanted = positions.start, len(positions)
    for span in cycle(spans):
        if not wanted:
            return
        if part := span[skip : skip + wanted]:
            yield part
        skip, wanted = max(0, skip - len(span)), wanted - len(part)


def shuffled_spans(spans: Sequence[range], random: np.random.Generator) -> list[range]:
    """Shuffles the spans and starts at a random item, so that a rank's items change even if there is one shard."""
    if not spans:
        return []
    first, *rest = (spans[index] for index in random.permutation(len(spans)))
    cut = int(random.integers(len(first)))
    return [first[cut:], *rest, first[:cut]]


def shuffled_in_buffer(items: Iterable[T], size: int, random: np.random.Generator) -> Iterator[T]:
    """Shuffles a stream while holding no more than `size` of its items."""
    held: list[T] = []

    def draw() -> T:
        index = random.integers(len(held))
        held[index], held[-1] = held[-1], held[index]
        return held.pop()

    for item in items:
        held.append(item)
        if len(held) >= size:
            yield draw()
    while held:
        yield draw()
