"""Decides what the keypoints and the attributes of the whole dataset are, and finds where sources disagree."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from msgspec.structs import replace

from boxwright.pipelines.statistics.shape_census import Place, ShapeCensus
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.objects import CheckedBox
from boxwright.schemas.shapes import SHAPE_KINDS, DatasetShapes, Keypoints, ShapeKind, Skeleton
from boxwright.schemas.text import counted, quoted, some

_Seen = list[tuple[Skeleton, Place]]


def plan_shapes(census: ShapeCensus, include: tuple[ShapeKind, ...]) -> DatasetShapes:
    names, edges, flips = {}, {}, {}
    for label, seen in _by_class(census).items():
        skeletons = [skeleton for skeleton, _ in seen]
        names[label] = joined = _joined_names(skeletons)
        pairs: set[tuple[int, int]] = set()
        partners = list(map(joined.index, Skeleton(joined).mirrored_names()))
        for skeleton in reversed(skeletons):
            at = _positions(skeleton, joined)
            pairs.update((at[one], at[other]) for one, other in skeleton.edges)
            for own, partner in enumerate(skeleton.flip):
                partners[at[own]] = at[partner]
        first = skeletons[0]
        edges[label] = first.edges if pairs == set(first.edges) else tuple(sorted(pairs))
        is_known = partners != sorted(partners) or any(skeleton.flip for skeleton in skeletons)
        if is_known and len(set(partners)) == len(partners):
            flips[label] = tuple(partners)
    types: dict[str, tuple[str, ...]] = {}
    for name, kind in sorted(census.attribute_types):
        types[name] = (*types.get(name, ()), kind)
    return DatasetShapes(include, max(map(len, names.values()), default=0), names, edges, flips, types)


def shape_faults(census: ShapeCensus, include: tuple[ShapeKind, ...]) -> Iterator[tuple[Fault, Place]]:
    """Yields each disagreement, with the place of one of its sides."""
    by_class, shapes = _by_class(census), plan_shapes(census, include)
    for label, seen in by_class.items():
        names = shapes.keypoint_names[label]
        first, first_place = seen[0]
        differing: dict[object, tuple[Skeleton, Place]] = {}
        for skeleton, place in seen[1:]:
            agrees = skeleton.names[0] in first.names if skeleton.partial else skeleton.names == first.names
            if not (agrees or first.partial):  # A source's single points make one finding.
                differing.setdefault(place.source if skeleton.partial else skeleton, (skeleton, place))
        for skeleton, place in differing.values():
            sides = f"{_described(first, first_place)} and {_described(skeleton, place)}"
            how = "kept apart" if first.is_unnamed or skeleton.is_unnamed else "matched by name"
            how = how if skeleton.names[0] in names else "matched by position"
            problem = f"The class {quoted(label)} has {sides}. They were {how}, which gives {len(names)}."
            yield Fault(Code.KEYPOINTS_DIFFER, problem), place
        if len(names) < shapes.keypoint_count:
            most = max(shapes.keypoint_names, key=lambda name: len(shapes.keypoint_names[name]))
            problem = (
                f"The class {quoted(label)} has {counted(len(names), 'keypoint')}, and {quoted(most)} has "
                f"{shapes.keypoint_count} in {by_class[most][0][1].annotation}. Unlabelled ones make up the number."
            )
            yield Fault(Code.KEYPOINTS_DIFFER, problem, "The manifest names the keypoints of each class."), first_place
    for name, kinds in shapes.attribute_types.items():
        if len(kinds) > 1:
            places = [census.attribute_types[name, kind] for kind in kinds]
            sides = " and ".join(
                f"{kind} in {at.image} ({at.annotation})" for kind, at in zip(kinds, places, strict=True)
            )
            yield Fault(Code.ATTRIBUTE_MIXED, f"The attribute {quoted(name)} is {sides}."), places[-1]


def shape_notes(census: ShapeCensus, shapes: DatasetShapes) -> Iterator[str]:
    if left_out := [kind for kind in SHAPE_KINDS if kind in census.offered and kind not in shapes.include]:
        wanted = ",".join(kind for kind in SHAPE_KINDS if kind in left_out or kind in shapes.include)
        yield f"The records leave out the labels' {' and '.join(left_out)}. To keep them, use --include {wanted}"
    for kind, found in (("keypoints", shapes.keypoint_count), ("attributes", shapes.attribute_types)):
        if kind in shapes.include and not found:
            yield f"`objects.include` names {kind}, but no object has any."


def with_planned_keypoints(boxes: tuple[CheckedBox, ...], shapes: DatasetShapes) -> tuple[CheckedBox, ...]:
    """Gives every box all the keypoints of the dataset, in the order of its class."""

    def planned(box: CheckedBox) -> CheckedBox:
        values = [0.0] * (3 * shapes.keypoint_count)
        if box.keypoints and box.keypoints.skeleton:
            for own, at in enumerate(_positions(box.keypoints.skeleton, shapes.keypoint_names[box.label])):
                values[3 * at : 3 * at + 3] = box.keypoints.values[3 * own : 3 * own + 3]
        return replace(box, keypoints=Keypoints(tuple(values)))

    return tuple(map(planned, boxes)) if "keypoints" in shapes.include else boxes


def _by_class(census: ShapeCensus) -> Mapping[str, _Seen]:
    """Returns each class's skeletons. The first sets the order: it has names, is whole, and is the longest."""

    def precedence(entry: tuple[tuple[str, Skeleton], Place]) -> tuple[object, ...]:
        (label, skeleton), place = entry
        by_name = _natural_order(skeleton.names[0]) if skeleton.partial else []
        return label, skeleton.partial, skeleton.is_unnamed, -len(skeleton.names), by_name, place, skeleton

    by_class: defaultdict[str, _Seen] = defaultdict(list)
    for (label, skeleton), place in sorted(census.skeletons.items(), key=precedence):
        by_class[label].append((skeleton, place))
    return by_class


def _natural_order(name: str) -> list[str]:
    """Returns a key that sorts point2 before point10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def _joined_names(skeletons: Sequence[Skeleton]) -> tuple[str, ...]:
    named = tuple(dict.fromkeys(chain.from_iterable(each.names for each in skeletons if not each.is_unnamed)))
    unnamed = [each.names for each in skeletons if each.is_unnamed]
    has_an_order = named == skeletons[0].names and not skeletons[0].partial  # Otherwise positions mean nothing.
    if has_an_order and all(len(names) == len(named) for names in unnamed):
        return named
    return tuple(dict.fromkeys(chain(named, *unnamed)))


def _positions(skeleton: Skeleton, names: tuple[str, ...]) -> Sequence[int]:
    """Returns where each keypoint lies among its class's. Unnamed ones that are not listed there go by position."""
    if skeleton.names == names or skeleton.names[0] not in names:
        return range(len(skeleton.names))
    return list(map(names.index, skeleton.names))


def _described(skeleton: Skeleton, place: Place) -> str:
    count = counted(len(skeleton.names), "keypoint")
    names = "with no names" if skeleton.is_unnamed else f"({some(list(map(quoted, skeleton.names)))})"
    return f"{count} {names} in {place.annotation}"
