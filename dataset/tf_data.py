"""A built dataset for TensorFlow, which is imported only when one of these functions is called."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

from boxwright import storage
from boxwright.dataset import reader
from boxwright.dataset.reader import Dataset
from boxwright.records.feature_keys import ENCODED_KEY
from boxwright.records.fields import BOX_FIELDS, CORNERS, DETAILS, IMAGE_FIELDS, LABEL, Field, stored
from boxwright.schemas.errors import ConfigError
from boxwright.schemas.text import quoted, suggestion
from boxwright.storage.local import as_native


def tf_dataset(folder: str | os.PathLike[str], split: str | None = None, format: str | None = None) -> Any:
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
        class_index = tf.ensure_shape(tf.searchsorted(ids, element["labels"], out_type=tf.int64), [None])
        return element | {"image": image, "class_index": class_index}

    elements = elements.apply(tf.data.experimental.assert_cardinality(len(dataset)))
    return elements.map(finish, num_parallel_calls=tf.data.AUTOTUNE, deterministic=True)


def lance_signature(columns: Iterable[str] | None = None) -> dict[str, Any]:
    """Returns the `output_signature` for `lance_tensorflow.from_lance`, whose own guess cannot batch boxes.

    By default it has the columns that every dataset has.
    """

    tf = _tensorflow()
    scalars = {"image": "string", "split": "string", **{field.name: field.dtype for field in IMAGE_FIELDS}}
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


def _parsed_by_tensorflow(tf: Any, dataset: Dataset) -> Any:
    shards = dataset._shards
    compression = "" if dataset.seekable else shards.format.compression.upper()
    tensors = _box_tensors(dataset)
    features = {key: tf.io.FixedLenFeature([], tf.string) for key in (ENCODED_KEY, "image/filename", "image/source_id")}
    features |= {key: tf.io.FixedLenFeature([], tf.int64) for key in ("image/width", "image/height")}
    for field in (*CORNERS, *tensors.values()):
        features[str(field.key)] = tf.io.RaggedFeature("int64" if field.dtype == "bool" else field.dtype)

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
    }

    def elements() -> Iterator[dict[str, Any]]:
        for item in dataset:
            yield {name: getattr(item, name) for name in signature}

    return tf.data.Dataset.from_generator(elements, output_signature=signature)


def _tensorflow() -> Any:
    try:
        import tensorflow
    except ImportError as error:
        raise ConfigError(f"This needs TensorFlow ({error}). Run: pip install tensorflow") from error
    return tensorflow
