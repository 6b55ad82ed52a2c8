"""Finds the objects in a row, under the names that datasets usually give their columns."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from boxwright.annotations.boxes import BoxReader
from boxwright.annotations.json_stream import with_plain_keys
from boxwright.annotations.text import UnreadableError
from boxwright.schemas.findings import Fault
from boxwright.schemas.objects import ImageFile
from boxwright.schemas.text import counted, quoted, some

# Each tuple is in the order of preference.
GROUPS = ("objects", "annotations", "faces")  # Without one, the objects' lists are columns of the row itself.
BOXES = ("bbox", "bboxes", "box", "boxes", "bounding_box", "bounding_boxes")
CLASSES = (
    "category_name", "category_names", "class_name", "class_names", "category", "categories", "label", "labels",
    "class", "classes", "name", "category_id", "category_ids", "class_id", "class_ids", "class_labels",
)  # fmt: skip
FILE_NAMES = ("file_name", "image_file_name", "filename")
OF_AN_OBJECT = {
    "bbox": BOXES,
    "class": CLASSES,
    "area": ("area", "areas"),
    "crowd": ("iscrowd", "is_crowd", "crowd"),
    "mask": ("segmentation", "mask", "masks"),
    **{name: (name,) for name in ("difficult", "truncated", "occluded", "group_of", "view", "keypoints", "attributes")},
    # As boxwright's own Parquet has them.
    **{name: (name,) for name in ("keypoint_x", "keypoint_y", "keypoint_visibility", "corners_x", "corners_y")},
}
KNOWN = frozenset((*GROUPS, *FILE_NAMES, "width", "height", "image_id", "tile_x", "tile_y", "split")).union(
    *OF_AN_OBJECT.values()
)


class Row(NamedTuple):
    at: int | str
    values: Mapping[str, Any]  # By column, in lower case.
    name: str = ""  # Of its image.
    image: bytes = b""  # If the row holds it.
    image_file: ImageFile | None = None
    fault: Fault | None = None

    @property
    def size(self) -> tuple[float, float] | None:
        width, height = self.values.get("width"), self.values.get("height")
        return None if width is None and height is None else BoxReader().size(width, height)


class Objects(NamedTuple):
    values: list[dict[str, Any]]  # Of each, by the keys of `OF_AN_OBJECT`.
    class_column: tuple[str, ...]  # Its path in the dataset's features.


def objects_in(row: Mapping[str, Any]) -> Objects | None:
    """Returns None if the row says nothing of objects. Raises UnreadableError if its lists do not pair up."""
    group = next((name for name in GROUPS if row.get(name) is not None), None)
    found, above = (row[group], (group,)) if group else (row, ())
    if isinstance(found, list):
        objects = list(map(with_plain_keys, found))
        keys = _keys({key: value for each in objects for key, value in each.items() if value is not None})
        values = [{name: each.get(key) for name, key in keys.items()} for each in objects]
    elif isinstance(found, Mapping):
        columns = with_plain_keys(found)
        # Beside the lists, a row has values of its own, such as the label of the whole picture.
        lists = {
            key: value for key, value in columns.items() if isinstance(value, list) or (group and value is not None)
        }
        if "bbox" not in (keys := _keys(lists)):
            if group and any(lists.values()):
                raise UnreadableError(f"`{group}` has no `bbox`, only {some([*map(quoted, lists)])}.")
            return None
        values = _paired({key: lists[key] for key in keys.values()}, keys)
    else:
        raise UnreadableError(f"`{group}` is {quoted(found)}, neither a list of objects nor an object of lists.")
    return Objects(values, (*above, keys.get("class", "")))


def _keys(present: Mapping[str, object]) -> dict[str, str]:
    return {name: key for name, keys in OF_AN_OBJECT.items() for key in reversed(keys) if key in present}


def _paired(columns: Mapping[str, Any], keys: Mapping[str, str]) -> list[dict[str, Any]]:
    for key, column in columns.items():
        if key == "attributes" and isinstance(column, Mapping):  # `datasets` turns a list of structs inside out.
            columns = {**columns, key: _paired(column, {name: name for name in column})}
        elif not isinstance(column, list):
            raise UnreadableError(f"`{key}` is {quoted(column)}, not a list with a value for each object.")
    first: Sequence[object] = next(iter(columns.values()), ())
    for key, column in columns.items():
        if column and len(column) != len(first):
            raise UnreadableError(f"`{key}` has {counted(len(column), 'value')} for {counted(len(first), 'box')}.")
    return [{name: columns[key][index] for name, key in keys.items() if columns[key]} for index in range(len(first))]
