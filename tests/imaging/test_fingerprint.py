import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from boxwright.imaging.fingerprint import FLAT, as_thumbnails, take_fingerprint
from boxwright.imaging.inspection import InspectionOptions, inspect_bytes
from tests.photos import WITH_FINGERPRINT, fingerprint_of, photo
from tests.workspace import encoded


def correlation(*fingerprints):
    return np.corrcoef(as_thumbnails(fingerprints).reshape(2, -1))[0, 1]


def test_a_picture_of_the_fingerprints_size_is_its_own_fingerprint():
    pixels = np.random.default_rng(0).integers(0, 256, (32, 32), "u1")
    assert take_fingerprint(Image.fromarray(pixels)) == pixels.tobytes()


@pytest.mark.parametrize("bars", [(0, 30, 0, 30), (25, 0, 25, 0), (0, 0, 0, 40), (10, 20, 30, 5)])
@pytest.mark.parametrize("colour", ["black", "gray", "white"])
def test_bars_are_cut_off(bars, colour):
    assert correlation(fingerprint_of(photo(1)), fingerprint_of(ImageOps.expand(photo(1), bars, colour))) > 0.97


def test_a_small_object_on_a_plain_background_keeps_its_place():
    left, right = (ImageOps.expand(photo(1), bars, "white") for bars in ((20, 100, 300, 100), (300, 100, 20, 100)))
    assert correlation(fingerprint_of(left), fingerprint_of(right)) < 0.1


def drawn(*rectangles):
    picture = Image.new("RGB", (160, 120), "gray")
    for rectangle in rectangles:
        ImageDraw.Draw(picture).rectangle(rectangle, "red")
    return picture


@pytest.mark.parametrize(
    "picture",
    [
        drawn(),
        drawn((20, 10, 100, 60)),
        drawn((0, 0, 160, 50)),
        drawn((70, 50, 73, 53)),
        drawn(*((left, 0, left + 9, 120) for left in range(0, 160, 20))),
        Image.linear_gradient("L").rotate(30).crop((60, 60, 200, 200)),
        Image.radial_gradient("L"),
        Image.new("L", (1, 1)),
        Image.fromarray(np.arange(3000, dtype="u1")[None]),
    ],
    ids=["plain", "rectangle", "horizon", "dot", "stripes", "gradient", "vignette", "one pixel", "one row"],
)
def test_pictures_with_next_to_no_detail_are_flat(picture):
    assert fingerprint_of(picture) == FLAT


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        ("JPEG", "L", {}),
        ("JPEG", "CMYK", {}),
        ("JPEG", "RGB", {"progressive": True}),
        ("PNG", "RGBA", {}),
        ("PNG", "P", {}),
        ("WEBP", "RGB", {}),
        ("TIFF", "RGB", {}),
        ("BMP", "RGB", {}),
    ],
)
def test_the_file_format_does_not_matter(kind, mode, options):
    large = photo(2).resize((640, 480))
    assert correlation(fingerprint_of(photo(2)), fingerprint_of(large.convert(mode), kind, **options)) > 0.99


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_a_deep_picture_that_fills_little_of_its_range_keeps_its_detail(kind):
    deep = Image.fromarray(np.asarray(photo(2).convert("L")).astype("u2") + 1000)
    assert correlation(fingerprint_of(photo(2)), fingerprint_of(deep, kind)) > 0.99


def test_a_jpeg_with_a_harmless_flaw_gets_one():
    data = encoded(photo(2))
    flawed = inspect_bytes(data.replace(b"\xff\xdb", b"spare\xff\xdb", 1), WITH_FINGERPRINT)
    assert correlation(fingerprint_of(photo(2)), flawed.fingerprint) > 0.99


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_it_is_taken_if_and_only_if_it_is_asked_for(kind):
    data = encoded(photo(2), kind)
    assert inspect_bytes(data, InspectionOptions(True, 10**7, None)).fingerprint is None
    assert len(inspect_bytes(data, InspectionOptions(False, 10**7, None, fingerprint=True)).fingerprint) == 1024
