"""Reads a picture's EXIF orientation."""

import struct

from PIL import ExifTags, Image


def read_orientation(picture: Image.Image) -> int:
    """Returns the orientation, from 1 (upright) to 8."""
    try:
        tag = picture.getexif().get(ExifTags.Base.Orientation, 1)
    except (SyntaxError, ValueError, TypeError, OSError, struct.error):  # Metadata that cannot be read turns nothing.
        return 1
    return int(tag) if tag in range(2, 9) else 1
