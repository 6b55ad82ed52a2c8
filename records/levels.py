"""Decides which values of a deep image become black and white, and turns its values into 8 bits."""

from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from PIL import Image

Range = tuple[float, float]

_SMALL_PART = 1 / 4  # Of the usual range. 14 bits in 16 are just below it.
_LEGIBLE_PART = 1 / 16
_OVERSHOOT = 0.02  # Resampling leaves values a little outside the usual range.
_HEADROOM = 1 / 4  # Of a range, to keep what lies far outside it apart from what lies at its end.
_NO_DATA = (-99999, -32768, -32767, -9999, -999, 9999, 32767, 65535)  # Customary, as is all from `_VAST` up.
_VAST, _NOT_A_VALUE = 2**31 - 1, 1e30
_SAMPLES_AT_ONCE = 1 << 20


class Samples(NamedTuple):
    values: NDArray[Any]  # Rows, columns, and one or three colours.
    white: int | None = None  # The top of the usual range, where the file states one.
    no_data: float | None = None  # Where the file states one.
    inverted: bool = False  # Low values are bright.


class Levels(Struct, frozen=True, array_like=True, gc=False):
    """What a deep image's values span. It does not depend on `images.range`."""

    low: float  # Both leave out hot pixels and no-data values.
    high: float
    white: int  # The usual range runs from 0 to this.
    range: Range | None  # What `auto` spreads from 0 to 255. None is the usual range.


def measure(samples: Samples) -> Levels | None:
    """Returns None for a flat picture."""
    values, known = samples.values, _known(samples)
    if all(_is_flat(values[..., colour][known[..., colour]]) for colour in range(values.shape[2])):
        return None
    white, seen = _white(samples), values[known]
    least, most = _plain(seen.min()), _plain(seen.max())

    def fits(low: float, high: float) -> bool:
        return low / white >= -_OVERSHOOT and high / white <= 1 + _OVERSHOOT and high - low > _SMALL_PART * white

    def widened(low: float, high: float) -> Range:
        """Takes back in the values that are no further from the range than it is wide."""
        near = seen[(seen >= np.float64(2 * low - high)) & (seen <= np.float64(2 * high - low))]
        return _plain(near.min()), _plain(near.max())

    whole = _bulk(values, known) or (float(seen.min()), float(seen.max()))
    low, high = widened(*(_bulk_without_no_data(values, known) or whole))
    # A value that only looks like no data may be true black or white, so it is ignored only where that is needed.
    if fits(low, high) or (fits(*widened(*whole)) and high - low > _LEGIBLE_PART * white):
        return Levels(low, high, white, None)
    room = (high - low) * _HEADROOM
    return Levels(low, high, white, (low - room * (least < low), high + room * (most > high)))


def to_eight_bits(samples: Samples, value_range: Range | None) -> Image.Image:
    """Spreads the range, or else the usual one, from 0 to 255. What lies outside is clipped, and NaN is black."""
    values, white = samples.values, _white(samples)
    pixels = np.empty(values.shape, np.uint8)
    step = 1 + _SAMPLES_AT_ONCE // values[0].size  # In bands, as floats take up to eight times the memory.
    with np.errstate(over="ignore", invalid="ignore"):
        for top in range(0, len(values), step):
            band = values[top : top + step]
            gray = gray_levels(band, value_range) if value_range else _high_byte(band, white)
            pixels[top : top + step] = np.nan_to_num(255 - gray if samples.inverted else gray)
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
    most = samples.values.max(where=_known(samples), initial=0)
    return 1 if most <= 1 else 255 if most <= 255 else 65535


def _known(samples: Samples) -> NDArray[np.bool_]:
    values = samples.values
    known: NDArray[np.bool_] = np.ones(values.shape, bool)
    with np.errstate(over="ignore", invalid="ignore"):
        if values.dtype.kind == "f":
            known &= np.abs(values) < _NOT_A_VALUE  # NaN is not.
        if samples.no_data is not None:
            known &= values != samples.no_data
    return known


def _bulk_without_no_data(values: NDArray[Any], known: NDArray[np.bool_]) -> Range | None:
    """Zero marks no data too, unless the picture would be flat without it."""
    counted = known & (values > -_VAST) & (values < _VAST)
    for marker in _NO_DATA:
        counted &= values != marker
    return _bulk(values, counted & (values != 0)) or _bulk(values, counted)


def _bulk(values: NDArray[Any], counted: NDArray[np.bool_]) -> Range | None:
    """Returns the range of the counted values without hot and dead pixels, or None if that is flat.

    A percentile alone would cut off small objects, which are what a detector looks for. So it is widened to every
    value that fills 3 x 3 pixels.
    """
    seen = values[counted]
    if _is_flat(seen):
        return None
    least, most = seen.min(), seen.max()
    low, high = np.quantile(seen, (0.01, 0.99), method="nearest", overwrite_input=True)
    low = _of_patches(np.maximum, np.where(counted, values, most)).min(initial=low)
    high = _of_patches(np.minimum, np.where(counted, values, least)).max(initial=high)
    return (float(low), float(high)) if float(low) < float(high) else None


def _of_patches(choose: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
    """Returns the chosen value of every patch of 3 x 3 pixels."""
    for _ in ("rows", "columns"):
        values = choose(choose(values[:-2], values[1:-1]), values[2:]).swapaxes(0, 1)
    return values


def _is_flat(values: NDArray[Any]) -> bool:
    return not values.size or float(values.min()) == float(values.max())


def _plain(value: np.generic) -> float:
    """Returns the shortest number that stands for the value, so that a float32 reads 0.1 in a message."""
    return float(str(value))
