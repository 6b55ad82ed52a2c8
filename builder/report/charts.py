"""Turns statistics into the bars and grids of the page's charts. The templates call these functions."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from boxwright.builder.report.statistics import FIRST_LARGE_BIN, FIRST_MEDIUM_BIN, ClassCounts, Histogram, quantile

_MOST_BARS = 14
_ASPECT_TICKS = ("", "1:4", "", "1:2", "", "1:1", "", "2:1", "", "4:1", "")
_BOXES_FOR_FINE_MAP = 3000  # With fewer, most of the fine cells would be empty.


class Bar(NamedTuple):
    tick: str
    tooltip: str  # The range of values that the bar counts.
    amount: int
    shade: int = 1  # 0 to 2.


class Chart(NamedTuple):
    bars: Sequence[Bar]
    ticks_at_edges: bool = True  # Whether a tick marks its bar's lower edge or its middle.


def image_sizes(histogram: Histogram) -> Chart:
    return Chart(_bars(histogram))


def box_sizes(histogram: Histogram) -> Chart:
    """Returns a chart with one shade each for small, medium and large boxes."""
    bars = enumerate(_bars(histogram))
    return Chart([bar._replace(shade=(index >= FIRST_MEDIUM_BIN) + (index >= FIRST_LARGE_BIN)) for index, bar in bars])


def box_aspects(histogram: Histogram) -> Chart:
    bars = zip(_bars(histogram), _ASPECT_TICKS, strict=True)
    return Chart([bar._replace(tick=tick) for bar, tick in bars], ticks_at_edges=False)


def boxes_per_image(images: Mapping[int, int]) -> Chart:
    """Returns bars of one round width. The last counts all beyond it, so one crowded image cannot flatten the rest."""
    usual, most = quantile(images, 0.99), max(images, default=0)
    round_steps = (digit * 10**power for power in count() for digit in (1, 2, 5))
    step = next(step for step in round_steps if usual < step * _MOST_BARS)
    last = min(max(most // step, 5), _MOST_BARS - 1)
    amounts = [0] * (last + 1)
    for boxes, amount in images.items():
        amounts[min(boxes // step, last)] += amount
    bars = _bars(Histogram(range(step, step * last + 1, step), amounts))
    if step == 1:
        bars[:-1] = [bar._replace(tooltip=bar.tick) for bar in bars[:-1]]
    if most // step > last:
        bars[-1] = bars[-1]._replace(tick=f"{bars[-1].tick}+")
    return Chart(bars, ticks_at_edges=step > 1)


def heat_map(rows: Sequence[Sequence[int]]) -> list[list[int]]:
    """Returns the grid of box centres, at half its resolution if there are few boxes."""
    grid = np.array(rows)
    if grid.sum() < _BOXES_FOR_FINE_MAP:
        grid = grid[::2, ::2] + grid[::2, 1::2] + grid[1::2, ::2] + grid[1::2, 1::2]
    return [row.tolist() for row in grid]


def class_peaks(classes: Sequence[ClassCounts], splits: Sequence[str]) -> dict[str, int]:
    """Returns, for each split, how many boxes its commonest class has."""
    return {split: max(counts.boxes.get(split, 0) for counts in classes) for split in splits}


def _bars(histogram: Histogram) -> list[Bar]:
    bins = zip((0, *histogram.edges), (*histogram.edges, None), histogram.counts, strict=True)
    return [Bar(f"{low}", f"{low} to under {high}" if high else f"{low} or more", amount) for low, high, amount in bins]
