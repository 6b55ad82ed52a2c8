"""Decides how an image file becomes the picture in a record."""

from functools import cache

from boxwright.pipelines.checks.inspection import Inspection
from boxwright.records.pictures import LONGEST_JPEG_SIDE
from boxwright.records.registry import FORMATS
from boxwright.schemas.config import Config
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.objects import Rendition
from boxwright.schemas.remedies import setting

_TENSORFLOW_JPEG_BYTES = 1 << 29  # Its decoder refuses a picture of this many samples.
_TENSORFLOW_JPEG_SIDE = 13_000  # An RGB square of this side stays below that.


def plan_rendition(
    inspection: Inspection, width: int, height: int, config: Config, *, on_stored_pixels: bool
) -> tuple[Rendition, list[Fault]]:
    """Returns the rendition at this size, and a fault for each way in which it differs from the file."""
    encoding, turned = inspection.encoding, inspection.orientation != 1
    shrunk = (width, height) != inspection.upright_size
    if too_large := _too_large(inspection, width, height, config.output.formats):
        return Rendition(width, height, encoding), [too_large]
    faults = []
    if turned:
        frame = "stored" if on_stored_pixels else "upright"
        problem = f"It has EXIF orientation {inspection.orientation} and was turned upright"
        faults.append(Fault(Code.IMAGE_ROTATED, f"{problem}; its boxes were taken as drawn on the {frame} pixels."))
    if inspection.unsuitable:
        faults.append(Fault(Code.IMAGE_REENCODED, f"It is {inspection.unsuitable}, and became {encoding.upper()}."))
    elif shrunk:
        problem = "It was shrunk from {} × {} to {} × {}.".format(*inspection.upright_size, width, height)
        faults.append(Fault(Code.IMAGE_REENCODED, problem, "To keep every size, use --set images.max_side=null"))
    reencode = turned or shrunk or bool(inspection.unsuitable)
    return Rendition(width, height, encoding, reencode, inspection.orientation), faults


def _too_large(inspection: Inspection, width: int, height: int, formats: tuple[str, ...]) -> Fault | None:
    limits = list(_format_limits(formats))
    if inspection.encoding == "jpeg":
        limits.append((LONGEST_JPEG_SIDE, "a JPEG can hold"))
        if width * height * inspection.channels >= _TENSORFLOW_JPEG_BYTES:
            limits.append((_TENSORFLOW_JPEG_SIDE, "TensorFlow's JPEG decoder accepts"))
    if not limits or max(width, height) <= min(limits)[0]:
        return None
    side, reason = min(limits)
    problem = f"At {width} × {height} pixels it is more than {reason}."
    return Fault(Code.IMAGE_TOO_LARGE, problem, f"Shrink it with {setting('images.max_side', side)}")


@cache
def _format_limits(formats: tuple[str, ...]) -> tuple[tuple[int, str], ...]:
    """Returns the longest side of each record format that has one, and the words for it."""
    return tuple((side, f"the {name} format can hold") for name in formats if (side := FORMATS[name].longest_side))
