"""Reads single values as people and tools spell them."""

import math
import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache

from boxwright.annotations.text import UnreadableError
from boxwright.schemas.remedies import source_option
from boxwright.schemas.text import quoted

DECIMAL_REMEDY = (
    f"Use {source_option('decimal', ',')} for a decimal comma, or {source_option('decimal', '.')} for a decimal point."
)

_SURROGATE = re.compile("[\ud800-\udfff]")
_INVISIBLE = "\ufeff\u200b\u200e\u200f\0"
_YES = frozenset({"1", "1.0", "1,0", "true", "yes", "y"})
# With one mark before exactly three digits, only the rest of the file can tell a thousand from a fraction.
AMBIGUOUS_NUMBER = re.compile(r"[+-]?[1-9][.,]\d{3}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?P<mark>[ ',.])\d{3}(?:(?P=mark)\d{3})*(?:(?!(?P=mark))[.,]\d+)?")
_INTEGER = re.compile(r"([+-]?[0-9]{1,18})(?:\.0*)?")


def text_of(value: object) -> str:
    """Returns a name as trimmed text that any encoder accepts; empty for null, a list or an object."""
    if isinstance(value, str):
        text = value.strip().strip(_INVISIBLE).strip()
        return text if text.isascii() else _SURROGATE.sub("\ufffd", text)
    return str(value) if isinstance(value, int | float) else ""


def label_of(value: object) -> str:
    """Returns a class name in the one form that names are compared in."""
    return _label(value) if isinstance(value, str) else text_of(value)


@lru_cache(maxsize=4096)
def _label(written: str) -> str:
    return unicodedata.normalize("NFC", text_of(written)).replace("\xa0", " ")


def is_set(flag: object) -> bool:
    """Returns whether a flag says yes. Tools write `Unspecified` or -1 where they do not know."""
    return flag == 1 or (isinstance(flag, str) and flag.strip().lower() in _YES)


def flags_in(values: Mapping[str, object]) -> dict[str, bool]:
    """Returns the flags of a box that tools keep under their own names."""
    return {flag: is_set(values.get(flag)) for flag in ("difficult", "truncated", "occluded")}


def integer_of(value: object) -> int | None:
    """Returns 7 for 7, 7.0 and "7". Returns None for any other kind of value, and past 18 digits."""
    if type(value) is int:
        return value if abs(value) < 10**18 else None
    whole = None if isinstance(value, bool) else _INTEGER.fullmatch(text_of(value))
    return int(whole[1]) if whole else None


def number_of(value: object, decimal: str | None = None) -> float:
    """Raises UnreadableError. `decimal` is the decimal mark where it is known; infinity and NaN pass."""
    try:
        if isinstance(value, str):
            return float(_plain(value, decimal))
        if type(value) is int or type(value) is float:
            return float(value)
    except (ValueError, OverflowError):
        pass
    if value is None or (isinstance(value, str) and not value.strip()):
        raise UnreadableError("is missing")
    raise UnreadableError(f"is {quoted(value)}, which is not a number")


def finite_or_none(value: object, decimal: str | None = None) -> float | None:
    try:
        number = number_of(value, decimal)
    except UnreadableError:
        return None
    return number if math.isfinite(number) else None


def _plain(written: str, decimal: str | None) -> str:
    """Returns the number as Python spells it."""
    if written.isdecimal():
        return written
    text = unicodedata.normalize("NFKC", written).strip().replace("\u2212", "-").replace("\u2019", "'")
    text = text.removesuffix("px").rstrip()
    if grouped := _GROUPED.fullmatch(text):
        mark = grouped["mark"]
        lone = mark in ".," and text.count(".") + text.count(",") == 1
        if lone and mark == "," and decimal is None and AMBIGUOUS_NUMBER.fullmatch(text):
            raise UnreadableError(
                f"is {quoted(written)}, in which the comma may mark decimals or thousands", DECIMAL_REMEDY
            )
        if not lone or decimal not in (None, mark):
            text = text.replace(mark, "")
    return text.replace(",", ".")
