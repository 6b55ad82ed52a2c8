"""Reads records of every format as named lists of values."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

from boxwright import storage
from boxwright.builder.cli.shard_paths import ShardPaths
from boxwright.dataset.shards import Shards
from boxwright.records.containers.feature import Kind, RecordError
from boxwright.records.containers.files import RecordFile
from boxwright.records.containers.framing import damaged
from boxwright.records.containers.json_lines import decode_value, infer_kinds, parse_line
from boxwright.records.containers.messages import decode_ofrecord, decode_sequence_example
from boxwright.records.feature_keys import to_features
from boxwright.records.label_map import LABEL_MAP_NAME, parse_label_map
from boxwright.records.locate import read_alone
from boxwright.schemas.errors import StorageError

# Like a `Feature`, but its kind may also be a word such as "json" or "float lists".
AnyFeature = tuple[str | None, Sequence[Any]]


class AnyRecord(NamedTuple):
    features: Mapping[str, AnyFeature]
    class_names: Mapping[int, str] = {}  # By id, for records that do not name their classes.
    keypoint_edges: Mapping[str, Sequence[tuple[int, int]]] = {}  # By class. Only a manifest has them.


def read_records(found: ShardPaths) -> Iterator[AnyRecord]:
    edges = found.manifest.shapes.keypoint_edges if found.manifest else {}
    if found.special_format:
        yield from (AnyRecord(features, {}, edges) for features in _read_special_format(found, found.special_format))
        return
    for file in found.record_files():
        class_names = _class_names_beside(file.path)
        for offset, payload in file.payloads():
            try:
                yield AnyRecord(_decode(file, payload), class_names, edges)
            except RecordError as error:
                raise damaged(file.path, offset, error) from None


def _read_special_format(found: ShardPaths, name: str) -> Iterator[Mapping[str, AnyFeature]]:
    """Yields features with the keys that a TFRecord of the same images would have."""
    if manifest := found.manifest:
        shards = Shards(found.folder, manifest, name)
        records = chain.from_iterable(map(shards.scan, found.entries))
    else:
        records = chain.from_iterable(read_alone(path) or () for path in found.paths)
    for record in records:
        features = to_features(record, manifest.labels if manifest else defaultdict(int))
        if not manifest:
            del features["image/object/class/label"]  # Only the manifest has the ids.
        yield features


def _decode(file: RecordFile, payload: bytes) -> Mapping[str, AnyFeature]:
    if file.container == "jsonl":
        return {key: _from_json(key, value) for key, value in parse_line(payload).items()}
    if file.container == "ofrecord":
        return decode_ofrecord(payload)
    try:
        context, lists = decode_sequence_example(payload)
    except RecordError:  # Its checksum is right, so it is not damaged: TFRecord frames any bytes.
        return {"(not a tf.Example)": ("bytes", [payload])}
    features: dict[str, AnyFeature] = {**context}
    for key, steps in lists.items():
        kind = f"{steps[0][0] or 'untyped'} lists" if steps else "lists"
        features[f"{key} (lists)" if key in features else key] = kind, [values for _, values in steps]
    return features


def _from_json(key: str, value: Any) -> AnyFeature:
    kinds: dict[str, Kind] = {}
    try:
        infer_kinds(kinds, {key: value})
        # Numbers are shown as written, though `convert` would round them to float32.
        return decode_value(key, value, "double" if kinds.get(key) == "float" else kinds.get(key))
    except RecordError:  # It cannot be converted, but it can be shown.
        return "json", value if isinstance(value, list) else [value]


def _class_names_beside(path: str) -> dict[int, str]:
    with suppress(StorageError, ValueError):
        labels = parse_label_map(storage.read(storage.join(storage.parent(path), LABEL_MAP_NAME)).decode())
        return {number: name for name, number in labels.items()}
    return {}
