"""Sound pictures that a decoder refuses unless it is asked in the right way."""

import random
import zlib

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from boxwright.builder.report.thumbnails import ThumbnailSource, make_thumbnails
from boxwright.builder.report.views import View
from boxwright.imaging import inspection, jpeg
from boxwright.imaging.inspection import inspect_bytes
from boxwright.pipelines.context import RunContext
from boxwright.schemas.objects import ImageFile
from tests.pictures import (
    FULL,
    GROUND,
    THING,
    add_image,
    chunk,
    jpeg_frame,
    jpeg_scan,
    lossless_jpeg,
    png,
    scene,
    segment,
    stored,
)
from tests.workspace import encoded

GRAY = scene(50, 200, "u1")
MUCH = b" " * 3_000_000
XMP = b'<x tiff:Orientation="6"/>'
BULKY = {
    "iCCP": chunk(b"iCCP", b"name\0\0" + zlib.compress(MUCH)),
    "zTXt": chunk(b"zTXt", b"Comment\0\0" + zlib.compress(MUCH)),
    "iTXt": chunk(b"iTXt", b"Comment\0\1\0\0\0" + zlib.compress(MUCH)),
    "many": chunk(b"zTXt", b"Comment\0\0" + zlib.compress(MUCH[:1_000_000])) * 70,
}


def thumbnail(path):
    subject = ThumbnailSource(ImageFile(str(path)))
    return next(make_thumbnails([{subject: [View()]}], 10**7, RunContext()))[0]


def test_a_long_arithmetic_jpeg_is_converted():
    # The coder restarts after each block of 8 x 8, so its bytes for a flat 50 and a flat 200 can be repeated.
    blocks = [bytes.fromhex("ff00f692"), bytes.fromhex("d2e7e020")] * (128 * 64)
    coded = b"".join(block + bytes([0xFF, 0xD0 + number % 8]) for number, block in enumerate(blocks))[:-2]
    tables = segment(0xDB, bytes([0, *[1] * 64])) + segment(0xDD, b"\0\1")
    data = b"\xff\xd8" + tables + jpeg_frame(0xC9, 1024, 1024) + jpeg_scan(1, 0, 63) + coded + b"\xff\xd9"
    pixels, findings = stored(data)
    assert (len(data) > 1 << 16, list(findings)) == (True, ["image-reencoded"])
    assert pixels[-1, -16:].tolist() == [50] * 8 + [200] * 8


@pytest.mark.parametrize(("ground", "thing"), [(50, 200), ((10, 90, 30), (200, 40, 120))])
def test_a_lossless_jpeg_is_converted_and_its_damage_is_found(ground, thing):
    pixels, findings = stored(data := lossless_jpeg(scene(ground, thing, "u1")))
    assert list(findings) == ["image-reencoded"]
    assert np.allclose([pixels[GROUND], pixels[THING]], [ground, thing], atol=2)
    assert inspect_bytes(data[:-500] + b"\xff\xd9", FULL).fault.code == "image-corrupt"


def test_a_lossless_jpeg_is_not_scaled_by_the_decoder_for_a_thumbnail(workspace):
    made = thumbnail(workspace.write("a.jpg", lossless_jpeg(np.tile(GRAY, (1, 16)))))
    assert (made.problem, made.window.size) == ("", (480, 15))


@pytest.mark.parametrize("place", ["before", "after"])
@pytest.mark.parametrize("name", BULKY)
def test_a_png_with_much_metadata_is_sound(name, place):
    data = png(GRAY, **{place: BULKY[name]})
    for options in (FULL, FULL._replace(decode=False), FULL._replace(max_side=20)):
        found = inspect_bytes(data, options)
        assert (found.fault, found.unsuitable, found.width) == (None, "", 80)


def test_a_png_with_much_metadata_is_copied_converted_drawn_and_read(workspace):
    add_image(workspace, "a.png", data := png(GRAY, BULKY["iCCP"], BULKY["iTXt"]))
    workspace.build()
    item = workspace.items()["a.png"]
    assert (item.encoded, item.image[GROUND].tolist(), item.image[THING].tolist()) == (data, [50] * 3, [200] * 3)
    assert thumbnail(workspace.root / "images/a.png").url
    workspace.build(output={"formats": ["ofrecord"]})
    assert workspace.items()["a.png"].image[THING].tolist() == pytest.approx([200] * 3, abs=2)
    workspace.build(images={"max_side": 40})
    assert workspace.items()["a.png"].image[7, 12].tolist() == [200] * 3
    assert PngImagePlugin.MAX_TEXT_CHUNK == 1 << 20


def turning_chunks():
    exif = Image.Exif()
    exif[274] = 6
    profile = b"\nexif\n 32\n" + exif.tobytes().hex().encode()
    return {
        "eXIf": chunk(b"eXIf", exif.tobytes()[6:]),
        "tEXt": chunk(b"tEXt", b"exif\0" + exif.tobytes()),
        "profile": chunk(b"zTXt", b"Raw profile type exif\0\0" + zlib.compress(profile + b"00" * 2_000_000)),
        "XMP": chunk(b"iTXt", b"XML:com.adobe.xmp\0\0\0en\0\0" + XMP),
        "packed XMP": chunk(b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(MUCH + XMP)),
    }


@pytest.mark.parametrize("place", ["before", "after"])
@pytest.mark.parametrize("name", turning_chunks())
def test_an_orientation_is_found_in_much_metadata(name, place):
    pixels, _ = stored(png(GRAY, **{place: BULKY["iCCP"] + turning_chunks()[name]}))
    assert (pixels.shape, pixels[20, 29], pixels[20, 10]) == ((80, 40), 200, 50)


@pytest.mark.parametrize("kind", [TypeError, ValueError, OSError, MemoryError])
def test_our_own_bug_is_raised_and_not_called_damage(monkeypatch, kind):
    def fail(*arguments, **options):
        raise kind("a bug")

    monkeypatch.setattr(jpeg, "decode", fail)
    monkeypatch.setattr(inspection, "_is_lossless_webp", fail)
    for name in ("JPEG", "WEBP"):
        with pytest.raises(kind, match="a bug"):
            inspect_bytes(encoded(Image.fromarray(GRAY), name), FULL)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "JPEG2000"])
def test_damage_is_never_taken_for_a_bug(kind):
    data, chance = encoded(Image.fromarray(GRAY), kind), random.Random(0)
    for at in range(min(200, len(data))):
        inspect_bytes(data[:at], FULL)
        inspect_bytes(data[:at] + chance.randbytes(1) + data[at + 1 :], FULL)
