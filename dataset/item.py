"""One image with its boxes, as a trainer wants it."""

from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxwright.imaging.pixels import decode_rgb
from boxwright.records.fields import CORNERS, DETAILS, box_columns
from boxwright.records.format import RecordFormat
from boxwright.schemas.objects import Record
from boxwright.schemas.shapes import Attribute, DatasetShapes, Mask

_DETAILS = [(each.name, np.dtype(object if each.dtype == "string" else each.dtype)) for each in DETAILS if each.in_item]
_OPTIONAL = [each.name for each in DETAILS if each.in_item and each.optional]
_corners_in = itemgetter(*(corner.name for corner in CORNERS))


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
    # Each of the next three, and `masks`, is None unless the dataset was built with it.
    keypoints: NDArray[np.float32] | None = field(default=None, repr=False)  # N x K x 3: x, y in pixels, visibility.
    corners: NDArray[np.float32] | None = field(default=None, repr=False)  # N x 4 x 2: x, y in pixels.
    attributes: list[dict[str, Attribute]] | None = field(default=None, repr=False)
    # In a dataset of tiles, the part of the upright image that the picture shows, in that image's pixels.
    tile: tuple[int, int] | None = None  # The x and y of its top left corner.
    tile_size: tuple[int, int] | None = field(default=None, repr=False)  # Its width and height, before any shrinking.
    _encoded_masks: list[Mask] | None = field(default=None, repr=False)
    _optional: dict[str, NDArray[Any]] = field(default_factory=dict, repr=False)  # The optional fields' arrays.
    _image: NDArray[np.uint8] | None = field(default=None, init=False, repr=False)
    _masks: NDArray[np.uint8] | None = field(default=None, init=False, repr=False)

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

    @property
    def masks(self) -> NDArray[np.uint8] | None:
        """N x height x width, of 0 and 1. They are filled when first asked for."""
        if self._masks is None and self._encoded_masks is not None:
            from boxwright.imaging.masks import mask_stack  # It imports Pillow, which JPEGs and boxes do not need.

            self._masks = mask_stack(self._encoded_masks, self.width, self.height)
        return self._masks

    @masks.setter
    def masks(self, masks: NDArray[np.uint8] | None) -> None:
        self._masks, self._encoded_masks = masks, None


def to_item(record: Record, split: str, format: RecordFormat) -> Item:
    columns, indices = box_columns(record.boxes, format.labels), format.class_indices
    size = np.array((record.width, record.height) * 2, np.float32)
    boxes = np.multiply(np.array(_corners_in(columns), np.float32).T, size, order="C")
    details: dict[str, Any] = {name: np.array(columns[name], dtype) for name, dtype in _DETAILS}
    return Item(
        record.filename,
        record.source,
        record.source_id,
        split,
        record.width,
        record.height,
        boxes,
        np.array(columns["label"], np.int64),
        np.array([indices[name] for name in columns["class_name"]], np.int64),
        encoded=record.image,
        tile=record.tile[:2] if record.tile else None,
        tile_size=record.tile.size if record.tile else None,
        _optional={name: details.pop(name) for name in _OPTIONAL},
        **details,
        **_shapes(record, format.shapes) if format.shapes.include else {},
    )


def _shapes(record: Record, shapes: DatasetShapes) -> dict[str, Any]:
    """Returns the arguments of `Item` for the shapes that the dataset includes."""
    boxes, size = record.boxes, np.array([record.width, record.height, 1], np.float32)
    arguments: dict[str, Any] = {}
    if "masks" in shapes.include:
        arguments["_encoded_masks"] = [box.mask for box in boxes]
    if "keypoints" in shapes.include:
        values = np.array([box.keypoints.values for box in boxes if box.keypoints], np.float32)
        arguments["keypoints"] = values.reshape(len(boxes), shapes.keypoint_count, 3) * size
    if "rotation" in shapes.include:
        arguments["corners"] = np.array([box.corners for box in boxes], np.float32).reshape(-1, 4, 2) * size[:2]
    if "attributes" in shapes.include:
        arguments["attributes"] = [dict(box.attributes or {}) for box in boxes]
    return arguments
