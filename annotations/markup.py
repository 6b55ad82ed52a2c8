"""Reads XML. The parser never sees a document type, so it has no entity to expand or fetch."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from typing import Any, cast

from lxml import etree

from boxwright.annotations.text import UnreadableError

Element = etree._Element

_SETTINGS: dict[str, Any] = {
    "resolve_entities": False,
    "no_network": True,
    "remove_comments": True,
    "remove_pis": True,
    "remove_blank_text": True,
    "collect_ids": False,
}
_PROLOG = re.compile(r"(?:[\s\ufeff]++|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>\[]*+>)*+", re.DOTALL)
_START_TAG = re.compile(r"<(?:[\w.-]+:)?([\w.-]+)")
_BARE_AMPERSAND = re.compile(r"&(?!#?[\w.-]++;)")
_PLACE = re.compile(r", line \d+, column \d+.*", re.DOTALL)


@lru_cache(maxsize=1024)
def plain_tag(tag: str) -> str:
    """Returns the tag in lower case, without its namespace."""
    return tag.rpartition("}")[2].lower()


def fields(element: Element) -> dict[str, str | None]:
    """Returns the text of each child, by its plain tag."""
    return {plain_tag(child.tag): child.text for child in element}


def line_of(element: Element) -> int | None:
    return cast("int | None", element.sourceline)


def root_tag(head: str) -> str:
    """Returns the plain tag of the root, from the start of a file; empty if it is not XML."""
    start = _START_TAG.search(head, _prolog_end(head))
    return start[1].lower() if start else ""


def parse_document(text: str) -> Element:
    text = _without_prolog(text).rstrip("\0\x1a")
    if "&" in text and "<![CDATA[" not in text:  # VoTT, and scripts like it, paste names into a template.
        text = _BARE_AMPERSAND.sub("&amp;", text)
    try:
        return etree.fromstring(text.encode(), etree.XMLParser(**_SETTINGS))
    except etree.XMLSyntaxError as error:
        raise _malformed(error) from None


def stream_children(blocks: Iterator[str]) -> Iterator[Element]:
    """Yields each child of the root, whole. It is freed when the next is asked for."""
    parser: Any = etree.XMLPullParser(("start", "end"), **_SETTINGS)
    depth = 0
    try:
        for block in chain([_without_prolog(next(blocks, ""))], blocks):
            parser.feed(block.encode())
            for event, element in parser.read_events():
                depth += 1 if event == "start" else -1
                if event == "end" and depth == 1:
                    yield element
                    element.clear()
                    while element.getprevious() is not None:
                        del element.getparent()[0]
        parser.close()
    except etree.XMLSyntaxError as error:
        raise _malformed(error) from None


def _prolog_end(text: str) -> int:
    prolog = _PROLOG.match(text)
    return prolog.end() if prolog else 0


def _without_prolog(text: str) -> str:
    """Returns the text from the root's tag on, after as many line ends as came before it."""
    end = _prolog_end(text)
    if text.startswith("<!DOCTYPE", end):
        raise UnreadableError(
            "The file's DOCTYPE has declarations of its own, and entities are never expanded.",
            "Delete the DOCTYPE, and write the values in place.",
        )
    if not _START_TAG.match(text, end):
        raise UnreadableError("The file is not XML." if text[end:] else "The file is empty.")
    return "\n" * text.count("\n", 0, end) + text[end:]


def _malformed(error: etree.XMLSyntaxError) -> UnreadableError:
    reason = " ".join(_PLACE.sub("", error.msg or "").split())[:200]
    return UnreadableError(f"The XML is cut short or malformed: {reason}.", line=error.lineno or None)
