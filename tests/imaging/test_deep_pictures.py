"""Images with more than 8 bits a sample. Every expected gray is round(255 x (value - low) / (high - low))."""

import base64
import io
import random
import tracemalloc
from contextlib import nullcontext

import numpy as np
import pytest
from PIL import Image

from boxwright.builder.report.thumbnails import ThumbnailSource, make_thumbnails
from boxwright.builder.report.views import View
from boxwright.imaging import levels, pictures
from boxwright.imaging.inspection import inspect_bytes
from boxwright.pipelines.context import RunContext
from boxwright.schemas.objects import ImageFile
from tests.pictures import FULL, GROUND, THING, add_image, png, scene, stored, tiff
from tests.workspace import encoded

THIRD = (30, 60)
STRETCHED = "image-stretched"


def three(ground, thing, third, kind="u2"):
    values = scene(ground, thing, kind)
    values[26:36, 50:70] = third
    return values


def graded(ground, thing, third, kind="u2"):
    """With a strip half way up, so that the thing is not far from all else."""
    values = three(ground, thing, third, kind)
    values[:2, 8:] = (ground + thing) / 2
    return values


def noisy(ground, thing, noise, kind="u2"):
    values = scene(ground, thing, "f8")
    return (values + np.random.default_rng(0).uniform(-noise, noise, values.shape)).astype(kind)


def grays(pixels):
    return [pixels[place].tolist() for place in (GROUND, THING, THIRD)]


def netpbm(values, maxval, plain=False):
    magic = (2 if values.ndim == 2 else 3) + (0 if plain else 3)
    body = b"# rows\n" + " ".join(map(str, values.ravel())).encode() if plain else values.astype(">u2").tobytes()
    return b"P%d 80 40 %d\n" % (magic, maxval) + body


def with_alpha(values, alpha=65535):
    return np.dstack([values, np.full((40, 80), alpha, values.dtype)])


# A high byte alone cannot tell 1000 from 1020, and 20 in 1020 is 5 in 255.
GRAY, COLOUR = graded(1000, 2020, 1020), three((1000, 1020, 1400), (2020, 1000, 1000), (1020, 1020, 2020))
GRAYS, COLOURS = [0, 255, 5], [[0, 5, 100], [255, 0, 0], [5, 5, 255]]
FILES = {
    "gray PNG": (png(GRAY), GRAYS),
    "gray and alpha PNG": (png(with_alpha(GRAY)), GRAYS),
    "RGB PNG": (png(COLOUR), COLOURS),
    "RGBA PNG": (png(with_alpha(COLOUR)), COLOURS),
    "gray and alpha TIFF": (tiff(with_alpha(GRAY)), GRAYS),
    "RGBA TIFF": (tiff(with_alpha(COLOUR)), COLOURS),
    "premultiplied TIFF": (tiff(with_alpha(COLOUR // 5, 65535 // 5), tags={338: [1]}), COLOURS),
    "LZW TIFF by libtiff": (encoded(Image.fromarray(GRAY), "TIFF", compression="tiff_lzw", tiffinfo={317: 2}), GRAYS),
    "float TIFF by libtiff": (
        encoded(Image.fromarray(GRAY.astype("f4")), "TIFF", compression="tiff_lzw", tiffinfo={317: 3}),
        GRAYS,
    ),
    "PGM": (netpbm(GRAY, 65535), GRAYS),
    "PGM with a maxval": (netpbm(GRAY, 16383), GRAYS),
    "PPM": (netpbm(COLOUR, 65535), COLOURS),
    "plain PPM": (netpbm(COLOUR, 16383, plain=True), COLOURS),
    "PFM": (encoded(Image.fromarray(GRAY.astype("f4")), "PPM"), GRAYS),
}
LAYOUTS = [
    {},
    {"deflate": True},
    {"planar": True},
    {"tile": 32},
    {"deflate": True, "predictor": 2, "planar": True},
    {"deflate": True, "predictor": 2, "tile": 32},
]


@pytest.mark.parametrize("name", FILES)
def test_a_small_part_of_the_range_is_spread_out(name):
    data, expected = FILES[name]
    pixels, findings = stored(data)
    assert (grays(pixels), list(findings)) == (expected, ["image-reencoded", STRETCHED])


@pytest.mark.parametrize("name", FILES)
def test_a_given_range_is_in_the_values_of_the_file(name):
    pixels, findings = stored(FILES[name][0], range=(980, 1490))  # Two values to a gray.
    assert grays(pixels) in ([10, 255, 20], [[10, 20, 210], [255, 10, 10], [20, 20, 255]])
    assert list(findings) == ["image-reencoded"]


def test_jpeg_2000():
    pixels, _ = stored(encoded(Image.fromarray(GRAY), "JPEG2000"))
    assert grays(pixels) == pytest.approx(GRAYS, abs=1)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("kind", ["u2", "i2", "u4", "i4", "f2", "f4", "f8"])
def test_every_tiff_layout(kind, order):
    for layout in LAYOUTS:
        if kind[0] == "f" and "predictor" in layout:
            layout = layout | {"predictor": 3}
        for values, expected in ((GRAY, GRAYS), (COLOUR, COLOURS)):
            assert grays(stored(tiff(values.astype(kind), order, **layout))[0]) == expected, layout


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ((-1000, 20, -980), "i2"),
        ((-30000, 21000, -29000), "i2"),
        ((-100, 104, -96), "i1"),
        ((-1.0, 1.04, -0.96), "f4"),
        ((1e-6, 52e-6, 2e-6), "f4"),
        ((0, 1_020_000, 20_000), "i4"),
        ((3_000_000_000, 3_000_001_020, 3_000_000_020), "u4"),
    ],
)
def test_negative_tiny_and_vast_values(values, kind):
    pixels, findings = stored(tiff(graded(*values, kind)))
    assert (grays(pixels), STRETCHED in findings) == (GRAYS, True)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (png(three(0, 0xFFFF, 0x4000)), [0, 255, 64]),
        (png(three(0x20FF, 0x7000, 0x4000)), [32, 112, 64]),
        (png(three(0, 0xE000, 0xC000)), [0, 224, 192]),
        (png(three((0x1000,) * 3, (0xF0FF, 0, 0x8000), (0,) * 3)), [[16] * 3, [240, 0, 128], [0] * 3]),
        (tiff(three(0.25, 1, 0.5, "f4")), [63, 255, 127]),
        (tiff(three(10, 200, 99, "f4")), [10, 200, 99]),
        (tiff(three(0x1000, 0xF000, 0x8000, "i4")), [16, 240, 128]),
        (netpbm(three(0, 4095, 1024), 4095), [0, 255, 64]),
        (png(three(3000, 3000, 3000)), [11, 11, 11]),
        (png(three(*[(300, 600, 900)] * 3)), [[1, 2, 3]] * 3),
        (tiff(three(np.nan, np.nan, np.nan, "f4")), [0, 0, 0]),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else str(value),
)
def test_a_picture_that_uses_its_range_or_is_flat_keeps_its_high_byte(data, expected):
    pixels, findings = stored(data)
    assert (grays(pixels), list(findings)) == (expected, ["image-reencoded"])


def test_twelve_packed_bits_have_a_range_of_their_own():
    rows = np.tile(np.array([0x40, 0x0F, 0xFF], "u1"), (40, 40))  # 0x400 and 0xFFF
    pixels, findings = stored(tiff(rows, tags={256: [80], 258: [12]}))
    assert (pixels[0, :2].tolist(), list(findings)) == ([64, 255], ["image-reencoded"])


@pytest.mark.parametrize(("blank", "gray"), [(np.nan, 0), (np.inf, 255), (-np.inf, 0), (-3.4e38, 0), (-77, 0)])
def test_what_is_not_a_value_is_not_measured(blank, gray):
    values = GRAY.astype("f4")
    values[:, :6] = blank
    pixels, _ = stored(tiff(values, tags={42113: b"-77\0"}))
    assert (grays(pixels), pixels[0, 0]) == (GRAYS, gray)


@pytest.mark.parametrize(
    ("kind", "blank", "expected"),
    [  # The range grows by a quarter, 255 values, so that the picture's darkest or brightest part stays apart.
        ("u2", 0, [51, 255, 0]),
        ("f4", -9999, [51, 255, 0]),
        ("i2", -32768, [51, 255, 0]),
        ("u2", 65535, [0, 204, 255]),
        ("u2", 23456, [0, 204, 255]),
    ],
)
@pytest.mark.parametrize("columns", [slice(0, 6), slice(21, 78)])
def test_a_far_value_is_not_measured_however_many_pixels_have_it(kind, blank, expected, columns):
    values = scene(7000, 8020, kind)
    values[:, columns] = blank
    pixels, findings = stored(tiff(values))
    assert ([pixels[GROUND], pixels[THING], pixels[0, columns.start]], STRETCHED in findings) == (expected, True)


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize(
    ("ground", "thing", "place", "far"),
    [
        (29500, 30000, np.s_[:3, -3:], 1),
        (150, 600, np.s_[:3, -3:], 30000),
        (150, 600, np.s_[:3, -3:], np.arange(30000, 30009).reshape(3, 3)),
        (3000, 6000, np.s_[:, 50:60], 65535),
    ],
    ids=["dead cluster", "reflector", "uneven reflector", "no data"],
)
def test_a_patch_does_not_make_a_picture_fit_its_range(ground, thing, place, far, noise):
    values = noisy(ground, thing, noise * (thing - ground))
    values[place] = far
    pixels, findings = stored(png(values))
    assert STRETCHED in findings
    assert int(pixels[THING]) - int(pixels[GROUND]) >= 255 * 0.8 / 1.2 / 1.25  # At worst, with noise and headroom.


def test_a_tint_is_no_contrast():
    assert STRETCHED in stored(png(noisy((10000, 20000, 40000), (10300, 20300, 40300), 40)))[1]


def test_a_noisy_picture_that_uses_its_range_keeps_its_high_byte():
    values = noisy(9000, 17000, 500)
    values[:3, :3], values[:, 50:60] = 65535, 0
    pixels, findings = stored(png(values))
    assert (pixels.tolist(), list(findings)) == ((values >> 8).tolist(), ["image-reencoded"])


@pytest.mark.parametrize("thing", [300, 0.001, -5])
@pytest.mark.parametrize(("blank", "photometric"), [(np.nan, 1), (np.nan, 0), (-np.inf, 1), (np.inf, 0)])
def test_one_value_among_blanks_is_white(thing, blank, photometric):
    pixels, findings = stored(tiff(scene(blank, thing, "f4"), tags={262: [photometric]}))
    assert (pixels[GROUND], pixels[THING], STRETCHED in findings) == (0, 255, True)


@pytest.mark.parametrize("ground", [0, 1000])
@pytest.mark.parametrize("hot", [9000, 50_000, 65535])
def test_hot_pixels_are_not_measured(ground, hot):
    values = scene(ground, ground + 1020)
    values[1, 1] = values[30:32, 5:7] = hot
    pixels, _ = stored(png(values))
    assert (pixels[GROUND], pixels[THING], pixels[1, 1]) == (0, 204, 255)


@pytest.mark.parametrize(("ground", "spot", "expected"), [(1000, 1040, [0, 255]), (1000, 60000, [3, 234])])
def test_a_small_object_on_a_plain_ground_stays_visible(ground, spot, expected):
    values = scene(ground, ground)
    values[0, 0] = spot
    pixels, _ = stored(png(values))
    assert [pixels[GROUND], pixels[0, 0]] == expected


def test_a_small_object_on_a_noisy_ground_is_white():
    values = noisy(1000, 1000, 40)
    values[:3, :3] = 4000
    pixels, _ = stored(png(values))
    assert (pixels[0, 0], int(pixels[3:].max())) == (255, pytest.approx(204, abs=5))


def test_a_small_object_is_found_among_the_pixels_that_are_passed_over():
    values = np.full((1000, 1000), 30000, "u2")
    values[0, :2], values[500, 501] = (0, 65535), 30100
    assert levels.measure(levels.Samples(values[..., None])).range == (29975, 30125)


def test_a_large_picture_is_read_and_measured_in_bands():
    values = np.random.default_rng(0).integers(0, 4096, (1000, 2000, 3), "u2")
    data = tiff(values)
    tracemalloc.start()
    try:
        assert inspect_bytes(data, FULL).levels.range == (0, 4095)
        assert tracemalloc.get_traced_memory()[1] < 1.5 * values.nbytes  # Pillow's own copy is not traced.
    finally:
        tracemalloc.stop()
    assert np.array_equal(stored(data, range=(0, 255))[0], values.clip(0, 255))


@pytest.mark.parametrize(
    ("data", "weight"),
    [(png(GRAY), 1), (png(COLOUR), 3), (tiff(COLOUR), 3), (tiff(COLOUR.astype("f8")), 9)],
    ids=["gray", "PNG", "TIFF", "floats"],
)
def test_a_pixel_weighs_by_its_size(monkeypatch, data, weight):
    reserved = []
    monkeypatch.setattr(pictures.PIXEL_BUDGET, "reserve", lambda amount: nullcontext(reserved.append(amount)))
    with pictures.reserve_pixels(data, pictures.open_picture(data)):
        assert reserved == [80 * 40 * weight]


@pytest.mark.parametrize("order", "<>")
def test_white_is_zero(order):
    def white_is_zero(values, **images):
        return grays(stored(tiff(values, order, tags={262: [0]}), **images)[0])

    assert white_is_zero(three(0, 0xFFFF, 0x4000)) == [255, 0, 191]
    assert white_is_zero(three(0, 1, 0.25, "f4")) == [255, 0, 192]
    assert white_is_zero(GRAY) == [255, 0, 250]
    assert white_is_zero(GRAY, range=(980, 1490)) == [245, 0, 235]
    assert white_is_zero(three(0, 255, 64, "u1")) == [255, 0, 191]


@pytest.mark.parametrize(
    ("orientation", "rows"),
    [
        (2, [[2, 1, 0], [5, 4, 3]]),
        (3, [[5, 4, 3], [2, 1, 0]]),
        (4, [[3, 4, 5], [0, 1, 2]]),
        (5, [[0, 3], [1, 4], [2, 5]]),
        (6, [[3, 0], [4, 1], [5, 2]]),
        (7, [[5, 2], [4, 1], [3, 0]]),
        (8, [[2, 5], [1, 4], [0, 3]]),
    ],
)
@pytest.mark.parametrize("kind", ["u2", "f8"])
def test_a_deep_tiff_is_turned_once(kind, orientation, rows):
    pixels, _ = stored(tiff(np.array([[0, 1, 2], [3, 4, 5]], kind), tags={274: [orientation]}), range=(0, 255))
    assert pixels.tolist() == rows


def test_the_remedy_gives_a_range():
    assert stored(png(scene(500, 4000)))[1][STRETCHED] == (
        "Its values, 500 to 4000, fill little of the usual 0 to 65535, so 500 to 4000 was spread over 8 bits. "
        "To give all deep images one scale, use a range that fits them all, such as --set 'images.range=[0,4095]'"
    )
    assert stored(png(scene(7430, 7630)))[1][STRETCHED].endswith("--set 'images.range=[7430,7630]'")
    assert stored(tiff(scene(-0.1, 1.1, "f4")))[1][STRETCHED].endswith("--set 'images.range=[-0.1,1.1]'")


@pytest.mark.parametrize("given", [(0, 4095), (9000, 9999), (0, 65535)])
def test_a_given_range_that_leaves_a_picture_flat_is_reported(given):
    message = stored(png(scene(7430, 7630)), range=given)[1]["image-flat"]
    assert f"{given[0]} to {given[1]}, leaves it flat. Use --set 'images.range=[7430,7630]' or" in message


def test_a_given_range_applies_to_a_flat_picture_but_not_to_eight_bits():
    pixels, findings = stored(png(scene(1000, 1000)), range=(980, 1490))
    assert (pixels[GROUND], list(findings)) == (10, ["image-reencoded"])
    assert stored(tiff(scene(50, 200, "u1")), range=(0, 100))[0][THING] == 200


@pytest.mark.parametrize("decode", ["full", "header"])
def test_a_rebuild_follows_the_range(workspace, decode):
    add_image(workspace, "a.png", png(GRAY))
    for given, expected in (("auto", GRAYS), ([980, 1490], [10, 255, 20]), ("auto", GRAYS)):
        workspace.build(images={"range": given}, validation={"decode": decode})
        assert grays(workspace.items()["a.png"].image[..., 0]) == expected
        assert ((STRETCHED, "fix", "a.png") in workspace.codes()) == (given == "auto")


@pytest.mark.parametrize("data", [png(COLOUR), tiff(COLOUR.astype("f8"))], ids=["png", "tiff"])
def test_a_finding_shows_a_deep_picture(workspace, data):
    subject = ThumbnailSource(ImageFile(str(workspace.write("a", data))))
    url = next(make_thumbnails([{subject: [View()]}], 10**6, RunContext()))[0].url
    pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))))
    assert pixels[14, 24].tolist() == pytest.approx([255, 0, 0], abs=12)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["RGB PNG", "RGBA TIFF", "float TIFF by libtiff", "PPM", "plain PPM"])
def test_damage_is_found_and_never_taken_for_a_bug(name):
    data, chance = FILES[name][0], random.Random(0)
    assert inspect_bytes(data[: len(data) // 2], FULL).fault.code == "image-corrupt"
    for at in range(min(160, len(data))):
        inspect_bytes(data[:at] + chance.randbytes(1) + data[at + 1 :], FULL)


def test_the_index_keeps_the_range(workspace):
    add_image(workspace, "a.png", png(GRAY))
    workspace.build(output={"formats": ["index"]})
    assert grays(workspace.items()["a.png"].image[..., 0]) == GRAYS
