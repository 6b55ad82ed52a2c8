"""Gives the boxes of one COCO file their masks, keypoints, corners and attributes."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from msgspec import Raw
from msgspec.structs import replace

from boxwright.annotations.boxes import BoxReader, Place, faulty, with_fault
from boxwright.annotations.cvat_attributes import has_user_attributes, other_attributes
from boxwright.annotations.formats.coco.keypoints import KeypointReader, box_around_keypoints
from boxwright.annotations.formats.coco.keypoints_file import KeypointsFile
from boxwright.annotations.formats.coco.masks import box_around_runs, mask_of
from boxwright.annotations.json_stream import with_plain_keys
from boxwright.annotations.shapes import attributes_in
from boxwright.annotations.text import UnreadableError
from boxwright.annotations.values import finite_or_none
from boxwright.schemas.config import Source
from boxwright.schemas.findings import Code
from boxwright.schemas.fragments import HasShapes, Note
from boxwright.schemas.objects import Box
from boxwright.schemas.shapes import SHAPE_KINDS, ShapeKind
from boxwright.schemas.text import quoted

_FILLED = re.compile(rb'[\[\s]*(?:[-\d"]|\{\s*")')
_NOT_ZERO = re.compile(rb"[1-9]")
_CVATS_USUAL = frozenset({"occluded", "rotation"})


class ShapeReader:
    """`is_own_export` tells whether boxwright wrote the file. It is asked only where that matters."""

    def __init__(
        self, source: Source, categories: list[Any], beside: KeypointsFile | None, is_own_export: Callable[[], bool]
    ) -> None:
        self._boxes = BoxReader(source.options.get("decimal"))
        self._include, self._normalized = source.include, source.options.get("normalized", False)
        self._keypoints = KeypointReader(categories, self._boxes.decimal)
        self._beside, self._is_own_export = beside, is_own_export
        self._seen: set[ShapeKind] = set()

    def look_at(self, segmentation: object, keypoints: object) -> None:
        """Notes which kinds of shape the file holds, without decoding them."""
        if segmentation and "masks" not in self._seen and _is_filled(segmentation, _FILLED.match):
            self._seen.add("masks")
        if keypoints and "keypoints" not in self._seen and _is_filled(keypoints, _NOT_ZERO.search):
            self._seen.add("keypoints")

    def summary(self) -> Iterator[HasShapes | Note]:
        if self._seen:
            yield HasShapes(tuple(kind for kind in SHAPE_KINDS if kind in self._seen))
        yield from map(Note, sorted(self._keypoints.notes))

    def with_mask(self, box: Box, segmentation: object) -> Box:
        if "masks" not in self._include:
            return box
        try:
            return replace(box, mask=mask_of(segmentation, self._boxes.decimal))
        except UnreadableError as error:
            return with_fault(box, Code.MASK_UNREADABLE, error.problem, error.remedy)

    def with_keypoints(self, box: Box, written: object, category: int | str, image: int | str, bbox: object) -> Box:
        if "keypoints" not in self._include:
            return box
        try:
            repeated = self._beside.take(image, box.at, bbox) if self._beside else None
            return replace(box, keypoints=self._keypoints.read(written, category) or repeated)
        except UnreadableError as error:
            return with_fault(box, Code.KEYPOINTS_UNREADABLE, error.problem, error.remedy)

    def bounds(self, entry: Mapping[str, Any], category: int | str, label: str, at: Place) -> Box | None:
        """Returns the box around the corners, the run lengths or the keypoints of an entry with no bbox or polygon."""
        if "rotation" in self._include and (corners := self._corners(entry)):
            return self._boxes.polygon(label, corners, at)
        code = Code.MASK_UNREADABLE
        try:
            mask = mask_of(entry.get("segmentation"), self._boxes.decimal) if "masks" in self._include else None
            if mask and len(mask.runs) == 1 and not mask.packed:
                return box_around_runs(mask.runs[0], label, at, normalized=self._normalized)
            code = Code.KEYPOINTS_UNREADABLE
            keypoints = self._keypoints.read(entry.get("keypoints"), category) if "keypoints" in self._include else None
        except UnreadableError as error:
            return faulty(label, at, code, error.problem, error.remedy)
        return box_around_keypoints(keypoints, label, at) if keypoints else None

    def cvat_values(self, entry: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the attributes among which CVAT's flags and rotation may lie. In our own export, none do."""
        values = with_plain_keys(entry.get("attributes"))
        if not values or self._is_own_export():
            return {}
        if self._corners(entry):
            values.pop("rotation", None)
        return values

    def with_rotation(self, box: Box, entry: Mapping[str, Any], angle: object) -> Box:
        """Reads our own `corners`, which the bbox encloses, or else CVAT's angle, which turns the bbox."""
        if corners := self._corners(entry):
            return self._with_corners(box, corners)
        box = self._boxes.rotated(box, angle)
        if "rotation" in self._include and (written := entry.get("corners")):
            return with_fault(box, Code.BOX_UNREADABLE, f"The corners {quoted(written)} are not eight numbers.")
        if "rotation" in self._include and box.corners and self._normalized:
            problem = f"The box is in fractions, which the angle {quoted(angle)} would skew."
            return with_fault(box, Code.BOX_UNREADABLE, problem, "Give the bbox in pixels.")
        return box

    def with_attributes(self, box: Box, written: object, cvat_values: Mapping[str, Any]) -> Box:
        is_included = "attributes" in self._include
        if not written or (not is_included and ("attributes" in self._seen or cvat_values.keys() == _CVATS_USUAL)):
            return box
        values = written if isinstance(written, dict) else {"attributes": written}
        if cvat_values:
            attributes = other_attributes(values, rotation_is_read="rotation" in cvat_values)
        else:
            attributes = attributes_in(values)
        if has_user_attributes(attributes):
            self._seen.add("attributes")
        return replace(box, attributes=attributes) if is_included else box

    def _with_corners(self, box: Box, corners: tuple[float, ...]) -> Box:
        turned = self._boxes.quadrilateral(box.label, corners, box.at)
        if box.fault or not (turned.corners or "rotation" in self._include):
            return box
        return replace(box, corners=corners, fault=turned.fault, shape_hash=turned.shape_hash if turned.corners else 0)

    def _corners(self, entry: Mapping[str, Any]) -> tuple[float, ...] | None:
        if not isinstance(written := entry.get("corners"), list):
            return None
        numbers = (finite_or_none(value, self._boxes.decimal) for value in written)
        corners = tuple(number for number in numbers if number is not None)
        return corners if len(corners) == len(written) == 8 else None


def _is_filled(value: Any, find: Callable[[Any], object]) -> bool:
    if isinstance(value, Raw):
        return find(value) is not None
    return any(value) if isinstance(value, list) else True
