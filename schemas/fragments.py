"""What a parser yields. Files need not be ordered by image: the pipeline joins the fragments."""

from collections.abc import Mapping

from msgspec import Struct

from boxwright.schemas.findings import Fault
from boxwright.schemas.objects import Annotation, Box
from boxwright.schemas.shapes import ShapeKind
from boxwright.schemas.source_info import SourceInfo


class MoreBoxes(Struct, frozen=True, array_like=True, gc=False, tag=1):
    """Boxes for the `Annotation` with the same key. They keep the order in which they were yielded."""

    key: str
    boxes: tuple[Box, ...]
    written_key: str = ""  # The image's id as the file spells it, for messages.


class Membership(Struct, frozen=True, array_like=True, gc=False, tag=2):
    """A line of a split list: the `Annotation` with the same key belongs to this split."""

    key: str
    split: str


class StrayFault(Struct, frozen=True):
    """A row or entry that cannot be read and is tied to no image."""

    fault: Fault
    at: int | str | None = None


class ClassIds(Struct, frozen=True):
    """The source's own numbering, as (name, id) pairs. Id 0 is given only if a box uses it."""

    pairs: tuple[tuple[str, int], ...]


class Note(Struct, frozen=True):
    """Something for the summary to say once, such as the layout chosen. The text must not vary by image."""

    text: str


class HasShapes(Struct, frozen=True):
    """The source holds these kinds of shape. The summary says how to keep those that are not included."""

    kinds: tuple[ShapeKind, ...]


Clue = tuple[str, str | int]  # Something that was seen, and what it is about.


class Clues(Struct, frozen=True):
    """What one file says about how all of its source's files are to be read. Only a `DialectParser` yields it."""

    counts: Mapping[Clue, int]
    waits: bool  # The file cannot be read before that is decided, and is parsed again afterwards.


Fragment = Annotation | MoreBoxes | Membership | StrayFault | ClassIds | Note | HasShapes | Clues | SourceInfo
