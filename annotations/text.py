"""Turns bytes into text, for annotations and configs alike. Every line end becomes \\n.

The standard library tells the Unicode encodings apart. Any other has to be named, and is never guessed.
"""

import codecs
import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import chain

from boxwright import storage
from boxwright.schemas.errors import ConfigError, MissingFileError
from boxwright.schemas.limits import MAX_ANNOTATION_BYTES
from boxwright.schemas.remedies import source_option
from boxwright.schemas.text import quoted

HEAD_BYTES = 64 << 10
_BLOCK_BYTES = 1 << 20
_DECLARATION = re.compile(rb"""\s*<\?xml[^>]*?encoding\s*=\s*["']([\w.:-]{1,40})""", re.IGNORECASE)
# Windows writes these supersets under the names of the standards.
_SUPERSETS = {"gb2312": "gb18030", "gbk": "gb18030", "shift_jis": "cp932", "euc_kr": "cp949", "ascii": "utf-8"}
_NOT_FOR_FILES = ("idna", "punycode", "utf-7", "unicode-escape", "raw-unicode-escape")
_MISREAD_LINE_END = re.compile("\0\n|\n\0(?!\0)|\u0a00")  # UTF-16's, read as UTF-8 or in the wrong byte order.


class UnreadableError(Exception):
    """Says why a file or a value cannot be read. The parser decides what is left out for it."""

    def __init__(self, problem: str, remedy: str = "", line: int | None = None) -> None:
        super().__init__(problem)
        self.problem, self.remedy, self.line = problem, remedy, line


def check_encoding(name: str | None) -> None:
    if name is not None and not _codec(name):
        raise ConfigError(f"The option `encoding` is {quoted(name)}. Give a name such as utf-8, cp1252 or gbk.")


def read_head(path: str) -> bytes:
    """Returns enough of a file's start to tell its format."""
    return storage.read(path, 0, HEAD_BYTES)


def decode_head(head: bytes) -> str:
    """Decodes the start of a file well enough to tell its format, whatever its encoding. It never fails."""
    return io.TextIOWrapper(io.BytesIO(head), _encoding_of(head, None), "replace").read()


def decode(head: bytes, named: str | None, rest: Iterable[bytes] = ()) -> Iterator[str]:
    """Yields the text of a file's first block and of the rest. `named` is the option `encoding`."""
    encoding, line = _encoding_of(head, named), 1
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    try:
        for block in chain([head], rest, [b""]):
            if text := decoder.decode(block, final=not block):
                if block is head and _MISREAD_LINE_END.search(text, 0, 256):
                    raise UnreadableError("The file seems to be UTF-16 with no byte-order mark.", "Save it as UTF-8.")
                line += text.count("\n")
                yield text
    except UnicodeError as error:
        raise _undecodable(encoding, error, line) from None


def read_whole(path: str, named: str | None) -> str:
    """Returns the text of a small file, such as one image's annotations or a list of classes."""
    with _following_links(path):
        data = read_head(path)
    if len(data) == HEAD_BYTES:
        if (entry := storage.stat(path)) and entry.size > MAX_ANNOTATION_BYTES:
            raise UnreadableError(
                f"The file has {entry.size:,} bytes, and the limit is {MAX_ANNOTATION_BYTES:,}.",
                "Check that it is an annotation file of this format.",
            )
        data = storage.read(path)
    return "".join(decode(data, named))


def read_blocks(path: str, named: str | None) -> Iterator[str]:
    """Yields the text of a file of any size, in pieces that may end anywhere."""
    with _following_links(path), storage.open(path) as file:
        yield from decode(file.read(_BLOCK_BYTES), named, iter(lambda: file.read(_BLOCK_BYTES), b""))


def read_line_blocks(path: str, named: str | None) -> Iterator[str]:
    """Yields the text of a file of any size, in pieces of whole lines. Only the last may lack its line end."""
    rest = ""
    for block in read_blocks(path, named):
        lines, end, rest = (rest + block).rpartition("\n")
        if end:
            yield lines + end
        elif len(rest) > 16 * _BLOCK_BYTES:
            raise UnreadableError(f"A line is longer than {16 * _BLOCK_BYTES:,} characters.")
    if rest:
        yield rest


def read_list(path: str, named: str | None) -> Iterator[str]:
    """Yields the lines of a list of any length, trimmed, without the blank ones."""
    for block in read_line_blocks(path, named):
        yield from (line for _, line in filled_lines(block))


def filled_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yields the trimmed lines that are not blank, with their numbers."""
    for number, line in enumerate(text.split("\n"), 1):
        if line := line.strip().strip("\ufeff\x1a"):  # Joined files keep their marks, and DOS ends with Ctrl-Z.
            yield number, line


@contextmanager
def _following_links(path: str) -> Iterator[None]:
    """Reports a dead link as bad data. A file that went missing during the run stays a failure of storage."""
    try:
        yield
    except MissingFileError:
        if storage.is_dead_link(path):
            raise UnreadableError("It is a link to a file that is not there.", "Put that file back.") from None
        raise


def _encoding_of(head: bytes, named: str | None) -> str:
    found = json.detect_encoding(head)  # It says UTF-8 where it sees no byte-order mark and no zero bytes.
    return found if found != "utf-8" else _declared_in(head) or _codec(named or found) or found


def _declared_in(head: bytes) -> str | None:
    """Returns the encoding in an XML declaration, unless it is stale: editors save in another one and leave it."""
    if (declaration := _DECLARATION.match(head)) and (declared := _codec(declaration[1].decode())):
        with suppress(UnicodeError):
            return declared if "<?" in codecs.getincrementaldecoder(declared)().decode(head) else None
    return None


@lru_cache(maxsize=64)
def _codec(name: str) -> str | None:
    """Returns the codec to use for an encoding's name, or None if files are not saved in one of that name."""
    try:
        "a".encode(name).decode(name)  # Fails for codecs that are not text encodings, such as zlib.
    except (LookupError, ValueError):
        return None
    canonical = codecs.lookup(name).name
    return None if canonical in _NOT_FOR_FILES else _SUPERSETS.get(canonical, canonical)


def _undecodable(encoding: str, error: UnicodeError, line: int) -> UnreadableError:
    seen = ""
    if isinstance(error, UnicodeDecodeError):
        line += error.object.count(b"\n", 0, error.start)
        seen = f": it has the byte 0x{error.object[error.start]:02x}"
    remedy = (
        f"Save it as UTF-8, or name its encoding, such as {source_option('encoding', 'cp1252')} for Western Europe "
        f"or {source_option('encoding', 'gbk')} for Chinese."
    )
    return UnreadableError(f"The file is not {encoding.removesuffix('-sig').upper()} text{seen}.", remedy, line)
