"""Cuts squares out of a record's picture, which is decoded no larger than they need."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL import Image

from boxwright.builder.audit.table import Floats
from boxwright.imaging import jpeg
from boxwright.imaging.pictures import PIXEL_BUDGET, eight_bit, open_picture, reserve_pixels

Pixels = NDArray[np.uint8]

_LEAST_TO_SCALE = 8  # Pixels. Below it, two scales can round to the same size.


def cut(data: bytes, windows: Floats, side: int, fill: int | None = None) -> Pixels | None:
    """Returns each window as side x side x RGB, or None if the picture cannot be decoded.

    A window is given by its corners, and its centre lies in the picture. What lies outside gets the shade `fill`, or
    else repeats the picture's edge.
    """
    spare = math.sqrt((windows[:, 2:] - windows[:, :2]).prod(axis=1).min()) / side
    try:
        with _decoded(data, next((divisor for divisor in (8, 4, 2) if divisor <= spare), 1)) as (picture, scale):
            crops = np.empty((len(windows), side, side, 3), np.uint8)
            for crop, window in zip(crops, (windows * scale).tolist(), strict=True):
                _cut_into(crop, picture, window, fill)
            return crops
    except (OSError, SyntaxError, ValueError):  # A build with `decode: header` lets damaged pictures through.
        return None


@contextmanager
def _decoded(data: bytes, divisor: int) -> Iterator[tuple[Image.Image, float]]:
    """Yields the picture and its scale. A JPEG is decoded at its size over `divisor`."""
    header = jpeg.read_header(data) if data.startswith(jpeg.SIGNATURE) else None
    if header and not header.lossless and header.channels < 4 and min(header.width, header.height) >= _LEAST_TO_SCALE:
        with PIXEL_BUDGET.reserve(header.width * header.height):
            if picture := _decode_quickly(data, -(-header.width // divisor), -(-header.height // divisor)):
                yield picture, 1 / divisor
                return
    with open_picture(data) as stored, reserve_pixels(data, stored):
        yield eight_bit(stored), 1


def _decode_quickly(data: bytes, width: int, height: int) -> Image.Image | None:
    try:
        pixels = simplejpeg.decode_jpeg(data, "RGBX", min_width=width, min_height=height)
    except ValueError:  # It refuses some rare layouts and harmless flaws, which Pillow takes.
        return None
    return Image.frombuffer("RGBX", (width, height), pixels, "raw", "RGBX", 0, 1)


def _cut_into(crop: Pixels, picture: Image.Image, window: list[float], fill: int | None) -> None:
    left, right, xmin, xmax = _inside(window[0], window[2], picture.width, len(crop))
    top, bottom, ymin, ymax = _inside(window[1], window[3], picture.height, len(crop))
    part = picture.resize((right - left, bottom - top), Image.Resampling.BILINEAR, (xmin, ymin, xmax, ymax), 2)
    crop[top:bottom, left:right] = np.atleast_3d(np.asarray(part))[..., :3]
    crop[:top] = crop[top] if fill is None else fill
    crop[bottom:] = crop[bottom - 1] if fill is None else fill
    crop[:, :left] = crop[:, left : left + 1] if fill is None else fill
    crop[:, right:] = crop[:, right - 1 : right] if fill is None else fill


def _inside(start: float, stop: float, length: int, side: int) -> tuple[int, int, float, float]:
    """On one axis: the crop's pixels that show the picture, and the stretch of the picture that they show."""
    step = (stop - start) / side
    first = min(max(0, round(-start / step)), side - 1)
    last = max(min(side, round((length - start) / step)), first + 1)
    return first, last, max(0, start + first * step), min(length, start + last * step)
