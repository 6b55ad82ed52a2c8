"""Lays out a DATASET below set/, and tells which of its pictures the records hold."""

import json

import boxwright
from tests.annotations.writing import WRITERS
from tests.workspace import encoded, picture

CAT_LINE, DOG_LINE = "0 0.3 0.35 0.4 0.5\n", "1 0.65 0.65 0.5 0.5\n"
NAMES = "cat\ndog\n"


def file_of(format, dataset):
    """The first annotation file for {image name: boxes}."""
    return next(iter(WRITERS[format](dataset).values()))


def lay_out(workspace, files):
    """None stands for a picture, and a dictionary or a list for JSON."""
    for name, content in files.items():
        if content is None:
            content = encoded(picture(name), "PNG" if name.endswith(".png") else "JPEG")
        workspace.write(f"set/{name}", json.dumps(content) if isinstance(content, dict | list) else content)


def build(workspace, *arguments, status=0):
    return workspace.command("build", "set", "-o", "out", *arguments, status=status)


def records(workspace, folder="out"):
    """The split and the boxes of each record, under the path of the file that has its bytes."""
    root = workspace.root / "set"
    paths = {path.read_bytes(): path.relative_to(root).as_posix() for path in root.rglob("*.[jp][pn]g")}
    dataset = boxwright.open(workspace.root / folder)
    return {
        paths[item.encoded]: (
            item.split,
            *(
                (dataset.classes[index], *(round(corner, 2) for corner in box))
                for index, box in zip(item.class_index, item.boxes.tolist(), strict=True)
            ),
        )
        for item in dataset
    }
