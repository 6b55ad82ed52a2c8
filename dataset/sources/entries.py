"""Makes the boxes and annotations of records, in the ways that all their formats share."""

import posixpath
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from boxwright.annotations.boxes import BoxReader, with_fault
from boxwright.annotations.json_stream import decode_document
from boxwright.annotations.shapes import attributes_in
from boxwright.annotations.text import UnreadableError
from boxwright.annotations.values import finite_or_none, is_set, text_of
from boxwright.schemas import geometry
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.fragments import Note
from boxwright.schemas.objects import Annotation, Box
from boxwright.schemas.shapes import ShapeKind
from boxwright.schemas.text import quoted

FLAGS = ("crowd", "difficult", "group_of", "truncated", "occluded")
TILES_NOTE = Note(
    "The records are tiles. Each became an image of its own, with its origin in its name, as in a_819_0.jpg."
)
RESTORE = "Restore the file, or write it again."
_UNLABELLED = Fault(Code.SPLIT_UNLABELLED, "No record of its file has any labels.")
_ANY_SIZE = 1000, 1000  # Fractions need some size to be judged as upright or turned.


def with_details(box: Box, values: Mapping[str, Any]) -> Box:
    """Gives the box the area, view and `FLAGS` that another tool stored."""
    area = finite_or_none(values.get("area"))
    flags: dict[str, Any] = {flag: is_set(values.get(flag)) for flag in FLAGS}
    # Some tools store the area as a share of the picture.
    return replace(box, area=area if area and area > 1 else None, view=text_of(values.get("view")), **flags)


def with_corners(box: Box, corners: Sequence[float], include: Collection[ShapeKind]) -> Box:
    """Gives the box the corners that it encloses. Unless they are upright it is box-rotated, as in any format."""
    pixels = geometry.scaled(corners, *_ANY_SIZE) if box.normalized else corners
    turned = BoxReader().quadrilateral(box.label, pixels, box.at)
    if box.fault or not (turned.fault or "rotation" in include):
        return box
    return replace(box, corners=tuple(corners), fault=turned.fault, shape_hash=turned.shape_hash * bool(turned.corners))


def with_attributes(box: Box, written: object) -> Box:
    """Adds attributes to the box's own. They may be JSON, as boxwright stores them."""
    try:
        values = decode_document(written) if isinstance(written, str) and written.startswith("{") else written
    except UnreadableError as error:
        return with_fault(box, Code.BOX_UNREADABLE, f"The attributes {quoted(written)} are damaged. {error.problem}")
    named = values if isinstance(values, dict) else {"attributes": values}
    return replace(box, attributes={**(box.attributes or {}), **attributes_in(named)})


def as_tile(annotation: Annotation, x: object, y: object) -> Annotation:
    """Gives a tile a name of its own, and keeps it in one split with the other tiles of its image."""
    stem, extension = posixpath.splitext(name := annotation.name or "")
    return replace(annotation, name=f"{stem}_{x}_{y}{extension}", group=name)


def unless_unlabelled(annotations: Iterable[tuple[Annotation, bool]]) -> Iterator[Annotation]:
    """Takes each annotation of a file with whether it shows signs of labelling. If none does, they are no negatives."""
    waiting: list[Annotation] = []
    is_labelled = False
    for annotation, shows_labelling in annotations:
        waiting.append(annotation)
        if is_labelled := is_labelled or shows_labelling:
            yield from waiting
            waiting.clear()
    yield from (replace(annotation, fault=annotation.fault or _UNLABELLED) for annotation in waiting)
