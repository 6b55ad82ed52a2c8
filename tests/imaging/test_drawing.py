import math

import pytest
from PIL import Image, ImageFont

from boxwright.imaging import fonts
from boxwright.imaging.drawing import Palette, draw_boxes


def painted(box):
    return draw_boxes(Image.new("L", (100, 50)), [""], [box], Palette()).getbbox()


@pytest.mark.parametrize(
    ("box", "pixels"),
    [
        ((60, 40, 10, 20), (10, 20, 60, 40)),
        ((-math.inf, -5, 1e30, 30), (0, 0, 100, 30)),
        ((math.nan, 0, 10, 10), None),
    ],
)
def test_faulty_boxes_are_drawn_as_far_as_they_can_be(box, pixels):
    assert painted(box) == pixels


def test_a_name_stays_inside_the_picture():
    picture = draw_boxes(Image.new("L", (100, 50)), ["a long name"], [(95, 0, 100, 30)], Palette())
    left, top, right, _ = picture.getbbox()
    assert (top, right) == (0, 100)
    assert left < 60


def test_classes_keep_their_own_colours():
    palette = Palette()
    colours = [palette[f"class {number}"] for number in range(80)]
    assert len(set(colours)) == 80
    assert palette["class 3"] == colours[3]


def test_letters_that_no_font_has_are_spelled_out(monkeypatch, tmp_path):
    latin = tmp_path / "latin.ttf"
    latin.write_bytes(ImageFont.load_default(12).font_bytes)
    monkeypatch.setattr(fonts, "_candidates", lambda text: ["absent.ttf", str(latin)])
    choose_font = fonts.choose_font.__wrapped__
    text, font = choose_font("a cat", 12)
    assert (text, font.path) == ("a cat", str(latin))
    assert choose_font("猫\n", 12)[0] == "\\u732b\\n"
