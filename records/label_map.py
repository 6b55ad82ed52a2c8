"""label_map.pbtxt: class names and ids in protobuf's text form, as the TensorFlow Object Detection API reads them."""

from collections.abc import Mapping
from typing import Any

from boxwright.schemas.text import printable, quoted

LABEL_MAP_NAME = "label_map.pbtxt"
_OCTAL_ESCAPES = {chr(code): f"\\{code:03o}" for code in (*range(0x20), 0x7F)}
_ESCAPES = str.maketrans(_OCTAL_ESCAPES | {"\\": r"\\", '"': r"\"", "\n": r"\n"})

_MESSAGES = """
    message_type {
        name: "Item"
        field { name: "name" number: 1 type: TYPE_STRING }
        field { name: "id" number: 2 type: TYPE_INT64 }
        field { name: "display_name" number: 3 type: TYPE_STRING }
    }
    message_type { name: "LabelMap" field { name: "item" number: 1 type_name: ".Item" label: LABEL_REPEATED } }
"""


def class_indices(labels: Mapping[str, int]) -> dict[str, int]:
    """Numbers the classes from 0 with no gaps, in the order of their ids."""
    return {name: index for index, name in enumerate(sorted(labels, key=labels.__getitem__))}


def encode_label_map(labels: Mapping[str, int]) -> bytes:
    """Returns only ids and names, in raw UTF-8, because some readers parse the file with a regular expression."""
    item = 'item {\n  id: %d\n  name: "%s"\n}\n'
    return "".join(item % (labels[name], name.translate(_ESCAPES)) for name in class_indices(labels)).encode()


def parse_label_map(text: str, *, display_names: bool = False) -> dict[str, int]:
    """Returns the ids by name, without the background, whichever tool wrote the map. Raises ValueError."""
    labels: dict[str, int] = {}
    names: dict[int, str] = {}
    for position, item in enumerate(_items(text), 1):
        name = ((display_names and item.display_name) or item.name or item.display_name).strip()
        if not name or not item.HasField("id"):
            raise ValueError(f"Item {position} has no {'id' if name else 'name'}. Give each item an id and a name.")
        if item.id == 0 and name.strip("_").lower() == "background":
            continue
        if item.id < 1:
            raise ValueError(f"{quoted(name)} has id {item.id}. Ids start at 1, because 0 is the background.")
        if labels.setdefault(name, item.id) != item.id:
            raise ValueError(f"{quoted(name)} has both id {labels[name]} and id {item.id}. Keep one of them.")
        if names.setdefault(item.id, name) != name:
            raise ValueError(f"{quoted(names[item.id])} and {quoted(name)} share id {item.id}. Give each its own.")
    if not labels:
        raise ValueError('It names no class. Write each one as: item { id: 1 name: "cat" }')
    return labels


def _items(text: str) -> Any:
    from google.protobuf import text_format  # Slow to import, and writing does not need it.

    from boxwright.records.partial_messages import message_class

    label_map = message_class("LabelMap", _MESSAGES)()
    try:
        return text_format.Parse(text.removeprefix("\ufeff"), label_map, allow_unknown_field=True).item
    except text_format.ParseError as error:
        problem = printable(str(error))[:200].rstrip(".")
    except RecursionError:
        problem = "its braces nest too deeply"
    raise ValueError(f'It is not a label map ({problem}). Write each class as: item {{ id: 1 name: "cat" }}')
