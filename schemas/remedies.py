"""Writes the `--set KEY=VALUE` settings that messages offer, so that they can be pasted into a shell.

A space or the end of the message always follows a setting, so no punctuation is copied with it.
"""

import glob
import json
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from boxwright.schemas.errors import BoxwrightError
from boxwright.schemas.text import printable

EVERY_SOURCE = "sources"
SETTING = re.compile(r"""--set (?:'[^']*'|"'"|[^\s'"])+""")  # As `setting` writes it.

_NEEDS_NO_QUOTES = re.compile(r"(?!null$)(?:[\w./][\w./-]*|-\d[\d.e+-]*)")


def setting(key: str, value: object) -> str:
    return f"--set {shlex.quote(f'{key}={as_yaml(value)}')}"


def exclusion(source: str, filename: str) -> str:
    """Returns the setting that leaves out one image, beside whatever else is excluded."""
    return setting("select.exclude+", [glob.escape(f"{source}/{filename}")])


def source_option(name: str, value: object) -> str:
    """Returns a setting for every source. Parsers do not know their source's number, so `for_source` adds it."""
    return setting(f"{EVERY_SOURCE}.options.{name}", value)


def for_source(message: str, key: str) -> str:
    """Narrows the message's settings from every source to the one at `key`, such as `sources.2`."""
    return re.sub(rf"(--set '?){EVERY_SOURCE}(?=\.\D)", rf"\g<1>{key}", message)


@contextmanager
def about_source(key: str) -> Iterator[None]:
    """Applies `for_source` to the errors that are raised inside."""
    try:
        yield
    except BoxwrightError as error:
        error.args = (for_source(str(error), key),)
        raise


def shortened(message: str, most: int) -> str:
    """Cuts a long message short, but keeps every setting in it, with the words between them."""
    keep_from = found.start() if (found := SETTING.search(message)) else len(message)
    return message if keep_from <= most else f"{message[:most]}… {message[keep_from:]}".rstrip()


def as_yaml(value: object) -> str:
    """Returns the value as one line of YAML. A JSON string is valid YAML once it is printable."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{as_yaml(key)}: {as_yaml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{','.join(map(as_yaml, value))}]"
    if isinstance(value, str) and _NEEDS_NO_QUOTES.fullmatch(value):
        return value
    return printable(json.dumps(value, ensure_ascii=False))
