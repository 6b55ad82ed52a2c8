"""A live bar on a terminal, and plain lines elsewhere."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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
    stop, elsewhere = threading.Event(), _stage_elsewhere(runner)

    def watch() -> None:
        with _bar(console) if console.is_terminal else _lines(console) as show:
            show(elsewhere or _stage(context))
            while not stop.wait(_SECONDS_BETWEEN_LOOKS):
                show(elsewhere or _stage(context))

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        stop.set()
        watcher.join()


def _stage_elsewhere(runner: Runner) -> _Stage | None:
    """Returns the one stage of a job in other processes, whose counts Beam reports only at the end."""
    if is_in_process(runner):
        return None
    return _Stage("Running on worker processes" if runner.name == "direct" else f"Running on {runner.name}")


def _stage(context: RunContext) -> _Stage:
    if planned := context.counts[Count.PLANNED]:
        written = context.counts[Count.WRITTEN]
        return _Stage("Writing records", written, planned) if written < planned else _Stage("Publishing")
    if inspected := context.counts[Count.INSPECTED]:
        found = context.counts[Count.FOUND]
        return _Stage("Inspecting images", inspected, found) if inspected < found else _Stage("Planning")
    return _Stage("Reading annotations")


@contextmanager
def _bar(console: Console) -> Iterator[Callable[[_Stage], None]]:
    from rich import progress

    columns = (
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[count]}"),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=console, transient=True, auto_refresh=False) as display:

        def show(stage: _Stage) -> None:
            if not display.tasks or display.tasks[0].description != stage.name:
                for task in display.task_ids:
                    display.remove_task(task)
                display.add_task(stage.name, total=stage.total, count="")
            count = f"{stage.done:,} of {stage.total:,}" if stage.total else ""
            display.update(display.task_ids[0], completed=stage.done, count=count, refresh=True)

        yield show


@contextmanager
def _lines(console: Console) -> Iterator[Callable[[_Stage], None]]:
    shown, shown_at = "", 0.0

    def show(stage: _Stage) -> None:
        nonlocal shown, shown_at
        if stage.name != shown or (stage.total and time.monotonic() - shown_at > _SECONDS_BETWEEN_LINES):
            console.print(stage.name + (f": {stage.done:,} of {stage.total:,}" if stage.total else ""))
            shown, shown_at = stage.name, time.monotonic()

    yield show
