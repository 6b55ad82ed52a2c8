"""Reads records of every format as named lists of values."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

from boxwright import storage
from boxwright.builder.cli.shard_paths import Selection
from boxwright.dataset.shards import Shards
from boxwright.records.containers.feature import Feature, Kind, RecordError
from boxwright.records.containers.files import RecordFile
from boxwright.records.containers.framing import damaged
from boxwright.records.containers.json_lines import decode_value, note_kinds, parse_row
from boxwright.records.containers.messages import decode_example, decode_feature_lists, decode_ofrecord
from boxwright.records.feature_keys import to_features
from boxwright.records.label_map import LABEL_MAP_NAME, parse_label_map
from boxwright.records.locate import read_alone
from boxwright.schemas.errors import StorageError


class Values(NamedTuple):
    kind: str  # A feature's kind, or a word for what is no feature.
    values: list[Any]


class Row(NamedTuple):
    features: dict[str, Values]
    class_names: Mapping[int, str] = {}  # For records that have only the ids.


def read_rows(selection: Selection) -> Iterator[Row]:
    if selection.special_format:
        yield from _rows_of_special_format(selection, selection.special_format)
        return
    for file in selection.record_files():
        class_names = _class_names_beside(file.path)
        for offset, payload in file.payloads():
            try:
                yield Row(_decode(file, payload), class_names)
            except RecordError as error:
                raise damaged(file.path, offset, error) from None


def _rows_of_special_format(selection: Selection, name: str) -> Iterator[Row]:
    """With the keys that a TFRecord of the same image has."""
    if manifest := selection.manifest:
        shards = Shards(selection.folder, manifest, name)
        records = chain.from_iterable(map(shards.scan, selection.entries))
    else:
        records = chain.from_iterable(read_alone(path) or () for path in selection.paths)
    for record in records:
        features = to_features(record, manifest.labels if manifest else defaultdict(int))
        if not manifest:
            del features["image/object/class/label"]  # Only the manifest has the ids.
        yield Row({key: _values(feature) for key, feature in features.items()})


def _decode(file: RecordFile, payload: bytes) -> dict[str, Values]:
    if file.container == "jsonl":
        return {key: _from_json(key, value) for key, value in parse_row(payload).items()}
    if file.container == "ofrecord":
        return {key: _values(feature) for key, feature in decode_ofrecord(payload).items()}
    try:
        lists = decode_feature_lists(payload)
    except RecordError:  # Its checksum is right, so it is not damaged: TFRecord frames any bytes.
        return {"(not a tf.Example)": Values("bytes", [payload])}
    features = {key: _values(feature) for key, feature in decode_example(payload).items()}
    for key, steps in lists.items():
        kind = f"{steps[0][0] or 'untyped'} lists" if steps else "lists"
        features[f"{key} (lists)" if key in features else key] = Values(kind, [values for _, values in steps])
    return features


def _from_json(key: str, value: Any) -> Values:
    kinds: dict[str, Kind] = {}
    try:
        note_kinds(kinds, {key: value})
        # As written, not rounded to float32 as `convert` would.
        return _values(decode_value(key, value, "double" if kinds.get(key) == "float" else kinds.get(key)))
    except RecordError:  # It cannot be converted, but it can be shown.
        return Values("json", value if isinstance(value, list) else [value])


def _values(feature: Feature) -> Values:
    kind, values = feature
    return Values(kind or "untyped", [int(value) if isinstance(value, bool) else value for value in values])


def _class_names_beside(path: str) -> dict[int, str]:
    with suppress(StorageError, ValueError):
        labels = parse_label_map(storage.read(storage.join(storage.parent(path), LABEL_MAP_NAME)).decode())
        return {number: name for name, number in labels.items()}
    return {}
