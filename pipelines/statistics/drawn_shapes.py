"""Makes the boxes that the report draws, and bounds the size of their shapes."""

import math
from collections.abc import Iterable

import numpy as np
from msgspec.msgpack import encode
from msgspec.structs import replace

from boxwright.imaging.coarse_masks import sampled
from boxwright.imaging.masks import mask_from_bitmap
from boxwright.schemas import geometry
from boxwright.schemas.objects import CheckedBox, Rendition
from boxwright.schemas.shapes import Mask
from boxwright.schemas.summary import DrawnBox, DrawnMask, DrawnShapes

SHAPE_BYTES = 32_000  # For all the boxes of one picture.
MASK_SIDE = 320  # Run lengths are drawn with no more cells than this along the picture's longer side.
_POINT_BYTES = 16
_FEWEST_POINTS = 8


def has_shapes(box: CheckedBox) -> bool:
    return bool(box.mask or box.keypoints or box.corners or box.attributes is not None)


def drawn_boxes(boxes: Iterable[CheckedBox], rendition: Rendition) -> tuple[DrawnBox, ...]:
    size = rendition.width, rendition.height

    def drawn(box: CheckedBox) -> DrawnBox:
        shapes = DrawnShapes(DrawnMask(box.mask, size, size) if box.mask else None, box.keypoints, box.corners)
        return DrawnBox(box.label, box.xmin, box.ymin, box.xmax, box.ymax, shapes if has_shapes(box) else None)

    return bounded(map(drawn, boxes))


def bounded(boxes: Iterable[DrawnBox]) -> tuple[DrawnBox, ...]:
    """Fits one picture's shapes into SHAPE_BYTES. Large masks become coarser, and then the last boxes lose theirs."""
    kept, room = list(boxes), SHAPE_BYTES
    for index, box in enumerate(kept):
        if not (shapes := box.shapes):
            continue
        if keypoints := shapes.keypoints:  # The names are never drawn.
            skeleton = keypoints.skeleton and replace(keypoints.skeleton, names=(), flip=())
            shapes = replace(shapes, keypoints=replace(keypoints, skeleton=skeleton))
        size, share = len(encode(shapes)), room // (len(kept) - index)
        if size > share and shapes.mask and room:
            coarser = replace(shapes, mask=_coarser(shapes.mask, share - size + len(encode(shapes.mask.mask))))
            shapes = coarser if len(encode(coarser)) < size else shapes
            size = len(encode(shapes))
        kept[index] = replace(box, shapes=shapes if size <= room else None)
        room -= size if size <= room else 0
    return tuple(kept)


def _coarser(drawn: DrawnMask, most_bytes: int) -> DrawnMask:
    """Returns the mask with fewer points in its polygons, and with its run lengths on the grid that is drawn."""
    mask, grid = drawn.mask, geometry.fitted(*drawn.runs_size, MASK_SIDE)
    share = max(1, most_bytes) / max(1, sum(map(len, mask.packed)))
    packed = []
    for polygon in mask.packed:
        points = np.frombuffer(polygon, f"V{_POINT_BYTES}", len(polygon) // _POINT_BYTES)
        count = min(len(points), max(_FEWEST_POINTS, math.floor(len(points) * share)))
        packed.append(points[np.linspace(0, len(points), count, endpoint=False, dtype=np.intp)].tobytes())
    runs = mask.runs and mask_from_bitmap(sampled(mask.runs, drawn.runs_size, grid)).runs
    return replace(drawn, mask=Mask(tuple(packed), runs), runs_size=grid)
