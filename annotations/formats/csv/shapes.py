"""Reads what a row says beside its box: an angle, and the attributes of VIA's regions."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from boxwright.annotations.boxes import BoxReader, with_fault
from boxwright.annotations.formats.csv import via
from boxwright.annotations.formats.csv.layout import Layout
from boxwright.annotations.text import UnreadableError
from boxwright.annotations.values import finite_or_none
from boxwright.schemas import geometry
from boxwright.schemas.config import Source
from boxwright.schemas.findings import Code
from boxwright.schemas.objects import Box
from boxwright.schemas.remedies import source_option
from boxwright.schemas.shapes import ShapeKind
from boxwright.schemas.text import quoted

_ANGLE = re.compile(r"(?:b?box)?(?:rotation(?:angle)?|angle|theta)(?:in)?(?:deg(?:rees?)?|rad(?:ians?)?)?")
_UNITS = {"degrees": re.compile("deg|°"), "radians": re.compile("rad")}


class AngleColumn(NamedTuple):
    at: int
    unit: str


def angle_column(layout: Layout, source: Source, sample: Sequence[list[str]]) -> AngleColumn | None:
    """Returns the column of angles, if any. Raises UnreadableError if rotation is included and its unit is in doubt."""
    at, unit = layout.columns.get("angle"), source.options.get("angle_unit")
    if layout.shape in ("via", "vertices") and {"masks", "rotation"} & set(source.include):
        return None  # Their points are turned already.
    if "rotation" not in source.include:
        return None if at is None else AngleColumn(at, unit or "degrees")
    if at is None:
        at = next((at for at, name in enumerate(layout.header) if _ANGLE.fullmatch(_letters(name))), None)
    if at is None:
        return None
    name = layout.header[at] if layout.header else f"column {at}"
    unit = unit or next((unit for unit, sign in _UNITS.items() if sign.search(name.lower())), None)
    angles = [abs(finite_or_none(cells[at], ",") or 0.0) for cells in sample]
    if not unit and any(angle % 1 for angle in angles) and max(angles) <= round(math.tau, 1):
        raise UnreadableError(
            f"No angle in {quoted(name)} is above {max(angles):g}, so they may be radians or degrees.",
            f"Say which, with {' or '.join(source_option('angle_unit', unit) for unit in sorted(_UNITS)[::-1])}",
        )
    return AngleColumn(at, unit or "degrees")


class RowShapes:
    """`class_key` is the VIA attribute that holds the class. `kinds` gathers the kinds of shape that the rows have."""

    def __init__(self, layout: Layout, boxes: BoxReader, class_key: str | None, angle: AngleColumn | None) -> None:
        self._columns, self._boxes, self.angle = layout.columns, boxes, angle
        self._is_via = layout.shape == "via"
        names = list(map(_letters, layout.header))
        self._attributes_at = names.index("regionattributes") if self._is_via and "regionattributes" in names else None
        self._class_key = class_key if self._attributes_at == self._columns.get("class") else None
        self.kinds: set[ShapeKind] = set()

    def added_to(self, box: Box, cells: list[str]) -> Box:
        if self.angle:
            box = self._turned(box, cells, self.angle)
        if self._is_via and "masks" not in self.kinds and via.is_outline(cells[self._columns["region"]]):
            self.kinds.add("masks")
        if self._attributes_at is not None:
            if attributes := via.region_attributes(cells[self._attributes_at], self._class_key):
                self.kinds.add("attributes")
            if "attributes" in self._boxes.include:
                box = replace(box, attributes=attributes)
        return box

    def _turned(self, box: Box, cells: list[str], column: AngleColumn) -> Box:
        angle, radians = cells[column.at].strip(), column.unit == "radians"
        turned = self._boxes.rotated(box, angle, radians=radians)
        if not (turned.corners and box.normalized and "rotation" in self._boxes.include):
            return turned
        # Turning in fractions would skew the box, unless the picture is square.
        places = map(self._columns.get, ("image_width", "image_height"))
        size = self._boxes.size(*(None if at is None else cells[at] for at in places))
        if min(size) <= 0:
            problem = f"The box is in fractions, and cannot be turned by {quoted(angle)} without its image's size."
            return with_fault(box, Code.BOX_UNREADABLE, problem, "Add the columns image_width and image_height.")
        xmin, ymin, xmax, ymax = geometry.scaled((box.xmin, box.ymin, box.xmax, box.ymax), *size)
        in_pixels = replace(box, xmin=xmin, ymin=ymin, xmax=xmax, ymax=ymax, normalized=False)
        return self._boxes.rotated(in_pixels, angle, radians=radians)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
