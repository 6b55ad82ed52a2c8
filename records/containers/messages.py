"""Feature maps as tf.Example and OFRecord messages.

The protobuf library parses them. We serialize them ourselves, to the same bytes, because the library copies each
image, which is slow for large ones. docs/performance.md has the figures.
"""

import struct
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeVar

from google.protobuf.message import DecodeError, Message

from boxwright.records.containers.feature import KINDS, Feature, Features, Joined, Kind, RecordError
from boxwright.schemas.protos import example_pb2, ofrecord_pb2
from boxwright.schemas.text import quoted

M = TypeVar("M", bound=Message)

_KIND_OF_FIELD = {f"{kind}_list": kind for kind in KINDS}
_LARGE_VALUE = 4096  # Shorter values are cheaper to copy than to write on their own.


def encode_example(features: Mapping[str, Feature]) -> list[bytes]:
    """Returns pieces that add up to a tf.Example, which has no double and no int32. Large values are not copied."""
    pieces = _encode_entries(features, _EXAMPLE_FIELDS)
    pieces[0] = _header(1, sum(map(len, pieces))) + pieces[0]
    return pieces


def encode_ofrecord(features: Mapping[str, Feature]) -> list[bytes]:
    """Returns pieces that add up to an OFRecord. Large values are not copied."""
    return _encode_entries(features, _OFRECORD_FIELDS)


def decode_example(payload: bytes, *, exact: bool = False) -> Features:
    """Raises RecordError if the payload is damaged or, with `exact`, holds anything besides the features."""
    example = _parse(example_pb2.Example(), payload, "a tf.Example", exact)
    if exact and (lists := example.feature_lists.feature_list):
        raise RecordError(
            f"feature {quoted(lists[0].key)} is a SequenceExample's list of lists, which only TFRecord can hold"
        )
    return _decode_features(example.features)


def decode_sequence_example(payload: bytes) -> tuple[Features, dict[str, list[Feature]]]:
    """Returns the features and the lists of features. A tf.Example is a SequenceExample without such lists."""
    example = _parse(example_pb2.Example(), payload, "a tf.Example", exact=True)
    lists = {entry.key: [*map(_decode_feature, entry.value.feature)] for entry in example.feature_lists.feature_list}
    return _decode_features(example.features), lists


def decode_ofrecord(payload: bytes, *, exact: bool = False) -> Features:
    """Works like `decode_example`."""
    return _decode_features(_parse(ofrecord_pb2.OFRecord(), payload, "an OFRecord", exact))


def join_example(payload: bytes) -> Joined:
    """Takes four calls into protobuf, where `decode_example` takes as many for each feature."""
    return _joined(_parse(example_pb2.JoinedExample(), payload, "a tf.Example", exact=False).features.feature)


def join_ofrecord(payload: bytes) -> Joined:
    """Works like `join_example`. It passes over the values of the kinds that a tf.Example lacks."""
    return _joined(_parse(ofrecord_pb2.JoinedOFRecord(), payload, "an OFRecord", exact=False).feature)


def _joined(entry: example_pb2.JoinedFeatures.Entry | ofrecord_pb2.JoinedOFRecord.Entry) -> Joined:
    lists = entry.value
    texts, floats, integers = lists.bytes_list.value[:], lists.float_list.value[:], lists.int64_list.value[:]
    return Joined(tuple(entry.key[:]), {"bytes": texts, "float": floats, "int64": integers})


def _parse(message: M, payload: bytes, name: str, exact: bool) -> M:
    try:
        message.ParseFromString(payload)
    except DecodeError:
        raise RecordError(f"the record is not {name}") from None
    if exact:
        size = message.ByteSize()
        message.DiscardUnknownFields()
        if message.ByteSize() != size:
            raise RecordError(f"the record has fields that are no part of {name}")
    return message


def _decode_features(message: example_pb2.Features | ofrecord_pb2.OFRecord) -> Features:
    return {entry.key: _decode_feature(entry.value) for entry in message.feature}


def _decode_feature(feature: Message) -> Feature:
    field = feature.WhichOneof("kind")
    return (_KIND_OF_FIELD[field], getattr(feature, field).value[:]) if field else (None, [])


def _encode_entries(features: Mapping[str, Feature], fields: Mapping[Kind | None, int]) -> list[bytes]:
    pieces: list[bytes] = []
    small: list[bytes] = []
    for key, (kind, values) in features.items():
        if kind != "bytes":
            packed = _packed(kind, values)
            small += _numbers_header(key, fields[kind], len(packed)), packed
        elif len(values) == 1 and len(values[0]) >= _LARGE_VALUE:
            header = _header(1, len(values[0]))
            small += _entry_header(key, fields[kind], len(header) + len(values[0])), header
            pieces += b"".join(small), values[0]
            small = []
        else:
            body = b"".join([_header(1, len(value)) + value for value in values])
            small += _entry_header(key, fields[kind], len(body)), body
    pieces.append(b"".join(small))
    return pieces


@lru_cache(4096)
def _entry_header(key: str, field: int, list_size: int) -> bytes:
    """Returns the bytes of a map's entry up to the body of its list."""
    name = key.encode()
    feature = _header(field, list_size) if field else b""
    entry = _header(1, len(name)) + name + _header(2, len(feature) + list_size) + feature
    return _header(1, len(entry) + list_size) + entry


@lru_cache(4096)
def _numbers_header(key: str, field: int, packed_size: int) -> bytes:
    header = _header(1, packed_size) if packed_size else b""
    return _entry_header(key, field, len(header) + packed_size) + header


@lru_cache(4096)
def _header(field: int, size: int) -> bytes:
    """Returns the tag and the length of a length-delimited field."""
    return _varints((field << 3 | 2, size))


def _varints(values: Iterable[int]) -> bytes:
    packed = bytearray()
    for value in values:
        value &= 0xFFFF_FFFF_FFFF_FFFF
        while value > 0x7F:
            packed.append(value & 0x7F | 0x80)
            value >>= 7
        packed.append(value)
    return bytes(packed)


def _packed(kind: Kind | None, values: Sequence[Any]) -> bytes:
    if kind in ("float", "double"):
        return struct.pack(f"<{len(values)}{'f' if kind == 'float' else 'd'}", *values)
    try:
        packed = bytes(values)
    except ValueError:
        return _varints(values)
    return packed if packed.isascii() else _varints(values)  # Below 128, a number is its own varint.


def _field_numbers(feature: type[Message]) -> dict[Kind | None, int]:
    return {None: 0} | {_KIND_OF_FIELD[field.name]: field.number for field in feature.DESCRIPTOR.fields}


_EXAMPLE_FIELDS = _field_numbers(example_pb2.Feature)
_OFRECORD_FIELDS = _field_numbers(ofrecord_pb2.Feature)
