"""Paints lakeside scenes, and says exactly where each object is."""

import math
import random
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import shapely
from PIL import Image, ImageColor, ImageDraw, ImageFilter

WIDTH, HEIGHT = 640, 480
SUPERSAMPLING = 3

Point = tuple[float, float]


class Box(NamedTuple):
    label: str
    xmin: int
    ymin: int
    xmax: int
    ymax: int
    outline: Sequence[list[float]] = ()  # x, y, x, y and so on for each part.
    keypoints: Sequence[Point] = ()
    facing: str = ""


class Palette(NamedTuple):
    zenith: str
    sky: str
    horizon: str
    sun: str
    far_hills: str
    near_hills: str
    water: str


PALETTES = (
    Palette("#6db3dd", "#b4dcec", "#f6f1dc", "#fffbe8", "#a3c3d6", "#3f7a78", "#2f86a6"),  # Noon.
    Palette("#8a8fc9", "#eeb1b5", "#ffe3b8", "#fff6dc", "#c99fb8", "#56507f", "#5c67a3"),  # Dawn.
    Palette("#e8836f", "#f7b381", "#ffe6ae", "#fff7d9", "#dd9484", "#6b4467", "#7d5580"),  # Sunset.
    Palette("#74bfb9", "#bfe3cf", "#fbf3d0", "#fffdf0", "#9ac4b5", "#2f6b62", "#2c8384"),  # Morning.
    Palette("#2f3b73", "#7a6ba6", "#f2b0a0", "#ffeccf", "#8571a3", "#2b3059", "#323d77"),  # Dusk.
    Palette("#86b6cf", "#e6dcc3", "#fcd9a0", "#fffaea", "#c9b3a0", "#6d7350", "#46808f"),  # Autumn.
)
CREAM, RED, NAVY, WOOD, LAMP = "#fff6e6", "#dd4f48", "#26324f", "#7a4b38", "#ffd873"
CLOTHS = (RED, "#f29a3f", "#1f9490", "#f4c24d", "#3c62ad", "#d95d8a")


def mix(first: str, second: str, share: float) -> str:
    pairs = zip(ImageColor.getrgb(first), ImageColor.getrgb(second), strict=True)
    return "#" + "".join(f"{round(a + (b - a) * share):02x}" for a, b in pairs)


def curve(start: Point, control: Point, end: Point) -> list[Point]:
    t = np.linspace(0, 1, 24)[:, None]
    return [(x, y) for x, y in (1 - t) ** 2 * start + 2 * t * (1 - t) * control + t**2 * end]


class Pen:
    """Draws on a layer of its own, in units of an object's height, with y up from the middle of its foot."""

    def __init__(self, x: float, y: float, height: float, facing: int = 1) -> None:
        self.layer = Image.new("RGBA", (WIDTH * SUPERSAMPLING, HEIGHT * SUPERSAMPLING))
        self._draw = ImageDraw.Draw(self.layer)
        self._place = lambda u, v: ((x + facing * u * height) * SUPERSAMPLING, (y - v * height) * SUPERSAMPLING)

    def shape(self, colour: str, *points: Point) -> None:
        self._draw.polygon([self._place(*point) for point in points], colour)

    def pixel(self, point: Point) -> Point:
        x, y = self._place(*point)
        return round(x / SUPERSAMPLING, 1), round(y / SUPERSAMPLING, 1)

    def outline(self) -> list[list[float]]:
        """Returns a polygon round each part of what was drawn. As in any COCO polygon, holes are filled."""
        painted = np.asarray(self.layer.getchannel("A")) > 0
        rows, columns = np.nonzero(np.diff(painted, axis=1, prepend=False, append=False))
        area = shapely.union_all(shapely.box(columns[::2], rows[::2], columns[1::2], rows[::2] + 1))
        rings = shapely.get_exterior_ring(shapely.get_parts(area.simplify(SUPERSAMPLING / 2).normalize()))
        return [(shapely.get_coordinates(ring)[:-1] / SUPERSAMPLING).round(1).ravel().tolist() for ring in rings]

    def block(self, colour: str, left: float, bottom: float, right: float, top: float) -> None:
        self.shape(colour, (left, bottom), (right, bottom), (right, top), (left, top))

    def oval(self, colour: str, x: float, y: float, across: float, up: float) -> None:
        turn = np.linspace(0, math.tau, 72)
        self.shape(colour, *zip(x + across * np.cos(turn), y + up * np.sin(turn), strict=True))


def balloon(pen: Pen, rng: random.Random) -> None:
    cloths = rng.choice(CLOTHS), rng.choice((CREAM, CREAM, "#ffe2a1"))
    dome = [(0.39 * math.cos(angle), 0.63 + 0.37 * math.sin(angle)) for angle in np.linspace(0, math.pi / 2, 24)]
    profile = curve((0.08, 0.2), (0.39, 0.44), (0.39, 0.63)) + dome
    for side in (-1, 1):
        pen.shape(WOOD, (side * 0.08, 0.2), (side * 0.066, 0.2), (side * 0.042, 0.08), (side * 0.056, 0.08))
    seams = -np.cos(np.linspace(0, math.pi, 10))
    for gore in range(9):
        left, right = ([(x * seam, y) for x, y in profile] for seam in seams[gore : gore + 2])
        pen.shape(mix(cloths[gore % 2], NAVY, 0.3 * (gore / 8) ** 2), *left, *reversed(right))
    pen.shape(mix(cloths[0], NAVY, 0.4), (-0.09, 0.21), (0.09, 0.21), (0.07, 0.17), (-0.07, 0.17))
    pen.shape("#a9744d", (-0.06, 0.085), (0.06, 0.085), (0.048, 0), (-0.048, 0))
    pen.block(WOOD, -0.066, 0.07, 0.066, 0.09)


def sailboat(pen: Pen, rng: random.Random) -> None:
    pen.block(WOOD, 0.01, 0.1, 0.03, 1)
    pen.shape(RED, (0.01, 1), (-0.13, 0.965), (0.01, 0.93))
    pen.shape(CREAM, *curve((-0.005, 0.9), (-0.27, 0.6), (-0.39, 0.2)), (-0.005, 0.19))
    pen.shape(mix(CREAM, NAVY, 0.1), *curve((-0.005, 0.9), (-0.12, 0.5), (-0.09, 0.192)), (-0.005, 0.19))
    jib = curve((0.05, 0.84), (0.38, 0.55), (0.43, 0.18)) + curve((0.07, 0.19), (0.14, 0.5), (0.05, 0.84))
    pen.shape(rng.choice(CLOTHS), *jib)
    keel = curve((0.5, 0.15), (0.42, 0.02), (0.3, 0)) + curve((-0.33, 0), (-0.41, 0.03), (-0.44, 0.13))
    pen.shape(rng.choice((NAVY, RED, WOOD)), *keel)
    pen.shape(CREAM, (-0.44, 0.13), (0.5, 0.15), (0.48, 0.12), (-0.432, 0.103))


def lighthouse(pen: Pen, rng: random.Random) -> None:
    stripes = rng.choice((RED, RED, NAVY)), CREAM
    for band in range(5):
        low, high = band * 0.148, (band + 1) * 0.148
        wide, narrow = 0.15 - 0.09 * low, 0.15 - 0.09 * high
        pen.shape(stripes[band % 2], (-wide, low), (wide, low), (narrow, high), (-narrow, high))
        shade = mix(stripes[band % 2], NAVY, 0.2)
        pen.shape(shade, (wide * 0.4, low), (wide, low), (narrow, high), (narrow * 0.4, high))
    pen.block(LAMP, -0.068, 0.76, 0.068, 0.88)
    for x in (-0.068, -0.023, 0.023, 0.068):
        pen.block(NAVY, x - 0.005, 0.76, x + 0.005, 0.88)
    pen.block(NAVY, -0.12, 0.735, 0.12, 0.77)
    pen.shape(RED, (-0.1, 0.88), (0.1, 0.88), (0, 0.98))
    pen.oval(NAVY, 0, 0.985, 0.015, 0.015)
    for y in (0.225, 0.52):
        pen.oval(NAVY, -0.01, y, 0.018, 0.03)


def cabin(pen: Pen, rng: random.Random) -> None:
    wall = rng.choice((RED, "#e9a845", "#c9573f"))
    pen.block(mix(WOOD, NAVY, 0.3), 0.3, 0.7, 0.43, 1)
    pen.block(mix(wall, NAVY, 0.25), 0, 0, 0.68, 0.5)
    pen.shape(wall, (-0.68, 0), (0.04, 0), (0.04, 0.5), (-0.32, 0.88), (-0.68, 0.5))
    pen.shape(NAVY, (-0.32, 0.92), (0.42, 0.92), (0.78, 0.47), (0.08, 0.47))
    pen.shape(CREAM, (-0.77, 0.47), (-0.32, 0.94), (0.11, 0.47), (0.04, 0.47), (-0.32, 0.86), (-0.7, 0.47))
    pen.block(CREAM, -0.44, 0, -0.2, 0.38)
    pen.block(WOOD, -0.41, 0, -0.23, 0.35)
    pen.oval(LAMP, -0.32, 0.58, 0.06, 0.06)
    for x in (0.15, 0.43):
        pen.block(LAMP, x, 0.17, x + 0.15, 0.36)


def whale(pen: Pen, rng: random.Random) -> None:
    skin = rng.choice(("#22335c", "#1e3f5c"))
    back = curve((1.15, 0), (1.2, 0.64), (0.5, 0.62)) + curve((0.5, 0.62), (0.1, 0.6), (-0.3, 0.28))
    tail = curve((-0.3, 0.28), (-0.72, 0.04), (-0.78, 0.52)) + curve((-0.78, 0.52), (-0.48, 0.56), (-0.46, 0.86))
    tail += curve((-0.46, 0.86), (-0.74, 0.84), (-0.86, 0.68)) + curve((-0.86, 0.68), (-1, 0.82), (-1.27, 0.78))
    tail += curve((-1.27, 0.78), (-1.2, 0.52), (-0.94, 0.5)) + curve((-0.94, 0.5), (-0.96, 0.15), (-0.74, 0))
    pen.shape(skin, *back, *tail)
    pen.shape("#cfe0ea", *curve((1.15, 0.19), (0.6, 0.1), (0.3, 0)), (1.15, 0))
    pen.oval(CREAM, 0.68, 0.27, 0.035, 0.035)
    for side in (-1, 1):
        jet = curve((0.62, 0.64), (0.62, 1.1), (0.62 + side * 0.27, 0.93))
        pen.shape("#eaf6fb", *jet, *curve((0.62 + side * 0.25, 0.86), (0.62 + side * 0.07, 0.98), (0.62, 0.64)))


class Kind(NamedTuple):
    draw: Callable[[Pen, random.Random], None]
    half_width: float  # In units of its height.
    heights: tuple[float, float]
    ground: str


KINDS = {
    "balloon": Kind(balloon, 0.4, (48, 190), "sky"),
    "sailboat": Kind(sailboat, 0.5, (50, 160), "water"),
    "whale": Kind(whale, 1.3, (55, 80), "water"),
    "lighthouse": Kind(lighthouse, 0.2, (120, 200), "island"),
    "cabin": Kind(cabin, 0.8, (46, 72), "island"),
}


# Three points on each kind of object, in the units of its pen.
KEYPOINTS = {
    "balloon": {"crown": (0, 1), "mouth": (0, 0.19), "basket": (0, 0)},
    "sailboat": {"masthead": (0.02, 1), "bow": (0.5, 0.15), "stern": (-0.44, 0.13)},
    "whale": {"eye": (0.68, 0.27), "blowhole": (0.62, 0.62), "tail": (-0.86, 0.68)},
    "lighthouse": {"tip": (0, 1), "lamp": (0, 0.82), "foot": (0, 0)},
    "cabin": {"chimney": (0.365, 1), "gable": (-0.32, 0.94), "doorstep": (-0.32, 0)},
}


class Spot(NamedTuple):
    label: str
    x: float
    y: float  # Of its foot.
    height: float

    @property
    def reach(self) -> float:
        """Half of the width that it needs, with its island."""
        kind = KINDS[self.label]
        return kind.half_width * self.height + (55 if kind.ground == "island" else 8)

    def touches(self, other: "Spot") -> bool:
        apart = self.y + 26 < other.y - other.height or other.y + 26 < self.y - self.height
        return not apart and abs(self.x - other.x) < self.reach + other.reach


def paint(labels: Sequence[str], rng: random.Random) -> tuple[Image.Image, list[Box]]:
    """A scene with as many of the objects as fit."""
    palette, horizon = rng.choice(PALETTES), rng.randint(285, 325)
    scene = _backdrop(palette, horizon, rng)
    boxes = []
    for spot in sorted(_arrange(labels, horizon, rng), key=lambda spot: spot.y):
        kind = KINDS[spot.label]
        facing = rng.choice((1, -1))
        pen = Pen(spot.x, spot.y, spot.height, facing)
        kind.draw(pen, rng)
        corners = (round(edge / SUPERSAMPLING) for edge in pen.layer.getbbox())
        keypoints = list(map(pen.pixel, KEYPOINTS[spot.label].values()))
        boxes.append(Box(spot.label, *corners, pen.outline(), keypoints, "right" if facing == 1 else "left"))
        layer, waterline = pen.layer, spot.y
        if kind.ground == "island":
            waterline += 16
            layer = Image.alpha_composite(_island(spot, waterline, palette, rng), layer)
        if kind.ground != "sky":
            scene.alpha_composite(_reflection(layer, waterline, strength=0.4, depth=spot.height))
        scene.alpha_composite(layer)
    return scene.convert("RGB").resize((WIDTH, HEIGHT), Image.Resampling.LANCZOS), boxes


def _arrange(labels: Sequence[str], horizon: int, rng: random.Random) -> list[Spot]:
    spots: list[Spot] = []
    for label in labels:
        kind = KINDS[label]
        for _ in range(40):
            nearness = rng.random()
            height = kind.heights[0] + (kind.heights[1] - kind.heights[0]) * nearness
            if kind.ground == "sky":
                y = rng.uniform(height + 22, horizon - 60)
            else:
                y = horizon + 22 + nearness * (HEIGHT - horizon - (105 if kind.ground == "island" else 62))
            margin = kind.half_width * height + 24
            spot = Spot(label, rng.uniform(margin, WIDTH - margin), y, height)
            if not any(map(spot.touches, spots)):
                spots.append(spot)
                break
    return spots


def _gradient(stops: dict[float, str]) -> Image.Image:
    rows = np.arange(HEIGHT * SUPERSAMPLING) / SUPERSAMPLING
    channels = zip(*map(ImageColor.getrgb, stops.values()), strict=True)
    column = np.stack([np.interp(rows, list(stops), channel) for channel in channels], axis=-1)
    strip = Image.fromarray(column[:, None].astype(np.uint8)).convert("RGBA")
    return strip.resize((WIDTH * SUPERSAMPLING, HEIGHT * SUPERSAMPLING), Image.Resampling.NEAREST)


def _veil(scene: Image.Image, pen: Pen, opacity: float) -> None:
    pen.layer.putalpha(pen.layer.getchannel("A").point(lambda alpha: round(alpha * opacity)))
    scene.alpha_composite(pen.layer)


def _backdrop(palette: Palette, horizon: int, rng: random.Random) -> Image.Image:
    scene = _gradient({0: palette.zenith, horizon * 0.5: palette.sky, horizon * 0.85: palette.horizon})
    sun = rng.uniform(80, WIDTH - 80), horizon - rng.uniform(105, 190), rng.uniform(24, 36)
    for radius, opacity in ((2.5, 0.1), (1.65, 0.18), (1, 1)):
        pen = Pen(*sun)
        pen.oval(palette.sun, 0, 0, radius, radius)
        _veil(scene, pen, opacity)
    for third in range(3):
        pen = Pen((third + rng.random()) * WIDTH / 3, rng.uniform(50, 150), rng.uniform(16, 30), rng.choice((1, -1)))
        for x, radius in ((-1.5, 0.55), (-0.5, 1), (0.7, 0.72), (1.6, 0.4)):
            pen.oval(palette.sun, x, radius * 0.4, radius, radius)
        pen.block("#00000000", -3, -1, 3, 0)
        _veil(scene, pen, 0.42)
    for ridge, rise in enumerate((115, 72, 36)):
        _hills(scene, mix(palette.far_hills, palette.near_hills, ridge / 2.3), palette.horizon, horizon, rise, rng)

    lake = _gradient({horizon: mix(palette.water, palette.horizon, 0.55), HEIGHT: palette.water})
    lake.alpha_composite(_reflection(scene, horizon, strength=0.5, depth=210))
    shore = (0, horizon * SUPERSAMPLING, *scene.size)
    scene.paste(lake.crop(shore), shore)
    glints = Pen(0, horizon, 1)
    for _ in range(34):
        distance = rng.uniform(3, HEIGHT - horizon)
        x = rng.choice((rng.gauss(sun[0], 22), rng.uniform(0, WIDTH)))
        glints.oval(palette.sun, x, -distance, rng.uniform(8, 18) + distance / 7, 0.6 + distance / 220)
    _veil(scene, glints, 0.35)
    return scene


def _hills(scene: Image.Image, colour: str, mist: str, horizon: int, rise: float, rng: random.Random) -> None:
    xs = np.arange(-4, WIDTH + 8, 2)
    # Folded waves give peaks, and plain ones soften them.
    peaks = sum(share * (1 - abs(np.sin(xs / span + rng.uniform(0, 9)))) for share, span in ((0.6, 105), (0.22, 43)))
    heights = rise * (0.3 + peaks + 0.16 * np.sin(xs / 150 + rng.uniform(0, 9)))
    pen = Pen(0, horizon, 1)
    pen.shape(colour, (-4, -2), *zip(xs, heights, strict=True), (WIDTH + 8, -2))
    scene.paste(_gradient({horizon - rise: colour, horizon: mix(colour, mist, rise / 260)}), mask=pen.layer)


def _island(spot: Spot, waterline: float, palette: Palette, rng: random.Random) -> Image.Image:
    pen, reach = Pen(spot.x, waterline, 1), spot.reach
    ground = mix(palette.near_hills, NAVY, 0.3)
    for x, height in ((30 - reach, 30), (43 - reach, 44), (reach - 42, 38), (reach - 28, 24)):
        height *= rng.uniform(0.8, 1.2)
        for tier in range(3):
            bottom, half = 10 + height * 0.25 * tier, height * (0.27 - 0.06 * tier)
            pen.shape(mix(ground, "#17453f", 0.5), (x - half, bottom), (x + half, bottom), (x, bottom + height * 0.5))
    left = curve((-reach, 0), (14 - reach, 17), (52 - reach, 17))
    pen.shape(ground, *left, *((-x, y) for x, y in reversed(left)))
    for _ in range(5):
        x, size = rng.uniform(-reach, reach), rng.uniform(6, 12)
        pen.shape(mix(ground, palette.far_hills, 0.3), *curve((x - size, 0), (x, size * 1.4), (x + size, 0)))
    return pen.layer


def _reflection(layer: Image.Image, waterline: float, strength: float, depth: float) -> Image.Image:
    """The layer mirrored in rippling water, fading with the distance from the waterline."""
    pixels, line = np.asarray(layer), round(waterline * SUPERSAMPLING)
    mirrored = np.zeros_like(pixels)
    for row in range(line, min(len(pixels), 2 * line)):
        distance = (row - line) / SUPERSAMPLING
        mirrored[row] = np.roll(pixels[2 * line - row - 1], round(math.sin(distance**0.8 * 2) * distance / 9), axis=0)
        mirrored[row, :, 3] = mirrored[row, :, 3] * strength * max(0, 1 - distance / depth)
    return Image.fromarray(mirrored).convert("RGBa").filter(ImageFilter.BoxBlur(2)).convert("RGBA")
