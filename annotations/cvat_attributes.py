"""Tells the user's attributes from CVAT's own, which its COCO and VOC exports write in the same place."""

from collections.abc import Mapping

from boxwright.annotations.shapes import attributes_in
from boxwright.annotations.values import is_set
from boxwright.schemas.shapes import Attribute

_FLAGS = frozenset({"difficult", "truncated", "occluded"})
_NO = frozenset({"0", "0.0", "false", "no", "n", ""})
_OF_TRACKS = frozenset({"track_id", "keyframe"})


def other_attributes(values: Mapping[str, object], *, rotation_is_read: bool) -> dict[str, Attribute]:
    """Returns the attributes that have no field of their own in a box. `occluded: partly` is more than a flag."""
    attributes = attributes_in(values, ("rotation",) if rotation_is_read else ())
    return {
        name: value
        for name, value in attributes.items()
        if name.lower() not in _FLAGS or not (is_set(value) or str(value).lower() in _NO)
    }


def has_user_attributes(attributes: Mapping[str, Attribute]) -> bool:
    """Takes the result of `other_attributes`. What CVAT says of a video's tracks is kept, but is not the user's."""
    return not _OF_TRACKS.issuperset(attributes)
