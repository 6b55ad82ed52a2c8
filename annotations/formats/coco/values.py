"""Reads the values of a COCO file, of which the long ones may still be undecoded."""

from collections.abc import Sequence
from typing import Any

from msgspec import Raw

from boxwright.annotations.json_stream import decode_document
from boxwright.annotations.text import UnreadableError
from boxwright.annotations.values import integer_of, number_of, text_of


def id_of(value: object) -> int | str:
    """Returns one form for every spelling of an id; empty if there is none."""
    whole = integer_of(value)
    return text_of(value) if whole is None else whole


def decoded(value: object) -> Any:
    if isinstance(value, Raw):
        return decode_document(bytes(value).decode()) if value else None
    return value


def numbers_in(values: Sequence[object], key: str, decimal: str | None) -> list[float]:
    """Raises UnreadableError, with a message that names the annotation's key and the bad value."""
    try:
        return [number_of(value, decimal) for value in values]
    except UnreadableError as error:
        raise UnreadableError(f"A value in `{key}` {error.problem}.", error.remedy) from None
