"""What `tfds.builder_from_directory` needs beside uncompressed TFRecords."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import msgspec

from boxwright.records.feature_keys import ENCODED_KEY, MASK_KEY
from boxwright.records.fields import BOX_FIELDS, LABEL, RECORD_FIELDS, Field, stored
from boxwright.records.folder import FormatFolder
from boxwright.records.format import WrittenShard
from boxwright.schemas.text import quoted

_NAMES_FILE = f"{str(LABEL.key).replace('/', '.')}.labels.txt"
_MOST_NAMES = 100_000  # TFDS wants a line for every id up to the highest.
_SPLIT_NAME = re.compile(r"(?!all$)[\w-]+")  # `all` is TFDS's word for every split.

Node = dict[str, Any]


def describe_for_tfds(
    folder: FormatFolder, shards: Sequence[WrittenShard], labels: Mapping[str, int], optional_fields: Collection[str]
) -> list[str]:
    """Writes the files, and returns a note for each split that TFDS cannot read."""
    by_split, splits, notes = defaultdict(list), [], []
    for written in shards:
        by_split[written.shard.split].append(written)
    for name, its_shards in by_split.items():
        if not _SPLIT_NAME.fullmatch(name):
            notes.append(f"TFDS cannot read a split named {quoted(name)}, so dataset_info.json leaves it out.")
        elif split := _split(name, its_shards):
            splits.append(split)
        else:
            notes.append(
                f"The shards of {quoted(name)} are numbered too high for TFDS, so dataset_info.json leaves them out."
            )
    names = _class_names(labels)
    if names:
        folder.write(_NAMES_FILE, "".join(f"{name}\n" for name in names).encode())
    info = {"name": "boxwright", "version": "1.0.0", "fileFormat": "tfrecord", "splits": splits}
    for name, document in {"dataset_info.json": info, "features.json": _features(names, optional_fields)}.items():
        folder.write(name, msgspec.json.format(msgspec.json.encode(document)) + b"\n")
    return notes


def _split(name: str, shards: Sequence[WrittenShard]) -> Node | None:
    """TFDS numbers the files from 0, all with one width. It never opens one of length 0, so gaps are given as those."""
    lengths = {written.shard.index: written.shard.records for written in shards}
    numbering = "{SHARD_X_OF_Y}" if shards[0].shard.count else "{SHARD_INDEX}"
    if max(lengths) >= 99_999:  # From 100,000 files on, it expects six digits.
        return None
    return {
        "name": name,
        "shardLengths": [str(lengths.get(number, 0)) for number in range(max(lengths) + 1)],
        "numBytes": str(sum(file.bytes for written in shards for file in written.files if file.records)),
        "filepathTemplate": "{SPLIT}-" + numbering + ".{FILEFORMAT}",
    }


def _class_names(labels: Mapping[str, int]) -> list[str]:
    """Returns a name for each id from 0, or none if TFDS's file of distinct, trimmed lines cannot hold them."""
    by_id = {number: name for name, number in labels.items()}
    if not 0 < (highest := max(by_id, default=0)) < _MOST_NAMES:
        return []
    names = [by_id.get(number, f"(unused {number})") for number in range(highest + 1)]
    are_lines = all(name.strip().splitlines() == [name] for name in names)
    return names if are_lines and len(set(names)) == len(names) else []


def _features(names: Sequence[str], optional_fields: Collection[str]) -> Node:
    features = {ENCODED_KEY: _image(3)}
    for field in stored(RECORD_FIELDS, optional_fields):
        features[str(field.key)] = _value(field._replace(dtype="string") if field.name == "source_id" else field)
    features |= {field.key: _sequence(_value(field)) for field in stored(BOX_FIELDS, optional_fields) if field.key}
    if names:
        label = _node("class_label_feature.ClassLabel", classLabel={"numClasses": str(len(names))})
        features[str(LABEL.key)] = _sequence(label)
    if "segmentation" in optional_fields:
        features[MASK_KEY] = _sequence(_image(1))
    return _node("features_dict.FeaturesDict", featuresDict={"features": features})


def _value(field: Field) -> Node:
    if field.dtype == "string":
        return _node("text_feature.Text", text={})
    return _node("tensor_feature.Tensor", tensor={"dtype": field.dtype, "encoding": "none", "shape": {}})


def _image(channels: int) -> Node:
    return _node("image_feature.Image", image={"dtype": "uint8", "shape": {"dimensions": ["-1", "-1", str(channels)]}})


def _sequence(feature: Node) -> Node:
    return _node("sequence_feature.Sequence", sequence={"feature": feature, "length": "-1"})


def _node(python_class: str, **body: Node) -> Node:
    return {"pythonClassName": f"tensorflow_datasets.core.features.{python_class}", **body}
