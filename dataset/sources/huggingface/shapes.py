"""Reads an object's mask, keypoints, corners and attributes: as COCO has them, or as boxwright's own Parquet does."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from msgspec.structs import replace

from boxwright.annotations.boxes import with_fault
from boxwright.annotations.formats.coco.keypoints import KeypointReader
from boxwright.annotations.formats.coco.masks import mask_of
from boxwright.annotations.formats.coco.values import numbers_in
from boxwright.annotations.json_stream import decode_document
from boxwright.annotations.text import UnreadableError
from boxwright.dataset.sources.entries import with_attributes, with_corners
from boxwright.dataset.sources.pictures import with_png_mask
from boxwright.schemas.findings import Code
from boxwright.schemas.objects import Box
from boxwright.schemas.shapes import ShapeKind

_KEYS: dict[ShapeKind, tuple[str, ...]] = {
    "masks": ("mask",),
    "keypoints": ("keypoints", "keypoint_x"),
    "rotation": ("corners_x",),
    "attributes": ("attributes",),
}


def kinds_in(values: Mapping[str, Any]) -> Iterator[ShapeKind]:
    return (kind for kind, keys in _KEYS.items() if any(map(values.get, keys)))


def with_shapes(box: Box, values: Mapping[str, Any], size: tuple[float, float], include: Collection[ShapeKind]) -> Box:
    """`size` is the picture's, in the units of the box."""
    code = Code.BOX_UNREADABLE
    try:
        if corners := _points(values, ("corners_x", "corners_y"), size):
            box = with_corners(box, corners, include)
        if "attributes" in include:
            box = with_attributes(box, values.get("attributes"))
        code = Code.MASK_UNREADABLE
        if "masks" in include:
            box = _with_mask(box, values.get("mask"))
        code = Code.KEYPOINTS_UNREADABLE
        if "keypoints" in include:
            own = _points(values, ("keypoint_x", "keypoint_y", "keypoint_visibility"), (*size, 1))
            box = replace(box, keypoints=KeypointReader([], None).read(own or values.get("keypoints"), ""))
    except UnreadableError as error:
        return with_fault(box, code, error.problem, error.remedy)
    return box


def _with_mask(box: Box, written: object) -> Box:
    if isinstance(written, dict) and isinstance(data := written.get("bytes"), bytes):
        return with_png_mask(box, data)
    segmentation = decode_document(written) if isinstance(written, str) and written else written
    return replace(box, mask=mask_of(segmentation, None))


def _points(values: Mapping[str, Any], keys: Sequence[str], factors: Sequence[float]) -> list[float]:
    """Joins columns of fractions, one for each axis, into one list of points."""
    axes = [values.get(key) or [] for key in keys]
    if not all(isinstance(axis, list) and len(axis) == len(axes[0]) for axis in axes):
        raise UnreadableError(f"{' and '.join(keys)} are not lists of one length.")
    columns = zip(keys, axes, factors, strict=True)
    scaled = ([value * factor for value in numbers_in(axis, key, None)] for key, axis, factor in columns)
    return list(chain(*zip(*scaled, strict=True)))
