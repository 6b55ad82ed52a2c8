"""Every object lies in the tiles where it should, at the right place. Painted pixels say where that is."""

import random
from fractions import Fraction

import numpy as np
import pytest
from PIL import Image

from boxwright import Box, Keypoints, Mask, mask_from_bitmap, mask_to_bitmap
from tests.tiles import pictures, pixels, tiled
from tests.workspace import encoded

TO_STORED = {
    1: np.asarray,
    2: np.fliplr,
    3: lambda upright: np.rot90(upright, 2),
    4: np.flipud,
    5: np.transpose,
    6: np.rot90,
    7: lambda upright: np.rot90(upright, 2).T,
    8: lambda upright: np.rot90(upright, -1),
}


def scene(chance, kind):
    """Returns a gray picture in which object n has set bit n, and the objects."""
    width, height = chance.randint(20, 200), chance.randint(20, 200)
    paint, boxes = np.zeros((height, width), np.uint8), []
    for bit in range(chance.randint(0, 8)):
        x0, y0 = chance.randrange(width - 3), chance.randrange(height - 3)
        x1, y1 = min(width, x0 + chance.randint(3, 70)), min(height, y0 + chance.randint(3, 70))
        covered = np.zeros_like(paint)
        covered[y0:y1, x0:x1] = 1
        mask = None
        if kind != "boxes":  # A U, which a tile can cut into two parts.
            left, right = sorted(chance.sample(range(x0 + 1, x1), 2))
            covered[y0 : (low := chance.randrange(y0 + 1, y1)), left:right] = 0
            outline = [x0, y0, left, y0, left, low, right, low, right, y0, x1, y0, x1, y1, x0, y1]
            mask = mask_from_bitmap(covered) if kind == "run lengths" else Mask.from_polygons([outline])
        paint |= covered << bit
        point = Keypoints((x0 + 0.5, y1 - 0.5, 2))
        boxes.append(Box(str(bit), x0, y0, x1, y1, mask=mask, keypoints=point))
    return paint, boxes


def origins(length, size, stride):
    found = [0]
    while found[-1] + size < length:
        found.append(min(found[-1] + stride, length - size))
    return found


@pytest.mark.parametrize("kind", ["boxes", "polygons", "run lengths"])
@pytest.mark.parametrize("seed", range(40))
def test_objects_lie_on_their_paint(kind, seed):
    chance = random.Random(f"{kind} {seed}")
    paint, boxes = scene(chance, kind)
    size, overlap, least = chance.choice([32, 48, 64]), chance.choice([0, 0.25, 0.5]), chance.choice([0, 1, 5, 10])
    exif = Image.Exif()
    exif[274] = orientation = seed % 8 + 1
    data = encoded(Image.fromarray(TO_STORED[orientation](paint)), "PNG", exif=exif)
    include = ("keypoints",) if kind == "boxes" else ("masks", "keypoints")
    found = tiled(data, boxes, include=include, size=size, overlap=overlap, min_visible=least / 10)

    def share(window, box):
        return Fraction(*(int((each >> int(box.label) & 1).sum()) for each in (window, paint)))

    expected = {}
    for y in origins(paint.shape[0], size, int(size * (1 - overlap))):
        for x in origins(paint.shape[1], size, int(size * (1 - overlap))):
            window = paint[y : y + size, x : x + size]
            kept = [box.label for box in boxes if 0 < share(window, box) >= Fraction(least, 10)]
            if kept or not window.any():
                expected[x, y] = kept
    assert [(at, [box.label for box in tile.boxes]) for at, tile in found.tiles.items()] == list(expected.items())
    lost = {box.label for box in boxes}.difference(*expected.values())
    assert sum(each.code == "box-fits-no-tile" for each in found.findings) == len(lost)

    for (x, y), picture in pictures(data, found.tiles).items() if expected else ():
        assert (picture == paint[y : y + size, x : x + size]).all()
        height, width = picture.shape
        for piece in found.tiles[x, y].boxes:
            covered, whole = picture >> int(piece.label) & 1, boxes[int(piece.label)]
            assert pixels(piece, found.tiles[x, y]) == Image.fromarray(covered).getbbox()
            assert piece.area == pytest.approx(covered.sum())
            assert piece.truncated == (share(picture, whole) < 1)
            assert kind == "boxes" or (mask_to_bitmap(piece.mask, width, height) == covered).all()
            across, down = whole.keypoints.values[0] - x, whole.keypoints.values[1] - y
            point = (across / width, down / height, 2) if 0 < across < width and 0 < down < height else (0, 0, 0)
            assert piece.keypoints.values == pytest.approx(point, abs=1e-6)


@pytest.mark.parametrize("seed", range(20))
def test_rotated_boxes_lie_on_the_points_that_they_cover(seed):
    chance = random.Random(seed)
    centre, turn = complex(chance.uniform(50, 100), chance.uniform(50, 100)), np.exp(1j * chance.uniform(0.1, 1.4))
    long, short = chance.uniform(15, 40), chance.uniform(8, 15)
    corners = centre + turn * np.array([-long - short * 1j, long - short * 1j, long + short * 1j, -long + short * 1j])
    inside = (centre + turn * np.add.outer(np.linspace(-long, long, 300), np.linspace(-short, short, 150) * 1j)).ravel()
    bounds = corners.real.min(), corners.imag.min(), corners.real.max(), corners.imag.max()
    box = Box("ship", *map(float, bounds), corners=tuple(corners.view(float).tolist()))
    found = tiled((150, 150), [box], include=("rotation",), size=50, min_visible=0.1)
    for x, y in ((x, y) for x in (0, 50, 100) for y in (0, 50, 100)):
        points = inside - complex(x, y)
        points = points[(abs(points.real - 25) < 25) & (abs(points.imag - 25) < 25)]
        share, tile = len(points) / len(inside), found.tiles.get((x, y))
        if tile and tile.boxes:
            shown = points.real.min(), points.imag.min(), points.real.max(), points.imag.max()
            assert share > 0.09
            assert pixels(tile.boxes[0], tile) == pytest.approx(shown, abs=1.5)
            assert np.multiply(tile.boxes[0].corners, 50) == pytest.approx(
                (corners - complex(x, y)).view(float), abs=1e-3
            )
        else:
            assert share == 0 if tile else share < 0.11
