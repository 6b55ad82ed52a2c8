"""Turns the rows of one file into fragments."""

import posixpath
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from boxwright.annotations.boxes import BoxReader, faulty, with_fault
from boxwright.annotations.orders import require_order
from boxwright.annotations.text import UnreadableError
from boxwright.annotations.values import integer_of, text_of
from boxwright.dataset.sources.entries import TILES_NOTE, as_tile, unless_unlabelled, with_details
from boxwright.dataset.sources.huggingface.classes import Classes
from boxwright.dataset.sources.huggingface.columns import Row, objects_in
from boxwright.dataset.sources.huggingface.rows import read_rows
from boxwright.dataset.sources.huggingface.shapes import kinds_in, with_shapes
from boxwright.dataset.sources.huggingface.survey import Dialect, samples_of
from boxwright.schemas.config import Source
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.fragments import Clue, Fragment, HasShapes, Note
from boxwright.schemas.objects import Annotation, Box, SourceRecord
from boxwright.schemas.remedies import source_option
from boxwright.schemas.shapes import ShapeKind
from boxwright.schemas.splits import TEST
from boxwright.schemas.text import quoted

_GIVE_A_CLASS = f"Add a `category`, or give all boxes one class, as with {source_option('label', 'face')}"


class FileReader:
    """Serves one file. `name` is its path below the source's folder."""

    def __init__(self, name: str, split: str | None, dialect: Dialect, classes: Classes, source: Source) -> None:
        self._name, self._split, self._dialect, self._classes, self._source = name, split, dialect, classes, source
        self._boxes = BoxReader(source.options.get("decimal"))
        self._kinds: set[ShapeKind] = set()
        self._notes: set[Note] = set()
        self._clues: Counter[Clue] = Counter()

    def fragments(self, path: str) -> Iterator[Fragment]:
        """Raises UnreadableError if the file cannot be read to its end, or contradicts the order of the boxes."""
        rows = read_rows(path, self._source.options.get("encoding"))
        annotations = (self._read(number, row) for number, row in enumerate(rows))
        yield from unless_unlabelled((each, bool(each.boxes) or each.split != TEST) for each in annotations)
        require_order(self._dialect.order, self._clues)  # It was decided from only some of the rows.
        yield HasShapes(tuple(sorted(self._kinds)))
        yield from self._notes
        yield from self._classes.summary()

    def _read(self, number: int, row: Row) -> Annotation:
        values = row.values
        is_loose = bool(row.name) and not row.image  # Then the name is that of a file beside this one.
        annotation = Annotation(
            posixpath.join(posixpath.dirname(self._name), row.name)
            if is_loose
            else row.name or f"{self._name}#{number}",
            size=row.size,
            split=self._split or (text_of(split) if isinstance(split := values.get("split"), str) else None),
            at=row.at,
            image_id=integer_of(values.get("image_id")),
            record=None if is_loose else SourceRecord(number, row.image_file),
        )
        if row.image and "tile_x" in values:
            self._notes.add(TILES_NOTE)
            annotation = as_tile(annotation, values["tile_x"], values.get("tile_y"))
        if row.fault or not (row.name or row.image):
            no_image = Fault(Code.IMAGE_MISSING, "The row has neither an image nor a `file_name`.", "Add one of them.")
            return replace(annotation, fault=row.fault or no_image)
        try:
            objects = objects_in(values)
        except UnreadableError as error:
            return replace(annotation, fault=Fault(Code.ANNOTATION_UNREADABLE, error.problem))
        if objects is None:
            problem = "The row has no `objects` with a `bbox`."
            return replace(annotation, fault=Fault(Code.SPLIT_UNLABELLED, problem))
        if "bbox_order" not in self._source.options:
            for sample in samples_of(objects.values, row.size):
                self._clues.update(sample.clues(self._dialect.order))
        return replace(annotation, boxes=tuple(self._box(each, objects.class_column, row) for each in objects.values))

    def _box(self, values: Mapping[str, Any], class_column: tuple[str, ...], row: Row) -> Box:
        label, fault = self._classes.name(values.get("class"), class_column)
        if not isinstance(bbox := values.get("bbox"), list):
            return faulty(label, None, Code.BOX_UNREADABLE, f"The bbox {quoted(bbox)} is not a list of four numbers.")
        if not (label or class_column[-1]):
            return faulty(label, None, Code.BOX_UNREADABLE, "The box has no class.", _GIVE_A_CLASS)
        order, normalized = self._dialect
        box = with_details(replace(self._boxes.read(order, label, bbox, None), normalized=normalized), values)
        if order == "xyxy" and box.area and not normalized and box.area > 1.01 * _area(box):
            box = replace(box, area=None)  # It was worked out as if the corners were a size.
        self._kinds.update(kinds_in(values))
        box = with_shapes(box, values, (1, 1) if normalized else row.size or (0, 0), self._source.include)
        return with_fault(box, fault.code, fault.problem, fault.remedy) if fault else box


def _area(box: Box) -> float:
    return (box.xmax - box.xmin) * (box.ymax - box.ymin)
