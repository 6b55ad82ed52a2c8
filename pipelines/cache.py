"""Files in `_work` that save time. One that is missing, damaged or of another shape counts as absent."""

import hashlib
from contextlib import suppress
from typing import TypeVar

import msgspec

from boxwright import storage
from boxwright.schemas.errors import MissingFileError

T = TypeVar("T")

DIGEST_SIZE = 32


def store(path: str, value: object) -> None:
    body = msgspec.msgpack.encode(value)
    storage.write(path, _digest(path, body) + body, durable=False)


def load(path: str, kind: type[T]) -> T | None:
    try:
        data = storage.read(path)
    except MissingFileError:
        return None
    body = data[DIGEST_SIZE:]
    with suppress(msgspec.ValidationError):
        if data[:DIGEST_SIZE] == _digest(path, body):
            return msgspec.msgpack.decode(body, type=kind)
    return None


def is_packed(body: bytes) -> bool:
    """Tells whether these bytes are one MessagePack array or map, as every version of the code writes them."""
    try:
        msgspec.msgpack.decode(body, type=list[msgspec.Raw] | dict[str, msgspec.Raw])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return False
    return True


def _digest(path: str, body: bytes) -> bytes:
    return hashlib.sha256(f"{storage.name(path)} ".encode() + body).digest()
