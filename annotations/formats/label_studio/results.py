"""Gathers an annotation's results into regions. Each control that was used on a region writes a result of its own."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from boxwright.annotations.json_stream import with_plain_keys
from boxwright.annotations.values import label_of, text_of

# The keys of a result's `value`, in lower case.
_GEOMETRY = ("x", "y", "width", "height", "radiusx", "radiusy", "rotation", "points", "rle")
_ANSWERS = ("choices", "text", "taxonomy", "number", "rating", "datetime")
_LABELS = "labels"  # Those of a control apart. A shape's own end in it, as `rectanglelabels` does.


@dataclass
class Region:
    id: str
    parent: str  # The id of the region that it was placed under.
    geometry: dict[str, Any]
    written: object  # For messages.
    own_labels: list[Any] = field(default_factory=list)
    labels_apart: dict[str, list[Any]] = field(default_factory=dict)  # By control, as are the answers.
    answers: dict[str, Any] = field(default_factory=dict)

    @property
    def classes(self) -> list[str]:
        written = self.own_labels or [label for labels in self.labels_apart.values() for label in labels]
        return list(dict.fromkeys(map(label_of, written)))

    @property
    def attributes(self) -> dict[str, Any]:
        """The answers, and the labels that do not give the class. A list of one is that one."""
        answers = self.answers | (self.labels_apart if self.own_labels else {})
        return {name: each[0] if isinstance(each, list) and len(each) == 1 else each for name, each in answers.items()}

    def add(self, result: Mapping[str, Any], value: Mapping[str, Any]) -> None:
        for key, item in value.items():
            control, items = text_of(result.get("from_name")) or key, item if isinstance(item, list) else [item]
            if key == _LABELS:
                self.labels_apart[control] = items
            elif key.endswith(_LABELS):
                self.own_labels += items
            elif key in _ANSWERS:
                self.answers[control] = item
        if note := with_plain_keys(result.get("meta")).get("text"):
            self.answers["meta"] = note


def is_shape(value: object) -> bool:
    """Returns whether a result's value gives a region or its class, and is not just an answer about one."""
    keys = with_plain_keys(value).keys()
    is_drawn = {"x", "y"} <= keys or not keys.isdisjoint(("points", "rle", "original_width"))
    return _has_labels(keys) or (is_drawn and keys.isdisjoint(_ANSWERS))


def is_answer(value: object) -> bool:
    keys = with_plain_keys(value).keys()
    return not keys.isdisjoint(_ANSWERS) and not _has_labels(keys)


def _has_labels(keys: Iterable[str]) -> bool:
    return any(key.endswith(_LABELS) for key in keys)


def regions_in(results: Iterable[object]) -> tuple[list[Region], bool]:
    """Returns the regions, and whether any result is about none of them, as a choice for the whole image is.

    A region's results share its geometry, and its id in the exports that have ids.
    """
    regions: dict[object, Region] = {}
    by_id: dict[str, Region] = {}
    seen: Counter[object] = Counter()
    has_others = False
    abouts = [with_plain_keys(result) or {"value": result} for result in results]
    parsed = [(result, with_plain_keys(result.get("value"))) for result in abouts]
    for result, value in sorted(parsed, key=lambda pair: pair[1].keys().isdisjoint(_GEOMETRY)):
        id, geometry = text_of(result.get("id")), {key: value[key] for key in _GEOMETRY if key in value}
        if not geometry and id in by_id:
            by_id[id].add(result, value)
        elif not geometry and (is_answer(value) or result.get("type") == "relation"):
            has_others = True
        else:
            # A control writes once for each region, so a second result in the same place is a second region.
            place, control = (id, repr(geometry)), (text_of(result.get("from_name")), text_of(result.get("type")))
            seen[place, control] += 1
            new = Region(id, text_of(result.get("parentid")), geometry, result.get("value", result))
            region = regions.setdefault((place, seen[place, control]), new)
            region.add(result, value)
            if id:
                by_id.setdefault(id, region)
    return list(regions.values()), has_others
