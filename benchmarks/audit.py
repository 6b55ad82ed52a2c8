"""Time and peak memory of `boxwright audit`. Run it as `python -m benchmarks.audit`.

The photos are those of the building benchmark. With one box in each, 100,000 boxes need 15 GB of disk.
"""

import json
import os
import random
import sys
import tempfile
from pathlib import Path

import click
from PIL import Image

import boxwright
from benchmarks.building.datasets import CLASSES, PHOTO, make_coco
from benchmarks.building.measure import measure

PICTURES = 100
PREDICTED_SHARE, PREDICTIONS_PER_IMAGE = 0.2, 100


def random_box(chance: random.Random, size: tuple[int, int]) -> list[float]:
    """Gives x, y, width and height. As in COCO, small boxes are the most common."""
    width, height = (side * 0.03 * 25 ** chance.random() for side in size)
    return [chance.uniform(0, size[0] - width), chance.uniform(0, size[1] - height), width, height]


def build(root: Path, boxes: int, per_image: int, shrink: int) -> None:
    """Builds root/out, and writes root/results.json for its val split."""
    chance, pictures = random.Random(0), sorted(make_coco(root / "pictures", PICTURES)[1].iterdir())
    size = PHOTO[0] // shrink, PHOTO[1] // shrink
    for path in pictures if shrink > 1 else ():
        Image.open(path).resize(size).save(path, quality=94, subsampling=0)
    (root / "images").mkdir()
    images, labels, results = {"train": [], "val": []}, {"train": [], "val": []}, []
    for number in range(1, boxes // per_image + 1):
        os.link(pictures[number % PICTURES], root / f"images/{number}.jpg")
        split = "val" if number % PICTURES < PREDICTED_SHARE * PICTURES else "train"
        images[split].append({"id": number, "file_name": f"{number}.jpg", "width": size[0], "height": size[1]})
        for place in range(max(per_image, PREDICTIONS_PER_IMAGE) if split == "val" else per_image):
            entry = {
                "image_id": number,
                "category_id": chance.randint(1, len(CLASSES)),
                "bbox": random_box(chance, size),
            }
            if place < per_image:
                labels[split].append(entry | {"id": number * per_image + place})
            if split == "val":
                results.append(entry | {"score": chance.uniform(*((0.3, 1) if place < per_image else (0, 0.31)))})
    (root / "results.json").write_text(json.dumps(results))
    categories = [{"id": number, "name": name} for number, name in enumerate(CLASSES, 1)]
    for split in images:
        content = {"images": images[split], "annotations": labels[split], "categories": categories}
        (root / f"{split}.json").write_text(json.dumps(content))
    sources = [{"annotations": f"{root}/{split}.json", "images": f"{root}/images", "split": split} for split in images]
    boxwright.build({"sources": sources, "validation": {"decode": "header"}, "output": {"path": f"{root}/out"}})


@click.command()
@click.option("--boxes", default=100_000, show_default=True)
@click.option("--per-image", default=8, show_default=True, help="Boxes in each image.")
@click.option("--shrink", default=1, show_default=True, help="Divide the photos' sides by this.")
@click.option("--keep", type=click.Path(path_type=Path), help="Keep the dataset in this folder, and use it again.")
def main(boxes: int, per_image: int, shrink: int, keep: Path | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        root = (keep or Path(scratch)).absolute()
        if not (root / "out").exists():
            build(root, boxes, per_image, shrink)
        audit = (sys.executable, "-m", "boxwright", "audit", root / "out", "-o", root / "audit", "--json")
        for name, more in {"by looks": (), "with predictions": ("--predictions", root / "results.json")}.items():
            before, run = os.times(), measure([*audit, *more])
            cpu = sum(os.times()[2:4]) - sum(before[2:4])
            print(f"{name}: {run.seconds:.1f} s, {cpu:.1f} s of CPU, {run.megabytes:.0f} MB at the peak")


if __name__ == "__main__":
    main()
