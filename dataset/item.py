"""One image with its boxes, as a trainer wants it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxwright.imaging.pixels import decode_rgb
from boxwright.records.fields import CORNERS, DETAILS, box_columns
from boxwright.records.format import RecordFormat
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
    _optional: dict[str, NDArray[Any]] = field(default_factory=dict, repr=False)  # The optional fields' arrays.
    _image: NDArray[np.uint8] | None = field(default=None, init=False, repr=False)

    def __getattr__(self, name: str) -> NDArray[Any]:
        arrays: dict[str, NDArray[Any]] = vars(self).get("_optional", {})  # It is absent while the item is unpickled.
        if name not in arrays:
            raise AttributeError(f"An Item has no attribute {name!r}.")
        return arrays[name]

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
    columns = box_columns(record.boxes, format.labels)

    def arrays(*, optional: bool) -> dict[str, Any]:
        fields = (each for each in DETAILS if each.in_item and each.optional == optional)
        return {name: np.array(columns[name], object if dtype == "string" else dtype) for name, dtype, *_ in fields}

    fractions = np.array([columns[corner.name] for corner in CORNERS], np.float32).T
    return Item(
        record.filename,
        record.source,
        record.source_id,
        split,
        record.width,
        record.height,
        np.multiply(fractions, (record.width, record.height) * 2, dtype=np.float32, order="C"),
        np.array(columns["label"], np.int64),
        np.array([format.class_indices[name] for name in columns["class_name"]], np.int64),
        **arrays(optional=False),
        encoded=record.image,
        _optional=arrays(optional=True),
    )
