"""Reads an annotation's `keypoints`, with the names, the skeleton and the mirror partners of its category."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import chain
from typing import Any

import msgspec
from msgspec import Raw

from boxwright.annotations.boxes import BoxReader, Place, faulty
from boxwright.annotations.formats.coco.values import decoded, id_of, numbers_in
from boxwright.annotations.json_stream import with_plain_keys
from boxwright.annotations.text import UnreadableError
from boxwright.annotations.values import integer_of, label_of
from boxwright.schemas.findings import Code
from boxwright.schemas.objects import Box
from boxwright.schemas.shapes import Keypoints, Skeleton
from boxwright.schemas.text import quoted, some

_NUMBERS = msgspec.json.Decoder(tuple[float, ...])


class KeypointReader:
    """Serves one file. `notes` says what was assumed about its categories, or left out of them."""

    def __init__(self, categories: list[Any], decimal: str | None) -> None:
        self._categories = {id_of(each.get("id")): each for each in map(with_plain_keys, reversed(categories))}
        self._decimal = decimal
        self._skeletons: dict[tuple[int | str, int], Skeleton] = {}
        self.notes: set[str] = set()

    def read(self, written: object, category_id: int | str) -> Keypoints | None:
        """Returns None if there are none. Raises UnreadableError if they are not numbers."""
        values, category = self._values(written), self._categories.get(category_id, {})
        # Tools pad the objects of a class that has no keypoints with zeros.
        if not values or not (category.get("keypoints") or any(values)):
            return None
        key = category_id, max(1, len(values) // 3)
        if key not in self._skeletons:
            self._skeletons[key] = self._skeleton(category, key[1])
        return Keypoints(values, self._skeletons[key])

    def _values(self, written: object) -> tuple[float, ...]:
        if type(written) is Raw and written:
            with suppress(msgspec.DecodeError):
                return _NUMBERS.decode(written)
        if not isinstance(values := decoded(written) or [], list):
            raise UnreadableError(f"The keypoints {quoted(values)} are not a list of numbers.")
        if all(isinstance(point, list) and len(point) == 3 for point in values):
            values = list(chain.from_iterable(values))
        return tuple(numbers_in(values, "keypoints", self._decimal))

    def _skeleton(self, category: Mapping[str, Any], count: int) -> Skeleton:
        """`count` is the number of keypoints where the category names none."""
        written, whose = category.get("keypoints"), f"of the category {quoted(label_of(category.get('name')))}"
        names = Skeleton.unnamed(count).names
        if written and isinstance(written, list):
            names = tuple(label_of(name) or str(number) for number, name in enumerate(written, 1))
        partners = _as_list(category.get("flip"))
        flip = tuple(-1 if index is None else index for index in map(integer_of, partners))
        if flip and sorted(flip) != list(range(len(names))):
            self.notes.add(f"The `flip` {whose}, {quoted(partners)}, was left out: it must name each keypoint once.")
            flip = ()
        return Skeleton(names, self._edges(_as_list(category.get("skeleton")), len(names), whose), flip)

    def _edges(self, written: list[Any], count: int, whose: str) -> tuple[tuple[int, int], ...]:
        pairs = [list(map(integer_of, _as_list(pair))) for pair in written]
        ends = set(chain.from_iterable(pairs))
        first = 0 if 0 in ends and count not in ends else 1
        if not first:
            self.notes.add(f"The skeleton {whose} has a 0, so its pairs were counted from 0, not from 1 as COCO's are.")
        edges, unusable = [], []
        for pair, as_written in zip(pairs, written, strict=True):
            indexes = [end - first for end in pair if end is not None and 0 <= end - first < count]
            if len(indexes) == len(pair) == 2:
                edges.append((indexes[0], indexes[1]))
            else:
                unusable.append(quoted(as_written))
        if unusable:
            wanted = f"not two numbers from {first} to {count - 1 + first}"
            self.notes.add(f"Left out of the skeleton {whose}, because they are {wanted}: {some(unusable)}.")
        return tuple(edges)


def box_around_keypoints(keypoints: Keypoints, label: str, at: Place) -> Box | None:
    """Returns the bounds of the labelled keypoints, or None if there are none."""
    values = keypoints.values
    if len(values) % 3:
        return faulty(label, at, Code.KEYPOINTS_UNREADABLE, f"The keypoints have {len(values)} numbers, not triples.")
    labelled = [value for start in range(0, len(values), 3) if values[start + 2] for value in values[start : start + 2]]
    return BoxReader().polygon(label, labelled, at) if labelled else None


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []
