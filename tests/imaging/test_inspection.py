import io
import random
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor
from threading import current_thread

import numpy as np
import pytest
from PIL import Image

from boxwright.imaging.inspection import InspectionOptions, inspect_bytes
from boxwright.imaging.render import render
from boxwright.pipelines.checks import inspector
from boxwright.pipelines.checks.inspector import inspect_file
from boxwright.pipelines.context import RunContext
from boxwright.schemas.objects import ImageFile, Rendition
from tests.workspace import encoded, picture

FULL, HEADER = InspectionOptions(True, 10**6, None), InspectionOptions(False, 10**6, None)
NOISE = picture("noise", (160, 120))
JPEG, PROGRESSIVE, PNG = encoded(NOISE), encoded(NOISE, progressive=True), encoded(NOISE, "PNG")
SCAN = JPEG.index(b"\xff\xda")
END = b"\xff\xd9"


def png(rows, size=(4, 4), colour=0, interlaced=0, extra=()):
    header = struct.pack(">IIBBBBB", *size, 8, colour, 0, 0, interlaced)
    chunks = [(b"IHDR", header), *extra, (b"IDAT", zlib.compress(rows)), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body)) for kind, body in chunks
    )


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 0xFF]) + data[at + 1 :]


def tagged(image, kind, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return encoded(image, kind, exif=exif, **({"lossless": True} if kind == "WEBP" else {}))


DAMAGED = {
    "empty": b"",
    "a web page": b"<!doctype html>",
    "only a header": JPEG[:SCAN],
    "cut": JPEG[:-900],
    "no end marker": JPEG[:-2],
    "cut and closed": JPEG[:-900] + END,
    "progressive, cut and closed": PROGRESSIVE[:-300] + END,
    "cut and closed behind spare bytes": JPEG[:SCAN] + b"spare" + JPEG[SCAN:-900] + END,
    "CMYK, cut and closed": encoded(NOISE.convert("CMYK"))[:-900] + END,
    "PNG without its end": PNG[:-12],
    "PNG with a flipped byte": flipped(PNG, len(PNG) // 2),
    "PNG with too few rows": png(b"\0abcd" * 3),
    "PNG with an unknown filter": png(b"\x09abcd" * 4),
    "PNG with no palette": png(b"\0abcd" * 4, colour=3),
    "PNG with an unknown critical chunk": png(b"\0abcd" * 4, extra=[(b"ABCD", b"")]),
    "cut BMP": encoded(NOISE, "BMP")[:-500],
    "PostScript": b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n",
}
SOUND = {
    "JPEG": JPEG,
    "progressive": PROGRESSIVE,
    "gray": encoded(NOISE.convert("L")),
    "a tail": JPEG + b"maker notes",
    "spare bytes before the scan": JPEG[:SCAN] + b"\0\0\0" + JPEG[SCAN:],
    "spare bytes before the end": JPEG[:-2] + bytes(30) + END,
    "two pictures": encoded(NOISE, "MPO", save_all=True, append_images=[NOISE]),
    "EXIF that cannot be read": JPEG[:2] + b"\xff\xe1\x00\x0cExif\0\0junk" + JPEG[2:],
    "EXIF that is cut off": encoded(NOISE, dpi=(72, 72), exif=b"Exif\0\0II*\0"),
    "an orientation out of range": tagged(NOISE, "JPEG", 9),
    **{f"PNG {mode}": encoded(NOISE.convert(mode), "PNG") for mode in ("1", "L", "P", "LA", "RGB", "RGBA")},
    # The seven passes over 4 x 4 pixels have rows of 1; none; none; 1; 2; 2, 2; and 4, 4 pixels.
    "interlaced": png(b"".join(b"\0" + b"x" * width for width in (1, 1, 2, 2, 2, 4, 4)), interlaced=1),
}


@pytest.mark.parametrize("name", DAMAGED)
def test_damage_is_found(name):
    assert inspect_bytes(DAMAGED[name], FULL).fault.code == "image-corrupt"


@pytest.mark.parametrize("name", SOUND)
def test_what_is_harmless_is_copied(name):
    found = inspect_bytes(SOUND[name], FULL)
    assert (found.fault, found.unsuitable, found.orientation) == (None, "", 1)
    assert (found.width, found.height) == ((4, 4) if name == "interlaced" else (160, 120))


def test_tensorflow_decodes_all_that_passes():
    import tensorflow as tf

    chance = random.Random(0)
    mutants = [flipped(data, chance.randrange(len(data))) for data in (JPEG, PROGRESSIVE) for _ in range(150)]
    mutants += [flipped(data, at) for data in (JPEG, PROGRESSIVE) for at in range(2, 220)]
    inspected = [(data, inspect_bytes(data, FULL)) for data in (*SOUND.values(), *mutants)]
    passed = [(data, found) for data, found in inspected if not (found.fault or found.unsuitable)]
    assert len(SOUND) < len(passed) < len(inspected)
    for data, found in passed:
        assert tf.io.decode_image(data, channels=3).shape == (found.height, found.width, 3)


def test_header_mode_sees_a_cut_but_not_lost_pixels_unless_it_must_decode():
    assert inspect_bytes(DAMAGED["cut"], HEADER).fault
    assert inspect_bytes(DAMAGED["PNG without its end"], HEADER).fault
    assert not inspect_bytes(DAMAGED["cut and closed"], HEADER).fault
    for name in ("cut and closed", "PNG with too few rows"):
        assert inspect_bytes(DAMAGED[name], HEADER._replace(max_side=2)).fault


def test_too_many_pixels_or_bytes_are_refused_unread():
    fault = inspect_bytes(png(b"", size=(50_000, 40_000)), FULL).fault
    assert (fault.code, "50000 × 40000" in fault.problem) == ("image-too-large", True)
    assert inspect_file(ImageFile("/never/opened.jpg", size=2**31), FULL, RunContext()).fault.code == "image-too-large"


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_a_tagged_picture_is_turned_once(kind):
    stored = Image.new("RGB", (32, 16))
    stored.paste("white", (0, 0, 8, 8))
    found = inspect_bytes(data := tagged(stored, kind, 6), FULL)
    assert (found.width, found.height, found.upright_size) == (32, 16, (16, 32))
    assert found.encoding == ("jpeg" if kind == "JPEG" else "png")
    upright = Image.open(io.BytesIO(render(data, Rendition(16, 32, found.encoding, True, found.orientation))))
    assert upright.convert("L").point(lambda value: 255 * (value > 128)).getbbox() == (8, 0, 16, 8)
    assert 274 not in upright.getexif()


def test_sixteen_bits_are_scaled_not_clipped():
    data = encoded(Image.fromarray(np.array([[0, 0x4000, 0xFFFF]], np.uint16)), "PNG")
    assert inspect_bytes(data, FULL).unsuitable == "a 16-bit PNG"
    assert Image.open(io.BytesIO(render(data, Rendition(3, 1, "png", True)))).tobytes() == bytes([0, 64, 255])


@pytest.mark.parametrize(
    ("kind", "mode", "encoding"),
    [("BMP", "RGB", "png"), ("GIF", "P", "png"), ("WEBP", "RGB", "jpeg"), ("JPEG", "CMYK", "jpeg")],
)
def test_other_encodings_become_rgb_and_lossless_stays_lossless(kind, mode, encoding):
    found = inspect_bytes(data := encoded(Image.new("RGB", (8, 8), (204, 51, 0)).convert(mode), kind), FULL)
    result = Image.open(io.BytesIO(render(data, Rendition(8, 8, found.encoding, bool(found.unsuitable)))))
    assert (result.format.lower(), result.mode) == (encoding, "RGB")
    assert result.getpixel((4, 4)) == pytest.approx((204, 51, 0), abs=4 * (encoding == "jpeg"))


@pytest.mark.parametrize(("size", "by_fetchers"), [(1000, True), (100 << 20, False)])
def test_fetchers_run_ahead_only_of_files_that_fit_in_memory_together(size, by_fetchers):
    fetched_by = set()
    context = RunContext()
    context.fetch_image = lambda file: fetched_by.add(current_thread()) or file.path.encode()
    with ThreadPoolExecutor(2) as fetchers:
        found = inspector.inspect_files([ImageFile(name, size) for name in "abc"], FULL, context, fetchers)
        assert [each.sha256[:8] for each in found] == ["ca978112", "3e23e816", "2e7d2c03"]
    assert (current_thread() not in fetched_by) == by_fetchers
