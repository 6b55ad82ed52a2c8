"""The folder of pictures that `--draw` fills."""

import posixpath
import re
from itertools import count

from boxwright import storage
from boxwright.builder.cli.show.detection import Detection
from boxwright.imaging import pictures
from boxwright.imaging.drawing import Palette, draw_boxes
from boxwright.records.containers.feature import RecordError
from boxwright.schemas.errors import ConfigError
from boxwright.schemas.limits import MAX_PIXELS

_LONGEST_STEM = 50  # Characters of up to four bytes, in a name of up to 255.
_UNTRUSTED = re.compile(r"[^\w-]+")


class Gallery:
    def __init__(self, folder: str) -> None:
        if storage.stat(folder):
            raise ConfigError(f"{folder} is a file. Give --draw a folder.")
        self.folder, self._palette = folder, Palette()

    def add(self, number: int, detection: Detection | None) -> None:
        """Raises RecordError if there is no picture to draw on."""
        if detection is None or detection.image is None:
            raise RecordError("it has no image, or corners that do not add up to boxes")
        data, suffix = self._draw(detection.image, detection)
        # The record's number keeps names apart. Of its filename, only letters and digits are trusted.
        stem = posixpath.splitext((detection.filename or "").replace("\\", "/").rpartition("/")[2])[0]
        self._keep(f"{number:04}-{_UNTRUSTED.sub('_', stem)[:_LONGEST_STEM]}".rstrip("-"), suffix, data)

    def _draw(self, image: bytes, detection: Detection) -> tuple[bytes, str]:
        try:
            stored = pictures.open_picture(image)
            if stored.width * stored.height > MAX_PIXELS:
                raise RecordError(f"its image has {stored.width} x {stored.height} pixels, which is too many")
            picture = pictures.eight_bit(stored)
        except (OSError, SyntaxError, ValueError):
            raise RecordError("its image cannot be decoded") from None
        drawn = draw_boxes(picture, detection.classes, detection.boxes(picture.size), self._palette)
        if stored.format in ("JPEG", "MPO"):
            return pictures.encode(drawn, "jpeg"), ".jpg"
        return pictures.encode(drawn, "png"), ".png"

    def _keep(self, stem: str, suffix: str, data: bytes) -> None:
        """Under the first name that is free, unless an earlier run left this very picture."""
        for attempt in count(1):
            path = storage.join(self.folder, stem + (f"~{attempt}" if attempt > 1 else "") + suffix)
            if existing := storage.stat(path):
                if existing.size == len(data) and storage.read(path) == data:
                    return
            elif not storage.is_folder(path) and storage.replace(path, data, None):
                return
