"""Feature maps as lines of JSON.

We write each feature with its type, as `{"int64_list": [1]}`, so that nothing is lost. We also read plain values,
whose type is inferred from all the lines.
"""

import base64
import json
import math
import re
import struct
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from boxwright.records.containers.feature import KINDS, Feature, Features, Kind, RecordError
from boxwright.schemas.text import quoted

_TAG_OF_KIND: dict[Kind | None, str] = {None: "untyped_list"} | {kind: f"{kind}_list" for kind in KINDS}
_KIND_OF_TAG = {tag: kind for kind, tag in _TAG_OF_KIND.items()}
_KIND_OF_TYPE: dict[type, Kind] = {str: "bytes", float: "float", int: "int64", bool: "int64"}
_NAMED_NUMBERS = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}
_DOUBLE = struct.Struct(">d")
_FLOAT = struct.Struct(">f")
_NAME_OF_BITS = {_DOUBLE.pack(number): name for name, number in _NAMED_NUMBERS.items()}
_SURROGATE = re.compile("[\ud800-\udfff]")
# JSON allows these as they are, but terminals act on them and some readers end a line at them.
_UNSAFE_UNESCAPED = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def encode_line(features: Mapping[str, Feature]) -> list[bytes]:
    fields = {key: {_TAG_OF_KIND[kind]: _values_to_json(kind, values)} for key, (kind, values) in features.items()}
    return [dump_json(fields).encode()]


def decode_line(line: bytes, kinds: Mapping[str, Kind]) -> Features:
    """Gives plain values the `kinds` that `infer_kinds` found in all the lines. Raises RecordError."""
    return {key: decode_value(key, value, kinds.get(key)) for key, value in parse_line(line).items()}


def dump_json(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, allow_nan=False)
    return text if text.isascii() else _UNSAFE_UNESCAPED.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def parse_line(line: bytes) -> dict[str, Any]:
    try:
        try:
            fields = msgspec.json.decode(line)
        except msgspec.DecodeError:  # Slower, but it takes the bare NaN and Infinity that Python writes.
            fields = json.loads(line, parse_float=_finite)
    except (ValueError, RecursionError) as error:
        raise RecordError(f"the line is not a whole JSON object ({error})") from None
    if not isinstance(fields, dict):
        raise RecordError(f"the line holds {quoted(fields, 40)}, not a JSON object")
    return fields


def number_to_json(number: float) -> float | str:
    """Turns NaN and infinity, which JSON lacks, into text. An unusual NaN keeps its bits."""
    if math.isfinite(number):
        return number
    bits = _DOUBLE.pack(number)
    return _NAME_OF_BITS.get(bits) or f"NaN:{bits.hex()}"


def infer_kinds(kinds: dict[str, Kind], fields: Mapping[str, Any]) -> None:
    """Widens `kinds` to cover the plain values of one line. Raises RecordError."""
    for key, value in fields.items():
        if not key.isascii() and _SURROGATE.search(key):
            raise RecordError(f"the name of feature {quoted(key)} is not valid Unicode")
        if not _is_tagged(value):
            for found in set(map(type, _as_list(value))):
                if found not in _KIND_OF_TYPE:
                    raise RecordError(f"feature {quoted(key)} holds {_quoted_json(value)}, not a flat list of values")
                widen_kind(kinds, key, _KIND_OF_TYPE[found])


def widen_kind(kinds: dict[str, Kind], key: str, kind: Kind) -> None:
    known = kinds.setdefault(key, kind)
    if known != kind:
        if "bytes" in (known, kind):
            raise RecordError(f"feature {quoted(key)} holds both text and numbers")
        kinds[key] = "float"


def decode_value(key: str, value: Any, plain_kind: Kind | None) -> Feature:
    if _is_tagged(value):
        ((tag, values),) = value.items()
        kind = _KIND_OF_TAG[tag]
    else:
        kind, values = plain_kind or "int64", _as_list(value)
    decoded = []
    for item in values:
        try:
            decoded.append(_value_from_json(kind, item))
        except (ValueError, TypeError, KeyError, OverflowError, struct.error):
            raise RecordError(
                f"feature {quoted(key)} holds {_quoted_json(item)}, which its {_TAG_OF_KIND[kind]} cannot hold"
            ) from None
    return kind, decoded


def _finite(text: str) -> float:
    if math.isinf(number := float(text)):
        raise ValueError(f"{quoted(text, 40)} is too large a number")
    return number


def _is_tagged(value: Any) -> bool:
    if not isinstance(value, dict) or len(value) != 1:
        return False
    ((tag, values),) = value.items()
    return tag in _KIND_OF_TAG and isinstance(values, list)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _quoted_json(value: Any) -> str:
    return quoted(json.dumps(value, ensure_ascii=False), 60)


def _values_to_json(kind: Kind | None, values: Sequence[Any]) -> Any:
    if kind == "bytes":
        return [_bytes_to_json(value) for value in values]
    return [number_to_json(value) for value in values] if kind in ("float", "double") else values


def _bytes_to_json(data: bytes) -> str | dict[str, str]:
    with suppress(UnicodeDecodeError):
        if b"\0" not in data:
            return data.decode()
    return {"base64": base64.b64encode(data).decode()}


def _value_from_json(kind: Kind | None, item: Any) -> bytes | float:
    if kind == "bytes":
        return item.encode() if isinstance(item, str) else base64.b64decode(item["base64"], validate=True)
    if kind in ("float", "double"):
        return _read_number(item, _FLOAT if kind == "float" else _DOUBLE)
    limit = 1 << 31 if kind == "int32" else 1 << 63
    if kind is None or not isinstance(item, int) or not -limit <= item < limit:  # An untyped list must be empty.
        raise ValueError(item)
    return int(item)


def _read_number(item: Any, layout: struct.Struct) -> float:
    """Rounds a fraction to the layout's precision. Refuses a whole number that would change: it may be an id."""
    if isinstance(item, str):
        item = _DOUBLE.unpack(bytes.fromhex(item[4:]))[0] if item.startswith("NaN:") else _NAMED_NUMBERS[item]
    number: float = layout.unpack(layout.pack(item))[0]
    if isinstance(item, int) and number != item:
        raise ValueError(item)
    return number
