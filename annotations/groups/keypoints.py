"""Finds the object that each skeleton or point belongs to. A point that has none, or several, is a fault."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from boxwright.annotations.boxes import faulty
from boxwright.annotations.groups.parts import Part, Role, is_unreadable, joined_attributes
from boxwright.schemas.findings import Code
from boxwright.schemas.objects import Box
from boxwright.schemas.shapes import Keypoints, Skeleton
from boxwright.schemas.text import counted, quoted

_MARGINS = (0, 0.1)  # Shares of a box's sides. A point on an object's edge is often just outside its box.
_BY_PLACE = "Keypoints that share no group with an object were given to the one object whose box holds them."
_REMEDY = (
    "Give it the group of exactly one object, or drop it with --set validation.policy.keypoints-unreadable=drop_box"
)


class _Candidates:
    """Some objects, by position, among which keypoints look for theirs."""

    def __init__(self, boxes: Mapping[int, Box]) -> None:
        self._boxes = boxes
        self._positions = np.array(list(boxes), np.int64)
        self._bounds = np.array([(box.xmin, box.ymin, box.xmax, box.ymax) for box in boxes.values()]).reshape(-1, 4)

    def holding(self, points: Sequence[Box]) -> list[int]:
        """Returns those whose boxes hold all the points, or else nearly do."""
        corners = [corner for box in points if not box.fault for corner in ((box.xmin, box.ymin), (box.xmax, box.ymax))]
        low, high = self._bounds[:, :2], self._bounds[:, 2:]
        for margin in _MARGINS if corners else ():
            with np.errstate(all="ignore"):  # The checks report a box that is not finite.
                reach = margin * (high - low)
                holds = (low - reach <= np.min(corners, 0)) & (np.max(corners, 0) <= high + reach)
            if found := self._positions[holds.all(1)].tolist():
                return list(found)
        return []

    def best_for(self, points: Sequence[Box]) -> list[int]:
        """Narrows the objects of the points' own group, by their class and then by their place."""
        labels = {box.label for box in points}
        named = {position: box for position, box in self._boxes.items() if box.label in labels} or self._boxes
        return list(named) if len(named) < 2 else _Candidates(named).holding(points) or list(named)


def give_keypoints(points: Mapping[int, Part], objects: dict[int, Part], notes: set[str]) -> None:
    """Changes `objects`: some gain keypoints, and keypoints that none takes are added, as an object or a fault."""
    given: defaultdict[int, list[Box]] = defaultdict(list)
    groups = _by_group(objects)
    for position, part in points.items():
        if part.role is not Role.SKELETON:
            continue
        owners = groups[part.group].best_for([part.box]) if part.group and part.group in groups else []
        owners = [owner for owner in owners if _could_be_one(objects[owner].box, part.box)]
        if len(owners) == 1:
            given[owners[0]].append(part.box)
            if (label := objects[owners[0]].box.label) != part.box.label:
                notes.add(
                    f"Skeletons of {quoted(part.box.label)} are the keypoints of the {quoted(label)} in their group."
                )
        else:
            objects[position] = part._replace(box=_stray(part.box, len(owners))) if owners else part
    _give_points(points, objects, given, notes)
    for position, boxes in given.items():
        objects[position] = objects[position]._replace(box=_with_keypoints(objects[position].box, boxes, notes))


def _could_be_one(box: Box, skeleton: Box) -> bool:
    """Tells a skeleton's own box, which often has another label, from that of a helmet in the same group."""
    if box.label == skeleton.label or skeleton.fault or is_unreadable(box):
        return True
    x, y = (skeleton.xmin + skeleton.xmax) / 2, (skeleton.ymin + skeleton.ymax) / 2
    return box.xmin <= x <= box.xmax and box.ymin <= y <= box.ymax


def _give_points(
    points: Mapping[int, Part], objects: dict[int, Part], given: defaultdict[int, list[Box]], notes: set[str]
) -> None:
    groups = _by_group(objects)
    every = _Candidates({position: part.box for position, part in objects.items()})
    sets: defaultdict[str | int, list[int]] = defaultdict(list)  # The points of one group go to one object.
    for position, part in points.items():
        if part.role is Role.POINTS:
            sets[part.group or position].append(position)
    for positions in sets.values():
        group, boxes = points[positions[0]].group, [points[position].box for position in positions]
        if group and group in groups:
            owners = groups[group].best_for(boxes)
        else:  # Points of one group cannot belong to an object of another.
            owners = (groups.get("", _Candidates({})) if group else every).holding(boxes)
            if len(owners) == 1:
                notes.add(_BY_PLACE)
        if len(owners) == 1:
            given[owners[0]] += boxes
        else:
            objects.update((at, points[at]._replace(box=_stray(points[at].box, len(owners)))) for at in positions)


def _by_group(objects: Mapping[int, Part]) -> dict[str, _Candidates]:
    groups: defaultdict[str, dict[int, Box]] = defaultdict(dict)
    for position, part in objects.items():
        groups[part.group][position] = part.box
    return {group: _Candidates(boxes) for group, boxes in groups.items()}


def _stray(points: Box, owners: int) -> Box:
    """Returns a fault with no class, so that a choice of classes cannot hide it."""
    if points.fault and is_unreadable(points):
        return replace(points, label="")
    whose = f"could belong to {counted(owners, 'object')}" if owners else "belongs to no object"
    problem = f"The keypoint shape {quoted(points.label)} at ({points.xmin:.8g}, {points.ymin:.8g}) {whose}."
    return faulty("", points.at, Code.KEYPOINTS_UNREADABLE, problem, _REMEDY)


def _with_keypoints(box: Box, points: list[Box], notes: set[str]) -> Box:
    if unreadable := next(filter(is_unreadable, [box, *points]), None):
        return replace(box, fault=unreadable.fault, at=unreadable.at)
    sets = [(each.keypoints.skeleton, each.keypoints.values) for each in (box, *points) if each.keypoints]
    # Sorted, so that the order in which they were drawn makes no other skeleton.
    ordered = sorted(((each, values) for each, values in sets if each), key=lambda pair: (pair[0].partial, pair[0]))
    names: list[str] = []
    edges: list[tuple[int, int]] = []
    for skeleton, _ in ordered:
        edges += [(one + len(names), other + len(names)) for one, other in skeleton.edges]
        names += skeleton.names
    skeleton = Skeleton(tuple(names), tuple(edges), partial=all(each.partial for each, _ in ordered))
    keypoints = Keypoints(tuple(value for _, values in ordered for value in values), skeleton)
    return replace(box, keypoints=keypoints, attributes=joined_attributes([box, *points], notes))
