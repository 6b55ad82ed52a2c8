"""How fast boxwright cuts large photos into tiles, beside SAHI and the floor. `make bench-tiles` runs this.

The contenders take turns, so that a machine whose speed drifts treats them alike. It needs 12 GB of disk.
"""

import shutil
import statistics
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import click

from benchmarks.building.datasets import make_mosaics
from benchmarks.building.measure import count_records, in_rotation, measure
from boxwright.imaging.pictures import JPEG_QUALITY

SIZE, GIANT = (6000, 4000), (20_000, 12_000)
TILES_PER_PHOTO = 40  # Of 1024 pixels, with an overlap of 0.2.
SAHI_PYTHON = Path(__file__).parent.parent / ".cache/bench/sahi/bin/python"
PARTS = ("sahi", "floor", "giant")

# SAHI has no setting for the quality, so Pillow's `save` is given ours. All three keep the photos' 4:2:0.
SAHI = f"""
import functools, sys
from PIL import Image
from sahi.slicing import slice_coco
Image.Image.save = functools.partialmethod(Image.Image.save, quality={JPEG_QUALITY})
slice_coco(sys.argv[1] + "/instances.json", sys.argv[1] + "/images", "tiles", sys.argv[2], slice_height=1024,
           slice_width=1024, min_area_ratio=0.5, out_ext=".jpg")
"""
# It reads no label, checks nothing, hashes nothing and syncs nothing.
FLOOR = f"""
import os, pathlib, simplejpeg, sys
from concurrent.futures import ThreadPoolExecutor
def cut(path):
    pixels = simplejpeg.decode_jpeg(path.read_bytes())
    ys, xs = ([*range(0, side - 1024, 819), side - 1024] for side in pixels.shape[:2])
    for y in ys:
        for x in xs:
            tile = simplejpeg.encode_jpeg(pixels[y : y + 1024, x : x + 1024], {JPEG_QUALITY}, colorsubsampling="420")
            pathlib.Path(sys.argv[2], f"{{path.stem}}_{{x}}_{{y}}.jpg").write_bytes(tile)
os.mkdir(sys.argv[2])
with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
    list(pool.map(cut, pathlib.Path(sys.argv[1], "images").iterdir()))
"""


def race(data: Path, tiles: int, peers: dict[str, tuple], rounds: int) -> None:
    out = data.with_name("out")
    ours = sys.executable, "-m", "boxwright", "build", data, "-o", out, "--set", "tiles.empty=1"
    commands = {"boxwright": ours} | {name: (*command, data, out) for name, command in peers.items()}
    runs: dict[str, list[tuple[float, float, float]]] = {name: [] for name in commands}
    for name in in_rotation(list(commands), rounds):
        runs[name].append(measure(commands[name])[:3])
        if (written := count_records(out) + len(list(out.glob("*.jpg")))) != tiles:
            sys.exit(f"{name} wrote {written} tiles, not {tiles}.")
        shutil.rmtree(out)
    medians = {name: [statistics.median(column) for column in zip(*each, strict=True)] for name, each in runs.items()}
    for name, (seconds, cpu, megabytes) in medians.items():
        ratio = (
            "" if name == "boxwright" else f"; boxwright takes {medians['boxwright'][0] / seconds:.2f} times as long"
        )
        print(f"  {name}: {seconds:.1f} s, {cpu:.1f} s of CPU, {megabytes:,.0f} MB at the peak{ratio}", flush=True)


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--rounds", default=1, help="Runs of each contender, of which the median counts.")
@click.option("--many", default=200, help="The number of photos in the part `floor`.")
@click.option("--boxes", "boxes_each", default=8, help="Boxes in each 640 x 480 pixels. COCO has about 8.")
def main(parts: Sequence[str], rounds: int, many: int, boxes_each: int) -> None:
    """Runs the named parts, or all."""
    floor = {"the floor": (sys.executable, "-c", FLOOR)}
    sets = {
        "sahi": (20, SIZE, TILES_PER_PHOTO, {"SAHI": (SAHI_PYTHON, "-c", SAHI), **floor}),
        "floor": (many, SIZE, TILES_PER_PHOTO, floor),
        "giant": (1, GIANT, 25 * 15, {}),
    }
    with tempfile.TemporaryDirectory() as scratch:
        for count, size, tiles_each, peers in (sets[part] for part in parts or PARTS):
            annotations, images = make_mosaics(data := Path(scratch, "data"), count, size, boxes_each)
            boxes = annotations.read_text().count('"bbox"') // count
            megabytes = (images / "1.jpg").stat().st_size / 1e6
            print(f"{count} of {size[0]} x {size[1]}, each with about {boxes:,} boxes in {megabytes:.1f} MB")
            race(data, count * tiles_each, peers, rounds)
            shutil.rmtree(data)


if __name__ == "__main__":
    main()
