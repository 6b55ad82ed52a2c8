"""Zip files, as PKWARE's APPNOTE.TXT describes them.

`zipfile` reads the directory. Members are read here, by ranges, because `zipfile` has one lock for all readers.
"""

import bz2
import io
import stat
import struct
import threading
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

from boxwright.schemas.text import quoted
from boxwright.storage.archives.file import BLOCK_BYTES, ArchiveFile
from boxwright.storage.archives.scratch import Scratch
from boxwright.storage.archives.tree import LONGEST_NAME, File, Link, Member
from boxwright.storage.backend import ReadRange
from boxwright.storage.local import as_text
from boxwright.storage.streams import RangeReader, read_part

_HEADER = struct.Struct("<4s22xHH")  # Before a member's data: a signature, the lengths of its name and extra fields.
_END = struct.Struct("<4xH4xH10x")  # The number of this part, and of all members.
_END_64 = struct.Struct("<4s12xI12xQ36x")  # A signature and the same two, up to where `_END` starts.
_HEADER_SIGNATURE, _END_SIGNATURE, _END_64_SIGNATURE = b"PK\3\4", b"PK\5\6", b"PK\6\6"
_LONGEST_FIELD = 0xFFFF
_ENCRYPTED, _UTF_8 = 0x1, 0x800  # Flags.
_UNICODE_NAME = 0x7075  # Info-ZIP's extra field.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_OTHER_METHODS = {9: "Deflate64, as Windows does for large files", 93: "Zstandard", 95: "XZ", 98: "PPMd"}
_SMALL_BYTES = 256 << 10  # Such a member is read whole, whatever part of it is wanted.


class _Stored(NamedTuple):
    """Where and how one member is stored."""

    info: zipfile.ZipInfo
    end: int  # The next member starts there.


def members(file: ArchiveFile) -> Iterator[Member]:
    reader = _Reader(file)
    for stored in _directory(file):
        info, name = stored.info, _name(stored.info)
        # Nothing else protects the directory, where a damaged name would hide a file. A store would take too long.
        if not file.is_remote:
            reader.locate(stored)
        if name.endswith(("/", "\\")):
            yield name, None
        elif stat.S_ISLNK(info.external_attr >> 16) and info.file_size <= LONGEST_NAME:
            yield name, Link(as_text(reader.read(stored, 0, info.file_size).decode(errors="surrogateescape")))
        else:
            yield name, File(info.file_size, partial(reader.read, stored))


def _directory(file: ArchiveFile) -> list[_Stored]:
    """Returns the members in the directory's order. It refuses all that the directory shows to be wrong."""
    count = _declared_count(file)
    file.limit_members(count)
    with zipfile.ZipFile(io.BufferedReader(RangeReader(file.read, file.size))) as archive:
        infos, directory_start = archive.infolist(), archive.start_dir
    file.limit_members(len(infos))
    if count != 0xFFFF and (len(infos) - count) % 0x10000:  # Without zip64, writers stop counting or start again.
        raise file.damaged(f"its directory has {len(infos):,} of {count:,} members")
    starts = sorted(info.header_offset for info in infos)
    if starts[:1] != [0] and file.read(0, 4) == _HEADER_SIGNATURE:  # As when it was cut off after a zip inside it.
        raise file.damaged("its directory lacks the first member")
    ends = dict(pairwise([*starts, directory_start]))
    for info in infos:
        name = quoted(info.filename)
        if info.flag_bits & _ENCRYPTED:
            raise file.refusal(f"{name} is encrypted", "Unpack it with its password, and give the folder.")
        if info.compress_type not in _METHODS:
            method = _OTHER_METHODS.get(info.compress_type, f"the method {info.compress_type}")
            raise file.refusal(f"{name} is compressed with {method}")
        room = ends[info.header_offset] - info.header_offset - _HEADER.size
        if len(ends) < len(infos) or info.header_offset < 0 or info.compress_size > room:
            raise file.damaged("its members overlap")
        file.limit_expansion(name, info.compress_size, info.file_size)
    file.limit_expansion("it", file.size, sum(info.file_size for info in infos))
    return [_Stored(info, ends[info.header_offset]) for info in infos]


def _declared_count(file: ArchiveFile) -> int:
    """Returns the number of members from the end record, which `zipfile` neither checks nor tells."""
    length = min(file.size, _END_64.size + _END.size + _LONGEST_FIELD)
    tail = file.read(file.size - length, length)
    if (at := tail.rfind(_END_SIGNATURE, 0, length - _END.size + len(_END_SIGNATURE))) < 0:
        raise file.damaged("it does not end as a zip does")
    part, count = _END.unpack_from(tail, at)
    if at >= _END_64.size and tail.startswith(_END_64_SIGNATURE, at - _END_64.size):
        _, part, count = _END_64.unpack_from(tail, at - _END_64.size)
    if part:
        raise file.refusal("it is one of several parts", "Unpack them together, and give the folder.")
    return int(count)


def _name(info: zipfile.ZipInfo) -> str:
    """The specification says code page 437 where the flag is not set, but macOS and Linux then write UTF-8."""
    written, extra = _written_name(info), info.extra
    while len(extra) >= 4 and not info.flag_bits & _UTF_8:
        kind, length = struct.unpack_from("<HH", extra)
        field, extra = extra[4 : 4 + length], extra[4 + length :]
        if kind == _UNICODE_NAME and field[1:5] == zlib.crc32(written).to_bytes(4, "little"):
            written = field[5:] or written
    with suppress(UnicodeDecodeError):
        return written.decode()
    return info.orig_filename


def _written_name(info: zipfile.ZipInfo) -> bytes:
    return info.orig_filename.encode("utf-8" if info.flag_bits & _UTF_8 else "cp437")


class _Reader:
    """Reads members, for many threads at once. Only the start of a large one is given before its CRC is checked."""

    def __init__(self, file: ArchiveFile) -> None:
        self._file, self._lock = file, threading.Lock()
        self._checked: dict[_Stored, ReadRange] = {}
        self._scratch: Scratch | None = None

    def read(self, stored: _Stored, start: int, length: int) -> bytes:
        if checked := self._checked.get(stored):
            return checked(start, length)
        size = stored.info.file_size
        try:
            if size <= _SMALL_BYTES or (start == 0 and length >= size):
                return self._whole(stored)[start : start + length]
            return self._seekable(stored)(start, length) if start else self._start(stored, length)
        except Exception:
            with self._file.decoding(f"in {quoted(stored.info.filename)}: "):
                raise

    def locate(self, stored: _Stored, head: bytes | None = None) -> int:
        """Returns where the member's data starts, counted from its header. `head` starts with that header."""
        info, name = stored.info, _written_name(stored.info).replace(b"\\", b"/")
        head = head or self._file.read(info.header_offset, _HEADER.size + len(name))
        signature, name_length, extra_length = _HEADER.unpack_from(head)
        own_name = head[_HEADER.size : _HEADER.size + name_length].replace(b"\\", b"/")
        if (signature, name_length, own_name) != (_HEADER_SIGNATURE, len(name), name):
            raise self._file.damaged(f"{quoted(info.filename)} is not where the directory says")
        start: int = _HEADER.size + name_length + extra_length
        if info.header_offset + start + info.compress_size > stored.end:
            raise self._file.damaged("its members overlap")
        return start

    def _whole(self, stored: _Stored) -> bytes:
        """Takes one request, and one call for the usual methods."""
        info = stored.info
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            return b"".join(self._blocks(stored))
        longest = _HEADER.size + 2 * _LONGEST_FIELD + info.compress_size
        data = self._file.read(info.header_offset, min(stored.end - info.header_offset, longest))
        packed = memoryview(data)[self.locate(stored, data) :][: info.compress_size]
        if info.compress_type == zipfile.ZIP_DEFLATED:
            data = zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, info.file_size + 1)
        else:
            data = bytes(packed)
        _check(info, len(data), zlib.crc32(data))
        return data

    def _start(self, stored: _Stored, length: int) -> bytes:
        head, blocks = bytearray(), self._blocks(stored)
        while len(head) < length:
            head += next(blocks)
        return bytes(head[:length])

    def _seekable(self, stored: _Stored) -> ReadRange:
        """Passes over the member once. A compressed one is kept, or each read would decompress all before it."""
        with self._lock:
            if stored not in self._checked:
                if stored.info.compress_type == zipfile.ZIP_STORED:
                    for _ in self._blocks(stored):
                        pass
                    self._checked[stored] = self._packed(stored)
                else:
                    self._scratch = self._scratch or Scratch(self._file.path)
                    self._checked[stored], _ = self._scratch.add(self._blocks(stored), stored.info.file_size)
            return self._checked[stored]

    def _packed(self, stored: _Stored) -> ReadRange:
        start = stored.info.header_offset + self.locate(stored)
        return partial(read_part, self._file.read, start, stored.info.compress_size)

    def _blocks(self, stored: _Stored) -> Iterator[bytes]:
        info, size, crc = stored.info, 0, 0
        packed: Any = io.BufferedReader(RangeReader(self._packed(stored), info.compress_size))
        # `zipfile` puts no bound on what a few bytes of bzip2 expand to.
        is_bzip2 = info.compress_type == zipfile.ZIP_BZIP2
        stream = bz2.BZ2File(packed) if is_bzip2 else zipfile.ZipExtFile(packed, "r", info)
        while size <= info.file_size and (block := stream.read(BLOCK_BYTES)):
            size, crc = size + len(block), zlib.crc32(block, crc)
            yield block
        _check(info, size, crc)


def _check(info: zipfile.ZipInfo, size: int, crc: int) -> None:
    if (size, crc) != (info.file_size, info.CRC):
        raise zipfile.BadZipFile("the content does not fit its checksum")
