"""Small sets as other tools write them. Every picture has 80 x 40 pixels."""

import gzip
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq

from tests.foreign import framed
from tests.workspace import CAT, DOG, encoded, picture

IDS = {"cat": 3, "dog": 7}
CAT_XYWH, DOG_XYWH = [8, 4, 32, 20], [32, 16, 40, 20]


def photo(seed):
    return encoded(picture(seed))


def example(name, boxes=(CAT,), seed=None, **changes):
    """Returns a record's features. In `changes`, `__` stands for a slash after `image/`, and None takes a key out."""
    labels, *corners = zip(*boxes, strict=True) if boxes else [()] * 5
    features = {
        "image/encoded": ("bytes", [photo(seed or name)]),
        "image/filename": ("bytes", [name.encode()]),
        "image/width": ("int64", [80]),
        "image/height": ("int64", [40]),
        "image/object/class/text": ("bytes", [label.encode() for label in labels]),
        "image/object/class/label": ("int64", [IDS[label] for label in labels]),
    }
    for key, values, side in zip(("xmin", "ymin", "xmax", "ymax"), corners, (80, 40) * 2, strict=True):
        features[f"image/object/bbox/{key}"] = "float", [value / side for value in values]
    features |= {"image/" + key.replace("__", "/"): feature for key, feature in changes.items()}
    return {key: feature for key, feature in features.items() if feature}


def tfrecord(*examples):
    return framed("tfrecord", examples)


def row(name, bbox=(CAT_XYWH,), category=("cat",), **objects):
    return {
        "image": {"bytes": photo(name), "path": name},
        "objects": {"bbox": list(bbox), "category": list(category), **objects},
    }


def parquet(rows, **options):
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), file, **options)
    return file.getvalue()


def lines(*rows):
    return "".join(json.dumps(each) + "\n" for each in rows)


def lay_out_every_kind(workspace):
    """Writes a set for each way in which images are read. Returns the boxes that all of them hold together."""
    workspace.write("plain/a.tfrecord", tfrecord(example("a.jpg"), example("b.jpg", [DOG])))
    workspace.write("gzip/a.tfrecord.gz", gzip.compress(tfrecord(example("c.jpg"), example("d.jpg", [DOG]))))
    for folder, compression, names in (("whole", "none", "ef"), ("packed", "snappy", "gh")):
        rows = [row(f"{names[0]}.jpg"), row(f"{names[1]}.jpg", [DOG_XYWH], ["dog"])]
        workspace.write(f"{folder}/a.parquet", parquet(rows, compression=compression))
    return {f"{stem}.jpg": [DOG if number % 2 else CAT] for number, stem in enumerate("abcdefgh")}
