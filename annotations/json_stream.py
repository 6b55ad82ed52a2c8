"""Reads JSON, a whole small document or a large one piece by piece.

msgspec does the bulk. Python's decoder takes over wherever msgspec stops, because it accepts the NaN and Infinity
that Python's own exporter writes, and can tell where a value ends.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from boxwright.annotations.text import UnreadableError
from boxwright.schemas.limits import MAX_ANNOTATION_BYTES, MAX_JSON_DEPTH
from boxwright.schemas.text import quoted

T = TypeVar("T")

_CHUNK = 1 << 19
_LOOK_AHEAD = 16  # Longer than any token that a cut could turn into another token, or into an error.
_SPACE = re.compile(r"[ \t\r\n]*")
_FIRST_KEY = re.compile(r'\{\s{0,80}"[^"\\]{0,80}"')
_LENIENT = json.JSONDecoder(strict=False)
_ANY_VALUES = msgspec.json.Decoder(list[Any])
_TOO_DEEP = f"The JSON is nested more than {MAX_JSON_DEPTH} levels deep."


def decode_document(text: str) -> Any:
    stream = JsonStream(iter([text]))
    value = stream.value()
    stream.expect_end()
    return value


def with_plain_keys(entry: object) -> dict[str, Any]:
    """Returns an object with its keys in lower case; empty for any other value."""
    return {key.strip().lower(): value for key, value in entry.items()} if isinstance(entry, dict) else {}


def read_elements(blocks: Iterator[str]) -> Iterator[Any]:
    """Yields the elements of a document that is an array of any length, or else its one value."""
    stream = JsonStream(blocks)
    yield from stream.elements() if stream.peek() == "[" else [stream.value()]
    stream.expect_end()


def first_object(head: str) -> dict[str, Any]:
    """Returns what a file's start shows of its object, or of the first in its array, with the keys in lower case.

    The value in which the start ends is None.
    """
    stream, members = JsonStream(iter([head.lstrip().removeprefix("[")])), dict[str, Any]()
    with suppress(UnreadableError):
        for key in stream.members():
            members[key] = None
            members[key] = stream.value()
    return with_plain_keys(members)


class JsonStream:
    """Moves a cursor through a document. Every method raises UnreadableError at a fault."""

    def __init__(self, blocks: Iterator[str]) -> None:
        self._blocks = blocks
        self._text, self._at = "", 0
        self._chars_before, self._lines_before = 0, 0

    def peek(self) -> str:
        """Returns the next character that is not a space; empty at the end."""
        while True:
            if space := _SPACE.match(self._text, self._at):
                self._at = space.end()
            if self._at < len(self._text) or not self._buffer(1):
                return self._text[self._at : self._at + 1]

    def members(self) -> Iterator[str]:
        """Yields the keys of the object at the cursor. The caller reads or skips each one's value."""
        self._take("{")
        more = self._has_items("}")
        while more:
            if self.peek() != '"':
                raise self._unexpected("a key")
            key = self.value()
            self._take(":")
            yield key
            more = self._take(",}") == ","

    def batches(self, decoder: msgspec.json.Decoder[list[T]]) -> Iterator[list[T] | list[Any]]:
        """Yields the elements of the array at the cursor: as the decoder's type, or else as plain values."""
        self._take("[")
        more = self._has_items("]")
        while more:
            self.peek()
            self._buffer(_CHUNK)
            if batch := self._decode_chunk(decoder):
                yield batch
                continue
            plain, until = [], self._position + _CHUNK
            while more and self._position < until:
                plain.append(self.value())
                more = self._take(",]") == ","
            yield plain

    def elements(self) -> Iterator[Any]:
        """Yields the elements of the array at the cursor, one by one."""
        for batch in self.batches(_ANY_VALUES):
            yield from batch

    def skip(self) -> None:
        if self.peek() == "[":
            for _ in self.batches(msgspec.json.Decoder(list[msgspec.Raw])):
                pass
        else:
            self.value()

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _LENIENT.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                cut = error.pos + _LOOK_AHEAD > len(self._text) or error.msg.startswith("Unterminated")
                offset = error.pos - self._at
                if cut and self._buffer_more():
                    continue
                self._at += offset
                raise self._unexpected("the rest of a value" if cut else "valid JSON") from None
            except RecursionError:
                raise UnreadableError(_TOO_DEEP, line=self._line) from None
            except ValueError:
                raise UnreadableError("The JSON has a number with thousands of digits.", line=self._line) from None
            length = end - self._at
            if end + _LOOK_AHEAD <= len(self._text) or not self._buffer_more():
                self._check_depth(value, length)
                self._at += length
                return value

    def expect_end(self) -> None:
        if self.peek() not in ("", "\0", "\x1a"):
            raise self._unexpected("the end of the file")

    @property
    def _position(self) -> int:
        return self._chars_before + self._at

    @property
    def _line(self) -> int:
        return self._lines_before + self._text.count("\n", 0, self._at) + 1

    def _decode_chunk(self, decoder: msgspec.json.Decoder[list[T]]) -> list[T] | None:
        """Returns all elements up to the last that starts like the first. A cut anywhere else fails to decode."""
        first = _FIRST_KEY.match(self._text, self._at)
        cut = self._text.rfind(first[0], first.end(), self._at + _CHUNK) if first else -1
        comma = self._text.rfind(",", self._at, cut) if cut > 0 else -1
        if comma < 0 or self._text[comma + 1 : cut].strip():
            return None
        try:
            batch = decoder.decode(f"[{self._text[self._at : comma]}]")
        except (msgspec.DecodeError, RecursionError):
            return None
        self._at = cut
        return batch

    def _check_depth(self, value: Any, length: int) -> None:
        end = self._at + length
        if self._text.count("[", self._at, end) + self._text.count("{", self._at, end) <= MAX_JSON_DEPTH:
            return
        level = [value]
        for _ in range(MAX_JSON_DEPTH):
            inner = (item for outer in level for item in (outer.values() if isinstance(outer, dict) else outer))
            if not (level := [item for item in inner if isinstance(item, list | dict)]):
                return
        raise UnreadableError(_TOO_DEEP, line=self._line)

    def _has_items(self, closer: str) -> bool:
        empty = self.peek() == closer
        self._at += empty
        return not empty

    def _take(self, wanted: str) -> str:
        found = self.peek()
        if not found or found not in wanted:
            raise self._unexpected(" or ".join(map(quoted, wanted)))
        self._at += 1
        return found

    def _buffer(self, count: int) -> bool:
        """Reads on until `count` characters lie ahead or the file ends. Returns whether any came."""
        ahead, blocks = len(self._text) - self._at, []
        while ahead < count and (block := next(self._blocks, None)) is not None:
            blocks.append(block)
            ahead += len(block)
        if blocks:
            self._chars_before, self._lines_before = self._position, self._line - 1
            self._text, self._at = "".join([self._text[self._at :], *blocks]), 0
        return bool(blocks)

    def _buffer_more(self) -> bool:
        ahead = len(self._text) - self._at
        if ahead > MAX_ANNOTATION_BYTES:
            raise UnreadableError(f"One entry is longer than {MAX_ANNOTATION_BYTES:,} bytes.", line=self._line)
        return self._buffer(min(2 * ahead, MAX_ANNOTATION_BYTES) + 1)

    def _unexpected(self, wanted: str) -> UnreadableError:
        if not self._position and not self._text:
            return UnreadableError("The file is empty.")
        if seen := self._text[self._at : self._at + 30]:
            return UnreadableError(f"The JSON has {quoted(seen)} where {wanted} should be.", line=self._line)
        return UnreadableError(f"The JSON is cut short: it ends where {wanted} should be.", line=self._line)
