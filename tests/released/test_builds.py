"""Whole builds of sample_data/ against builds.json, which holds what the first release made of the same configs.

Only pictures that are copied unchanged take part, as the bytes of the others depend on Pillow's version.
"""

import hashlib
import json
from pathlib import Path

import pytest
import yaml

import boxwright
from boxwright.dataset.layout import DESCRIPTIONS
from boxwright.records.registry import FORMATS

SAMPLE = Path(__file__).parents[2] / "sample_data"
# We write every byte of these. If they are meant to change, raise the format's `version` too, so that no cached
# shard outlives the change.
OWN_BYTES = {"tfrecord": 1, "ofrecord": 1, "webdataset": 1, "coco": 2, "yolo": 2}
CONFIGS = {
    "by hash": ({"lake", "fjord", "bay"}, {"ratios": {"train": 0.5, "val": 0.25, "test": 0.25}, "seed": 7}),
    "stratified": ({"bay"}, {"ratios": {"train": 0.6, "val": 0.4}, "method": "stratified"}),
    "in groups": ({"bay"}, {"ratios": {"train": 0.5, "val": 0.5}, "group_by": r"(\d)\.", "seed": 1}),
    "own ids": ({"fjord"}, {}),
}


def describe_build(name, out):
    wanted, splits = CONFIGS[name]
    sources = [
        source | {key: str(SAMPLE / source[key]) for key in ("annotations", "images")}
        for source in yaml.safe_load((SAMPLE / "build.yaml").read_text())["sources"]
        if source["name"] in wanted
    ]
    validation = {"max_rejected": 1, "policy": {"image-rotated": "reject", "image-reencoded": "reject"}}
    output = {"path": str(out), "formats": list(OWN_BYTES), "num_shards": 2}
    manifest = boxwright.build({"sources": sources, "splits": splits, "validation": validation, "output": output})
    digests = {format: hashlib.sha256() for format in OWN_BYTES}
    for path in sorted(entry.path for entry in manifest.every_file(str(out))):
        format, _, name = path.partition("/")
        if (digest := digests.get(format)) and name not in DESCRIPTIONS.get(format, ()):  # The release had none.
            digest.update(path.encode() + (out / path).read_bytes())
    return {
        "labels": manifest.labels,
        "records": [f"{item.split} {item.source_id} {item.filename} {len(item.boxes)}" for item in boxwright.open(out)],
        "bytes": {format: digest.hexdigest()[:16] for format, digest in digests.items()},
    }


@pytest.mark.parametrize("name", CONFIGS)
def test_splits_order_ids_and_bytes_are_the_release_s(name, tmp_path):
    released = json.loads(Path(__file__).with_name("builds.json").read_text())[name]
    built = describe_build(name, tmp_path / "out")
    assert built["labels"] == released["labels"]
    assert built["records"] == released["records"]
    assert built["bytes"] == released["bytes"]
    assert {name: FORMATS[name].version for name in OWN_BYTES} == OWN_BYTES
