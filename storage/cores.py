"""The limits below the number of cores that a process sees: a CPU quota, a task's share, and taking turns."""

import math
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path, PurePosixPath
from threading import Semaphore

_LIMIT: ContextVar[int | None] = ContextVar("cores", default=None)
_TURN: ContextVar[ExitStack | None] = ContextVar("turn", default=None)


def within_limits(visible: int) -> int:
    return min(filter(None, (visible, cpu_quota(), _LIMIT.get())))


@contextmanager
def limited_to(cores: int | None) -> Iterator[None]:
    """Lowers `system.core_count` for this thread, because other work has the other cores."""
    token = _LIMIT.set(cores)
    try:
        yield
    finally:
        _LIMIT.reset(token)


@contextmanager
def taking_turn(turns: Semaphore) -> Iterator[None]:
    """Waits for one of the turns, and holds it until the block ends or calls `pass_turn`."""
    with ExitStack() as turn:
        turn.enter_context(turns)
        token = _TURN.set(turn)
        try:
            yield
        finally:
            _TURN.reset(token)


def pass_turn() -> None:
    """Lets the next task start, because what is left of this one mostly waits for storage."""
    if turn := _TURN.get():
        turn.close()


@cache
def cpu_quota(root: Path = Path("/")) -> int | None:
    """Returns the cores' worth of time, rounded up, that Linux's control groups allow, as a container's limit does."""
    quotas = []
    for folder in _control_groups(root):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):  # Versions 2 and 1.
            with suppress(OSError, ValueError):  # No limit is written as "max" or -1.
                quota, period = (int(word) for name in names for word in (folder / name).read_text().split())
                quotas += [math.ceil(quota / period)] if quota > 0 else []
    return min(quotas, default=None)


def _control_groups(root: Path) -> Iterator[Path]:
    """Yields the folders of this process's groups and of those above them. A container sees its own at the top."""
    with suppress(OSError):
        for line in os.fsdecode((root / "proc/self/cgroup").read_bytes()).splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                group, top = PurePosixPath(path.lstrip("/")), root / "sys/fs/cgroup" / (controllers and "cpu")
                yield from (top / each for each in (group, *group.parents))
