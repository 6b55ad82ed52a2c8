"""Which items a rank reads in an epoch, and in what order. Every rank works this out alone, from the same seed."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle
from typing import TypeVar

import numpy as np

T = TypeVar("T")


def share(total: int, rank: int, world_size: int, *, exact: bool) -> range:
    """A rank's places in the epoch's order. Unless `exact`, all get as many, and the order starts over if need be."""
    start, stop = total * rank // world_size, total * (rank + 1) // world_size
    return range(start, stop if exact else start + -(-total // world_size))


def spans_at(spans: Sequence[range], places: range) -> Iterator[range]:
    """The parts of `spans` at these places, if the spans were laid end to end again and again."""
    skip, wanted = places.start, len(places)
    for span in cycle(spans):
        if not wanted:
            return
        if part := span[skip : skip + wanted]:
            yield part
        skip, wanted = max(0, skip - len(span)), wanted - len(part)


def shuffled_spans(spans: Sequence[range], random: np.random.Generator) -> list[range]:
    """The spans in a new order that starts anywhere, so that even with one shard a rank gets other items."""
    if not spans:
        return []
    first, *rest = (spans[index] for index in random.permutation(len(spans)))
    cut = int(random.integers(len(first)))
    return [first[cut:], *rest, first[:cut]]


def through_buffer(items: Iterable[T], size: int, random: np.random.Generator) -> Iterator[T]:
    """Shuffle a stream while holding no more than `size` of it."""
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
