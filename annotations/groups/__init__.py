"""Makes objects from the shapes of one image, for tools in which a group id ties several shapes together."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from boxwright.annotations.groups.keypoints import give_keypoints
from boxwright.annotations.groups.parts import Part, Role, is_unreadable, joined_attributes
from boxwright.schemas.findings import Code
from boxwright.schemas.objects import Box
from boxwright.schemas.shapes import Mask, ShapeKind


def needs_groups(include: Collection[ShapeKind]) -> bool:
    """Tells whether an object may need shapes that were drawn apart from its box."""
    return "masks" in include or "keypoints" in include


def objects_of(parts: Sequence[Part], notes: set[str]) -> tuple[Box, ...]:
    """Returns the objects in the order of the file, and adds to `notes` what the summary should say."""
    objects: dict[int, Part] = {}  # By position in the file, as are the points.
    points: dict[int, Part] = {}
    groups: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
    for position, part in enumerate(parts):
        if part.role in (Role.SKELETON, Role.POINTS):
            points[position] = part
        elif part.group and not (part.box.fault and part.box.fault.code is Code.BOX_EMPTY):
            groups[part.box.label, part.group].append(position)
        else:
            objects[position] = part
    for positions in groups.values():
        boxes = [position for position in positions if parts[position].role is Role.BOX]
        if len(boxes) > 1:  # Each is an object, and nothing says whose the other shapes are.
            objects.update((position, parts[position]) for position in boxes)
        if together := [position for position in positions if position not in objects]:
            objects[together[0]] = _joined([parts[position] for position in together], notes)
    if points:
        give_keypoints(points, objects, notes)
    return tuple(objects[position].box for position in sorted(objects))


def _joined(parts: list[Part], notes: set[str]) -> Part:
    """Returns one object. Its box, or else its first shape, gives its place and its flags."""
    main, *others = parts = sorted(parts, key=lambda part: part.role is not Role.BOX)
    boxes = [part.box for part in parts]
    if not others:
        return main
    if unreadable := next(filter(is_unreadable, boxes), None):  # The rest must not pass for the whole object.
        return main._replace(box=unreadable)
    box = replace(main.box, attributes=joined_attributes(boxes, notes))
    if masks := [each.mask for each in boxes if each.mask]:
        polygons = tuple(polygon for mask in masks for polygon in mask.packed)
        box = replace(box, mask=Mask(polygons, tuple(runs for mask in masks for runs in mask.runs)))
    if main.role is not Role.BOX:
        xmin, ymin = min(each.xmin for each in boxes), min(each.ymin for each in boxes)
        xmax, ymax = max(each.xmax for each in boxes), max(each.ymax for each in boxes)
        box = replace(box, xmin=xmin, ymin=ymin, xmax=xmax, ymax=ymax, corners=None)
    return main._replace(box=box)
