"""Finds the masks, keypoints and corners in a record. Others' may be damaged, or may not pair up with the boxes."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
from PIL import Image

from boxwright.builder.cli.show.detection import NUMBER_KINDS
from boxwright.builder.cli.show.reading import AnyRecord
from boxwright.imaging import pictures
from boxwright.imaging.drawing import Keypoint, ObjectShapes, Point
from boxwright.records.feature_keys import MASK_KEY
from boxwright.schemas.limits import MAX_PIXELS
from boxwright.schemas.text import counted

_KEYPOINT, _CORNERS = "image/object/keypoint", "image/object/corners"


class ShapeReader:
    """Reads the shapes of one record, for a picture of this size. `warn` is told what cannot be drawn as stored."""

    def __init__(
        self, record: AnyRecord, classes: Sequence[str], size: tuple[int, int], warn: Callable[[str], object]
    ) -> None:
        self._record, self._classes, self._size, self._warn = record, classes, size, warn

    def __iter__(self) -> Iterator[ObjectShapes]:
        """Decodes one mask at a time. A shape that has no box of its own has no class."""
        for label, mask, keypoints, corners in zip_longest(
            self._classes, self._masks(), self._keypoints(), self._corners()
        ):
            edges = self._record.keypoint_edges.get(label, ())
            yield ObjectShapes(label or "", mask, keypoints or (), edges, corners or ())

    def _masks(self) -> Iterator[Image.Image | None]:
        kind, values = self._record.features.get(MASK_KEY, (None, ()))
        width, height = self._size
        if kind == "bytes":
            count, masks = len(values), map(self._decoded, values, range(1, len(values) + 1))
        elif len(numbers := self._numbers(MASK_KEY)) % (width * height):
            self._warn(f"its masks have {counted(len(numbers), 'number')}, and one takes {width} x {height}")
            return
        else:  # The Object Detection API's other form has a number for each pixel.
            stack = np.reshape(numbers, (-1, height, width)) > 0
            count, masks = len(stack), map(Image.fromarray, stack)
        if count not in (0, len(self._classes)):
            self._warn(f"it has {counted(count, 'mask')} for {counted(len(self._classes), 'box')}")
        yield from masks

    def _decoded(self, data: bytes, number: int) -> Image.Image | None:
        """Returns the pixels that are not 0, at the picture's size."""
        if not data:  # Some tools store nothing for an object without a mask.
            return None
        try:
            with pictures.open_picture(data) as stored:
                if stored.width * stored.height > MAX_PIXELS:
                    self._warn(f"mask {number} has {stored.width} x {stored.height} pixels, which is too many")
                    return None
                values = np.asarray(stored.convert("RGB") if len(stored.getbands()) > 1 else stored)
        except (OSError, SyntaxError, ValueError):
            self._warn(f"mask {number} cannot be decoded")
            return None
        mask = Image.fromarray(values.any(axis=2) if values.ndim == 3 else values != 0)
        if mask.size != self._size:
            sizes = "from {} x {} to the picture's {} x {}".format(*mask.size, *self._size)
            self._warn(f"mask {number} was stretched {sizes}")
        return mask.resize(self._size, Image.Resampling.NEAREST)

    def _keypoints(self) -> list[list[Keypoint]]:
        points, count = self._points(_KEYPOINT), len(self._classes)
        visibilities = self._numbers(f"{_KEYPOINT}/visibility") or [2] * len(points)
        if not points:
            return []
        if len(visibilities) != len(points):
            self._warn(f"it has {counted(len(points), 'keypoint')}, and a visibility for {len(visibilities):,}")
            return []
        # The Object Detection API also marks an unlabelled keypoint with NaN.
        keypoints = [(x, y, v if math.isfinite(x + y) else 0) for (x, y), v in zip(points, visibilities, strict=True)]
        if not count or len(points) % count:
            self._warn(f"it has {counted(len(points), 'keypoint')} for {counted(count, 'box')}")
            return [*([] for _ in self._classes), keypoints]
        return _in_groups(keypoints, len(points) // count)

    def _corners(self) -> list[list[Point]]:
        points = self._points(_CORNERS)
        if len(points) in (0, 4 * len(self._classes)):
            return _in_groups(points, 4)
        self._warn(f"it has {counted(len(points), 'corner')} for {counted(len(self._classes), 'box')}")
        return []

    def _points(self, key: str) -> list[Point]:
        xs, ys = self._numbers(f"{key}/x"), self._numbers(f"{key}/y")
        if len(xs) != len(ys):
            self._warn(f"{key}/x has {counted(len(xs), 'value')}, and {key}/y has {len(ys):,}")
            return []
        return [(x * self._size[0], y * self._size[1]) for x, y in zip(xs, ys, strict=True)]

    def _numbers(self, key: str) -> Sequence[float]:
        kind, values = self._record.features.get(key, (None, ()))
        if values and kind not in NUMBER_KINDS:
            self._warn(f"{key} holds {kind}, not numbers")
            return ()
        return values


def _in_groups(values: list[Any], size: int) -> list[list[Any]]:
    return [values[start : start + size] for start in range(0, len(values), size)]
