"""A JPEG that is shrunk from a reduced scale looks as one that was shrunk from all its pixels."""

import io
from functools import cache

import numpy as np
import pytest
from PIL import Image, ImageOps

from boxwright.imaging.pictures import encode
from boxwright.imaging.render import render, shrink_jpeg
from boxwright.imaging.resampling import shrink
from boxwright.schemas.geometry import fitted
from boxwright.schemas.objects import Rendition
from tests.workspace import encoded

LANCZOS = Image.Resampling.LANCZOS


@cache
def detailed(size=(1003, 749)):
    """Returns coloured noise at every scale, down to single pixels. Neither side is a multiple of 8."""
    chance, pixels = np.random.default_rng(0), np.full((size[1], size[0], 3), 128.0)
    for cell, strength in ((64, 36), (16, 22), (5, 14), (2, 10), (1, 6)):
        for channels, share in ((slice(3), 1), (slice(1), 0.4), (slice(2, 3), 0.4)):
            layer = chance.normal(0, strength * share, (size[1] // cell, size[0] // cell)).astype("f4")
            pixels[..., channels] += np.asarray(Image.fromarray(layer).resize(size, Image.Resampling.BICUBIC))[
                ..., None
            ]
    return Image.fromarray(pixels.clip(0, 255).astype("u1"))


def decibels(reference, data):
    errors = np.asarray(reference, float) - np.asarray(Image.open(io.BytesIO(data)))
    return 10 * np.log10(255**2 / np.mean(errors**2))


# The sides are the largest that are made from each scale, where the loss is greatest.
@pytest.mark.parametrize("max_side", [41, 83, 167, 900])
@pytest.mark.parametrize(("mode", "orientation"), [("RGB", 1), ("RGB", 6), ("L", 3)])
def test_the_reduced_scale_costs_less_than_a_decibel(max_side, mode, orientation):
    (exif := Image.Exif())[0x0112] = orientation
    data = encoded(detailed().convert(mode), quality=90, exif=exif)
    whole = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    reference = whole.resize(size := fitted(*whole.size, max_side), LANCZOS)
    shrunk = shrink_jpeg(data, Rendition(*size, "jpeg", True, orientation))
    assert decibels(reference, shrunk) > decibels(reference, encode(reference, "jpeg")) - 1


@pytest.mark.parametrize("size", [(400, 299), (1002, 749), (3, 1)])
def test_the_filter_is_pillows(size):
    ours = shrink(np.asarray(detailed()), size, (1002.5, 749))
    difference = np.asarray(ours, int) - np.asarray(detailed().resize(size, LANCZOS, (0, 0, 1002.5, 749)))
    assert abs(difference).mean() < 0.4


def test_a_flat_picture_keeps_its_shade_at_any_scale():
    assert shrink(np.full((2, 30_000, 1), 201, "u1"), (2, 1), (30_000, 2)).tobytes() == bytes([201, 201])


@pytest.mark.parametrize(("stored", "size"), [((800, 1), (20, 1)), ((1, 800), (1, 20))])
def test_a_picture_that_is_thinner_than_a_decoded_pixel_keeps_its_shade(stored, size):
    shrunk = render(encoded(Image.new("L", stored, 200)), Rendition(*size, "jpeg", True))
    assert Image.open(io.BytesIO(shrunk)).tobytes() == bytes([200] * 20)


def test_a_jpeg_with_a_harmless_flaw_is_left_to_pillow():
    sound, rendition = encoded(detailed()), Rendition(100, 75, "jpeg", True)
    flawed = sound[:-2] + b"spare bytes, more than the decoder reads ahead" + sound[-2:]
    assert shrink_jpeg(flawed, rendition) is None
    assert decibels(Image.open(io.BytesIO(render(sound, rendition))), render(flawed, rendition)) > 33
