"""One image with its boxes, as a trainer wants it."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from boxwright.imaging.pixels import decode_rgb
from boxwright.records.format import RecordFormat
from boxwright.records.rows import FLAGS, to_row
from boxwright.schemas.objects import Record


@dataclass(eq=False)
class Item:
    """The arrays have a row for each box, in the order annotated. An item is the caller's to change."""

    filename: str
    source: str
    source_id: int
    split: str
    width: int
    height: int
    boxes: NDArray[np.float32]  # N x 4: xmin, ymin, xmax, ymax in pixels.
    labels: NDArray[np.int64]  # The label map's ids.
    class_index: NDArray[np.int64] = field(repr=False)  # From 0, with no gaps.
    area: NDArray[np.float32] = field(repr=False)
    crowd: NDArray[np.bool_] = field(repr=False)
    difficult: NDArray[np.bool_] = field(repr=False)
    group_of: NDArray[np.bool_] = field(repr=False)
    truncated: NDArray[np.bool_] = field(repr=False)
    occluded: NDArray[np.bool_] = field(repr=False)
    encoded: bytes = field(repr=False)  # A JPEG or PNG file.
    _image: NDArray[np.uint8] | None = field(default=None, init=False, repr=False)

    # Not a cached_property, which before Python 3.12 lets only one thread compute at a time.
    @property
    def image(self) -> NDArray[np.uint8]:
        """Height x width x 3, RGB. It is decoded when first asked for."""
        if self._image is None:
            self._image = decode_rgb(self.encoded, self.filename)
        return self._image

    @image.setter
    def image(self, pixels: NDArray[np.uint8]) -> None:
        self._image = pixels


def to_item(record: Record, split: str, format: RecordFormat) -> Item:
    row = to_row(record, format)
    fractions = np.array((row.xmin, row.ymin, row.xmax, row.ymax), np.float32).T
    return Item(
        row.filename,
        row.source,
        row.source_id,
        split,
        row.width,
        row.height,
        np.multiply(fractions, (row.width, row.height) * 2, dtype=np.float32, order="C"),
        np.array(row.label, np.int64),
        np.array(row.class_index, np.int64),
        np.array(row.area, np.float32),
        **{flag: np.array(getattr(row, flag), np.bool_) for flag in FLAGS},
        encoded=record.image,
    )
