"""Cuts squares out of a record's picture, which is decoded no larger than they need."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from boxwright.builder.audit.table import Floats
from boxwright.imaging import jpeg
from boxwright.imaging.pictures import eight_bit, open_picture, reserve_pixels

Pixels = NDArray[np.uint8]


def cut(data: bytes, windows: Floats, side: int, fill: int | None = None) -> Pixels | None:
    """Returns each window as side x side x RGB, or None if the picture cannot be decoded.

    A window is given by its corners, and its centre lies in the picture. What lies outside gets the shade `fill`, or
    else repeats the picture's edge.
    """
    scale = min(1, side / math.sqrt((windows[:, 2:] - windows[:, :2]).prod(axis=1).min()))
    try:
        with open_picture(data) as stored, reserve_pixels(data, stored):
            width, height = stored.size
            if stored.format in ("JPEG", "MPO"):
                least = math.ceil(width * scale), math.ceil(height * scale)
                if extent := jpeg.draft(stored, jpeg.read_header(data), least):
                    windows = windows * (extent[2] / width)
            picture = eight_bit(stored)
            crops = np.empty((len(windows), side, side, 3), np.uint8)
            for crop, window in zip(crops, windows.tolist(), strict=True):
                _cut_into(crop, picture, window, fill)
            return crops
    except (OSError, SyntaxError, ValueError):  # A build with `decode: header` lets damaged pictures through.
        return None


def _cut_into(crop: Pixels, picture: Image.Image, window: list[float], fill: int | None) -> None:
    left, right, xmin, xmax = _inside(window[0], window[2], picture.width, len(crop))
    top, bottom, ymin, ymax = _inside(window[1], window[3], picture.height, len(crop))
    part = picture.resize((right - left, bottom - top), Image.Resampling.BILINEAR, (xmin, ymin, xmax, ymax), 2)
    crop[top:bottom, left:right] = np.atleast_3d(np.asarray(part))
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
