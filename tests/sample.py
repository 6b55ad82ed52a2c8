"""Builds sample_data/ from and to anywhere, and reduces the result to what must be the same everywhere."""

import hashlib
import json

import yaml

import boxwright
from boxwright import storage
from boxwright.dataset.manifest import read_manifest
from boxwright.records.registry import FORMATS
from boxwright.schemas.shapes import SHAPE_KINDS
from tests.stores import copy_tree
from tests.workspace import REPOSITORY

SAMPLE = str(REPOSITORY / "sample_data")
EVERY_FORMAT = list(FORMATS.built_in)
_SAME_ROWS_ONLY = ("lance", "index")


def sample_config(out, root=SAMPLE, formats=("tfrecord",), **sections):
    config = yaml.safe_load(storage.read(f"{SAMPLE}/build.yaml"))
    for source in config["sources"]:
        source.update({key: f"{root}/{source[key]}" for key in ("annotations", "images")})
    return {**config, "output": {"path": str(out), "formats": list(formats), "num_shards": 3}, **sections}


def shapes_config(out, annotations):
    """Writes `annotations`: the sample's COCO file, with some boxes turned and some masks as run lengths."""
    from pycocotools import mask

    document = json.loads(storage.read(f"{SAMPLE}/coco/instances.json"))
    sizes = {image["id"]: (image["height"], image["width"]) for image in document["images"]}
    for entry in document["annotations"][::3]:
        entry["attributes"]["rotation"] = 20
    for entry in document["annotations"][::2]:
        runs = mask.merge(mask.frPyObjects(entry["segmentation"], *sizes[entry["image_id"]]))
        entry["segmentation"] = runs | {"counts": runs["counts"].decode()}
    annotations.write_text(json.dumps(document))
    source = {"format": "coco", "annotations": str(annotations), "images": f"{SAMPLE}/coco/images"}
    sections = {"objects": {"include": list(SHAPE_KINDS)}, "images": {"max_side": 400}}
    return sample_config(out, formats=EVERY_FORMAT, **sections) | {"sources": [source]}


def upload_sample(bucket):
    """Into a folder whose name would be a glob to Beam's own file systems."""
    root = f"{bucket}/sample [v2]"
    for source in ("voc", "coco", "csv"):
        copy_tree(f"{SAMPLE}/{source}", f"{root}/{source}")
    return root


def build_sample(out, root=SAMPLE, **sections):
    boxwright.build(sample_config(out, root, **sections))
    return contents(str(out), root)


def contents(out, root=SAMPLE):
    manifest = read_manifest(out)
    files = {entry.path.removeprefix(manifest.prefix): f"{out}/{entry.path}" for entry in manifest.every_file(out)}
    findings = [
        json.loads(line.replace(root, "ROOT"))
        for name, path in sorted(files.items())
        if name.startswith("errors/")
        for line in storage.read(path).decode().splitlines()
    ]
    assert len(findings) == sum(manifest.findings.values()) > 0
    exact = ("label_map", *(f"{name}/" for name in manifest.formats if name not in _SAME_ROWS_ONLY))
    return {
        "counts": (manifest.images, manifest.labels, manifest.splits, manifest.findings),
        "findings": findings,
        "files": {name: _digest(storage.read(path)) for name, path in files.items() if name.startswith(exact)},
        "rows": {name: _rows(out, name) for name in manifest.formats if name in _SAME_ROWS_ONLY},
    }


def _rows(out, format):
    return [
        (item.source_id, item.filename, item.boxes.tolist(), item.labels.tolist(), _digest(item.image.tobytes()))
        for item in boxwright.open(out, format=format)
    ]


def _digest(data):
    return hashlib.sha256(data).hexdigest()
