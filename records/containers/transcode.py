"""Turns one container's record into another's, or refuses it."""

import math
import struct
from collections.abc import Mapping

from boxwright.records.containers.feature import Features, Kind, RecordError
from boxwright.records.containers.files import Container
from boxwright.records.containers.json_lines import decode_line, encode_line
from boxwright.records.containers.messages import decode_example, decode_ofrecord, encode_example, encode_ofrecord
from boxwright.schemas.text import quoted

_FLOAT = struct.Struct("<f")
_NEAREST_IN_EXAMPLE: dict[Kind | None, Kind] = {"double": "float", "int32": "int64"}


class Transcoder:
    def __init__(self, source: Container, target: Container, plain_kinds: Mapping[str, Kind]) -> None:
        self._source, self._target, self._plain_kinds = source, target, plain_kinds
        self.retyped: set[tuple[str, Kind, Kind]] = set()  # Features that kept their values but not their type.

    def __call__(self, payload: bytes) -> list[bytes]:
        """Returns the pieces of the new record. Raises RecordError."""
        if self._source == self._target:
            return [payload]
        if self._source == "jsonl":
            features = decode_line(payload, self._plain_kinds)
        else:
            features = (decode_example if self._source == "tfrecord" else decode_ofrecord)(payload, exact=True)
        if self._target == "ofrecord":
            if not features:
                raise RecordError("it has no features, and an OFRecord must not be empty")
            return encode_ofrecord(features)
        return encode_line(features) if self._target == "jsonl" else self._to_example(features)

    def _to_example(self, features: Features) -> list[bytes]:
        for key, (kind, values) in features.items():
            if kind == "double" and (value := next(filter(_needs_double, values), None)) is not None:
                raise RecordError(
                    f"feature {quoted(key)} holds the double {value!r}, which TFRecord's 32-bit floats cannot hold"
                )
            if kind and (nearest := _NEAREST_IN_EXAMPLE.get(kind)):
                features[key] = nearest, values
                self.retyped.add((key, kind, nearest))
        return encode_example(features)


def _needs_double(number: float) -> bool:
    try:
        return not math.isnan(number) and _FLOAT.unpack(_FLOAT.pack(number)) != (number,)
    except OverflowError:
        return True
