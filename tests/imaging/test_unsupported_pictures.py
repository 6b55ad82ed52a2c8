import io
import sys

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from boxwright.imaging import unreadable
from boxwright.imaging.inspection import inspect_bytes
from tests.pictures import FULL, add_image, jpeg_frame, jpeg_scan, lossless_jpeg, scene, segment, stored, tiff
from tests.workspace import encoded

GRAY = scene(50, 200, "u1")
JFIF = segment(0xE0, b"JFIF\0\1\1\0\0\1\0\1\0\0")


def jpeg_of(marker, bits=8, before=b"", size=(80, 40), after=b""):
    frame = jpeg_frame(marker, *size, bits=bits)
    return b"\xff\xd8" + before + frame + jpeg_scan(1, 0, 63) + bytes(99) + after + b"\xff\xd9"


def heic(orientation=1):
    exif, buffer = Image.Exif(), io.BytesIO()
    exif[274] = orientation
    pillow_heif.from_bytes("L", (80, 40), GRAY.tobytes()).save(buffer, exif=exif.tobytes(), quality=95)
    return buffer.getvalue()


CHECKED = {
    "a 12-bit JPEG": jpeg_of(0xC1, 12),
    "a 16-bit lossless JPEG": lossless_jpeg(scene(500, 4000), 16),
    "a lossless JPEG in YCbCr": lossless_jpeg(np.dstack([GRAY] * 3), extra=JFIF),
    "a JPEG-LS picture": jpeg_of(0xF7),
    "an arithmetic-coded lossless JPEG": jpeg_of(0xCB),
    "a hierarchical JPEG": jpeg_of(0xC0, before=jpeg_frame(0xDE, 80, 40)),
    "a JPEG that gives its height after its pixels": jpeg_of(0xC0, size=(80, 0), after=segment(0xDC, b"\0\x28")),
    "a TIFF with 8 bands of 16-bit integers (gray)": tiff(scene([0] * 8, [9] * 8), tags={262: [1]}),
    "a TIFF with 2 bands of 32-bit floats (gray)": tiff(scene((0, 0), (1, 1), "f4"), tags={338: [0]}),
    **{
        f"a TIFF with 3 bands of {bits}-bit integers (gray)": tiff(
            scene([0] * 3, [9] * 3, f"u{bits // 8}"), planar=True, deflate=True, tags={262: [1], 338: [0, 0]}
        )
        for bits in (8, 16)
    },
    "a TIFF with 1 band of 10-bit integers (gray)": tiff(scene(0, 9), tags={258: [10]}),
    "a TIFF with JPEG 2000 compression": tiff(GRAY, tags={259: [34712]}),
    "a TIFF with type 40000 compression": tiff(GRAY, tags={259: [40000]}),
    "a camera raw file": tiff(scene(0, 9), tags={262: [32803]}),
}
NAMED = {
    "a JPEG XL picture": b"\xff\x0a" + bytes(99),
    "a DICOM file": bytes(128) + b"DICM" + bytes(99),
    "a camera raw file": b"FUJIFILMCCD-RAW " + bytes(99),
    "an OpenEXR picture": b"v/1\x01" + bytes(99),
    "an SVG drawing": b'<?xml version="1.0"?>\n<svg xmlns="http://www.w3.org/2000/svg"/>',
    **{
        kind: encoded(Image.fromarray(GRAY).convert("RGB"), name)
        for name, kind in {
            "TGA": "a Targa picture",
            "PCX": "a PCX picture",
            "SGI": "an SGI picture",
            "ICO": "a Windows icon",
            "DDS": "a DDS texture",
            "PDF": "a PDF document",
        }.items()
    },
}


@pytest.mark.parametrize(("kind", "data"), [*CHECKED.items(), *NAMED.items()], ids=[*CHECKED, *NAMED])
def test_the_message_says_what_it_is(kind, data):
    for options in (FULL, FULL._replace(decode=False, max_side=9)):
        fault = inspect_bytes(data, options).fault
        assert (fault.code, fault.problem) == ("image-unsupported", f"It is {kind}, which boxwright cannot read.")


@pytest.mark.parametrize("kind", CHECKED)
def test_one_that_is_cut_short_is_corrupt(kind):
    assert inspect_bytes(CHECKED[kind][:-50], FULL).fault.code == "image-corrupt"


@pytest.mark.parametrize(
    "data",
    [jpeg_of(0xC0, bits=77), tiff(GRAY, tags={259: [8]}), tiff(scene(0, 9), tags={259: [8]}), bytes(500)],
    ids=["no such depth", "not Deflate", "deep and not Deflate", "zeros"],
)
def test_other_damage_is_corrupt(data):
    assert inspect_bytes(data, FULL).fault.code == "image-corrupt"


@pytest.mark.parametrize(("mode", "bits"), [("RGB", 10), ("RGB", 12), ("RGB", 16), ("LA", 16)])
def test_deep_jpeg_2000_that_is_not_plain_gray(mode, bits):
    data = bytearray(encoded(Image.fromarray(GRAY).convert(mode), "JPEG2000", no_jp2=True))
    data[42 : 42 + 3 * len(mode) : 3] = [bits - 1] * len(mode)
    fault = inspect_bytes(bytes(data), FULL).fault
    assert fault.code == "image-unsupported"
    assert fault.problem == f"It is a {bits}-bit JPEG 2000 ({mode}), which boxwright cannot read."


@pytest.mark.parametrize(("known", "code"), [(False, "image-unsupported"), (True, "image-corrupt")])
def test_zstandard_is_blamed_on_the_file_only_if_pillow_has_it(monkeypatch, known, code):
    monkeypatch.setattr(unreadable, "_has_zstandard", lambda: known)
    assert inspect_bytes(tiff(GRAY, tags={259: [50000]}), FULL).fault.code == code


def test_the_preview_of_a_raw_file_is_not_taken_for_the_picture():
    fault = inspect_bytes(tiff(GRAY, tags={254: [1], 330: [900]}), FULL).fault
    assert (fault.code, "camera raw" in fault.problem) == ("image-unsupported", True)


def test_a_jpeg_too_long_for_any_decoder_is_too_large():
    for options in (FULL, FULL._replace(decode=False)):
        assert inspect_bytes(jpeg_of(0xC0, size=(65_501, 8)), options).fault.code == "image-too-large"


@pytest.mark.parametrize(("orientation", "shape", "thing"), [(1, (40, 80), (14, 24)), (6, (80, 40), (24, 25))])
def test_heic_is_turned_once_and_becomes_jpeg(orientation, shape, thing):
    pixels, findings = stored(heic(orientation))
    assert pixels.shape == shape
    assert [int(pixels[thing]), int(pixels[-4, -4])] == pytest.approx([200, 50], abs=5)
    assert findings["image-reencoded"].startswith("It is in HEIF format, and became JPEG.")
    assert "HEIF" not in Image.OPEN


@pytest.mark.parametrize("installed", [True, False])
def test_a_cut_heic_is_corrupt(monkeypatch, installed):
    data = heic()
    if not installed:
        monkeypatch.setitem(sys.modules, "pillow_heif", None)
    for length in (100, len(data) - 20):
        assert inspect_bytes(data[:length], FULL).fault.code == "image-corrupt"


def test_heic_names_its_extra_until_that_is_installed(workspace, monkeypatch):
    add_image(workspace, "a.heic", heic())
    workspace.labelled("b")
    with monkeypatch.context() as without:
        without.setitem(sys.modules, "pillow_heif", None)
        workspace.build()
    assert workspace.codes() == [("image-unsupported", "reject", "a.heic")]
    assert workspace.findings()[0]["message"].endswith("pip install '.[heif]'")
    workspace.build()
    assert sorted(workspace.items()) == ["a.heic", "b.jpg"]
