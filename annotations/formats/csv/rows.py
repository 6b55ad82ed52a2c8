"""Reads the rows of a CSV file whose layout is known."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

from msgspec.structs import replace

from boxwright.annotations.boxes import BoxReader, faulty, refuse_fractions, shapeless
from boxwright.annotations.formats.csv import via
from boxwright.annotations.formats.csv.cells import ABSENT, is_comment
from boxwright.annotations.formats.csv.layout import SHAPES, Layout
from boxwright.annotations.formats.csv.shapes import RowShapes, angle_column
from boxwright.annotations.formats.csv.survey import TableSurvey
from boxwright.annotations.formats.csv.table import Row
from boxwright.annotations.listing import is_image_name
from boxwright.annotations.orders import ORDERS, UNKNOWN_SIZE, order_choices, order_clues, require_order
from boxwright.annotations.text import UnreadableError
from boxwright.annotations.values import finite_or_none, is_set, label_of, text_of
from boxwright.schemas.config import Source
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.fragments import Clue, StrayFault
from boxwright.schemas.objects import Annotation, Box
from boxwright.schemas.text import quoted

_ENOUGH_TO_JUDGE = 12  # Boxes. Among so many real ones, some are narrower than their distance from the edge.
_FLAGS = ("crowd", "difficult", "group_of", "truncated", "occluded")
_ABOUT_IMAGE = ("filename", "image_width", "image_height", "split", "labeller")
_NO_SPLIT = ABSENT | {"unassigned"}
_ITEM = re.compile(r"(?<![\w.])[^\s,;\[\]()'\"]++(?!\()")  # Not the name in np.float64(20.0).
_TWO_PAIRS = re.compile(r"\d\s*[\])][\s,;]*[\[(]")
_READINGS = {**ORDERS, "vertices": "vertices", "via": "regions"}


class RowReader:
    """Reads rows. The survey of all rows settles what the header leaves open, or UnreadableError is raised."""

    def __init__(
        self,
        layout: Layout,
        source: Source,
        class_names: Mapping[str, str],
        survey: TableSurvey,
        decimal: str | None,
    ) -> None:
        options = source.options
        self.layout, self.columns, self.class_names = layout, layout.columns, class_names
        self.label = label_of(options.get("label"))
        has_size = layout.shape in ("cell", "xywh")  # Tools put corners or a centre under these headers too.
        self.order: str = options.get("bbox_order", "xywh") if has_size else layout.shape
        self.box_columns = [self.columns[role] for role in SHAPES[layout.shape]]
        self.flags = {flag: self.columns[flag] for flag in _FLAGS if flag in self.columns}
        self.negative_classes = survey.negative_classes()
        self.boxes = BoxReader(decimal, source.include)
        self.region_key = self._region_key(survey, options) if layout.shape == "via" else None
        self.normalized = self.plain_corners = False  # While the sample is judged.
        rows = [cells for cells in map(self._aligned, survey.sample) if len(cells) >= layout.width]
        self.shapes = RowShapes(layout, self.boxes, self.region_key, angle_column(layout, source, rows))
        boxes = [box for cells in rows if (box := self._box(cells, 0)) and not box.fault]
        self.normalized = options["normalized"] if "normalized" in options else self._is_normalized(boxes)
        if has_size and "bbox_order" not in options and not layout.guessed:
            require_order(self.order, Counter(chain.from_iterable(map(self._order_clues, rows))))
            if layout.shape == "cell":
                _refuse_likely_corners(boxes, [cells[self.columns["bbox"]] for cells in rows])
        extras = self.flags or self.normalized or class_names or self.shapes.angle
        self.plain_corners = layout.shape == "xyxy" and self.boxes.decimal != "," and not extras

    def describe(self) -> str:
        def named(*roles: str) -> str:
            places = (self.columns[role] for role in roles)
            return ", ".join(quoted(header[at].strip()) if header else f"column {at}" for at in places)

        header = self.layout.header
        parts = [
            f"image from {named('filename')}",
            f"class from {named('class')}" if "class" in self.columns else f"class {quoted(self.label)}",
            f"{_READINGS[self.order]} from {named(*SHAPES[self.layout.shape])}"
            f" in {'fractions' if self.normalized else 'pixels'}",
        ]
        if self.columns.keys() >= {"image_width", "image_height"}:
            parts.append(f"image size from {named('image_width', 'image_height')}")
        if (angle := self.shapes.angle) and "rotation" in self.boxes.include:
            column = quoted(header[angle.at].strip()) if header else f"column {angle.at}"
            parts.append(f"angle from {column} in {angle.unit}, clockwise about the centre")
        if "split" in self.columns:
            parts.append(f"split from {named('split')}")
        if self.negative_classes:
            parts.append(f"no objects where the class is {' or '.join(map(quoted, sorted(self.negative_classes)))}")
        return f"{f'the {self.layout.name} layout; ' if self.layout.name else ''}{'; '.join(parts)}."

    def read(self, rows: list[Row]) -> Iterator[Annotation | StrayFault]:
        """Yields an annotation for each run of rows that say the same about their image."""
        whole: list[Row] = []
        # A spreadsheet pads AutoML's rows with no split at their end, so their length tells nothing.
        regular_width = None if self.layout.name == "AutoML" else self.layout.width
        for line, cells in rows:
            if len(cells) == regular_width or self._fits(cells := self._aligned(cells)):
                whole.append((line, cells))
            else:
                yield from self._runs(whole)
                whole = []
                if any(map(text_of, cells)) and not is_comment(cells):
                    yield self._broken(line, cells)
        yield from self._runs(whole)

    def _runs(self, rows: list[Row]) -> Iterator[Annotation | StrayFault]:
        places = [self.columns.get(role) for role in _ABOUT_IMAGE]
        about_image = itemgetter(*(at for at in places if at is not None))
        for _, group in groupby(rows, lambda row: about_image(row[1])):
            run = list(group)
            line, cells = run[0]
            name, width, height, split, labeller = (None if at is None else cells[at] for at in places)
            if not (name := text_of(name)):
                problem = "The row names no image."
                yield from (_stray(at, problem) for at, cells in run if any(map(text_of, cells)))
            elif not self._repeats_header(cells):
                yield Annotation(
                    name,
                    tuple([box for at, cells in run if (box := self._box(cells, at))]),
                    None if width is None or height is None else self.boxes.size(width, height),
                    None if (split := text_of(split)).lower() in _NO_SPLIT else split,
                    line,
                    labeller=text_of(labeller),
                )

    def _box(self, cells: list[str], line: int) -> Box | None:
        """Returns the row's box, or None for a row that only declares its image."""
        written = cells[self.columns["class"]] if "class" in self.columns else None
        label = self.label if written is None else label_of(written)
        if self.plain_corners and label:  # The short way, for the commonest layouts.
            left, top, right, bottom = self.box_columns
            try:
                box = Box(label, float(cells[left]), float(cells[top]), float(cells[right]), float(cells[bottom]), line)
                if box.xmin == box.xmin:  # NaN may stand for an empty cell.
                    return box
            except ValueError:
                pass
        values = [cells[at] for at in self.box_columns]
        if values[0].strip().lower() in ABSENT and all(value.strip().lower() in ABSENT for value in values):
            no_object = written is None or label.lower() in ABSENT or written in self.negative_classes
            return None if no_object else shapeless(label, line)
        if self.class_names:
            label = self.class_names.get(label, label)
        box = self._shape(label, values, line)
        if self.normalized or self.flags:
            flags = {flag: is_set(cells[at]) for flag, at in self.flags.items()}
            box = replace(box, normalized=self.normalized, **flags)
        return self.shapes.added_to(box, cells)

    def _shape(self, label: str, values: list[str], line: int) -> Box:
        if self.layout.shape == "cell":
            values = _ITEM.findall(values[0])
        if self.order in ORDERS:
            return self.boxes.read(self.order, label, values, line)
        if self.order == "via":
            return via.region_box(self.boxes, via.region_label(label, self.region_key) or self.label, values[0], line)
        if any(map(text_of, values[2:4] + values[6:])):
            box = self.boxes.polygon(label, values, line)
            is_upright = box.fault or not box.shape_hash
            return box if is_upright else replace(box, corners=tuple(self.boxes.numbers(values, SHAPES["vertices"])))
        return self.boxes.read("xyxy", label, values[:2] + values[4:6], line)  # AutoML's two opposite vertices.

    def _aligned(self, cells: list[str]) -> list[str]:
        """Returns the row with the cells that its writer was free to leave out."""
        if self.layout.name == "AutoML":
            cells = ["", *cells] if cells and ("/" in cells[0] or is_image_name(cells[0].strip())) else cells
        elif len(cells) <= max(self.box_columns):
            return cells
        return cells + [""] * (self.layout.width - len(cells))

    def _fits(self, cells: list[str]) -> bool:
        return len(cells) >= self.layout.width and not any(map(text_of, cells[self.layout.width :]))

    def _broken(self, line: int, cells: list[str]) -> Annotation | StrayFault:
        """Reports a row of the wrong width. Cells may have moved, so any that looks like an image's name counts."""
        row = quoted(self.layout.separator.join(cells))
        problem = f"The row {row} has {len(cells)} cells, not {self.layout.width}."
        names = [text_of(part).strip('"') for cell in cells for part in cell.split(self.layout.separator)]
        in_column = names[self.columns["filename"] :][:1] if len(names) > 1 else []
        if name := next(filter(None, [*filter(is_image_name, in_column + names), *in_column]), None):
            remedy = "Give it a cell for each column, empty if need be, and quote those that hold the separator."
            return Annotation(name, (faulty("", line, Code.BOX_UNREADABLE, problem, remedy),), at=line)
        return _stray(line, problem)

    def _repeats_header(self, cells: list[str]) -> bool:
        """Returns whether the row is the header again, as in files that were joined end to end."""
        header = self.layout.header
        return bool(header) and all(text_of(cells[at]) == text_of(header[at]) for at in self.box_columns)

    def _region_key(self, survey: TableSurvey, options: Mapping[str, Any]) -> str | None:
        chosen = options.get("columns", {}).get("class")
        return str(chosen) if chosen is not None or "class" not in self.columns else via.class_key(survey.class_cells)

    def _order_clues(self, cells: list[str]) -> Iterator[Clue]:
        values = [cells[at] for at in self.box_columns]
        values = _ITEM.findall(values[0]) if self.layout.shape == "cell" else values
        numbers = [number for value in values if (number := finite_or_none(value, self.boxes.decimal)) is not None]
        declared = (cells[self.columns[role]] if role in self.columns else None for role in _ABOUT_IMAGE[1:3])
        size = (1.0, 1.0) if self.normalized else self.boxes.size(*declared)
        if len(numbers) == 4:
            yield from order_clues(self.order, numbers, size if min(size) > 0 else UNKNOWN_SIZE)

    def _is_normalized(self, boxes: Sequence[Box]) -> bool:
        if self.layout.name == "AutoML":
            return True
        if self.layout.name == "Open Images":  # Its header is borrowed for pixels, too.
            return 2 * sum(box.xmax < 2 for box in boxes) >= len(boxes)
        refuse_fractions(boxes, "but its layout counts in pixels")
        return False


def _refuse_likely_corners(boxes: Sequence[Box], written: Sequence[str]) -> None:
    """Raises UnreadableError if every box is wider than its x and taller than its y, as misread corners are."""
    distinct = {(box.xmin, box.ymin, box.xmax, box.ymax) for box in boxes}
    telling = len(distinct) >= _ENOUGH_TO_JUDGE or any(map(_TWO_PAIRS.search, written))
    if telling and all(x1 >= 2 * x0 and y1 >= 2 * y0 for x0, y0, x1, y1 in distinct):
        raise UnreadableError(
            "Its boxes could be two corners as well as a corner and a size.", order_choices(["xyxy", "xywh"])
        )


def _stray(line: int, problem: str) -> StrayFault:
    return StrayFault(Fault(Code.ANNOTATION_UNREADABLE, problem), line)
