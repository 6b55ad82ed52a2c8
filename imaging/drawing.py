"""Draws labelled boxes on a picture."""

import colorsys
import math
from collections.abc import Sequence

from PIL import Image, ImageDraw

from boxwright.imaging.fonts import Font, choose_font

Corners = tuple[float, float, float, float]  # Pixel xmin, ymin, xmax, ymax.
Colour = tuple[int, int, int]

_LONGEST_LABEL = 40
_GOLDEN_RATIO = 0.618033988749895  # Steps of this size round the colour wheel stay far apart.


class Palette:
    """Gives each class a colour that is far from those given before it."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def __getitem__(self, label: str) -> Colour:
        number = self._numbers.setdefault(label, len(self._numbers))
        red, green, blue = colorsys.hsv_to_rgb((0.13 + number * _GOLDEN_RATIO) % 1, 0.85 - number % 3 * 0.1, 1)
        return round(red * 255), round(green * 255), round(blue * 255)


def draw_boxes(picture: Image.Image, labels: Sequence[str], boxes: Sequence[Corners], palette: Palette) -> Image.Image:
    """Returns an RGB copy of the same size. Lines and letters grow with the picture."""
    canvas = picture.convert("RGB")
    pen = ImageDraw.Draw(canvas)
    side = (canvas.width + canvas.height) / 2
    line, letter = max(2, round(side / 280)), max(10, round(side / 42))
    frames = [(label, frame) for label, box in zip(labels, boxes, strict=True) if (frame := _frame(box, canvas.size))]
    for label, frame in frames:
        pen.rectangle(frame, outline=palette[label], width=line)
    for label, frame in frames:  # Afterwards, so that no line crosses a name.
        if label:
            text = label if len(label) <= _LONGEST_LABEL else label[:_LONGEST_LABEL] + "..."
            _draw_label(pen, *choose_font(text, letter), letter, palette[label], frame, canvas.width)
    return canvas


def _frame(box: Corners, size: tuple[int, int]) -> tuple[int, int, int, int] | None:
    """Returns the outermost pixels of a box, which in others' records may be inverted, outside or not a number."""
    if any(map(math.isnan, box)):
        return None
    left, right = sorted(round(min(max(x, 0), size[0])) for x in box[0::2])
    top, bottom = sorted(round(min(max(y, 0), size[1])) for y in box[1::2])
    return min(left, size[0] - 1), min(top, size[1] - 1), max(left, right - 1), max(top, bottom - 1)


def _draw_label(
    pen: ImageDraw.ImageDraw, text: str, font: Font, letter: int, colour: Colour, frame: Corners, picture_width: int
) -> None:
    """Draws the label above the box, or inside it where the picture ends."""
    padding, height = round(letter * 0.3), round(letter * 1.35)
    width = round(pen.textlength(text, font)) + 2 * padding
    left = max(0, min(frame[0], picture_width - width))
    top = frame[1] - height if frame[1] >= height else frame[1]
    pen.rectangle((left, top, left + width - 1, top + height - 1), fill=colour)
    is_light = 0.299 * colour[0] + 0.587 * colour[1] + 0.114 * colour[2] > 135
    pen.text((left + padding, top + letter), text, fill="black" if is_light else "white", font=font, anchor="ls")
