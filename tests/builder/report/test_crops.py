"""Crops of boxes. A mark of 12 x 12 pixels, red over blue, is a speck in the thumbnail of a picture of 2400 x 1200."""

import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image

from boxwright.builder.report import thumbnails
from boxwright.builder.report.views import View
from boxwright.schemas.findings import Code
from boxwright.schemas.objects import Tile
from boxwright.schemas.summary import DrawnBox
from tests.reports import Report, case, checked
from tests.workspace import CAT, encoded

SIZE = (2400, 1200)
MARK = ("mark", 600, 300, 612, 312)
TO_STORED = {3: Image.Transpose.ROTATE_180, 5: Image.Transpose.TRANSPOSE, 6: Image.Transpose.ROTATE_90}


def marked():
    image = Image.new("RGB", SIZE, "white")
    image.paste("red", (600, 300, 612, 306))
    image.paste("blue", (600, 306, 612, 312))
    return image


def assert_shows_the_mark(report, photo):
    pixels = report.pixels(photo)
    assert pixels.size == (48, 48)
    top, bottom, beside = (pixels.getpixel(point) for point in ((24, 20), (24, 27), (10, 24)))
    assert (top[0] > top[2] + 100, bottom[2] > bottom[0] + 100, min(beside) > 220) == (True, True, True)
    assert photo.find("i").get("style").startswith("left:37.50%;top:37.50%;width:25.00%;height:25.00%")


@pytest.mark.parametrize(("kind", "mode"), [("JPEG", "RGB"), ("PNG", "RGB"), ("PNG", "RGBA")])
def test_a_class_shows_its_boxes_at_full_resolution(workspace, kind, mode):
    file = workspace.write("a.jpg", encoded(marked().convert(mode), kind))
    report = Report([checked("a.jpg", [MARK], size=SIZE, file=file)])
    assert_shows_the_mark(report, *report.find("objects", "photo"))
    [detail] = report.find("gallery", "detail")
    assert detail.get("style") == "left:24.25%;top:23.50%;width:2.00%;height:4.00%"


@pytest.mark.parametrize("orientation", [1, *TO_STORED])
def test_a_finding_shows_its_box_upright(workspace, orientation):
    file = workspace.write(
        "a.jpg", encoded(marked().transpose(TO_STORED[orientation]) if orientation > 1 else marked())
    )
    inverted = DrawnBox("mark", 612 / 2400, 312 / 1200, 600 / 2400, 300 / 1200)
    report = Report(cases=[case(Code.BOX_INVERTED, "a.jpg", file, orientation=orientation, faulty=(inverted,))])
    assert_shows_the_mark(report, report.find("findings", "photo")[1])


@pytest.mark.parametrize("deep", [False, True])
def test_a_turned_tiff_is_cropped_upright(workspace, deep):
    stored = marked().convert("L").transpose(TO_STORED[6])
    stored = Image.fromarray(np.asarray(stored).astype(np.uint16) * 257) if deep else stored
    file = workspace.write("a.tif", encoded(stored, "TIFF", tiffinfo={274: 6}))
    box = DrawnBox("mark", 600 / 2400, 300 / 1200, 612 / 2400, 312 / 1200)
    report = Report(cases=[case(Code.BOX_CLIPPED, "a.tif", file, orientation=6, faulty=(box,))])
    whole, crop = map(report.pixels, report.find("findings", "photo"))
    assert whole.size == (480, 240)
    assert crop.getpixel((24, 27)) + 20 < crop.getpixel((24, 20)) < 128 < crop.getpixel((10, 24))


def test_a_tile_shows_its_own_pixels(workspace):
    image = checked(
        "a.jpg", [("mark", 100, 200, 112, 212)], size=(1000, 1000), file=workspace.write("a", encoded(marked()))
    )
    report = Report([replace(image, rendition=replace(image.rendition, tile=Tile(500, 100, 1000, 1000)))])
    assert_shows_the_mark(report, *report.find("objects", "photo"))


@pytest.mark.parametrize(
    ("box", "corners", "size"),
    [
        ((0, 0, 0.001, 0.001), (0, 0, 48, 48), (48, 48)),
        ((1, 1, 1, 1), (952, 452, 1000, 500), (48, 48)),
        ((0.4, 0.4, 0.6, 0.6), (360, 110, 640, 390), (160, 160)),
        ((0, 0, 1, 1), (0, 0, 1000, 500), (160, 80)),
    ],
)
def test_a_crop_stays_inside_its_picture(box, corners, size):
    assert View(box, 160).window((1000, 500))[1:] == (corners, size)


def test_an_image_is_read_once_for_all_its_crops(workspace, monkeypatch):
    reads, fetch = [], thumbnails.RunContext.fetch_image
    monkeypatch.setattr(
        thumbnails.RunContext, "fetch_image", lambda self, file: reads.append(file) or fetch(self, file)
    )
    boxes = [(f"class {number}", number, *CAT[2:]) for number in range(20)]
    report = Report([checked("a.jpg", boxes, file=workspace.image("a.jpg"))])
    assert (len(report.find("objects", "photo")), len(reads)) == (20, 1)
