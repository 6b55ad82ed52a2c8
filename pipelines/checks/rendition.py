"""Decides how an image file becomes the picture in a record."""

from boxwright.pipelines.checks.inspection import Inspection
from boxwright.schemas.config import Config
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.objects import Rendition

_TENSORFLOW_JPEG_BYTES = 1 << 29  # Its decoder refuses a picture of this many samples.


def plan_rendition(
    inspection: Inspection, width: int, height: int, config: Config, *, on_stored_pixels: bool
) -> tuple[Rendition, list[Fault]]:
    """Returns the rendition at this size, and a fault for each way in which it differs from the file."""
    encoding, turned = inspection.encoding, inspection.orientation != 1
    shrunk = (width, height) != inspection.upright_size
    if encoding == "jpeg" and width * height * inspection.channels >= _TENSORFLOW_JPEG_BYTES:
        problem = f"At {width} × {height} pixels it is more than TensorFlow's JPEG decoder accepts."
        remedy = "Shrink it with --set images.max_side=13000"
        return Rendition(width, height, encoding), [Fault(Code.IMAGE_TOO_LARGE, problem, remedy)]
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
