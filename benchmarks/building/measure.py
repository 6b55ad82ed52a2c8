"""Times a command, and counts the records that it wrote."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import pyarrow.parquet


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float  # Of all its processes. Other work on the machine changes them less than it does `seconds`.
    megabytes: float  # The peak of resident memory, over all its processes together.
    lines: list[tuple[float, str]]  # Its log, with the second at which each line came.
    note: str = ""


def in_rotation(names: Sequence[str], rounds: int) -> Iterator[str]:
    """Yields every name in each round. Each round starts further on, so that no contender always runs first."""
    for number in range(rounds):
        start = number * max(1, len(names) // rounds) % len(names)
        yield from (*names[start:], *names[:start])


def measure(command: Sequence[object]) -> Run:
    os.sync()
    environment = os.environ | {"NO_GCE_CHECK": "true"}
    started, cpu_before, peak, lines = time.monotonic(), _cpu_of_children(), 0, []
    process = psutil.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, env=environment
    )
    reader = threading.Thread(
        target=lambda: lines.extend((time.monotonic() - started, line) for line in process.stderr)
    )
    reader.start()
    while reader.is_alive():
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
        reader.join(0.1)
    if process.wait():
        sys.exit(f"{command} failed:\n{''.join(line for _, line in lines[-20:])}")
    return Run(time.monotonic() - started, _cpu_of_children() - cpu_before, peak / 1e6, lines)


def _cpu_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def count_records(folder: Path) -> int:
    """Counts TFRecords by their frames and Parquet rows by their footers, with none of the code under test."""
    count = sum(pyarrow.parquet.read_metadata(path).num_rows for path in folder.rglob("*.parquet"))
    for path in folder.rglob("*.tfrecord"):
        with path.open("rb") as file:
            while header := file.read(12):
                file.seek(int.from_bytes(header[:8], "little") + 4, os.SEEK_CUR)
                count += 1
    return count
