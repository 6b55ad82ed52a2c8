"""Finds the split that a reader asks for, under any spelling that a build accepts."""

from collections.abc import Collection
from contextlib import suppress

from boxwright.schemas.errors import ConfigError
from boxwright.schemas.splits import split_name
from boxwright.schemas.text import quoted, suggestion


def choose_split(written: str, splits: Collection[str], path: str) -> str:
    """Returns the one of `splits` that `written` means. Raises ConfigError, naming `path`, if there is none."""
    with suppress(ValueError):
        if (name := split_name(written)) and name in splits:
            return name
    raise ConfigError(f"{path} has no split {quoted(written)}. {suggestion(written, splits)}")
