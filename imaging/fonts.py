"""Finds a font on this machine that has the letters of a class name."""

import subprocess
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from PIL import ImageFont

from boxwright.schemas.text import printable

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

# Fonts of wide coverage on Linux, macOS and Windows. Pillow looks for them in the system's font folders.
_WELL_KNOWN = ("DejaVuSans.ttf", "NotoSansCJK-Regular.ttc", "Arial Unicode.ttf", "segoeui.ttf", "msyh.ttc")
_IN_NO_FONT = "\U0010ffff"


@lru_cache(1024)
def choose_font(text: str, size: int) -> tuple[str, Font]:
    """Returns the text and a font for it. Letters that no font has become escapes, not empty squares."""
    text = printable(text)
    for name in _candidates(text):
        with suppress(OSError):
            font = ImageFont.truetype(name, size)
            missing = bytes(font.getmask(_IN_NO_FONT))
            if all(letter.isspace() or bytes(font.getmask(letter)) != missing for letter in set(text)):
                return text, font
    return text.encode("ascii", "backslashreplace").decode(), ImageFont.load_default(size)


def _candidates(text: str) -> Iterator[str]:
    yield from _WELL_KNOWN
    letters = " ".join(f"{ord(letter):x}" for letter in sorted(set(text)))
    with suppress(OSError, subprocess.SubprocessError):  # Not every machine has fontconfig.
        command = ["fc-match", "--format=%{file}", f"sans:charset={letters}"]
        yield subprocess.run(command, capture_output=True, text=True, timeout=10, check=True).stdout
