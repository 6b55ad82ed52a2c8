"""Says what decides a shard's bytes. The cache knows a shard by a digest of that."""

from collections.abc import Mapping, Sequence

from boxwright.pipelines.planning.plan import Plan, format_settings
from boxwright.pipelines.planning.sharding import Placed, content_of
from boxwright.records.format import Shard
from boxwright.records.label_map import class_indices
from boxwright.records.registry import FORMATS
from boxwright.schemas.config import Output
from boxwright.schemas.hashing import fingerprint


def cache_keys(rows: Sequence[Placed], shards: Mapping[str, Shard], plan: Plan, output: Output) -> dict[str, str]:
    """Returns a key for each format. `shards` says what each calls the shard."""
    contents = {
        with_path: fingerprint([(row.source_id, content_of(row.image, with_path=with_path)) for row in rows])
        for with_path in {FORMATS[name].refers_to_images for name in shards}
    }
    used_classes, keys = _used_classes(rows, plan), {}
    for name, shard in shards.items():
        format = FORMATS[name]
        only_used = format.depends_on_classes == "used" or (format.depends_on_classes == "listed" and output.stable)
        classes = used_classes if only_used else (plan.summary.labels, plan.summary.shapes)
        settings = plan.optional_fields, format_settings(name, output)
        keys[name] = fingerprint(contents[format.refers_to_images], shard, classes, settings)
    return keys


def listed_classes(format: str, plan: Plan) -> list[str]:
    """Returns the classes that a shard would list. They are not in its key, as a shorter list may do."""
    return list(class_indices(plan.summary.labels)) if FORMATS[format].depends_on_classes == "listed" else []


def _used_classes(rows: Sequence[Placed], plan: Plan) -> object:
    labels, shapes = plan.summary.labels, plan.summary.shapes
    indices, used = class_indices(labels), {box.label for row in rows for box in row.image.boxes}
    classes = {name: (labels[name], indices[name], shapes.keypoint_names.get(name)) for name in used}
    return classes, shapes.include, shapes.keypoint_count
