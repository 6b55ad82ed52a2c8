"""Turns the stored objects of a built dataset back into annotated ones."""

from collections.abc import Collection

from msgspec.structs import replace

from boxwright.dataset.sources.entries import with_corners
from boxwright.records.fields import DETAILS
from boxwright.schemas import geometry
from boxwright.schemas.objects import Box, CheckedBox
from boxwright.schemas.shapes import DatasetShapes, Keypoints, ShapeKind, Skeleton


def as_annotated(
    stored: CheckedBox, size: tuple[int, int], shapes: DatasetShapes, include: Collection[ShapeKind]
) -> Box:
    mask = stored.mask if "masks" in include else None
    # Polygons are stored in pixels, and a box has one unit for all of its parts.
    in_pixels = bool(mask and mask.packed)
    scale = size if in_pixels else (1, 1)
    xmin, ymin, xmax, ymax = geometry.scaled((stored.xmin, stored.ymin, stored.xmax, stored.ymax), *scale)
    box = replace(
        Box(stored.label, xmin, ymin, xmax, ymax, normalized=not in_pixels, mask=mask),
        keypoints=_keypoints(stored, scale, shapes) if "keypoints" in include else None,
        attributes=stored.attributes if "attributes" in include else None,
        **{field.name: getattr(stored, field.name) for field in DETAILS},
    )
    return with_corners(box, geometry.scaled(stored.corners, *scale), include) if stored.corners else box


def _keypoints(stored: CheckedBox, scale: tuple[int, int], shapes: DatasetShapes) -> Keypoints | None:
    """Returns the keypoints of the box's own class, without those that only make up the dataset's number."""
    if not (stored.keypoints and (names := shapes.keypoint_names.get(stored.label))):
        return None
    factors = (*scale, 1) * len(names)
    values = tuple(value * factor for value, factor in zip(stored.keypoints.values, factors, strict=False))
    edges, flip = shapes.keypoint_edges.get(stored.label, ()), shapes.keypoint_flips.get(stored.label, ())
    return Keypoints(values, Skeleton(names, edges, flip))
