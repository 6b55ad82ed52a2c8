"""The pixels that an annotation may have been drawn on, and the faults that leave two readings of that."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from boxwright.imaging.inspection import Inspection
from boxwright.pipelines.checks.frame import Frame
from boxwright.schemas.findings import Action, Code, Fault
from boxwright.schemas.geometry import Transform
from boxwright.schemas.objects import Annotation
from boxwright.schemas.remedies import setting

_TRUST, _RESCALE = (
    setting(f"validation.policy.{Code.SIZE_MISMATCH}", str(action)) for action in (Action.TRUST_IMAGE, Action.RESCALE)
)
TRUST_FIRST = (
    f"Use {_TRUST} if only the declared size is wrong, or {_RESCALE} if the image was resized after labelling."
)

_Size = tuple[float, float]


class Framing(NamedTuple):
    """The settings that decide which pixels an annotation's numbers refer to."""

    exif: str
    rescale: bool

    def frame(self, annotation: Annotation, inspection: Inspection, size: tuple[int, int]) -> tuple[Frame, Code | None]:
        """Returns those pixels, and what is wrong with the declared size. `size` is the record's."""
        upright = Transform(*inspection.upright_size, scaled=size)
        stored = Transform(inspection.width, inspection.height, inspection.orientation, scaled=size)
        pixels = stored if self.exif == "stored" else upright
        if annotation.size is None or annotation.size == upright[:2] or annotation.fault:
            return Frame(pixels), None
        width, height = annotation.size
        if not (0 < width < math.inf and 0 < height < math.inf):
            return Frame(pixels), Code.SIZE_UNKNOWN
        if (round(width), round(height)) == upright[:2]:
            return Frame(pixels), None
        if (round(width), round(height)) == stored[:2]:
            return Frame(stored if self.exif == "auto" else pixels), None
        if not self.rescale:
            return Frame(pixels), Code.SIZE_MISMATCH
        if self.exif == "auto" and inspection.orientation >= 5 and (width - height) * (stored[0] - stored[1]) > 0:
            pixels = stored
        return Frame(pixels, pixels.width / width, pixels.height / height), Code.SIZE_MISMATCH

    def readings(self, code: Code) -> Iterator[tuple[str, str, "Framing"]]:
        """Yields the ways to read the boxes under this fault, if there are two: in words, as a setting, and applied."""
        if code is Code.SIZE_MISMATCH:
            yield "Boxes as they are", _TRUST, self._replace(rescale=False)
            yield "Boxes scaled to the picture", _RESCALE, self._replace(rescale=True)
        elif code is Code.IMAGE_ROTATED:
            for exif in ("upright", "stored"):
                yield f"Drawn on the {exif} pixels", setting("images.exif", exif), self._replace(exif=exif)


def size_fault(code: Code, declared: _Size, real: _Size, reach: _Size | None) -> Fault:
    """Describes a wrong size. The remedy that the boxes speak for comes first; `reach` is how far they go."""
    width, height = declared
    seen = f"The declared size is {width:g} × {height:g}" if width or height else "No size is declared"
    problem = f"{seen}; the picture is {real[0]} × {real[1]}."
    # Boxes that were drawn on a smaller copy fit the picture too, so then their fitting says nothing.
    may_be_of_a_smaller_copy = reach and _fits(reach, declared) and _fits(declared, real)
    if code is Code.SIZE_MISMATCH and reach and _fits(reach, real) and not may_be_of_a_smaller_copy:
        return Fault(code, f"{problem} Its boxes fit the picture as they are.", TRUST_FIRST)
    return Fault(code, problem)


def _fits(inner: _Size, outer: _Size) -> bool:
    return inner[0] <= outer[0] + 1 and inner[1] <= outer[1] + 1
