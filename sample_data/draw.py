"""Draws the sample dataset and plants its faults. Run `python sample_data/draw.py [FOLDER]` to draw it again."""

import csv
import io
import json
import random
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

from PIL import ExifTags, Image
from scenery import HEIGHT, KEYPOINTS, KINDS, WIDTH, Box, paint

SEED = 7
CASTS = (
    ("lighthouse", "sailboat", "balloon", "balloon"),
    ("cabin", "sailboat", "balloon"),
    ("sailboat", "sailboat", "balloon", "balloon", "balloon"),
    ("lighthouse", "sailboat", "sailboat"),
    ("cabin", "lighthouse", "balloon", "balloon"),
    ("balloon", "balloon", "balloon", "balloon", "sailboat", "sailboat"),
    ("sailboat", "balloon"),
)


@dataclass
class Photo:
    name: str
    data: bytes
    boxes: list[Box]
    declared_size: tuple[int, int] = (WIDTH, HEIGHT)


def photograph(name: str, labels: tuple[str, ...], *, sideways: bool = False) -> Photo:
    picture, boxes = paint(labels, random.Random(f"{SEED} {name}"))
    exif = Image.Exif()
    if sideways:  # As a phone stores it.
        picture, exif[ExifTags.Base.Orientation] = picture.transpose(Image.Transpose.ROTATE_90), 6
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=85, optimize=True, exif=exif)
    return Photo(name, buffer.getvalue(), boxes)


def album(prefix: str, count: int) -> list[Photo]:
    return [photograph(f"{prefix}_{number:02}.jpg", CASTS[number % len(CASTS)]) for number in range(1, count + 1)]


def plant_faults(lake: list[Photo], fjord: list[Photo], bay: list[Photo]) -> None:
    box = lake[6].boxes[-1]
    lake[6].boxes[-1] = box._replace(xmin=box.xmax, xmax=box.xmin)  # box-inverted
    lake[8].data = lake[8].data[: len(lake[8].data) * 3 // 5]  # image-corrupt
    lake.append(photograph("lake_phone.jpg", CASTS[0], sideways=True))  # image-rotated
    lake.append(replace(lake[3], name="lake_04_copy.jpg"))  # image-duplicate

    fjord.append(replace(lake[0], name="fjord_11.jpg"))  # split-leak
    fjord[1].boxes.append(fjord[1].boxes[-1])  # box-duplicate
    fjord[3].declared_size = (2 * WIDTH, 2 * HEIGHT)  # size-mismatch

    bay[2].boxes[-1] = bay[2].boxes[-1]._replace(ymax=HEIGHT + 14)  # box-clipped


def write_images(folder: Path, photos: list[Photo]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for photo in photos:
        (folder / photo.name).write_bytes(photo.data)


def write_voc(folder: Path, photos: list[Photo]) -> None:
    def add(parent: ElementTree.Element, **children: object) -> None:
        for tag, value in children.items():
            ElementTree.SubElement(parent, tag).text = str(value)

    write_images(folder / "JPEGImages", photos)
    (folder / "Annotations").mkdir(exist_ok=True)
    for photo in photos:
        root = ElementTree.Element("annotation")
        add(root, filename=photo.name)
        add(ElementTree.SubElement(root, "size"), width=photo.declared_size[0], height=photo.declared_size[1], depth=3)
        for box in photo.boxes:
            entry = ElementTree.SubElement(root, "object")
            add(entry, name=box.label)
            add(ElementTree.SubElement(entry, "bndbox"), xmin=box.xmin, ymin=box.ymin, xmax=box.xmax, ymax=box.ymax)
        ElementTree.indent(root)
        (folder / "Annotations" / photo.name).with_suffix(".xml").write_bytes(ElementTree.tostring(root) + b"\n")


def write_coco(folder: Path, photos: list[Photo]) -> None:
    write_images(folder / "images", photos)
    ids = {label: number for number, label in enumerate(sorted(KINDS), 1)}
    images, annotations = [], []
    for image_id, photo in enumerate(photos, 1):
        width, height = photo.declared_size
        images.append({"id": image_id, "file_name": photo.name, "width": width, "height": height})
        for label, xmin, ymin, xmax, ymax, outline, keypoints, facing in photo.boxes:
            bbox = [xmin, ymin, xmax - xmin, ymax - ymin]
            annotations.append(
                {"id": len(annotations) + 1, "image_id": image_id, "category_id": ids[label], "bbox": bbox}
                | {"area": bbox[2] * bbox[3], "iscrowd": 0, "attributes": {"facing": facing}}
                | {"keypoints": [value for point in keypoints for value in (*point, 2)]}
                | {"num_keypoints": len(keypoints), "segmentation": outline}
            )
    categories = [
        {"id": number, "name": label, "keypoints": list(KEYPOINTS[label]), "skeleton": [[1, 2], [2, 3]]}
        for label, number in ids.items()
    ]
    document = {"images": images, "annotations": annotations, "categories": categories}
    # An entry takes one line, or each number of an outline would take its own.
    lists = (f'"{key}": [\n' + ",\n".join(map(json.dumps, entries)) + "\n]" for key, entries in document.items())
    (folder / "instances.json").write_text("{\n" + ",\n".join(lists) + "\n}\n")


def write_csv(folder: Path, photos: list[Photo]) -> None:
    write_images(folder / "images", photos)
    with (folder / "boxes.csv").open("w", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(("filename", "width", "height", "class", "xmin", "ymin", "xmax", "ymax"))
        table.writerows((photo.name, *photo.declared_size, *box[:5]) for photo in photos for box in photo.boxes)


def main(folder: Path) -> None:
    lake, fjord, bay = album("lake", 16), album("fjord", 10), album("bay", 12)
    # A rare class, which the validation split lacks, and a background.
    lake += [photograph(f"lake_{number}.jpg", ("whale", "sailboat", "balloon", "balloon")) for number in (17, 18, 19)]
    lake.append(photograph("lake_20.jpg", ()))
    plant_faults(lake, fjord, bay)
    write_voc(folder / "voc", lake)
    write_coco(folder / "coco", fjord)
    write_csv(folder / "csv", bay)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
