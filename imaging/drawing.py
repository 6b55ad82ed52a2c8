"""Draws labelled boxes on a picture, with their masks, keypoints and rotated corners."""

import colorsys
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from boxwright.imaging.fonts import Font, choose_font

Corners = tuple[float, float, float, float]  # Pixel xmin, ymin, xmax, ymax.
Colour = tuple[int, int, int]
Point = tuple[float, float]
Keypoint = tuple[float, float, float]  # x, y, and 0 if it is unlabelled, 1 if it is hidden or 2 if it is visible.

_LONGEST_LABEL = 40
_TINT = 100  # Of 255.
_GOLDEN_RATIO = 0.618033988749895  # Steps of this size round the colour wheel stay far apart.


class ObjectShapes(NamedTuple):
    """What an object has beside its box, in pixels."""

    label: str
    mask: Image.Image | None = None  # Of mode "1", and of the picture's size.
    keypoints: Sequence[Keypoint] = ()
    edges: Sequence[tuple[int, int]] = ()  # Between keypoints.
    corners: Sequence[Point] = ()


class Palette:
    """Gives each class a colour that is far from those given before it."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def __getitem__(self, label: str) -> Colour:
        number = self._numbers.setdefault(label, len(self._numbers))
        red, green, blue = colorsys.hsv_to_rgb((0.13 + number * _GOLDEN_RATIO) % 1, 0.85 - number % 3 * 0.1, 1)
        return round(red * 255), round(green * 255), round(blue * 255)


def draw_boxes(
    picture: Image.Image,
    labels: Sequence[str],
    boxes: Sequence[Corners],
    palette: Palette,
    shapes: Iterable[ObjectShapes] = (),
) -> Image.Image:
    """Returns an RGB copy of the same size. Lines and letters grow with the picture."""
    canvas = picture.convert("RGB")
    pen = ImageDraw.Draw(canvas)
    side = (canvas.width + canvas.height) / 2
    line, letter = max(2, round(side / 280)), max(10, round(side / 42))
    frames = [(label, frame) for label, box in zip(labels, boxes, strict=True) if (frame := _frame(box, canvas.size))]
    thin, drawn_later = max(1, line // 2), []
    for each in shapes:
        if each.mask:
            _draw_mask(canvas, each.mask, palette[each.label], thin)
        drawn_later.append(each._replace(mask=None))
    is_turned = any(each.corners for each in drawn_later)  # The upright boxes then only enclose the corners.
    for label, frame in frames:
        pen.rectangle(frame, outline=palette[label], width=thin if is_turned else line)
    for label, frame in frames:  # Afterwards, so that no line crosses a name.
        if label:
            text = label if len(label) <= _LONGEST_LABEL else label[:_LONGEST_LABEL] + "..."
            _draw_label(pen, *choose_font(text, letter), letter, palette[label], frame, canvas.width)
    for each in drawn_later:  # A name must not hide a keypoint.
        if each.corners and all(_is_near(point, canvas.size) for point in each.corners):
            pen.line([*each.corners, *each.corners[:2]], palette[each.label], line, joint="curve")
        if each.keypoints:
            _draw_keypoints(pen, each, palette[each.label], line, canvas.size)
    return canvas


def _draw_mask(canvas: Image.Image, mask: Image.Image, colour: Colour, line: int) -> None:
    """Tints the mask's pixels, and paints those along its edge."""
    if window := mask.getbbox():
        inner = inside = np.asarray(mask.crop(window))
        padded, (height, width) = np.pad(inside, line), inside.shape
        for x, y in ((0, line), (2 * line, line), (line, 0), (line, 2 * line)):
            inner = inner & padded[y : y + height, x : x + width]
        canvas.paste(colour, window, Image.fromarray(np.where(inner, np.uint8(_TINT), inside * np.uint8(255))))


def _draw_keypoints(
    pen: ImageDraw.ImageDraw, shapes: ObjectShapes, colour: Colour, line: int, size: tuple[int, int]
) -> None:
    """Draws the edges between labelled keypoints, and then a dot for each, or a ring if it is hidden."""
    keypoints = enumerate(shapes.keypoints)
    points = {index: (x, y) for index, (x, y, visibility) in keypoints if visibility and _is_near((x, y), size)}
    for one, other in shapes.edges:
        if one in points and other in points:
            pen.line([points[one], points[other]], colour, line)
    for index, point in points.items():
        is_hidden = shapes.keypoints[index][2] == 1
        pen.circle(point, 2 * line + 1, None if is_hidden else colour, "black")
        pen.circle(point, 2 * line, outline=colour, width=line)


def _is_near(point: Point, size: tuple[int, int]) -> bool:
    """Tells whether Pillow can draw the point. It fails on NaN, and is slow on a line that reaches very far."""
    return all(abs(value) <= 10 * max(size) for value in point)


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
