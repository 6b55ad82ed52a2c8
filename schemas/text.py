"""Formats values for messages, so that a user's text cannot act on the terminal."""

import difflib
import re
from collections.abc import Iterable, Sequence

# Control codes, line separators, direction overrides and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spells out every character that a terminal would act on."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def quoted(value: object, most: int = 120) -> str:
    """Returns the value in quotes, printable, and cut short if it is long."""
    text = str(value)
    return f"'{printable(text if len(text) <= most else text[:most] + '…')}'"


def some(names: Sequence[str], most: int = 5) -> str:
    """Lists the first few names, and how many more there are."""
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def tile_name(filename: str, origin: Sequence[int] | None) -> str:
    """Names a record for people: by its image, and by its origin there if it is a tile."""
    return f"{filename} at {origin[0]},{origin[1]}" if origin else filename


def counted(count: int, noun: str) -> str:
    """Returns the count with its noun: `1 box`, `2 boxes`."""
    ending = "" if count == 1 else "es" if noun.endswith(("s", "x")) else "s"
    return f"{count:,} {noun}{ending}"


def share(part: int, whole: int) -> str:
    """Returns a percentage, which is 0% and 100% only where they are exact."""
    if 0 < part < whole * 0.01:
        return "<1%"
    if whole * 0.99 < part < whole:
        return ">99%"
    return f"{part / (whole or 1):.0%}"


def suggestion(word: str, known: Iterable[str]) -> str:
    """Returns a sentence that offers the nearest known word, or else all of them."""
    choices = sorted(known)
    if nearest := difflib.get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {', '.join(choices)}." if choices else "There are none to choose from."
