"""Files in `_work` that save time. One that is missing, damaged or of another shape counts as absent."""

import hashlib
import re
from collections.abc import Collection
from contextlib import suppress
from typing import TypeVar

import msgspec

from boxwright import storage
from boxwright.dataset import layout
from boxwright.schemas.errors import MissingFileError
from boxwright.storage.threads import for_each

T = TypeVar("T")

_DIGEST_SIZE = 32


def store(path: str, value: object) -> None:
    body = msgspec.msgpack.encode(value)
    storage.write(path, _digest(path, body) + body, durable=False)


def load(path: str, kind: type[T]) -> T | None:
    try:
        data = storage.read(path)
    except MissingFileError:
        return None
    body = data[_DIGEST_SIZE:]
    with suppress(msgspec.ValidationError):
        if data[:_DIGEST_SIZE] == _digest(path, body):
            return msgspec.msgpack.decode(body, type=kind)
    return None


def clear(folder: str, pattern: str, keeping: Collection[str] = (), header: int = _DIGEST_SIZE) -> None:
    """Deletes the files that have both a name of this pattern and our encoding. Any other is someone else's.

    Every version of the code writes one MessagePack array or map after the `header` bytes.
    """

    def delete(name: str) -> None:
        with suppress(MissingFileError, msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            body = storage.read(path := storage.join(folder, name))[header:]
            msgspec.msgpack.decode(body, type=list[msgspec.Raw] | dict[str, msgspec.Raw])
            storage.delete(path)

    names = (name for name in storage.children(folder).files if re.fullmatch(pattern, name) and name not in keeping)
    for_each(delete, names, storage.concurrency(folder))


def clear_inspections(output: str) -> None:
    clear(storage.join(output, layout.INSPECTIONS), r"\d+-of-\d+")


def _digest(path: str, body: bytes) -> bytes:
    return hashlib.sha256(f"{storage.name(path)} ".encode() + body).digest()
