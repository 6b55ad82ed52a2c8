"""Template filters for numbers and for users' text."""

import re
from collections.abc import Sequence

from markupsafe import Markup

from boxwright.schemas.remedies import SETTING, shortened
from boxwright.schemas.shapes import DatasetShapes
from boxwright.schemas.text import counted, printable, some

# Ours stand as words of their own. Any other backtick belongs to someone's name.
_CODE = re.compile(rf"({SETTING.pattern}|(?<![^\s(])`[^`]+`(?=[.,:;)]*(?:\s|$)))")


def class_counts(classes: Sequence[tuple[str, int]]) -> str:
    return some([f"{count:,} {text(name, 32)}" for name, count in classes], 12)


def compact(value: int) -> str:
    """Returns the number in at most four characters, to fit over a narrow bar."""
    for unit, size in (("G", 10**9), ("M", 10**6), ("k", 10**3)):
        if value >= size * 0.9995:
            return f"{value / size:.{value < size * 9.95:d}f}{unit}"
    return str(value)


def included(shapes: DatasetShapes) -> str:
    """Lists the kinds of shape that the dataset includes."""
    words = {
        "masks": "masks",
        "keypoints": counted(shapes.keypoint_count, "keypoint") + " each",
        "rotation": "rotated corners",
        "attributes": f"attributes ({some(list(shapes.attribute_types)) or 'none were found'})",
    }
    return ", ".join(words[kind] for kind in shapes.include)


def text(value: str, most: int = 80) -> str:
    """Spells out control codes. A long text loses its middle, since both ends tell names apart."""
    if len(value) > most:
        value = f"{value[: most // 2]}…{value[-(most // 2 - 1) :]}"
    return printable(value)


def prose(value: str, most: int = 600) -> Markup:
    """Returns a message, escaped, with its lines kept and its settings and `quoted` parts set as code."""
    message = "\n".join(map(printable, shortened(value, most).split("\n")))
    parts = _CODE.split(message)
    return Markup().join(
        Markup("<code>{}</code>").format(part.strip("`")) if i % 2 else part for i, part in enumerate(parts)
    )
