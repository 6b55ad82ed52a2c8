"""Seeded datasets with COCO's picture size, file size, and density of boxes and polygons."""

import io
import json
import math
import random
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pycocotools.mask
from PIL import Image

PHOTO, TINY = (640, 480), (32, 32)
CLASSES = [f"class {number}" for number in range(1, 81)]
_PICTURES, _MOSAICS, _PICTURES_IN_MOSAICS = 100, 5, 20


def make_coco(root: Path, count: int, *, tiny: bool = False) -> tuple[Path, Path]:
    """Gives the annotation file and the images folder. A set that is there already is used again."""
    annotations, images = root / "instances.json", root / "images"
    if annotations.exists():
        return annotations, images
    images.mkdir(parents=True, exist_ok=True)
    size, chance = TINY if tiny else PHOTO, random.Random(0)
    pictures = [_picture(seed, size) for seed in range(_PICTURES)]
    for number in range(1, count + 1):
        jpeg = pictures[number % _PICTURES]
        comment = b"\xff\xfe\x00\x0b%09d" % number  # So that no two files are copies.
        (images / f"{number:012}.jpg").write_bytes(jpeg[:2] + comment + jpeg[2:])
    entries = ({"id": n, "file_name": f"{n:012}.jpg", "width": size[0], "height": size[1]} for n in range(1, count + 1))
    owners = (n for n in range(1, count + 1) for _ in range(7 if tiny else 1 + int(chance.expovariate(1 / 8))))
    boxes = (_box(chance, size, 0 if tiny else 30) | {"id": n, "image_id": owner} for n, owner in enumerate(owners, 1))
    categories = ({"id": n, "name": name, "supercategory": ""} for n, name in enumerate(CLASSES, 1))
    with (partial := root / "instances.partial").open("w") as file:
        file.write('{"info": {}, "licenses": []')
        for key, rows in (("images", entries), ("annotations", boxes), ("categories", categories)):
            file.write(f', "{key}": [')
            file.writelines((", " if index else "") + json.dumps(row) for index, row in enumerate(rows))
            file.write("]")
        file.write("}")
    return partial.rename(annotations), images


def make_mosaics(root: Path, count: int, size: tuple[int, int], boxes_each: int) -> tuple[Path, Path]:
    """Works like `make_coco`, for large photos. `boxes_each` is the number in every 640 x 480 pixels."""
    if (paths := (root / "instances.json", root / "images"))[0].exists():
        return paths
    (root / "images").mkdir(parents=True, exist_ok=True)
    small = [Image.open(io.BytesIO(_picture(seed, PHOTO))) for seed in range(1, _PICTURES_IN_MOSAICS + 1)]
    photos = [_mosaic(small, size, boxes_each, seed) for seed in range(min(count, _MOSAICS))]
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
    return paths


def make_crowded(root: Path) -> tuple[Path, Path]:
    """Gives one photo of 6000 x 4000 with 500 objects. Half have polygons, and half have run lengths."""
    annotations, images, size, chance = root / "instances.json", root / "images", (6000, 4000), random.Random(0)
    images.mkdir(parents=True, exist_ok=True)
    Image.open(io.BytesIO(_picture(0, PHOTO))).resize(size).save(images / "crowded.jpg")
    boxes = [_box(chance, size, 30) | {"id": number, "image_id": 1, "category_id": 1} for number in range(500)]
    for box in boxes[::2]:
        (runs,) = pycocotools.mask.frPyObjects(box["segmentation"], *size[::-1])
        box["segmentation"] = runs | {"counts": runs["counts"].decode()}
    image = {"id": 1, "file_name": "crowded.jpg", "width": size[0], "height": size[1]}
    annotations.write_text(
        json.dumps({"images": [image], "annotations": boxes, "categories": [{"id": 1, "name": "a"}]})
    )
    return annotations, images


def as_zip(coco: Path, images: Path, path: Path, method: int) -> Path:
    """The same set as one file, with `instances.json` and `images/` in it. One that is newer than the set is kept."""
    if not (path.exists() and path.stat().st_mtime > coco.stat().st_mtime):
        with zipfile.ZipFile(partial := path.with_suffix(".partial"), "w", method) as archive:
            archive.write(coco, "instances.json")
            for name in sorted({image["file_name"] for image in json.loads(coco.read_text())["images"]}):
                archive.write(images / name, f"images/{name}")
        partial.replace(path)
    return path


def as_voc_and_csv(coco: Path, root: Path) -> tuple[Path, Path]:
    """The same boxes in the other two formats."""
    data = json.loads(coco.read_text())
    names = {category["id"]: category["name"] for category in data["categories"]}
    boxes = {image["id"]: [] for image in data["images"]}
    for box in data["annotations"]:
        x, y, width, height = box["bbox"]
        boxes[box["image_id"]].append((names[box["category_id"]], x, y, round(x + width, 2), round(y + height, 2)))
    (voc := root / "voc").mkdir(parents=True, exist_ok=True)
    rows = ["filename,width,height,class,xmin,ymin,xmax,ymax"]
    for image in data["images"]:
        name, width, height = image["file_name"], image["width"], image["height"]
        objects = "".join(_VOC_OBJECT.format(*box) for box in boxes[image["id"]])
        (voc / f"{Path(name).stem}.xml").write_text(_VOC.format(name, width, height, objects))
        rows += [",".join(map(str, (name, width, height, *box))) for box in boxes[image["id"]] or [[""] * 5]]
    (csv := root / "boxes.csv").write_text("\n".join(rows) + "\n")
    return voc, csv


_VOC = "<annotation>\n<filename>{}</filename>\n<size><width>{}</width><height>{}</height></size>\n{}</annotation>\n"
_VOC_OBJECT = (
    "<object><name>{}</name><pose>Unspecified</pose><truncated>0</truncated><difficult>0</difficult>\n"
    "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox></object>\n"
)


def _picture(seed: int, size: tuple[int, int]) -> bytes:
    """Noise at every scale, which compresses and decodes as a photo does: about 150 kB at COCO's quality."""
    chance, pixels = np.random.default_rng(seed), np.full((size[1], size[0], 3), 128.0)
    for cell, strength in ((128, 40), (32, 22), (8, 12), (3, 8), (1, 4)):
        shape = size[1] // cell + 1, size[0] // cell + 1
        for channels, share in ((slice(0, 3), 1), (slice(0, 1), 0.4), (slice(2, 3), 0.4)):
            layer = Image.fromarray(chance.normal(0, strength * share, shape).astype(np.float32))
            pixels[..., channels] += np.asarray(layer.resize(size, Image.Resampling.BICUBIC))[..., None]
    buffer = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(buffer, "JPEG", quality=94, subsampling=0)
    return buffer.getvalue()


def _mosaic(
    small: Sequence[Image.Image], size: tuple[int, int], boxes_each: int, seed: int
) -> tuple[bytes, list[list]]:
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


def _box(chance: random.Random, size: tuple[int, int], corners: int) -> dict:
    width, height = (round(side * chance.uniform(0.25, 0.95) ** 2.5, 2) for side in size)
    x, y = (
        round(chance.uniform(0, side - extent - 0.1), 2) for side, extent in zip(size, (width, height), strict=True)
    )
    outline = []
    for step in range(corners):
        angle = 2 * math.pi * step / corners
        outline += [round(x + width * (1 + math.cos(angle)) / 2, 2), round(y + height * (1 + math.sin(angle)) / 2, 2)]
    return {
        "segmentation": [outline] if outline else [],
        "area": width * height * math.pi / 4,
        "iscrowd": 0,
        "bbox": [x, y, width, height],
        "category_id": chance.randint(1, len(CLASSES)),
    }
