"""Turns statistics into bars and shades."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from boxwright.builder.report.statistics import FIRST_LARGE_BIN, FIRST_MEDIUM_BIN, Histogram, Statistics, quantile

MOST_BARS = 14
_ASPECT_TICKS = ("", "1:4", "", "1:2", "", "1:1", "", "2:1", "", "4:1", "")
_BOXES_FOR_FINE_MAP = 3000  # With fewer, most of the fine cells would be empty.


class Bar(NamedTuple):
    tick: str
    meaning: str  # The values that it counts.
    amount: int
    shade: int = 1  # 0 to 2.


class Chart(NamedTuple):
    bars: Sequence[Bar]
    ticks_at_edges: bool  # A tick names its bar's lower edge, not its middle.


class Cell(NamedTuple):
    column: int
    row: int
    boxes: int


class HeatMap(NamedTuple):
    side: int
    cells: Sequence[Cell]  # Those with any box.
    peak: int


class Charts(NamedTuple):
    boxes_per_image: Chart
    box_sizes: Chart
    box_aspects: Chart
    image_sizes: Chart
    box_centres: HeatMap
    class_peaks: Mapping[str, int]  # The boxes of each split's commonest class.


def draw_charts(statistics: Statistics) -> Charts:
    sizes = [
        bar._replace(shade=(index >= FIRST_MEDIUM_BIN) + (index >= FIRST_LARGE_BIN))
        for index, bar in enumerate(_bars(statistics.box_sizes.sqrt_area))
    ]
    aspects = zip(_bars(statistics.box_aspect_ratios), _ASPECT_TICKS, strict=True)
    return Charts(
        boxes_per_image=_boxes_per_image(statistics.boxes_per_image.images),
        box_sizes=Chart(sizes, ticks_at_edges=True),
        box_aspects=Chart([bar._replace(tick=tick) for bar, tick in aspects], ticks_at_edges=False),
        image_sizes=Chart(_bars(statistics.image_sizes.longer_side), ticks_at_edges=True),
        box_centres=_heat_map(statistics.box_centres),
        class_peaks={
            split: max((figures.boxes.get(split, 0) for figures in statistics.classes), default=0)
            for split in statistics.splits
        },
    )


def _bars(histogram: Histogram) -> list[Bar]:
    bins = zip((0, *histogram.edges), (*histogram.edges, None), histogram.counts, strict=True)
    return [Bar(f"{low}", f"{low} to under {high}" if high else f"{low} or more", amount) for low, high, amount in bins]


def _boxes_per_image(images: Mapping[int, int]) -> Chart:
    """Bars of one round width. The last takes all beyond it, so one crowded image cannot flatten the rest."""
    round_steps = (digit * 10**power for power in count() for digit in (1, 2, 5))
    usual = quantile(images, 0.99)
    step = next(step for step in round_steps if usual < step * MOST_BARS)
    last = min(max(max(images, default=0) // step, 5), MOST_BARS - 1)
    amounts = [0] * (last + 1)
    for boxes, amount in images.items():
        amounts[min(boxes // step, last)] += amount
    bars = _bars(Histogram(range(step, step * last + 1, step), amounts))
    if step == 1:
        bars[:-1] = [bar._replace(meaning=bar.tick) for bar in bars[:-1]]
    if max(images, default=0) >= step * (last + 1):
        bars[-1] = bars[-1]._replace(tick=f"{bars[-1].tick}+")
    return Chart(bars, ticks_at_edges=step > 1)


def _heat_map(rows: Sequence[Sequence[int]]) -> HeatMap:
    grid = np.array(rows)
    if grid.sum() < _BOXES_FOR_FINE_MAP:
        grid = grid[::2, ::2] + grid[::2, 1::2] + grid[1::2, ::2] + grid[1::2, 1::2]
    cells = [Cell(column, row, int(boxes)) for (row, column), boxes in np.ndenumerate(grid) if boxes]
    return HeatMap(len(grid), cells, int(grid.max()))
