"""Decides how an image file becomes the picture in a record."""

from msgspec.structs import replace

from boxwright.imaging.inspection import Inspection
from boxwright.imaging.levels import Levels, Range, gray_levels
from boxwright.imaging.pictures import LONGEST_JPEG_SIDE
from boxwright.pipelines.checks.options import CheckOptions
from boxwright.pipelines.tiling.grid import count_tiles, written_size
from boxwright.records.registry import FORMATS
from boxwright.schemas.config import Tiles
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.limits import MAX_TILES_PER_IMAGE
from boxwright.schemas.objects import Rendition
from boxwright.schemas.remedies import setting

_TENSORFLOW_JPEG_BYTES = 1 << 29  # Its decoder refuses a picture of this many samples.
_TENSORFLOW_JPEG_SIDE = 13_000  # An RGB square of this side stays below that.
_FEWEST_GRAYS = 4  # A picture with fewer looks flat.
_SENSOR_WHITES = (255, 1023, 4095, 16383)


def plan_rendition(
    inspection: Inspection, width: int, height: int, options: CheckOptions, *, on_stored_pixels: bool
) -> tuple[Rendition, list[Fault]]:
    """Returns the rendition at this size, and a fault for each way in which it differs from the file.

    With tiles it has the image's full size, and the limits apply to the tiles that will be cut from it.
    """
    encoding, turned = inspection.encoding, inspection.orientation != 1
    shrunk = (width, height) != inspection.upright_size
    written = written_size((width, height), options.tiles, options.images.max_side)
    too_many = options.tiles and _too_many_tiles(inspection.upright_size, options.tiles)
    if too_large := too_many or _too_large(inspection, *written, options.formats):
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
    value_range = None
    if inspection.deep:
        levels, given = inspection.levels, options.images.range
        value_range = given or (levels.range if levels else None)
        if levels and (fault := _flattened(levels, given) if given else _stretched(levels)):
            faults.append(fault)
    reencode = turned or shrunk or bool(inspection.unsuitable)
    return Rendition(width, height, encoding, reencode, inspection.orientation, value_range), faults


def _stretched(levels: Levels) -> Fault | None:
    if not levels.range:
        return None
    misfit = "fill little of" if levels.low >= 0 and levels.high <= levels.white else "go outside"
    problem = f"Its values, {_words(levels.low, levels.high)}, {misfit} the usual {_words(0, levels.white)}"
    remedy = f"To give all deep images one scale, use a range that fits them all, such as {_range_setting(levels)}"
    return Fault(Code.IMAGE_STRETCHED, f"{problem}, so {_words(*levels.range)} was spread over 8 bits.", remedy)


def _flattened(levels: Levels, given: Range) -> Fault | None:
    darkest, brightest = gray_levels((levels.low, levels.high), given)
    if brightest - darkest + 1 >= _FEWEST_GRAYS:
        return None
    problem = f"Its values are {_words(levels.low, levels.high)}, so the given range, {_words(*given)}, leaves it flat."
    remedy = f"Use {_range_setting(levels)} or, for a scale of each picture's own, {setting('images.range', 'auto')}"
    return Fault(Code.IMAGE_FLAT, problem, remedy)


def _range_setting(levels: Levels) -> str:
    """Offers a sensor's whole range where the values fill much of one, as that will fit its other pictures too."""
    low, high = levels.low, levels.high
    sensors = ((0, white) for white in _SENSOR_WHITES if low >= 0 and high <= white < 2 * (high - low))
    return setting("images.range", [_short(value) for value in next(sensors, (low, high))])


def _words(low: float, high: float) -> str:
    return f"{_short(low)} to {_short(high)}"


def _short(value: float) -> float:
    """Drops a final .0, and the last digits, in which arithmetic leaves noise."""
    return int(value) if value == int(value) else float(f"{value:.15g}")


def _too_many_tiles(size: tuple[int, int], tiles: Tiles) -> Fault | None:
    if (count := count_tiles(size, tiles)) <= MAX_TILES_PER_IMAGE:
        return None
    larger = tiles
    while count_tiles(size, larger) > MAX_TILES_PER_IMAGE / 10 and larger.size * 2 <= LONGEST_JPEG_SIDE:
        larger = replace(larger, size=larger.size * 2)
    problem = "At {} × {} pixels it would give {:,} tiles, past the limit of {:,}."
    remedy = f"Make them larger, as with {setting('tiles.size', larger.size)}"
    return Fault(Code.IMAGE_TOO_LARGE, problem.format(*size, count, MAX_TILES_PER_IMAGE), remedy)


def _too_large(inspection: Inspection, width: int, height: int, formats: tuple[str, ...]) -> Fault | None:
    limits = [(side, f"the {name} format can hold") for name in formats if (side := FORMATS[name].longest_side)]
    if inspection.encoding == "jpeg":
        limits.append((LONGEST_JPEG_SIDE, "a JPEG can hold"))
        if width * height * inspection.channels >= _TENSORFLOW_JPEG_BYTES:
            limits.append((_TENSORFLOW_JPEG_SIDE, "TensorFlow's JPEG decoder accepts"))
    if not limits or max(width, height) <= min(limits)[0]:
        return None
    side, reason = min(limits)
    problem = f"At {width} × {height} pixels it is more than {reason}."
    return Fault(Code.IMAGE_TOO_LARGE, problem, f"Shrink it with {setting('images.max_side', side)}")
