"""Ordered work on threads, for steps that wait on storage or run in C."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def map_ahead(function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """Yields what `map` does, working on up to `threads` items at once. It holds no more results than that."""
    if threads <= 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from map_on(pool, function, items, threads)


def map_on(pool: Executor, function: Callable[[T], R], items: Iterable[T], ahead: int) -> Generator[R, None, None]:
    """Works like `map_ahead`, on a shared pool. When it ends, none of its own tasks is waiting or running."""
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) >= ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        wait([future for future in pending if not future.cancel()])


def for_each(action: Callable[[T], object], items: Iterable[T], threads: int) -> None:
    deque(map_ahead(action, items, threads), maxlen=0)
