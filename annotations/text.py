"""Turns a file's bytes into text, once for all parsers."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager

from boxwright import storage
from boxwright.schemas.errors import ConfigError, MissingFileError
from boxwright.schemas.limits import MAX_ANNOTATION_BYTES
from boxwright.schemas.remedies import source_option
from boxwright.schemas.text import quoted

HEAD_BYTES = 64 << 10
_BLOCK_BYTES = 1 << 20
_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_DECLARATION = re.compile(rb"""\s*<\?xml[^>]*?encoding\s*=\s*["']([\w.:-]{1,40})""", re.IGNORECASE)
# Windows writes these supersets under the names of the standards.
_SUPERSETS = {"gb2312": "gb18030", "gbk": "gb18030", "shift_jis": "cp932", "euc_kr": "cp949", "ascii": "utf-8"}
_LINE_END = re.compile(r"\r\n?")


class UnreadableError(Exception):
    """Why a file or a value cannot be read. The parser decides what that costs."""

    def __init__(self, problem: str, remedy: str = "", line: int | None = None) -> None:
        super().__init__(problem)
        self.problem, self.remedy, self.line = problem, remedy, line


def check_encoding(name: str | None) -> None:
    if name is not None and not _codec(name):
        raise ConfigError(f"The option `encoding` is {quoted(name)}. Give a name such as utf-8, cp1252 or gbk.")


def encoding_of(head: bytes, named: str | None) -> str:
    """The first that fits of: a byte-order mark, UTF-16's zero bytes, an XML declaration, `named` and UTF-8."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    if b"\0" in (start := head[:64]) and start.count(0) * 4 > len(start):
        return "utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"
    declaration = _DECLARATION.match(head)
    declared = _codec(declaration[1].decode()) if declaration else None
    if declared and _fits(head, declared):
        return declared
    return (named and _codec(named)) or "utf-8"


def glimpse(head: bytes) -> str:
    """The start of a file, good enough to tell its format whatever its encoding."""
    return with_plain_line_ends(head.decode(encoding_of(head, None), "replace"))


def read_whole(path: str, named: str | None) -> str:
    """One image's annotation file, or a short list."""
    with _following_links(path):
        data = storage.read(path, 0, HEAD_BYTES)
    if len(data) == HEAD_BYTES:
        if (entry := storage.stat(path)) and entry.size > MAX_ANNOTATION_BYTES:
            raise UnreadableError(
                f"The file has {entry.size:,} bytes, and the limit is {MAX_ANNOTATION_BYTES:,}.",
                "Check that it is an annotation file of this format.",
            )
        data = storage.read(path)
    encoding = encoding_of(data, named)
    try:
        return data.decode(encoding)
    except UnicodeError as error:
        raise _undecodable(encoding, error, 1) from None


def read_blocks(path: str, named: str | None) -> Iterator[str]:
    """A file of any size, in pieces that may end anywhere."""
    with _following_links(path), storage.open(path) as file:
        data, line = file.read(_BLOCK_BYTES), 1
        encoding = encoding_of(data, named)
        decoder = codecs.getincrementaldecoder(encoding)()
        try:
            while data:
                if text := decoder.decode(data):
                    yield text
                data, line = file.read(_BLOCK_BYTES), line + text.count("\n")
            decoder.decode(b"", final=True)
        except UnicodeError as error:
            raise _undecodable(encoding, error, line) from None


def read_line_blocks(path: str, named: str | None) -> Iterator[str]:
    """A file of any size, in pieces of whole lines that end in \\n. Only the last may lack it."""
    rest = ""
    for block in read_blocks(path, named):
        text = rest + block
        cut = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1  # A last \r may be half of \r\n.
        if not cut and len(text) > 16 * _BLOCK_BYTES:
            raise UnreadableError(f"A line is longer than {16 * _BLOCK_BYTES:,} characters.")
        if cut:
            yield with_plain_line_ends(text[:cut])
        rest = text[cut:]
    if rest:
        yield with_plain_line_ends(rest)


def read_list(path: str, named: str | None) -> Iterator[str]:
    """The lines of a list of any length, trimmed, without the blank ones."""
    for block in read_line_blocks(path, named):
        yield from (line for _, line in filled_lines(block))


def filled_lines(text: str) -> Iterator[tuple[int, str]]:
    """The trimmed lines that are not blank, with their numbers."""
    for number, line in enumerate(with_plain_line_ends(text).split("\n"), 1):
        if line := line.strip().strip("\ufeff\x1a"):  # Joined files keep their marks, and DOS ends with Ctrl-Z.
            yield number, line


def with_plain_line_ends(text: str) -> str:
    return _LINE_END.sub("\n", text) if "\r" in text else text


@contextmanager
def _following_links(path: str) -> Iterator[None]:
    """A link that leads nowhere is bad data. A file that went missing during the run is a failure of storage."""
    try:
        yield
    except MissingFileError:
        if storage.is_dead_link(path):
            raise UnreadableError("It is a link to a file that is not there.", "Put that file back.") from None
        raise


def _codec(name: str) -> str | None:
    try:
        "a".encode(name).decode(name)  # Fails for codecs that are not text encodings, such as zlib.
    except (LookupError, ValueError):
        return None
    canonical = codecs.lookup(name).name
    return (
        None
        if canonical in ("idna", "punycode", "utf-7", "unicode-escape", "raw-unicode-escape")
        else (_SUPERSETS.get(canonical, canonical))
    )


def _fits(head: bytes, encoding: str) -> bool:
    """A declaration is often stale: editors save in another encoding and leave it."""
    try:
        return codecs.getincrementaldecoder(encoding)().decode(head).lstrip().startswith("<?")
    except UnicodeError:
        return False


def _undecodable(encoding: str, error: UnicodeError, line: int) -> UnreadableError:
    seen = ""
    if isinstance(error, UnicodeDecodeError):
        line += error.object.count(b"\n", 0, error.start)
        seen = f": it has the byte 0x{error.object[error.start]:02x}"
    return UnreadableError(
        f"The file is not {encoding.removesuffix('-sig').upper()} text{seen}.",
        f"Save it as UTF-8, or name its encoding, such as {source_option('encoding', 'cp1252')} for Western Europe "
        f"or {source_option('encoding', 'gbk')} for Chinese.",
        line,
    )
