"""Decides which values of a deep image become black and white, and turns its values into 8 bits."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from PIL import Image

Range = tuple[float, float]

_SMALL_PART = 1 / 4  # Of a range. 14 bits in 16 are just below it.
_LEGIBLE_PART = 1 / 10  # Of the usual range: 25 grays.
_MAIN_QUANTILES = 0.02, 0.98
_OVERSHOOT = 0.02  # Resampling leaves values a little outside the usual range.
_HEADROOM = 1 / 4  # Of a range, to keep what lies far outside it apart from what lies at its end.
_NOT_A_VALUE = 1e30
_SAMPLES_AT_ONCE = 1 << 18


class Samples(NamedTuple):
    values: NDArray[Any]  # Rows, columns, and one or three colours.
    white: int | None = None  # The top of the usual range, where the file states one.
    no_data: float | None = None  # Where the file states one.
    inverted: bool = False  # Low values are bright.


class Levels(Struct, frozen=True, array_like=True, gc=False):
    """What a deep image's values span. It does not depend on `images.range`."""

    low: float  # Both leave out what lies far from the main values.
    high: float
    white: int  # The usual range runs from 0 to this.
    range: Range | None  # What `auto` spreads from 0 to 255. None is the usual range.


def measure(samples: Samples) -> Levels | None:
    """Returns the span of the values, or None for a flat picture."""
    ends = {colour: found for colour in range(samples.values.shape[2]) if (found := _ends(samples, colour))}
    if not ends:
        return None
    least, most = min(low for low, _ in ends.values()), max(high for _, high in ends.values())
    if any(low < high for low, high in ends.values()):
        main = [_main_values(samples, colour, own, (least, most)) for colour, own in ends.items()]
    elif blanks := [blank for band in _bands(samples.values) for blank in band[~_is_known(band, samples)][:1]]:
        least, most = _apart_from(float(blanks[0]), least, most, inverted=samples.inverted)  # They give it a shape.
        main = [(least, most)]
    else:
        return None
    white, contrast = _white(samples), max(high - low for low, high in main)  # A tint is no contrast.
    low, high = min(low for low, _ in main), max(high for _, high in main)
    if high - low >= _SMALL_PART * (most - least):
        low, high = least, most
    inside = low / white >= -_OVERSHOOT and high / white <= 1 + _OVERSHOOT
    if inside and most - least > _SMALL_PART * white and contrast >= _LEGIBLE_PART * white:
        return Levels(low, high, white, None)
    room = (high - low) * _HEADROOM
    return Levels(low, high, white, (max(least, low - room), min(most, high + room)))


def to_eight_bits(samples: Samples, value_range: Range | None) -> Image.Image:
    """Spreads the range, or else the usual one, from 0 to 255. What lies outside is clipped, and NaN is black."""
    values, white = samples.values, _white(samples)
    pixels = np.empty(values.shape, np.uint8)
    with np.errstate(over="ignore", invalid="ignore"):
        for band, target in zip(_bands(values), _bands(pixels), strict=True):
            gray = gray_levels(band, value_range) if value_range else _high_byte(band, white)
            target[:] = np.nan_to_num(255 - gray if samples.inverted else gray)
    return Image.fromarray(pixels if values.shape[2] == 3 else pixels[..., 0])


def gray_levels(values: NDArray[Any] | Range, value_range: Range) -> NDArray[np.float64]:
    low, high = value_range
    shares: NDArray[np.float64] = (np.asarray(values, np.float64).clip(low, high) - low) / (high - low)
    return np.rint(shares * 255)


def _high_byte(values: NDArray[Any], white: int) -> NDArray[Any]:
    wide = values.astype(np.float32) * np.float32(65535 / white)
    levels: NDArray[Any] = np.floor(wide.clip(0, 65535) / 256)
    return levels


def _white(samples: Samples) -> int:
    """A float has no range of its own, so it gets the smallest customary one that holds its values."""
    if samples.white or samples.values.dtype.kind != "f":
        return samples.white or 65535
    most = max(band.max(where=_is_known(band, samples), initial=0) for band in _bands(samples.values))
    return 1 if most <= 1 else 255 if most <= 255 else 65535


def _ends(samples: Samples, colour: int) -> Range | None:
    """Returns a colour's lowest and highest value, if it has any."""
    ends = [end for band in _known_values(samples, colour) for end in (band.min(), band.max())]
    return (_shortest_float(min(ends)), _shortest_float(max(ends))) if ends else None


def _main_values(samples: Samples, colour: int, ends: Range, extremes: Range) -> Range:
    """Returns the range that most of a colour's values lie in.

    The picture's `extremes` do not count, however many pixels have them: no data and saturation look like that.
    """
    least, most = extremes
    step = 1 + samples.values[..., colour].size // _SAMPLES_AT_ONCE
    while math.gcd(step, samples.values.shape[1]) > 1:  # Or only some columns would be looked at.
        step += 1
    inner = [band[(band > least) & (band < most)][::step].copy() for band in _known_values(samples, colour)]
    if not any(map(len, inner)):
        return ends
    low, high = map(_shortest_float, np.quantile(np.concatenate(inner), _MAIN_QUANTILES, method="nearest"))
    if low < high:
        return low, high
    # A plain area is told from what differs least from it.
    others = (band[band != low] for band in _known_values(samples, colour))
    near = [_shortest_float(band[np.abs(band - np.float64(low)).argmin()]) for band in others if band.size]
    nearest = min(near, key=lambda value: abs(value - low), default=low)
    return min(low, nearest), max(low, nearest)


def _apart_from(blank: float, least: float, most: float, *, inverted: bool) -> Range:
    """Widens a range towards what is not a value, so that the two get different grays."""
    width = max(abs(least), abs(most)) or 1
    is_above = inverted if math.isnan(blank) else blank > most
    return (least, most + width) if is_above else (least - width, most)


def _known_values(samples: Samples, colour: int) -> Iterator[NDArray[Any]]:
    """Yields a colour's values in parts, none of them empty."""
    for band in _bands(samples.values[..., colour]):
        values = band.ravel()
        if (known := _is_known(values, samples)).any():
            yield values if known.all() else values[known]


def _is_known(values: NDArray[Any], samples: Samples) -> NDArray[np.bool_]:
    known: NDArray[np.bool_] = np.ones(values.shape, bool)
    with np.errstate(over="ignore", invalid="ignore"):
        if values.dtype.kind == "f":
            known &= np.abs(values) < _NOT_A_VALUE  # NaN is not.
        if samples.no_data is not None:
            known &= values != samples.no_data
    return known


def _bands(values: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Yields a few rows at a time, as masks and floats of the whole would take many times its memory."""
    step = 1 + _SAMPLES_AT_ONCE // values[0].size
    return (values[top : top + step] for top in range(0, len(values), step))


def _shortest_float(value: np.generic) -> float:
    """Returns the shortest number that stands for the value, so that a float32 reads 0.1 in a message."""
    return float(str(value))
