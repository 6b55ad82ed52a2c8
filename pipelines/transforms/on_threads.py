"""Keeps every core busy from inside one bundle, for work that waits on storage or runs in C."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import cache
from threading import Semaphore
from typing import Any

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows

from boxwright.pipelines.runners.options import canonical_name, cores_per_task
from boxwright.pipelines.transforms.shuffle import Group
from boxwright.schemas.config import Runner
from boxwright.storage.cores import limited_to, taking_turn
from boxwright.storage.system import core_count

_WAITING_ON_A_CLUSTER = 2  # Groups for each core. Each may hold its own read-ahead.


class OnThreads(beam.DoFn):
    """Maps `Group`s, in no fixed order, on a thread for each of its cores. It suits work that waits or runs in C.

    Work that mostly waits asks for `at_least` so many threads. Work that ends by waiting may `pass_turn`.
    """

    def __init__(self, work: Callable[..., Any], runner: Runner, *, at_least: int = 1) -> None:
        self.cores, self._on_cluster = cores_per_task(runner), canonical_name(runner.name) != "direct"
        self._work, self._at_least = work, min(at_least, _WAITING_ON_A_CLUSTER) if self._on_cluster else at_least

    def start_bundle(self) -> None:
        self._threads = max(self.cores or core_count(), self._at_least)
        # A thread that has passed its turn still has to finish, so the next task needs a spare one.
        self._pool = ThreadPoolExecutor(self._threads if self._on_cluster else 2 * self._threads)
        self._pending: set[Future[Any]] = set()
        self._turns = _shared_turns(core_count() * self._at_least) if self._on_cluster else Semaphore(self._threads)
        self._failure: BaseException | None = None

    def process(self, element: Any, *side: Any) -> Iterator[Any]:
        group: Group = element[0], list(element[1])  # A runner's lazy iterable is good only in this call.
        self._pending.add(self._pool.submit(self._run, group, *side))
        yield from self._results(leaving=2 * self._threads)  # Some wait, so that no thread idles while we emit.

    def finish_bundle(self) -> Iterator[Any]:
        yield from map(GlobalWindows.windowed_value, self._results(leaving=0))
        self._pool.shutdown()

    def _run(self, *arguments: Any) -> Any:
        with taking_turn(self._turns), limited_to(self.cores):
            if self._failure:  # The pool cannot cancel a task that waits for its turn.
                raise self._failure
            try:
                return self._work(*arguments)
            except BaseException as error:
                self._failure = error
                raise

    def _results(self, leaving: int) -> Iterator[Any]:
        try:
            while len(self._pending) > leaving:
                done, self._pending = wait(self._pending, return_when=FIRST_COMPLETED)
                yield from (future.result() for future in done)
        except BaseException as error:
            # No thread may go on writing after a failure is reported. Ctrl-C does not wait: the process ends.
            self._failure = error
            self._pool.shutdown(wait=isinstance(error, Exception), cancel_futures=True)
            raise


@cache
def _shared_turns(count: int) -> Semaphore:
    """Is shared by all tasks of a process: a cluster may give it more of them than its CPU quota has cores."""
    return Semaphore(count)
