"""Masks as run lengths and as bitmaps. The library that does the work fills polygons exactly as pycocotools does."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from hotcoco import mask as rle
from msgspec.structs import replace
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from boxwright.imaging.render import upright
from boxwright.schemas import geometry
from boxwright.schemas.geometry import Transform
from boxwright.schemas.shapes import Mask, Runs

Bitmap = NDArray[np.uint8]  # Height x width, of 0 and 1.
Window = tuple[int, int, int, int]  # Left, top, right and bottom, in whole pixels.

_DECIMALS = 3  # Of a pixel, in a polygon that was moved.


def mask_from_bitmap(bitmap: ArrayLike, origin: tuple[int, int] | None = None) -> Mask:
    """Takes height x width values, of which 0 is the background. `origin` places a bitmap smaller than its picture."""
    return Mask(runs=(replace(_runs(rle.encode(np.asfortranarray(np.asarray(bitmap) != 0))), origin=origin),))


def mask_to_bitmap(mask: Mask, width: int, height: int) -> Bitmap:
    """Returns height x width values of 0 and 1. Give a record's mask, and the record's size."""
    return _decoded(filled(mask, width, height))


def mask_stack(masks: Sequence[Mask], width: int, height: int) -> Bitmap:
    """Returns N x height x width values of 0 and 1."""
    stack = np.zeros((len(masks), height, width), np.uint8)
    for bitmap, mask in zip(stack, masks, strict=True):
        (left, top, right, bottom), pixels = cropped_bitmap(mask, width, height)
        bitmap[top:bottom, left:right] = pixels
    return stack


def cropped_bitmap(mask: Mask, width: int, height: int) -> tuple[Window, Bitmap]:
    """Returns the mask's window, and the pixels in it. Turning only those from columns into rows saves much time."""
    runs = filled(mask, width, height)
    left, top, right, bottom = found = window(runs)
    return found, _decoded(runs)[top:bottom, left:right]


def filled(mask: Mask, width: int, height: int) -> Runs:
    """Returns the union of the mask's parts in a picture of this size. Their run lengths must be sound."""
    parts = [rle.fr_poly(points, height, width) for points in mask.polygons]
    if len(parts) == 1 and not mask.runs:  # The usual mask, for which a merge would add a tenth to the time.
        return _runs(parts[0])
    return _runs(rle.merge(parts + [_in_picture(runs, width, height) for runs in mask.runs]))


def pixel_count(runs: Runs) -> int:
    return int(rle.area(_coco(runs)))


def window(runs: Runs) -> Window:
    """Returns the smallest window that holds every marked pixel, or four zeros if there is none."""
    left, top, width, height = map(int, rle.to_bbox(_coco(runs)).tolist())
    return left, top, left + width, top + height


def transformed(mask: Mask, transform: Transform) -> Mask:
    """Does to a mask with some pixels what `render.transformed` does to its picture. Polygons stay polygons.

    Shrinking never leaves a mask empty, since the object is still there: at the least, one pixel stays.
    """
    if not mask.runs:
        if transform.changes_nothing:
            return mask
        size = transform.size
        polygons = (geometry.scaled(transform.points(points), *size) for points in mask.polygons)
        moved = Mask.from_polygons([round(value, _DECIMALS) for value in points] for points in polygons)
        if pixel_count(filled(moved, *size)):
            return moved
    runs = filled(mask, transform.width, transform.height)
    return Mask(runs=(runs,)) if transform.changes_nothing else mask_from_bitmap(_resampled(runs, transform))


def _resampled(runs: Runs, transform: Transform) -> NDArray[np.bool_]:
    """Marks the pixels of the result that are at least half covered, or else the one that is covered most."""
    picture = upright(Image.fromarray(_decoded(runs)), transform.orientation)
    picture = picture.crop(transform.crop) if transform.crop else picture
    marked = np.zeros(transform.size[::-1], np.bool_)
    if box := picture.getbbox():
        rows, top = _summed_rows(np.asarray(picture.crop(box)), box[1], picture.height, transform.size[1])
        columns, left = _summed_rows(rows.T, box[0], picture.width, transform.size[0])
        is_covered = 2 * columns >= picture.width * picture.height
        is_covered.flat[columns.argmax()] = True
        marked[top : top + columns.shape[1], left : left + len(columns)] = is_covered.T
    return marked


def _summed_rows(rows: NDArray[Any], start: int, before: int, after: int) -> tuple[NDArray[np.int64], int]:
    """Resizes from `before` rows to `after`, where `rows` begin at `start` and all others are empty.

    Returns the new rows that they touch, each as `before` times its mean, and where those begin. The sums are exact,
    unlike those of Pillow's box filter, which counts a pixel as wholly in or out and so fattens thin masks.
    """
    first, end = start * after // before, -(-(start + len(rows)) * after // before)
    borders = (np.arange(first, end + 1) * before - start * after).clip(0, len(rows) * after)
    cut = np.minimum(borders // after, len(rows) - 1)  # The old row that each border goes through.
    below = (cut + 1) * after - borders
    above = rows.cumsum(axis=0, dtype=np.int64)[cut] * after - below[:, None] * rows[cut]
    return np.diff(above, axis=0), first


def _in_picture(runs: Runs, width: int, height: int) -> dict[str, Any]:
    if runs.origin is None:
        return _coco(runs)
    # Transposed, because COCO's order is by column. Pillow cuts off what lies outside.
    canvas = Image.new("L", (height, width))
    canvas.paste(Image.fromarray(_decoded(runs).T), runs.origin[::-1])
    return rle.encode(np.asarray(canvas).T)  # type: ignore[no-any-return]


def _decoded(runs: Runs) -> Bitmap:
    return rle.decode(_coco(runs))


def _coco(runs: Runs) -> dict[str, Any]:
    counts = runs.counts
    return {"size": [runs.height, runs.width], "counts": counts if isinstance(counts, str) else list(counts)}


def _runs(coco: dict[str, Any]) -> Runs:
    height, width = coco["size"]
    return Runs(coco["counts"].decode(), width, height)
