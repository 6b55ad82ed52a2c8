"""The lines of YOLO's label files, for each of Ultralytics' tasks."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from boxwright.imaging import outlines
from boxwright.schemas import geometry
from boxwright.schemas.objects import CheckedBox, Record
from boxwright.schemas.shapes import ShapeKind
from boxwright.schemas.text import counted

DETECT = "detect"
# What each other task needs. Unless the config names one, the first that the dataset has is written.
SHAPE_TASKS: dict[str, ShapeKind] = {"segment": "masks", "pose": "keypoints", "obb": "rotation"}

_CHANGES = {
    "crowds": "marked as a crowd had no line written, as `output.options.yolo.crowds` asks",
    "bridged": "had several parts or holes, which lines with no width now join into one outline",
    "clipped": "had an outline that left the picture, which is now cut at the edge",
    "moved": "had corners outside the picture, which were moved inside because Ultralytics would discard the image",
}


class LabelLines:
    """Makes label files, and counts in `changes` the objects that a line cannot hold as they are."""

    def __init__(self, task: str, class_indices: Mapping[str, int], *, drops_crowds: bool = False) -> None:
        self._values = {DETECT: self._box, "segment": self._outline, "pose": self._pose, "obb": self._corners}[task]
        self._class_indices, self._drops_crowds = class_indices, drops_crowds
        self.changes: Counter[str] = Counter()

    def file(self, record: Record) -> bytes:
        lines = []
        for box in record.boxes:
            if box.crowd and self._drops_crowds:
                self.changes["crowds"] += 1
                continue
            values = tuple(self._values(box, (record.width, record.height)))
            lines.append((b"%d" + b" %.7g" * len(values) + b"\n") % (self._class_indices[box.label], *values))
        return b"".join(lines)

    def _box(self, box: CheckedBox, size: tuple[int, int]) -> Iterable[float]:
        return (box.xmin + box.xmax) / 2, (box.ymin + box.ymax) / 2, box.xmax - box.xmin, box.ymax - box.ymin

    def _pose(self, box: CheckedBox, size: tuple[int, int]) -> Iterable[float]:
        assert box.keypoints, "Every box has the included shapes."
        return *self._box(box, size), *box.keypoints.values

    def _outline(self, box: CheckedBox, size: tuple[int, int]) -> Iterable[float]:
        assert box.mask, "Every box has the included shapes."
        found = outlines.outline(box.mask, *size)
        self.changes.update(bridged=int(found.bridged), clipped=int(found.clipped))
        return _fractions(found.points, size)

    def _corners(self, box: CheckedBox, size: tuple[int, int]) -> Iterable[float]:
        assert box.corners, "Every box has the included shapes."
        pixels = geometry.scaled(box.corners, *size)
        if not outlines.reaches_outside(pixels, *size):
            return _fractions(np.reshape(pixels, (4, 2)), size)
        self.changes["moved"] += 1
        if (inside := outlines.corners_inside(pixels, *size)) is None:  # Only its upright box is in the picture.
            return geometry.four_points((box.xmin, box.ymin, box.xmax, box.ymax))
        return _fractions(inside, size)


def change_notes(changes: Mapping[str, int]) -> Iterator[str]:
    for change, text in _CHANGES.items():
        if count := changes.get(change):
            yield f"In the yolo labels, {counted(count, 'object')} {text}."


def _fractions(points: outlines.Ring, size: tuple[int, int]) -> Iterable[float]:
    fractions: list[float] = (np.clip(points / size, 0, 1) + 0.0).ravel().tolist()  # Adding turns -0 into 0.
    return fractions
