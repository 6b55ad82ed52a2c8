"""Tests COCO's rules against what a file says twice: its outlines, its areas and its images' sizes."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Raw

from boxwright.annotations.boxes import BoxReader, refuse_fractions
from boxwright.annotations.formats.coco.values import decoded
from boxwright.annotations.orders import UNKNOWN_SIZE, Corners, order_clues, require_order
from boxwright.annotations.values import finite_or_none, is_set
from boxwright.schemas.fragments import Clue, Note
from boxwright.schemas.objects import Box
from boxwright.schemas.remedies import source_option

_MAX_ENTRIES = 400


class BoxSurvey:
    """Keeps entries from all parts of a file, and judges them when the file has been read."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options, self._boxes = options, BoxReader(options.get("decimal"))
        self._entries: list[dict[str, Any]] = []
        self._step = 1
        self._widest = self._tallest = 0.0
        self.has_cvat_crowds = False

    def add_size(self, width: float, height: float) -> None:
        if width > self._widest or height > self._tallest:
            self._widest, self._tallest = max(width, self._widest), max(height, self._tallest)

    def add(self, entries: list[dict[str, Any]]) -> None:
        # A copy of the undecoded outline lets go of the chunk that it lies in.
        for entry in entries[:: self._step]:
            outline = kept.copy() if isinstance(kept := entry.get("segmentation"), Raw) else kept
            self._entries.append(entry | {"segmentation": outline, "keypoints": None})
        if len(self._entries) > _MAX_ENTRIES:
            self._entries, self._step = self._entries[::2], self._step * 2

    def conclude(self) -> Iterator[Note]:
        """Raises UnreadableError if the boxes do not seem to be a corner and a size in pixels."""
        given = [entry for entry in self._entries if isinstance(entry.get("bbox"), list | tuple)]
        # Read as corners, the four numbers stay as they were written.
        written = [(entry, self._boxes.read("xyxy", "any", entry["bbox"], None)) for entry in given]
        written = [(entry, box) for entry, box in written if not box.fault]
        order = self._options.get("bbox_order", "xywh")
        boxes = (self._boxes.read(order, "any", entry["bbox"], None) for entry in given)
        if "normalized" not in self._options:
            refuse_fractions(boxes, "and COCO counts in pixels")
        if "bbox_order" not in self._options:
            require_order("xywh", clues := Counter(clue for entry, box in written for clue in self._clues(entry, box)))
            if clues["misses its outline", ""] > max(2, len(written) / 2):  # Outlines are often mere placeholders.
                yield Note("Most boxes miss their own outlines. The boxes were used: check them in the report.")
        crowds = sum(is_set(entry.get("iscrowd")) for entry in self._entries)
        if "crowd" not in self._options and (self.has_cvat_crowds or 2 * crowds > len(self._entries) > 2):
            yield Note(
                "Trainers pass over boxes that are marked `iscrowd`, as CVAT marks every mask. "
                f"If those here are single objects, use {source_option('crowd', False)}"
            )

    def _clues(self, entry: dict[str, Any], box: Box) -> Iterator[Clue]:
        numbers = _corners(box)
        if self._options.get("normalized"):
            return order_clues("xywh", numbers, (1.0, 1.0))
        size = (self._widest, self._tallest) if self._widest and self._tallest else UNKNOWN_SIZE
        outline = self._boxes.polygon("any", outline_of(entry) or [], None)
        area = finite_or_none(entry.get("area"))
        return order_clues("xywh", numbers, size, None if outline.fault else _corners(outline), area)


def outline_of(entry: Mapping[str, Any]) -> list[Any] | None:
    """Returns the numbers of all the entry's polygons, or None if it has a run-length mask."""
    outline = decoded(entry.get("segmentation"))
    if outline and not isinstance(outline, list):
        return None
    return [value for part in outline or () for value in (part if isinstance(part, list) else [part])]


def _corners(box: Box) -> Corners:
    return box.xmin, box.ymin, box.xmax, box.ymax
