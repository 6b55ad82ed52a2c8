"""What a build shows on the terminal."""

import sys
import time
from collections.abc import Mapping, Sequence
from typing import Any

from rich.console import Console

from boxwright import storage
from boxwright.builder import job
from boxwright.builder.cli.terminal.progress import showing_progress
from boxwright.builder.cli.terminal.summary import short_path, show_result
from boxwright.builder.cli.terminal.training import training_line
from boxwright.pipelines.context import open_context
from boxwright.schemas.config import Config
from boxwright.schemas.text import printable


def run_and_show(config: Config) -> job.Result:
    if storage.concurrency(*(source.images for source in config.sources)) > 1:
        sys.setswitchinterval(0.005)  # Python's default. With shorter turns, a hundred threads keep waking each other.
    started = time.monotonic()
    with open_context(config.output.path) as context, showing_progress(_console(stderr=True), config.runner, context):
        result = job.run(config, _warn)
    show_result(_console(), result, context, time.monotonic() - started)
    if result.manifest and (line := training_line(result.manifest, config.output.path, short_path)):
        _console().print(f"\n{line.heading}\n{line.code}", soft_wrap=True)
    if result.summary.refusal is not None:
        console, heading = _console(stderr=True), "Refused" if config.output.formats else "A build would be refused"
        console.print(f"\n{heading}: ", style="bold red", end="")
        console.print("\n".join(map(printable, result.summary.refusal.split("\n"))), soft_wrap=True)
    return result


def show_sources(entries: Sequence[Mapping[str, Any]]) -> None:
    """Prints a line for each entry of `sources`. Several are numbered as `--set sources.1.split=val` counts them."""
    for index, entry in enumerate(entries):
        parts = [f"Found {entry.get('format', 'annotations')}: {short_path(entry['annotations'])}"]
        if entry.get("skip"):
            parts.append("skipped")
        elif "images" in entry:
            parts.append(f"images in {short_path(entry['images'])}")
        if "split" in entry or entry.get("split_by_folder"):
            parts.append(f"split {entry['split']}" if "split" in entry else "splits by folder")
        number = f" (source {index})" if len(entries) > 1 else ""
        _console(stderr=True).print(printable(", ".join(parts) + number), soft_wrap=True)


def _warn(message: str) -> None:
    _console(stderr=True).print(printable(f"Warning: {message}"), style="bold yellow", soft_wrap=True)


def _console(*, stderr: bool = False) -> Console:
    """Users' text passes through, so nothing in it may be read as markup."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)
