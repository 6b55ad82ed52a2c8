"""Writes one dataset, {image name: [(class, xmin, ymin, xmax, ymax)]}, in each input format."""

import csv
import io
import json
from xml.sax.saxutils import quoteattr

from tests.workspace import SIZE, voc_xml

WIDTH, HEIGHT = SIZE


def voc(dataset):
    return {f"{_stem(name)}.xml": voc_xml(name, boxes) for name, boxes in dataset.items()}


def coco(dataset):
    classes = _classes(dataset)
    images = [{"id": id, "file_name": name, "width": WIDTH, "height": HEIGHT} for id, name in enumerate(dataset)]
    entries = [
        {"image_id": id, "category_id": classes.index(label) + 1, "bbox": [x0, y0, x1 - x0, y1 - y0]}
        for id, boxes in enumerate(dataset.values())
        for label, x0, y0, x1, y1 in boxes
    ]
    categories = [{"id": id, "name": name} for id, name in enumerate(classes, 1)]
    return {"boxes.json": json.dumps({"images": images, "annotations": entries, "categories": categories})}


def table(dataset):
    text = io.StringIO()
    rows = [(name, *SIZE, *box) for name, boxes in dataset.items() for box in boxes or [[""] * 5]]
    csv.writer(text).writerows([("filename", "width", "height", "class", "xmin", "ymin", "xmax", "ymax"), *rows])
    return {"boxes.csv": text.getvalue()}


def yolo(dataset):
    classes = _classes(dataset)

    def line(label, x0, y0, x1, y1):
        fractions = (x0 + x1) / 2 / WIDTH, (y0 + y1) / 2 / HEIGHT, (x1 - x0) / WIDTH, (y1 - y0) / HEIGHT
        return " ".join(map(str, (classes.index(label), *fractions)))

    return _line_files(dataset, line) | {"classes.txt": "\n".join(classes)}


def cvat(dataset):
    box = '<box label={} xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>'
    images = (
        f'<image name={quoteattr(name)} width="{WIDTH}" height="{HEIGHT}">'
        f"{''.join(box.format(quoteattr(label), *corners) for label, *corners in boxes)}</image>"
        for name, boxes in dataset.items()
    )
    return {"boxes.xml": f"<annotations>{''.join(images)}</annotations>"}


def labelme(dataset):
    def document(name, boxes):
        shapes = [{"label": box[0], "shape_type": "rectangle", "points": [box[3:], box[1:3]]} for box in boxes]
        return json.dumps({"shapes": shapes, "imagePath": name, "imageWidth": WIDTH, "imageHeight": HEIGHT})

    return {f"{_stem(name)}.json": document(name, boxes) for name, boxes in dataset.items()}


def kitti(dataset):
    return _line_files(dataset, "{} 0 0 0 {} {} {} {} 0 0 0 0 0 0 0".format)


def dota(dataset):
    return _line_files(dataset, "{1} {2} {3} {2} {3} {4} {1} {4} {0} 0".format)


def label_studio(dataset):
    def result(label, x0, y0, x1, y1):
        across, down = 100 / WIDTH, 100 / HEIGHT
        value = {"x": x0 * across, "y": y0 * down, "width": (x1 - x0) * across, "height": (y1 - y0) * down}
        return {"original_width": WIDTH, "original_height": HEIGHT, "value": value | {"rectanglelabels": [label]}}

    tasks = [
        {"annotations": [{"result": [result(*box) for box in boxes]}], "data": {"image": name}}
        for name, boxes in dataset.items()
    ]
    return {"boxes.json": json.dumps(tasks)}


def via(dataset):
    def region(label, x0, y0, x1, y1):
        shape = {"name": "rect", "x": x0, "y": y0, "width": x1 - x0, "height": y1 - y0}
        return {"shape_attributes": shape, "region_attributes": {"kind": label}}

    entries = {name: {"filename": name, "regions": [region(*box) for box in boxes]} for name, boxes in dataset.items()}
    return {"boxes.json": json.dumps(entries)}


def createml(dataset):
    def entry(label, x0, y0, x1, y1):
        centre = {"x": (x0 + x1) / 2, "y": (y0 + y1) / 2}
        return {"label": label, "coordinates": centre | {"width": x1 - x0, "height": y1 - y0}}

    images = [{"image": name, "annotations": [entry(*box) for box in boxes]} for name, boxes in dataset.items()]
    return {"boxes.json": json.dumps(images)}


def keras_yolo(dataset):
    classes = _classes(dataset)
    lines = (
        " ".join([name, *(",".join(map(str, (*corners, classes.index(label)))) for label, *corners in boxes)])
        for name, boxes in dataset.items()
    )
    return {"boxes.txt": "\n".join(lines), "classes.txt": "\n".join(classes)}


WRITERS = {
    "voc": voc,
    "coco": coco,
    "csv": table,
    "yolo": yolo,
    "cvat": cvat,
    "labelme": labelme,
    "kitti": kitti,
    "dota": dota,
    "label_studio": label_studio,
    "via": via,
    "createml": createml,
    "keras_yolo": keras_yolo,
}


def write(workspace, folder, format, dataset):
    for name, content in WRITERS[format](dataset).items():
        workspace.write(f"{folder}/{name}", content)


def _line_files(dataset, line):
    return {f"{_stem(name)}.txt": "\n".join(line(*box) for box in boxes) for name, boxes in dataset.items()}


def _classes(dataset):
    return sorted({box[0] for boxes in dataset.values() for box in boxes})


def _stem(name):
    return name.rpartition(".")[0]
