"""A live bar on a terminal, and plain lines elsewhere."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from typing import NamedTuple

from rich.console import Console

from boxwright.pipelines.context import Count, RunContext
from boxwright.pipelines.runners import is_in_process
from boxwright.schemas.config import Runner

_SECONDS_BETWEEN_LOOKS = 0.2
_SECONDS_BETWEEN_LINES = 10


class _Stage(NamedTuple):
    name: str
    done: int = 0
    total: int | None = None


@contextmanager
def showing_progress(console: Console, runner: Runner, context: RunContext) -> Iterator[None]:
    stop = threading.Event()
    show = _show_bar if console.is_terminal else _show_lines
    watcher = threading.Thread(target=show, args=(console, _stages(runner, context, stop)), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        stop.set()
        watcher.join()


def _stages(runner: Runner, context: RunContext, stop: threading.Event) -> Iterator[_Stage]:
    """Yields the current stage a few times a second. A job in other processes has one: its counts come at the end."""
    elsewhere = _Stage("Running on worker processes" if runner.name == "direct" else f"Running on {runner.name}")
    while True:
        yield _stage(context) if is_in_process(runner) else elsewhere
        if stop.wait(_SECONDS_BETWEEN_LOOKS):
            return


def _stage(context: RunContext) -> _Stage:
    if planned := context.counts[Count.PLANNED]:
        written = context.counts[Count.WRITTEN]
        return _Stage("Writing records", written, planned) if written < planned else _Stage("Publishing")
    if inspected := context.counts[Count.INSPECTED]:
        found = context.counts[Count.FOUND]
        return _Stage("Inspecting images", inspected, found) if inspected < found else _Stage("Planning")
    return _Stage("Reading annotations")


def _show_bar(console: Console, stages: Iterator[_Stage]) -> None:
    from rich import progress

    columns = (
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[count]}"),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=console, transient=True, auto_refresh=False) as display:
        for name, same in groupby(stages, lambda stage: stage.name):
            task = display.add_task(name, total=None, count="")
            for _, done, total in same:
                count = f"{done:,} of {total:,}" if total else ""
                display.update(task, completed=done, total=total, count=count, refresh=True)
            display.remove_task(task)


def _show_lines(console: Console, stages: Iterator[_Stage]) -> None:
    shown, shown_at = "", 0.0
    for stage in stages:
        if stage.name != shown or (stage.total and time.monotonic() - shown_at > _SECONDS_BETWEEN_LINES):
            console.print(stage.name + (f": {stage.done:,} of {stage.total:,}" if stage.total else ""))
            shown, shown_at = stage.name, time.monotonic()
