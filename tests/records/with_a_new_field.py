"""Run by test_fields.py, with a copy of boxwright whose boxes have a `score`. It prints what each reader gives."""

import json
import sys

import apache_beam as beam
from msgspec.structs import replace

import boxwright
from boxwright.dataset.diff import compare
from boxwright.records.registry import FORMATS


def build(out, scores):
    """Stands in for a parser that reads scores."""

    def scored(image):
        (annotation,) = image.annotations
        boxes = tuple(replace(box, score=scores.get(box.label, box.score)) for box in annotation.boxes)
        return replace(image, annotations=(replace(annotation, boxes=boxes),))

    output = {"path": out, "formats": list(FORMATS.built_in), "num_shards": 2}
    config = boxwright.load_config({"sources": [{"annotations": "annotations", "images": "images"}], "output": output})
    with beam.Pipeline("FnApiRunner") as pipeline:
        stream = pipeline | boxwright.ReadAnnotations(config)
        stream["images"] |= beam.Map(scored)
        _ = stream | boxwright.ValidateImages(config) | boxwright.WriteRecords(config)


def scores_in(folder, format):
    return {item.filename: item.score.tolist() for item in boxwright.open(folder, format=format)}


def tensors_in(folder, format):
    elements = boxwright.tf_dataset(folder, format=format).as_numpy_iterator()
    return {each["filename"].decode(): each["score"].tolist() for each in elements if "score" in each}


build("plain", {})
build("scored", {"dog": 0.25})
found = {
    "items": {format: scores_in("scored", format) for format in FORMATS.built_in},
    "released": {format: scores_in(sys.argv[1], format) for format in FORMATS.built_in if format != "index"},
    "tensors": {format: tensors_in("scored", format) for format in ("tfrecord", "hdf5")},
    "plain tensors": tensors_in("plain", "tfrecord"),
    "lance": [
        "score" in boxwright.lance_signature(),
        boxwright.lance_signature(["score"])["score"].dtype.name,
    ],
    "relabelled": [change.after.filename for change in compare("plain", "scored").relabelled],
}
print(json.dumps(found))
