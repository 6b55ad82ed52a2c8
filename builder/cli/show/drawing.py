"""Writes the pictures that `--draw` asks for."""

import posixpath
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, islice

from boxwright import storage
from boxwright.builder.cli.show.detection import find_detection
from boxwright.builder.cli.show.reading import AnyRecord
from boxwright.builder.cli.show.shapes import ShapeReader
from boxwright.imaging import pictures
from boxwright.imaging.drawing import Palette, draw_boxes
from boxwright.records.containers.feature import RecordError
from boxwright.schemas.errors import ConfigError, DataError
from boxwright.schemas.limits import MAX_PIXELS
from boxwright.schemas.text import counted, printable

_LONGEST_STEM = 50  # A character takes up to four bytes, and a file name may have 255.
_MOST_WARNINGS = 5
_UNSAFE_IN_NAMES = re.compile(r"[^\w-]+")


def draw_each(records: Iterator[AnyRecord], folder: str) -> Iterator[AnyRecord]:
    """Yields each record after drawing it. Raises DataError at the end if some could not be drawn."""
    if storage.stat(folder):
        raise ConfigError(f"{folder} is a file. Give --draw a folder.")
    palette, number, problems = Palette(), 0, []
    warnings: dict[int, str] = {}  # The first about each record.
    for number, record in enumerate(records, 1):
        try:
            _save(folder, *_draw(number, record, palette, partial(warnings.setdefault, number)))
        except RecordError as error:
            problems.append(f"record {number}: {error}")
        yield record
    if drawn := number - len(problems):
        print(printable(f"Drew {counted(drawn, 'picture')} in {folder}"), file=sys.stderr)
    for warned, warning in islice(warnings.items(), _MOST_WARNINGS):
        print(printable(f"Record {warned}: {warning}."), file=sys.stderr)
    if len(warnings) > _MOST_WARNINGS:
        print(f"In all, {len(warnings):,} records have shapes that could not be drawn as stored.", file=sys.stderr)
    if problems:
        raise DataError(
            f"Could not draw {counted(len(problems), 'record')}, such as {problems[0]}. See what they hold with --json."
        )


def _draw(number: int, record: AnyRecord, palette: Palette, warn: Callable[[str], object]) -> tuple[str, str, bytes]:
    """Returns the stem, the suffix and the bytes of the picture's file. Raises RecordError."""
    detection = find_detection(record)
    if detection is None or detection.image is None:
        raise RecordError("it has no image, or corners that do not add up to boxes")
    try:
        stored = pictures.open_picture(detection.image)
        if stored.width * stored.height > MAX_PIXELS:
            raise RecordError(f"its image has {stored.width} x {stored.height} pixels, which is too many")
        picture = pictures.eight_bit(stored)
    except (OSError, SyntaxError, ValueError):
        raise RecordError("its image cannot be decoded") from None
    shapes = ShapeReader(record, detection.classes, picture.size, warn)
    drawn = draw_boxes(picture, detection.classes, detection.boxes(picture.size), palette, shapes)
    # The record's number keeps names apart. Its filename may come from any system, and may hold anything.
    stem = posixpath.splitext(re.split(r"[/\\]", detection.filename or "")[-1])[0]
    stem = f"{number:04}-{_UNSAFE_IN_NAMES.sub('_', stem)[:_LONGEST_STEM]}".rstrip("-")
    if stored.format in ("JPEG", "MPO"):
        return stem, ".jpg", pictures.encode(drawn, "jpeg")
    return stem, ".png", pictures.encode(drawn, "png")


def _save(folder: str, stem: str, suffix: str, data: bytes) -> None:
    """Writes the file under the first free name, unless an earlier run left the same bytes."""
    for attempt in count(1):
        path = storage.join(folder, stem + (f"~{attempt}" if attempt > 1 else "") + suffix)
        if existing := storage.stat(path):
            if existing.size == len(data) and storage.read(path) == data:
                return
        elif not storage.is_folder(path) and storage.replace(path, data, None):
            return
