"""Finds the bounds of our own records' features in their joined values, which protobuf gives in far fewer calls."""

from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from boxwright.records.containers.feature import Features, Joined, Kind
from boxwright.records.feature_keys import COUNT_KEY, KIND_BY_KEY, MASK_KEY
from boxwright.records.fields import BOX_FIELDS

_KINDS: dict[str, Kind] = {**KIND_BY_KEY, MASK_KEY: "bytes", COUNT_KEY: "int64"}
_OF_BOXES = {MASK_KEY, *(field.key for field in BOX_FIELDS)}
_LISTS = {field.key: field.shape for field in BOX_FIELDS if field.is_list}
_CORNERS = 4


class _Place(NamedTuple):
    key: str
    kind: Kind
    bounds: slice


def separate(joined: Joined) -> Features | None:
    """Returns None unless the record has only keys of ours, and as many values of each kind as those need.

    Only the totals can be checked, so it would miss a rewritten record with a value moved to another feature.
    """
    keys, values = joined
    places = _places(keys, len(values["bytes"]), len(values["float"]), len(values["int64"]))
    return {key: (kind, values[kind][bounds]) for key, kind, bounds in places} if places else None


@lru_cache(1024)
def _places(keys: tuple[str, ...], texts: int, floats: int, integers: int) -> list[_Place] | None:
    if not _KINDS.keys() >= set(keys):
        return None

    def lengths(boxes: int, keypoints: int) -> list[int]:
        each = {"keypoints": keypoints, "rotation": _CORNERS}
        return [boxes * each.get(_LISTS.get(key) or "", 1) if key in _OF_BOXES else 1 for key in keys]

    def total(kind: Kind, boxes: int, keypoints: int) -> int:
        return sum(length for key, length in zip(keys, lengths(boxes, keypoints), strict=True) if _KINDS[key] == kind)

    # A box has one value in each of its text features. The integers that are then left over are visibilities.
    boxes = (texts - total("bytes", 0, 0)) // (total("bytes", 1, 0) - total("bytes", 0, 0) or 1)
    keypoints = (integers - total("int64", boxes, 0)) // (boxes or 1)
    places, ends = [], Counter[Kind]()
    for key, length in zip(keys, lengths(max(0, boxes), max(0, keypoints)), strict=True):
        start = ends[kind := _KINDS[key]]
        ends[kind] += length
        places.append(_Place(key, kind, slice(start, ends[kind])))
    return places if (ends["bytes"], ends["float"], ends["int64"]) == (texts, floats, integers) else None
