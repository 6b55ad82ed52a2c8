"""The entries of a COCO file's lists."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from boxwright import storage
from boxwright.imaging.mask_checks import run_lengths
from boxwright.records.format import RecordFormat
from boxwright.records.rows import pixel_boxes
from boxwright.schemas.geometry import scaled
from boxwright.schemas.objects import CheckedBox, Record
from boxwright.schemas.shapes import DatasetShapes, Mask, Skeleton

Entry = dict[str, Any]

_DECIMALS = 3  # Of a pixel: enough to hide float32's error, so that a corner annotated as 20 is 20 again.


def categories(format: RecordFormat) -> list[Entry]:
    return [{"id": format.labels[name], "name": name} | _skeleton(name, format.shapes) for name in format.class_indices]


def image(record: Record, path: str) -> Entry:
    entry = {"id": record.source_id, "file_name": storage.name(path), "width": record.width, "height": record.height}
    entry |= {"source": record.source, "original": record.filename}
    return entry | {"tile": record.tile._asdict()} if record.tile else entry


def annotations(record: Record, format: RecordFormat) -> Iterator[Entry]:
    """Yields them without their ids, which run through the whole split."""
    for box, pixels in zip(record.boxes, pixel_boxes(record), strict=True):
        x, y, width, height = _rounded(pixels)
        yield {
            "image_id": record.source_id,
            "category_id": format.labels[box.label],
            "bbox": [x, y, width or pixels[2], height or pixels[3]],  # Rounding must not take a sliver's area.
            "area": round(float(box.area), _DECIMALS) or box.area,
            "iscrowd": int(box.crowd),
        } | _shapes(box, record, format.shapes)


def _skeleton(label: str, shapes: DatasetShapes) -> Entry:
    if not (names := shapes.keypoint_names.get(label)):
        return {}
    edges = [[one + 1, other + 1] for one, other in shapes.keypoint_edges.get(label, ())]
    entry: Entry = {"keypoints": names, "skeleton": edges}
    flip, mirrored = shapes.keypoint_flips.get(label), Skeleton(names).mirrored_names()
    # Names with no left and right say nothing, not even that each keypoint is its own partner.
    if flip and (mirrored == names or mirrored != Skeleton(names, flip=flip).mirrored_names()):
        entry["flip"] = flip
    return entry


def _shapes(box: CheckedBox, record: Record, shapes: DatasetShapes) -> Entry:
    # By this key pycocotools tells objects from captions. A box is no mask, so without masks it is empty.
    entry: Entry = {"segmentation": _segmentation(box.mask or Mask()) if "masks" in shapes.include else []}
    if "keypoints" in shapes.include:
        values = box.keypoints.values[: 3 * len(shapes.keypoint_names.get(box.label, ()))] if box.keypoints else ()
        entry["keypoints"] = [
            value
            for x, y, visibility in zip(values[::3], values[1::3], values[2::3], strict=True)
            for value in (*_rounded((x * record.width, y * record.height)), int(visibility))
        ]
        entry["num_keypoints"] = sum(map(bool, values[2::3]))
    if "rotation" in shapes.include:
        entry["corners"] = _rounded(scaled(box.corners or (), record.width, record.height))
    if "attributes" in shapes.include:
        entry["attributes"] = box.attributes or {}
    return entry


def _segmentation(mask: Mask) -> list[list[float]] | Mapping[str, Any]:
    """Gives run lengths as a list, because some trainers cannot read the text form."""
    found = mask.to_coco()
    return found if isinstance(found, list) else found | {"counts": run_lengths(mask.runs[0]).tolist()}


def _rounded(pixels: Sequence[float]) -> list[float]:
    return [round(float(value), _DECIMALS) for value in pixels]
