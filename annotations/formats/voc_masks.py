"""Reads VOC's SegmentationObject/ID.png, in which the palette index k marks the k-th object of ID.xml."""

import posixpath
import re
from typing import TYPE_CHECKING

from msgspec.structs import replace

from boxwright import storage
from boxwright.annotations.boxes import faulty, with_fault
from boxwright.annotations.text import UnreadableError
from boxwright.schemas.findings import Code
from boxwright.schemas.limits import MAX_ANNOTATION_BYTES, MAX_PIXELS
from boxwright.schemas.objects import Box
from boxwright.schemas.shapes import Mask
from boxwright.schemas.text import counted

if TYPE_CHECKING:
    from PIL import Image

MASKS_FOLDER = "SegmentationObject"
_VOID = 255  # The border that VOC draws round each object.
_BELOW_ANNOTATIONS = re.compile(r"(.*)/annotations(/.+)", re.IGNORECASE)


class MaskFiles:
    """Looks for the folder of masks once for each folder of annotations."""

    def __init__(self) -> None:
        self._folders: dict[str, str | None] = {}

    def path_for(self, annotation: str) -> str | None:
        """Returns where the file's masks would be, or None if the dataset has no folder of masks."""
        folder, _, name = annotation.rpartition("/")
        if folder not in self._folders:
            self._folders[folder] = _masks_folder(folder)
        masks = self._folders[folder]
        return masks and storage.join(masks, f"{posixpath.splitext(name)[0]}.png")


def _masks_folder(folder: str) -> str | None:
    """Looks in the folder, beside it, and beside an `Annotations` above it, whose subfolders the masks repeat."""
    places = [(folder, ""), (storage.parent(folder), "")]
    if nested := _BELOW_ANNOTATIONS.fullmatch(folder):
        places.append((nested[1], nested[2]))
    candidates = (storage.join(top, MASKS_FOLDER) + below for top, below in places)
    return next(filter(storage.is_folder, candidates), None)


def with_instance_masks(by_object: list[list[Box]], path: str) -> list[list[Box]]:
    """Gives the boxes of each object its pixels of the picture at `path`. An object's own polygons come first."""
    if by_object and all(box.mask for boxes in by_object for box in boxes):
        return by_object
    name = f"{MASKS_FOLDER}/{storage.name(path)}"
    try:
        masks = _read_masks(path, len(by_object))
    except UnreadableError as error:
        fault = Code.MASK_UNREADABLE, f"{name} {error.problem}.", error.remedy
        return [[box if box.mask else with_fault(box, *fault) for box in boxes] for boxes in by_object] or [
            [faulty("", None, *fault)]
        ]

    def with_mask(box: Box, number: int, box_count: int) -> Box:
        if masks is None:
            return with_fault(box, Code.MASK_MISSING, f"The object has no mask: there is no file {name}.")
        if number not in masks:
            return with_fault(box, Code.MASK_MISSING, f"Object {number} has no mask: {name} has no index {number}.")
        if box_count > 1:
            return with_fault(box, Code.MASK_UNREADABLE, f"Object {number} has {box_count} boxes, and one mask.")
        return replace(box, mask=masks[number])

    return [
        [box if box.mask else with_mask(box, number, len(boxes)) for box in boxes]
        for number, boxes in enumerate(by_object, 1)
    ]


def _read_masks(path: str, objects: int) -> dict[int, Mask] | None:
    """Returns the mask of each index, or None if there is no file. The checks compare its size with the picture's."""
    import numpy as np

    from boxwright.imaging.masks import mask_from_bitmap

    if not (entry := storage.stat(path)):
        return None
    if entry.size > MAX_ANNOTATION_BYTES:
        raise UnreadableError(f"has {entry.size:,} bytes, past the limit of {MAX_ANNOTATION_BYTES:,}")
    picture = _indexed_picture(storage.read(path))
    present = [index for index, pixels in enumerate(picture.histogram()) if pixels and 0 < index < _VOID]
    if present and present[-1] > objects:
        raise UnreadableError(
            f"marks an object {present[-1]}, and the annotation has {counted(objects, 'object')}",
            "Number the masks as the objects come, from 1. A picture of classes belongs in SegmentationClass.",
        )
    indexes = np.asfortranarray(picture)  # Run lengths go down the columns.
    return {index: mask_from_bitmap(indexes == index) for index in present}


def _indexed_picture(data: bytes) -> "Image.Image":
    from boxwright.imaging.pictures import open_picture

    if not data.startswith(b"\x89PNG"):
        raise UnreadableError("is not a PNG")
    try:
        picture = open_picture(data)
        if picture.width * picture.height > MAX_PIXELS:
            raise UnreadableError(f"has {picture.width} × {picture.height} pixels, past the limit of {MAX_PIXELS:,}")
        picture.load()
    except (OSError, SyntaxError, ValueError):
        raise UnreadableError("is damaged or cut short") from None
    if picture.mode not in ("P", "L"):
        raise UnreadableError(
            f"has {picture.mode} pixels, not palette indexes or 8-bit gray, so they do not number the objects",
            "Save it with a palette whose index k is the k-th object, or export the labels as COCO.",
        )
    return picture
