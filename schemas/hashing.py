"""The hashes that decide order, splits and samples. They are part of the output format: never change them."""

import hashlib
from typing import Any

import msgspec

HASH_RANGE = 1 << 63  # `seeded` gives the numbers below it.
_encode = msgspec.msgpack.Encoder(order="deterministic").encode


def seeded(seed: int, purpose: str, *key: str) -> int:
    """Returns 63 uniform bits. Each purpose gives others, so that a split says nothing about the order."""
    return digest("\0".join((str(seed), purpose, *key)).encode())


def digest(data: bytes) -> int:
    """Returns 63 uniform bits that no seed changes."""
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest()) >> 1


def as_fraction(value: int) -> float:
    return (value >> 10) / (1 << 53)


def prefix(value: int, buckets: int) -> int:
    """Returns which of `buckets` equal ranges a seeded hash falls in. Sorting by hash also sorts by range."""
    return value * buckets >> 63


def fingerprint(*values: Any) -> str:
    """Returns a digest of any values that msgpack can hold."""
    return hashlib.sha256(_encode(values)).hexdigest()[:32]
