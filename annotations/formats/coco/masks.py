"""Reads an annotation's `segmentation`: polygons, or run lengths as a list or as compressed text."""

from typing import Any

import msgspec
from msgspec import Raw

from boxwright.annotations.boxes import BoxReader, Place, faulty
from boxwright.annotations.formats.coco.values import decoded, numbers_in
from boxwright.annotations.json_stream import with_plain_keys
from boxwright.annotations.text import UnreadableError
from boxwright.annotations.values import integer_of
from boxwright.schemas.findings import Code
from boxwright.schemas.objects import Box
from boxwright.schemas.shapes import Mask, Runs
from boxwright.schemas.text import quoted

_POLYGONS = msgspec.json.Decoder(list[list[float]])


def mask_of(segmentation: object, decimal: str | None) -> Mask | None:
    """Returns None if there is no mask. Raises UnreadableError for what a `Mask` cannot hold."""
    if type(segmentation) is Raw and segmentation:
        try:
            mask = Mask.from_polygons(filter(None, _POLYGONS.decode(segmentation)))
        except msgspec.DecodeError:
            pass
        else:
            return mask if mask.packed else None
    if not (value := decoded(segmentation)):
        return None
    if not isinstance(value, list | dict):
        raise UnreadableError(f"The segmentation {quoted(value)} is neither a list of polygons nor run lengths.")
    has_parts = isinstance(value, list) and all(isinstance(part, list | dict) for part in value)
    parts: list[Any] = list(filter(None, value)) if has_parts else [value]
    polygons = [numbers_in(part, "segmentation", decimal) for part in parts if isinstance(part, list)]
    runs = tuple(_runs(with_plain_keys(part)) for part in parts if isinstance(part, dict))
    return Mask.from_polygons(polygons) | Mask(runs=runs) if parts else None


def box_around_runs(runs: Runs, label: str, at: Place, *, normalized: bool) -> Box:
    """Returns the bounds of the marked pixels. Only run lengths that fill their picture exactly are decoded."""
    from boxwright.imaging import mask_checks, masks

    try:
        lengths = mask_checks.checked_lengths(runs)
    except ValueError as error:
        return faulty(label, at, Code.MASK_UNREADABLE, f"The annotation has {error}.")
    if not lengths[1::2].any():
        return faulty(label, at, Code.MASK_EMPTY, "The annotation has no bbox, and its mask covers no pixel.")
    left, top, right, bottom = masks.window(runs)
    across, down = (runs.width, runs.height) if normalized else (1, 1)
    return BoxReader().read("xyxy", label, (left / across, top / down, right / across, bottom / down), at)


def _runs(written: dict[str, Any]) -> Runs:
    size, counts = written.get("size"), written.get("counts")
    height, width = map(integer_of, size) if isinstance(size, list) and len(size) == 2 else (None, None)
    if height is None or width is None:
        raise UnreadableError(f"The mask's size is {quoted(size)}, not a height and a width in whole pixels.")
    if isinstance(counts, str) and counts.isascii():
        return Runs(counts, width, height)
    if isinstance(counts, list):
        lengths = tuple(length for length in map(integer_of, counts) if length is not None)
        if len(lengths) == len(counts):
            return Runs(lengths, width, height)
    raise UnreadableError(f"The mask's counts are {quoted(counts)}, not whole numbers or COCO's compressed text.")
