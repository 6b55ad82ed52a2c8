"""The form that a TFRecord, an OFRecord and a line of JSON share: named lists of values, each list of one kind."""

from typing import Any, Literal, NamedTuple, get_args

Kind = Literal["bytes", "float", "double", "int32", "int64"]
KINDS: tuple[Kind, ...] = get_args(Kind)

# A plain tuple, because a build makes twenty for each image. Only an empty list can be without a kind.
Feature = tuple[Kind | None, list[Any] | tuple[Any, ...]]
Features = dict[str, Feature]


class Joined(NamedTuple):
    """A record's keys in order, and all its values of each kind in order, without the bounds between features."""

    keys: tuple[str, ...]
    values: dict[Kind, list[Any]]


class RecordError(Exception):
    """One record cannot be read or written. Whoever catches this adds the file and the offset to the message."""
