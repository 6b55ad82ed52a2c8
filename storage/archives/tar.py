"""Tar files. A plain one is read in place. A compressed one cannot be entered midway, so it is decompressed first."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, BinaryIO

from boxwright.schemas.text import quoted
from boxwright.storage.archives.file import BLOCK_BYTES, ArchiveFile
from boxwright.storage.archives.scratch import Scratch
from boxwright.storage.archives.tree import File, Link, Member
from boxwright.storage.backend import ReadRange
from boxwright.storage.local import as_text
from boxwright.storage.streams import RangeReader, read_part

_Opener = Callable[[BinaryIO], Any]
_OPENERS: dict[bytes, _Opener] = {rb"\x1f\x8b\x08": gzip.open, rb"BZh\d1AY&SY": bz2.open, rb"\xfd7zXZ\0": lzma.open}
_MOST_PADDING = 4 << 20  # The usual is under 10 KiB.


def recognises(head: bytes) -> bool:
    return head[257:262] == b"ustar" or _opener_for(head) is not None


def members(file: ArchiveFile) -> Iterator[Member]:
    if opener := _opener_for(file.read(0, 10)):
        read, size = Scratch(file.path).add(_decompressed(file, opener), expected=file.size)
        return _members(file, io.BufferedReader(RangeReader(read, size, tarfile.BLOCKSIZE)), read)
    return _members(file, file.open(), file.read)


def _opener_for(head: bytes) -> _Opener | None:
    return next((opener for signature, opener in _OPENERS.items() if re.match(signature, head)), None)


def _decompressed(file: ArchiveFile, opener: _Opener) -> Iterator[bytes]:
    """Reads to the very end, where the checksum is."""
    with file.open() as packed, opener(packed) as stream:
        while block := stream.read(16 * BLOCK_BYTES):
            file.limit_expansion("its start", packed.tell(), stream.tell())
            yield block


def _members(file: ArchiveFile, stream: BinaryIO, read: ReadRange) -> Iterator[Member]:
    earlier: dict[str, File | Link] = {}
    with stream, tarfile.open(fileobj=stream, mode="r:", encoding="utf-8") as tar:
        for count, info in enumerate(tar, 1):
            file.limit_members(count)
            if info.size < 0:
                raise file.damaged(f"{quoted(info.name)} has a negative size")
            if info.issparse():
                raise file.refusal(f"{quoted(info.name)} is stored as a sparse file")
            if info.isdir():
                yield as_text(info.name), None
                continue
            if info.issym():
                earlier[info.name] = Link(as_text(info.linkname))
            elif info.isreg():
                earlier[info.name] = File(info.size, partial(read_part, read, info.offset_data, info.size))
            else:  # A hard link names an earlier member. A device or a pipe leads nowhere.
                earlier[info.name] = earlier.get(info.linkname, Link(""))
            yield as_text(info.name), earlier[info.name]
        _require_end(file, stream, tar.offset)


def _require_end(file: ArchiveFile, stream: BinaryIO, offset: int) -> None:
    """A tar ends with zeros. `tarfile` also stops, in silence, at a damaged header and where the file was cut off."""
    stream.seek(offset)
    if any(block.strip(b"\0") for block in iter(partial(stream.read, BLOCK_BYTES), b"")):
        raise file.damaged(f"what follows byte {offset:,} is no member")
    if (zeros := stream.tell() - offset) < tarfile.BLOCKSIZE:
        raise file.damaged("its end is missing")
    if offset == 0 or zeros > _MOST_PADDING:  # Some downloads begin as a file of zeros.
        raise file.damaged(f"it has only zeros from byte {offset:,} on")
