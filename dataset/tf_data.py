"""A built dataset for TensorFlow, which is imported only when one of these functions is called."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import msgspec

from boxwright import storage
from boxwright.dataset import reader
from boxwright.dataset.item import Item
from boxwright.dataset.reader import Dataset
from boxwright.imaging.mask_png import encode_mask
from boxwright.records.feature_keys import ENCODED_KEY, MASK_KEY
from boxwright.records.fields import (
    BOX_FIELDS,
    CORNERS,
    DETAILS,
    LABEL,
    RECORD_FIELDS,
    SHAPES,
    TILE_FIELDS,
    Field,
    stored,
)
from boxwright.schemas.errors import ConfigError
from boxwright.schemas.shapes import DatasetShapes, ShapeKind
from boxwright.schemas.text import quoted, suggestion
from boxwright.storage.local import as_native


def tf_dataset(
    folder: str | os.PathLike[str], split: str | Iterable[str] | None = None, format: str | None = None
) -> Any:
    """Returns a tf.data.Dataset of the items that `open` gives, in the same order, each as a dict of tensors."""
    tf = _tensorflow()
    dataset = reader.open(folder, split, format)
    # TensorFlow has no client for S3, and its client for GCS would not share our credentials.
    native = dataset.format == "tfrecord" and storage.local_path(dataset._shards.folder) and len(dataset)
    elements = _parsed_by_tensorflow(tf, dataset) if native else _read_by_us(tf, dataset)
    ids = tf.constant(sorted(dataset.labels.values()), tf.int64)

    def finish(element: dict[str, Any]) -> dict[str, Any]:
        encoded = element.pop("encoded")
        # By default TensorFlow trades accuracy for speed, and its pixels differ from every other decoder's.
        image = tf.cond(
            tf.io.is_jpeg(encoded),
            lambda: tf.io.decode_jpeg(encoded, channels=3, dct_method="INTEGER_ACCURATE"),
            lambda: tf.io.decode_png(encoded, channels=3),
        )
        if "masks" in element:
            element["masks"] = _decoded_masks(tf, element["masks"], tf.shape(image)[:2])
        class_index = tf.ensure_shape(tf.searchsorted(ids, element["labels"], out_type=tf.int64), [None])
        return element | {"image": image, "class_index": class_index}

    elements = elements.apply(tf.data.experimental.assert_cardinality(len(dataset)))
    return elements.map(finish, num_parallel_calls=tf.data.AUTOTUNE, deterministic=True)


def lance_signature(columns: Iterable[str] | None = None) -> dict[str, Any]:
    """Returns the `output_signature` for `lance_tensorflow.from_lance`, whose own guess cannot batch boxes.

    By default it has the columns that every dataset has.
    """

    tf = _tensorflow()
    fields = stored(RECORD_FIELDS, ()) if columns is None else RECORD_FIELDS
    scalars = {"image": "string", "split": "string", **{field.name: field.dtype for field in fields}}
    specs = {name: tf.TensorSpec([None], kind) for name, kind in scalars.items()}
    for field in stored(BOX_FIELDS, ()) if columns is None else BOX_FIELDS:
        specs[field.name] = tf.RaggedTensorSpec([None, None], field.dtype, ragged_rank=1)
    try:
        return specs if columns is None else {name: specs[name] for name in columns}
    except KeyError as error:
        (name,) = error.args
        raise ConfigError(f"The Lance dataset has no column {quoted(name)}. {suggestion(name, specs)}") from None


def _box_tensors(dataset: Dataset) -> dict[str, Field]:
    """Returns the fields that an element has beside the corners, by their keys there."""
    details = stored(DETAILS, dataset._shards.format.optional_fields)
    return {"labels": LABEL} | {field.name: field for field in details if field.in_tensors}


def _tile_tensors(dataset: Dataset) -> dict[str, list[str]]:
    """Returns the keys of the two features in each tensor that says where a tile lies, if the records are tiles."""
    keys = [str(field.key) for field in stored(TILE_FIELDS, dataset._shards.format.optional_fields)]
    return {"tile": keys[:2], "tile_size": keys[2:]} if keys else {}


def _shape_specs(tf: Any, shapes: DatasetShapes) -> dict[str, Any]:
    """Returns the signature of the shapes that the dataset includes. Until they are decoded, masks are PNG files."""
    specs = {
        "masks": ("masks", tf.TensorSpec([None], tf.string)),
        "keypoints": ("keypoints", tf.TensorSpec([None, shapes.keypoint_count, 3], tf.float32)),
        "rotation": ("corners", tf.TensorSpec([None, 4, 2], tf.float32)),
        "attributes": ("attributes", tf.TensorSpec([None], tf.string)),
    }
    return dict(specs[kind] for kind in shapes.include)


def _decoded_masks(tf: Any, files: Any, size: Any) -> Any:
    def decoded() -> Any:
        return tf.map_fn(lambda file: tf.io.decode_png(file, channels=1), files, fn_output_signature=tf.uint8)

    masks = tf.cond(tf.size(files) > 0, decoded, lambda: tf.zeros([0] * 4, tf.uint8))  # `map_fn` cannot stack nothing.
    return tf.reshape(masks, [tf.size(files), size[0], size[1]])


def _parsed_shapes(tf: Any, parsed: dict[str | None, Any], shapes: DatasetShapes) -> dict[str, Any]:
    count = tf.size(parsed[LABEL.key])
    size = tf.cast([parsed["image/width"], parsed["image/height"], 1], tf.float32)

    def points(kind: ShapeKind, each: int) -> Any:
        axes = [tf.cast(parsed[field.key], tf.float32) for field in SHAPES if field.shape == kind]
        return tf.reshape(tf.stack(axes, axis=1), [count, each, len(axes)]) * size[: len(axes)]

    tensors = {
        "masks": lambda: parsed[MASK_KEY],
        "keypoints": lambda: points("keypoints", shapes.keypoint_count),
        "corners": lambda: points("rotation", 4),
        "attributes": lambda: parsed["image/object/attributes"],
    }
    return {name: tensors[name]() for name in _shape_specs(tf, shapes)}


def _parsed_by_tensorflow(tf: Any, dataset: Dataset) -> Any:
    shards = dataset._shards
    compression = "" if dataset.seekable else shards.format.compression.upper()
    tensors = _box_tensors(dataset)
    features = {key: tf.io.FixedLenFeature([], tf.string) for key in (ENCODED_KEY, "image/filename", "image/source_id")}
    pairs = _tile_tensors(dataset)
    for key in chain(("image/width", "image/height"), *pairs.values()):
        features[key] = tf.io.FixedLenFeature([], tf.int64)
    for field in (*CORNERS, *tensors.values(), *stored(SHAPES, shards.format.optional_fields)):
        features[field.key or MASK_KEY] = tf.io.RaggedFeature("int64" if field.dtype == "bool" else field.dtype)

    def of_this_build(position: Any, example: Any) -> Any:
        """Checks for a rebuild at each shard's first record, as TensorFlow opens a shard only when it gets there."""

        def check() -> Any:
            with tf.control_dependencies([tf.py_function(lambda: shards.require_same_build(), [], [])]):
                return tf.identity(example)

        return tf.cond(position == 0, check, lambda: example)

    def parse(example: Any) -> dict[str, Any]:
        parsed = tf.io.parse_single_example(example, features)
        fractions = tf.stack([parsed[corner.key] for corner in CORNERS], axis=1)
        return {name: tf.cast(parsed[field.key], field.dtype) for name, field in tensors.items()} | {
            "boxes": fractions * tf.cast([parsed["image/width"], parsed["image/height"]] * 2, tf.float32),
            "encoded": parsed[ENCODED_KEY],
            "filename": parsed["image/filename"],
            "source_id": tf.strings.to_number(parsed["image/source_id"], tf.int64),
            **{name: tf.stack([parsed[key] for key in keys]) for name, keys in pairs.items()},
            **_parsed_shapes(tf, parsed, shards.format.shapes),
        }

    paths = [os.fsencode(as_native(storage.join(shards.folder, entry.path))) for entry in dataset._entries]
    return (
        tf.data.Dataset.from_tensor_slices(paths)
        .flat_map(lambda path: tf.data.TFRecordDataset(path, compression).enumerate().map(of_this_build))
        .map(parse)
    )


def _read_by_us(tf: Any, dataset: Dataset) -> Any:
    signature = {
        "encoded": tf.TensorSpec([], tf.string),
        "filename": tf.TensorSpec([], tf.string),
        "source_id": tf.TensorSpec([], tf.int64),
        "boxes": tf.TensorSpec([None, 4], tf.float32),
        **{name: tf.TensorSpec([None], field.dtype) for name, field in _box_tensors(dataset).items()},
        **{name: tf.TensorSpec([2], tf.int64) for name in _tile_tensors(dataset)},
        **_shape_specs(tf, dataset._shards.format.shapes),
    }

    def value(item: Item, name: str) -> Any:
        if name == "masks":
            return [encode_mask(mask, item.width, item.height) for mask in item._encoded_masks or ()]
        return list(map(msgspec.json.encode, item.attributes or ())) if name == "attributes" else getattr(item, name)

    def elements() -> Iterator[dict[str, Any]]:
        for item in dataset:
            yield {name: value(item, name) for name in signature}

    return tf.data.Dataset.from_generator(elements, output_signature=signature)


def _tensorflow() -> Any:
    try:
        import tensorflow
    except ImportError as error:
        raise ConfigError(f"This needs TensorFlow ({error}). Run: pip install tensorflow") from error
    return tensorflow
