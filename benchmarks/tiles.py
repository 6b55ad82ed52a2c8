"""How fast boxwright cuts large photos into tiles, beside SAHI and the floor. `make bench-tiles` runs this.

The contenders take turns, so that a machine whose speed drifts treats them alike. It needs 8 GB of disk.
"""

import io
import json
import random
import resource
import shutil
import statistics
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import click
from PIL import Image

from benchmarks.building.datasets import CLASSES, PHOTO, make_coco
from benchmarks.building.measure import count_records, measure
from boxwright.imaging.pictures import JPEG_QUALITY

SIZE, GIANT = (6000, 4000), (20_000, 12_000)
TILES_PER_PHOTO = 40  # Of 1024 pixels, with an overlap of 0.2.
DISTINCT_PHOTOS, SMALL_PHOTOS = 5, 20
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


def mosaic(small: Sequence[Image.Image], size: tuple[int, int], boxes_each: int, seed: int) -> tuple[bytes, list[list]]:
    """Gives a large JPEG that is made of small photos, with boxes as large as COCO's on each of them."""
    picture, boxes, chance = Image.new("RGB", size), [], random.Random(seed)
    for top in range(0, size[1], PHOTO[1]):
        for left in range(0, size[0], PHOTO[0]):
            picture.paste(chance.choice(small), (left, top))
            for _ in range(boxes_each):
                width, height = (round(side * chance.uniform(0.25, 0.95) ** 2.5, 2) for side in PHOTO)
                x, y = left + chance.uniform(0, PHOTO[0] - width), top + chance.uniform(0, PHOTO[1] - height)
                if x + width < size[0] and y + height < size[1]:
                    boxes.append([round(x, 2), round(y, 2), width, height])
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=90)
    return buffer.getvalue(), boxes


def write_set(root: Path, photos: Sequence[tuple[bytes, list[list]]], count: int, size: tuple[int, int]) -> Path:
    (root / "images").mkdir(parents=True)
    images, annotations, chance = [], [], random.Random(0)
    for number in range(1, count + 1):
        jpeg, boxes = photos[number % len(photos)]
        comment = b"\xff\xfe\x00\x0b%09d" % number  # So that no two files are copies.
        (root / f"images/{number}.jpg").write_bytes(jpeg[:2] + comment + jpeg[2:])
        images.append({"id": number, "file_name": f"{number}.jpg", "width": size[0], "height": size[1]})
        for box in boxes:
            entry = {"id": len(annotations) + 1, "image_id": number, "category_id": chance.randint(1, len(CLASSES))}
            annotations.append(entry | {"bbox": box, "area": box[2] * box[3], "iscrowd": 0, "segmentation": []})
    categories = [{"id": number, "name": name, "supercategory": ""} for number, name in enumerate(CLASSES, 1)]
    (root / "instances.json").write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": categories})
    )
    return root


def race(data: Path, tiles: int, peers: dict[str, tuple], rounds: int) -> None:
    out = data.with_name("out")
    ours = sys.executable, "-m", "boxwright", "build", data, "-o", out, "--set", "tiles.empty=1"
    commands = {"boxwright": ours} | {name: (*command, data, out) for name, command in peers.items()}
    runs: dict[str, list[tuple[float, float, float]]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            run = measure(command)
            runs[name].append(
                (run.seconds, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, run.megabytes)
            )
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
        small = [Image.open(path) for path in sorted(make_coco(Path(scratch, "small"), SMALL_PHOTOS)[1].iterdir())]
        for count, size, tiles_each, peers in (sets[part] for part in parts or PARTS):
            photos = [mosaic(small, size, boxes_each, seed) for seed in range(min(count, DISTINCT_PHOTOS))]
            data = write_set(Path(scratch, "data"), photos, count, size)
            jpeg, boxes = photos[0]
            print(f"{count} of {size[0]} x {size[1]}, each with about {len(boxes):,} boxes in {len(jpeg) / 1e6:.1f} MB")
            race(data, count * tiles_each, peers, rounds)
            shutil.rmtree(data)


if __name__ == "__main__":
    main()
