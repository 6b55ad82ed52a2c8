"""Tiles of every kind of file show what the whole picture shows in their place."""

import io

import numpy as np
import pytest
from PIL import Image, JpegImagePlugin

from boxwright.imaging.cutting import Cutter
from boxwright.imaging.render import render
from tests.pictures import lossless_jpeg, png, tiff
from tests.tiles import pictures, tiled
from tests.workspace import encoded

ROWS, COLUMNS = np.mgrid[:70, :110]
RAMPS = np.dstack([2 * COLUMNS, 3 * ROWS, ROWS + COLUMNS]).astype("u1")
PHOTO = Image.fromarray(RAMPS)


def turned(kind, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return encoded(PHOTO, kind, exif=exif)


FILES = {
    "JPEG": encoded(PHOTO),
    "gray JPEG": encoded(PHOTO.convert("L")),
    "CMYK JPEG": encoded(PHOTO.convert("CMYK")),
    "JPEG with stray bytes": encoded(PHOTO).replace(b"\xff\xdb", b"\0\0\xff\xdb", 1),
    "lossless JPEG": lossless_jpeg(RAMPS[..., 2]),
    "WebP": encoded(PHOTO, "WEBP"),
    **{f"JPEG turned {orientation}": turned("JPEG", orientation) for orientation in range(2, 9)},
    "TIFF turned 6": turned("TIFF", 6),
    "TIFF turned 3": turned("TIFF", 3),
    "palette PNG": encoded(PHOTO.convert("P"), "PNG"),
    "PNG with alpha": encoded(PHOTO.convert("RGBA"), "PNG"),
    "1-bit PNG": encoded(PHOTO.convert("1"), "PNG"),
    "16-bit PNG": png(RAMPS.astype("u2") * 257),
    "dim 16-bit PNG": png(RAMPS[..., 0].astype("u2") + 1000),
    "float TIFF": tiff(RAMPS[..., 2].astype("f4") ** 1.05),
    "GIF": encoded(PHOTO, "GIF"),
}


@pytest.mark.parametrize("data", FILES.values(), ids=FILES)
def test_a_tile_is_a_part_of_the_whole_picture(data):
    (whole,) = tiled(data, size=200).tiles.values()
    expected = Image.open(io.BytesIO(render(data, whole.rendition)))
    cut = pictures(data, tiled(data, size=48).tiles)
    assert len(cut) == 6
    for (x, y), picture in cut.items():
        part = expected.crop((x, y, x + 48, y + 48)).convert("RGB" if picture.ndim == 3 else "L")
        error = np.abs(picture - np.asarray(part, int)).mean()
        assert error < 1.5 if whole.rendition.encoding == "jpeg" else error == 0


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("size", [(1, 33), (33, 1)])
def test_a_picture_of_one_row_or_column(mode, size):
    data = encoded(Image.new(mode, size, "white"))
    cut = pictures(data, tiled(data, size=32).tiles)
    assert [(picture.min(), sorted(picture.shape[:2])) for picture in cut.values()] == [(255, [1, 32])] * 2


def test_a_shrunk_tile_shows_the_same_part():
    data = encoded(PHOTO, "PNG")
    picture = pictures(data, tiled(data, size=64, max_side=32).tiles)[46, 6]
    assert np.abs(picture - RAMPS[6:, 46:].reshape(32, 2, 32, 2, 3).mean(axis=(1, 3))).max() < 1.5


@pytest.mark.parametrize("name", ["JPEG", "JPEG turned 6", "PNG with alpha"])
def test_a_preview_shows_the_same_part(name):
    for tile in tiled(FILES[name], size=48, max_side=12).tiles.values():
        exact, quick = (
            np.asarray(Cutter(FILES[name], tile.rendition, scale).picture(tile.rendition)) for scale in (1, 0.25)
        )
        assert np.abs(exact - quick.astype(int)).mean() < 5


@pytest.mark.parametrize(("given", "max_side", "written"), [(2, None, 2), (2, 32, 0), (1, None, 0), (0, None, 0)])
def test_colours_are_halved_only_where_the_files_were(given, max_side, written):
    data = encoded(PHOTO, subsampling=given)
    rendition = tiled(data, size=48, max_side=max_side).tiles[0, 0].rendition
    assert JpegImagePlugin.get_sampling(Image.open(io.BytesIO(Cutter(data, rendition).render(rendition)))) == written
