"""How fast each record format is read, beside a plain loop over Pillow. Prints the tables of docs/performance.md.

    python benchmarks/reading.py DATASET --limit 2000

DATASET is whatever `boxwright build` takes. It is built in every format, which takes nine times its size.
"""

import json
import os
import platform
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from itertools import product
from pathlib import Path

import click
import numpy as np
from PIL import Image

import boxwright
from boxwright.records.registry import FORMATS
from boxwright.storage.system import core_count

CONDITIONS = list(product(("warm", "dropped"), ("sequential", "random")))
# Reads every image, at random if told so, and returns how many there were.
Epoch = Callable[[bool], int]


def pillow_epoch(images: list[Path], decode: bool, shuffle: bool) -> int:
    for path in random.Random(0).sample(images, len(images)) if shuffle else images:
        if decode:
            with Image.open(path) as picture:
                np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB"))
        else:
            path.read_bytes()
    return len(images)


def loader_epoch(out: Path, format: str, decode: bool, shuffle: bool) -> int:
    preprocess = (lambda item: item.image.shape) if decode else (lambda item: len(item.encoded))
    return sum(
        map(len, boxwright.Loader(boxwright.open(out, format=format), 32, shuffle=shuffle, preprocess=preprocess))
    )


def set_page_cache(files: Iterable[Path], state: str) -> None:
    """Only these files are dropped, which needs no privileges. Their folders' entries stay cached."""
    for path in files:
        with path.open("rb") as file:
            if state == "dropped":
                os.fsync(file.fileno())
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            else:
                while file.read(1 << 20):
                    pass


def images_per_second(epoch: Epoch, files: list[Path], cache: str, order: str) -> float:
    set_page_cache(files, cache)
    start = time.perf_counter()
    return epoch(order == "random") / (time.perf_counter() - start)


def print_table(readers: dict[str, tuple[Epoch, list[Path]]], repeats: int) -> None:
    rates: dict[tuple[str, tuple[str, str]], list[float]] = {key: [] for key in product(readers, CONDITIONS)}
    for _ in range(repeats):  # In rounds, so that a machine that drifts treats all readers alike.
        for (name, condition), measured in rates.items():
            measured.append(images_per_second(*readers[name], *condition))
    medians = {name: [statistics.median(rates[name, condition]) for condition in CONDITIONS] for name in readers}
    baseline = next(iter(medians.values()))[0]
    print("| |", " | ".join(f"{order}, {cache}" for cache, order in CONDITIONS), "| first column ÷ loop |")
    print("|---|" + "--:|" * (len(CONDITIONS) + 1))
    for name, row in medians.items():
        print(f"| {name} |", " | ".join(f"{rate:,.0f}" for rate in row), f"| {row[0] / baseline:.2f} |", flush=True)


def image_files(out: Path) -> list[Path]:
    lines = (line for shard in sorted(out.glob("index/*.jsonl")) for line in shard.read_bytes().splitlines())
    return [Path(json.loads(line)["path"]) for line in lines]


@click.command(help=__doc__, context_settings={"ignore_unknown_options": True})
@click.argument("build_arguments", nargs=-1, required=True, metavar="DATASET [BUILD OPTIONS]")
@click.option("--repeats", default=3, help="Epochs for each figure, of which the median is given.")
@click.option("--scratch", default=".", help="Where to build: a folder on the disk to be measured.")
def main(build_arguments: tuple[str, ...], repeats: int, scratch: str) -> None:
    with tempfile.TemporaryDirectory(prefix="reading-", dir=scratch) as folder:
        out, formats = Path(folder, "out"), list(FORMATS.built_in)
        build = [sys.executable, "-m", "boxwright", "build", *build_arguments, "-o", out, "--to", ",".join(formats)]
        subprocess.run(build, check=True, stdout=sys.stderr)
        images = image_files(out)
        megabytes = sum(path.stat().st_size for path in images) / 1e6
        print(f"{len(images):,} images, {megabytes:,.0f} MB; {core_count()} cores, {platform.machine()}")
        for decode in (True, False):
            print(f"\nImages a second, {'decoded' if decode else 'not decoded'}:\n")
            readers = {"plain loop": (partial(pillow_epoch, images, decode), images)}
            for name in formats:
                files = [path for path in (out / name).rglob("*") if path.is_file()]
                readers[name] = partial(loader_epoch, out, name, decode), files + images * (name == "index")
            print_table(readers, repeats)


if __name__ == "__main__":
    main()
