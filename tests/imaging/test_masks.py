"""Masks as run lengths, bitmaps and PNG files. pycocotools and Pillow are the judges."""

import io
import zlib

import numpy as np
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from pycocotools import mask as coco

from boxwright.imaging import masks, png, render
from boxwright.imaging.mask_checks import run_lengths
from boxwright.imaging.mask_png import decode_mask, encode_mask
from boxwright.schemas.geometry import Transform
from boxwright.schemas.shapes import Mask, Runs

bitmaps = arrays(np.bool_, array_shapes(min_dims=2, max_dims=2, max_side=80))
polygons = st.lists(st.tuples(st.floats(-10, 70), st.floats(-10, 50)), min_size=3, max_size=8).map(
    lambda points: [round(value, 2) for point in points for value in point]
)
orientations = st.integers(1, 8)


def test_runs_go_down_the_columns():
    assert masks.mask_from_bitmap([[0, 1, 1], [0, 0, 1]]) == Mask(runs=(Runs("2111", 3, 2),))
    assert run_lengths(Runs("2111", 3, 2)).tolist() == [2, 1, 1, 2]


@given(st.lists(st.integers(0, 2**24), min_size=1, max_size=30))
def test_text_is_read_as_pycocotools_wrote_it(lengths):
    text = coco.frPyObjects({"size": [1, sum(lengths)], "counts": lengths}, 1, sum(lengths))["counts"].decode()
    assert run_lengths(Runs(text, 0, 0)).tolist() == lengths


@pytest.mark.parametrize("text", ["", "2P", "é", "2 1", "2~", "oooooooo0"])
def test_other_text_is_refused(text):
    with pytest.raises(ValueError, match=r"ascii|not COCO's"):
        run_lengths(Runs(text, 3, 2))


@given(st.lists(polygons, min_size=1, max_size=3))
def test_polygons_fill_as_in_pycocotools(parts):
    expected = coco.merge(coco.frPyObjects(parts, 40, 60))["counts"].decode()
    assert masks.filled(Mask.from_polygons(parts), 60, 40).counts == expected


def test_a_small_bitmap_is_placed_and_cut_at_the_edge():
    mask = masks.mask_from_bitmap([[1, 0, 1], [1, 1, 1]], origin=(2, -1)) | masks.mask_from_bitmap([[9]], origin=(0, 1))
    assert masks.mask_to_bitmap(mask, 4, 2).tolist() == [[0, 0, 1, 1], [1, 0, 0, 0]]


@given(bitmaps, orientations)
def test_a_bitmap_turns_with_its_pixels(bitmap, orientation):
    transform = Transform(*bitmap.shape[::-1], orientation)
    turned = masks.mask_to_bitmap(masks.transformed(masks.mask_from_bitmap(bitmap), transform), *transform.size)
    assert np.array_equal(turned, render.transformed(Image.fromarray(bitmap), transform))


@given(polygons, orientations, st.integers(40, 200), st.integers(40, 200), st.booleans())
def test_a_mask_stays_on_its_paint(points, orientation, width, height, as_runs):
    """Wherever the moved paint is plainly there or plainly not, a pixel and all its neighbours, the mask agrees."""
    mask = Mask.from_polygons([[4 * value for value in points]])
    runs = masks.filled(mask, 240, 160)
    transform = Transform(240, 160, orientation, scaled=(width, height))
    paint = np.asarray(render.transformed(Image.fromarray(masks.mask_to_bitmap(mask, 240, 160) * 255), transform))
    moved = masks.mask_to_bitmap(masks.transformed(Mask(runs=(runs,)) if as_runs else mask, transform), width, height)
    around = np.lib.stride_tricks.sliding_window_view(np.pad(paint, 1, "edge"), (3, 3))
    # A sliver, or a gap as thin, may cross a pixel's centre in one and miss it in the other.
    assert (1 - moved[around.min(axis=(2, 3)) > 230]).sum() <= 2
    assert moved[around.max(axis=(2, 3)) == 0].sum() <= 2


@given(bitmaps, st.integers(1, 12), st.integers(1, 12))
def test_a_resized_pixel_is_marked_if_half_of_it_is_covered(bitmap, width, height):
    rows, columns = bitmap.shape
    covered = np.kron(bitmap, np.ones((height, width))).reshape(height, rows, width, columns).sum(axis=(1, 3))
    expected = 2 * covered >= rows * columns
    resized = masks.transformed(masks.mask_from_bitmap(bitmap), Transform(columns, rows, scaled=(width, height)))
    found = masks.mask_to_bitmap(resized, width, height)
    if expected.any() or not bitmap.any():
        assert np.array_equal(found, expected)
    else:
        assert covered[found == 1].tolist() == [covered.max()]


def test_polygons_stay_polygons():
    moved = masks.transformed(Mask.from_polygons([[10, 0, 30, 0, 30, 20]]), Transform(100, 50, 6, scaled=(25, 50)))
    assert moved.polygons == [[25, 5, 25, 15, 15, 15]]


@pytest.mark.parametrize(
    "mask", [Mask.from_polygons([[700, 300, 702, 300, 702, 302, 700, 302]]), masks.mask_from_bitmap([[1]], (701, 301))]
)
def test_shrinking_leaves_a_pixel(mask):
    shrunk = masks.transformed(mask, Transform(1000, 500, scaled=(10, 5)))
    assert np.argwhere(masks.mask_to_bitmap(shrunk, 10, 5)).tolist() == [[3, 7]]


@given(bitmaps, st.integers(0, 70), st.integers(0, 70))
def test_pillow_reads_the_png(bitmap, above, below):
    bitmap = np.pad(bitmap, ((above, below), (3, 0)))
    mask = masks.mask_from_bitmap(bitmap)
    data = encode_mask(mask, *bitmap.shape[::-1])
    picture = Image.open(io.BytesIO(data))
    assert picture.mode == "L"
    assert np.array_equal(picture, bitmap)
    assert decode_mask(data) == mask
    _, (_, start, end), _ = png.read_chunks(data)
    assert len(zlib.decompress(data[start + 8 : end - 4])) == bitmap.size + len(bitmap)  # This checks the checksum.
