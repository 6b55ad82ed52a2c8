"""Reads the keypoints that follow the box in a line of a pose dataset."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from boxwright.annotations.boxes import BoxReader, with_fault
from boxwright.annotations.formats.yolo.clues import has_visibilities, share_near_box
from boxwright.annotations.text import UnreadableError
from boxwright.annotations.values import integer_of, label_of
from boxwright.schemas.findings import Code
from boxwright.schemas.fragments import Clue
from boxwright.schemas.limits import MAX_KEYPOINTS
from boxwright.schemas.objects import Box
from boxwright.schemas.remedies import source_option
from boxwright.schemas.shapes import Keypoints, Skeleton
from boxwright.schemas.text import counted, quoted

AT_ORIGIN = "pair at the origin"

_NUMBERS = BoxReader()
_UNLABELLED = (0.0, 0.0, 0.0)
_VISIBLE = 2.0


class Pose(NamedTuple):
    """Says how a source writes its keypoints."""

    skeleton: Skeleton  # Of a class that has no names of its own.
    width: int  # Values for each keypoint: x, y and perhaps a visibility.
    length: int  # Values after the box. Those past the last keypoint are a score and a track's id.
    by_class: Mapping[str, Skeleton] = {}  # By the class's index, or its name.
    is_declared: bool = True  # If not, the lines suggested it.
    has_confidences: bool = False

    def added_to(self, box: Box, class_index: int | None, written: Sequence[str]) -> Box:
        """Returns the box with the keypoints that are written after it, or with a fault."""
        skeleton = self.by_class.get(str(class_index)) or self.by_class.get(box.label) or self.skeleton
        try:
            points = self._points(written)
        except UnreadableError as error:
            return with_fault(box, Code.KEYPOINTS_UNREADABLE, error.problem, error.remedy)
        named = len(skeleton.names)  # A class with fewer keypoints than the others pads its lines.
        if any(point[2] for point in points[named:]):
            problem = f"The line has labelled keypoints past the {named} that kpt_names gives its class."
            return with_fault(box, Code.KEYPOINTS_UNREADABLE, problem)
        return replace(box, keypoints=Keypoints(tuple(value for point in points[:named] for value in point), skeleton))

    def _points(self, written: Sequence[str]) -> list[Sequence[float]]:
        count = len(self.skeleton.names)
        if len(written) != self.length:
            reason = f"kpt_shape [{count}, {self.width}] needs" if self.is_declared else "most lines have"
            seen = counted(len(written), "value")
            raise UnreadableError(f"The line has {seen} after its box, and {reason} {self.length}.")
        values = _NUMBERS.numbers(written, ["keypoint"] * self.length)[: count * self.width]
        xs, ys = values[:: self.width], values[1 :: self.width]
        if self.width == 2:  # As in Ultralytics, only a negative coordinate marks a point that nobody placed.
            return [_UNLABELLED if x < 0 or y < 0 else (x, y, _VISIBLE) for x, y in zip(xs, ys, strict=True)]
        marks = values[2::3]
        # Among confidences, a 1 means certain. As a visibility it would mean hidden.
        if _has_confidences(marks) or (self.has_confidences and max(marks) == 1):
            seen = quoted(" ".join(written[2::3][:count]))
            raise UnreadableError(
                f"The keypoints have the confidences {seen} in place of visibilities.",
                "Write 0 for an unlabelled keypoint, 1 for a hidden one and 2 for a visible one.",
            )
        return [_UNLABELLED if max(point) < 0 else point for point in zip(xs, ys, marks, strict=True)]


def declared_pose(settings: Mapping[str, Any]) -> Pose:
    """Reads the keys `kpt_shape`, `flip_idx` and `kpt_names`. Raises UnreadableError if they do not fit together."""
    shape = _integers(settings["kpt_shape"])
    if len(shape) != 2 or not 0 < shape[0] <= MAX_KEYPOINTS or shape[1] not in (2, 3):
        raise UnreadableError(
            f"Its kpt_shape is {quoted(settings['kpt_shape'])}.",
            "Give the number of keypoints and then 2 or 3, as in [17, 3].",
        )
    count, width = shape
    flip = _integers(_given(settings.get("flip_idx")) or [])
    if flip and sorted(flip) != list(range(count)):
        raise UnreadableError(
            f"Its flip_idx is {quoted(settings['flip_idx'])}.",
            f"List each index from 0 to {count - 1} once, or remove the key.",
        )
    skeleton, names = Skeleton.unnamed(count, flip), _given(settings.get("kpt_names")) or {}
    if isinstance(names, list) and isinstance(names[0], list):
        names = dict(enumerate(names))
    if not isinstance(names, Mapping):  # One list stands for every class.
        named = _named(names, skeleton)
        if len(named.names) < count:
            raise _bad_names(names, count)
        return Pose(named, width, count * width)
    by_class = {label_of(key): _named(own, skeleton) for key, own in names.items() if _given(own)}
    return Pose(skeleton, width, count * width, by_class)


def keypoint_clues(values: Sequence[float], written: Sequence[str]) -> Iterator[Clue]:
    """Yields how the finite numbers after one line's class would read as a box and its keypoints."""
    count, rest = len(values), values[4:]
    if len(rest) < 2 or max(rest) <= 0:
        return
    yield "placed", count
    if _has_confidences(rest[2::3]):
        yield "confidences", count
    if (0, 0) in zip(rest[::2], rest[1::2], strict=False):
        yield AT_ORIGIN, count
    if has_visibilities(rest):
        yield "triples", count
    elif len(rest) % 2 == 0 and not (written[-1].isdecimal() and rest[-1] >= 1 >= rest[-2]):  # That is a track's id.
        as_pairs, as_triples = share_near_box(values, 2), share_near_box(values, 3)
        if as_pairs >= 0.7 and (as_pairs > as_triples or (as_pairs == as_triples and len(rest) % 3)):
            yield "pairs", count


def settle_pose(clues: Counter[Clue], declared: Pose | None, counts: Sequence[int]) -> Pose | None:
    """Returns the layout of the lines with these numbers of values. Raises UnreadableError if it is in doubt."""
    if declared:
        count = 4 + declared.length
        return declared._replace(has_confidences=2 * clues["confidences", count] > clues["placed", count])
    if not counts:
        return None
    count = max(counts, key=lambda each: (clues["lines", each], each))
    length, placed = count - 4, clues["placed", count]
    if 2 * clues["triples", count] > placed or not (placed or length % 3):
        width = 3
    elif 2 * clues["pairs", count] > placed:
        width = 2
    else:
        choices = [source_option("kpt_shape", [length // each, each]) for each in (2, 3) if length % each == 0]
        raise UnreadableError(
            f"Its lines have {length} numbers after the box, and no kpt_shape says how many make a keypoint.",
            "Add kpt_shape to data.yaml" + (f", or use {' or '.join(choices)}" if choices else "."),
        )
    return Pose(Skeleton.unnamed(length // width), width, length, is_declared=False)


def _has_confidences(marks: Sequence[float]) -> bool:
    return any(0 < mark < 1 for mark in marks)


def _given(value: Any) -> Any:
    """Returns None for YAML's null, which the data file's reader leaves as text."""
    return None if value in ("", "null", "~") else value


def _integers(value: object) -> list[int]:
    """Returns a list's integers, with -1 for any other value."""
    numbers = map(integer_of, value if isinstance(value, list | tuple) else [None])
    return [-1 if number is None else number for number in numbers]


def _named(written: object, unnamed: Skeleton) -> Skeleton:
    names = tuple(map(label_of, written)) if isinstance(written, list) else ()
    if not (all(names) and 0 < len(set(names)) == len(names) <= len(unnamed.names)):
        raise _bad_names(written, len(unnamed.names))
    flip = unnamed.flip[: len(names)]
    return Skeleton(names, flip=flip if max(flip, default=0) < len(names) else ())


def _bad_names(written: object, count: int) -> UnreadableError:
    return UnreadableError(
        f"Its kpt_names has {quoted(written)} for {counted(count, 'keypoint')}.",
        "Give each keypoint a name of its own, or remove the key.",
    )
