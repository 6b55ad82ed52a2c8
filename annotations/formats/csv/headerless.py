"""Tells the layout of a table with no header. The kinds of the cells suggest one, and the values test it."""

import re
from collections.abc import Iterator, Mapping, Sequence

from boxwright.annotations.formats.csv.cells import is_data, kind_of
from boxwright.annotations.formats.csv.layout import SHAPES, Layout, shape_of
from boxwright.annotations.formats.csv.table import Row
from boxwright.annotations.orders import ORDERS, UNKNOWN_SIZE, corners_in, fits
from boxwright.annotations.text import UnreadableError
from boxwright.annotations.values import finite_or_none
from boxwright.schemas.remedies import source_option

# By the kinds of a row's cells.
_KNOWN = (
    ("keras-retinanet", r"[itn]nnnnt", ("filename", *SHAPES["xyxy"], "class")),
    ("TensorFlow", r"inn[tn]nnnn", ("filename", "width", "height", "class", *SHAPES["xyxy"])),
    ("make-sense", r"[tn]nnnninn", ("class", *SHAPES["xywh"], "filename", "width", "height")),
    ("AutoML", r"[t-]?i[tn]nn(--nn|n{6})", ("split", "filename", "class", *SHAPES["vertices"])),
)
_BOX_ROLES = (*(SHAPES[order] for order in ORDERS), ("xmin", "xmax", "ymin", "ymax"))
_OPTION_NAMES = {"image_width": "width", "image_height": "height"}
_CELLS_IN_A_TITLE = 4  # A fuller row is a header or data, and is never passed over.
_ROWS_JUDGED = 1000
_ENOUGH_TO_JUDGE = 12  # Rows. Among so many, some would contradict corners if the numbers were sizes.


def guess_layout(rows: list[Row], separator: str) -> Layout | None:
    first_line = None
    for line, cells in rows:
        kinds = "".join(map(kind_of, cells)).rstrip("-")
        if is_data(cells):
            first_line = first_line or line
        elif first_line is None and len(kinds.replace("-", "")) > _CELLS_IN_A_TITLE:
            return None
        for name, pattern, roles in _KNOWN:
            if re.fullmatch(pattern, kinds):
                columns = {role: index for index, role in enumerate(roles)}
                shape = shape_of(columns) or ""
                return Layout(name, separator, first_line or line, (), len(roles), columns, shape, name != "AutoML")
        if arranged := next(_arrangements(kinds), None):
            return Layout("", separator, first_line or line, (), len(kinds), arranged, shape_of(arranged) or "", True)
    return None


def confirmed(layout: Layout, sample: Sequence[list[str]], decimal: str | None) -> Layout:
    """Returns the one layout under which the rows are boxes. Raises UnreadableError if there are several, or none."""
    whole = [
        cells[: layout.width] for cells in sample[:: 1 + len(sample) // _ROWS_JUDGED] if len(cells) >= layout.width
    ]
    texts = {layout.columns["filename"]: "i"}
    if layout.name or any(kind_of(cells[layout.columns["class"]]) == "t" for cells in whole):
        texts[layout.columns["class"]] = "t"
    numbers = (
        {at: finite_or_none(cell, decimal) for at, cell in enumerate(cells) if at not in texts} for cells in whole
    )
    rows = [{at: value or 0.0 for at, value in row.items()} for row in numbers if None not in row.values()]
    misfits = _misfits(layout.columns, rows)
    if not rows or (layout.name and (misfits <= len(rows) / 5 or misfits == 1 < len(rows) / 2)):
        return layout
    arrangements = list(_arrangements("".join(texts.get(at, "n") for at in range(layout.width))))
    fitting = [columns for columns in arrangements if _misfits(columns, rows) <= len(rows) / 20]
    if layout.name and not fitting:  # Its rows are simply faulty.
        return layout
    fitting = _likeliest(_with_small_classes(fitting, rows), len(rows))
    if len(fitting) == 1 and (not layout.name or misfits > 1):
        return layout._replace(name="", columns=fitting[0], shape=shape_of(fitting[0]) or "")
    choices = [*(fitting or arrangements[:3]), *([layout.columns] if layout.name else [])]
    raise UnreadableError(
        "It has no header, and its values do not settle the order of its columns.",
        f"Add a header, or name the columns with {' or '.join(map(columns_option, choices))}",
    )


def columns_option(columns: Mapping[str, int]) -> str:
    """Returns the setting that chooses these columns."""
    names = _OPTION_NAMES | ({"xmin": "x", "ymin": "y"} if "w" in columns else {})
    return source_option(
        "columns", {names.get(role, role): at for role, at in sorted(columns.items(), key=lambda p: p[1])}
    )


def _with_small_classes(fitting: list[dict[str, int]], rows: Sequence[Mapping[int, float]]) -> list[dict[str, int]]:
    """Keeps the arrangements whose class column stays far below the other columns that could be the class."""
    largest = {at: max(row.get(at, 0) for row in rows) for at in {columns["class"] for columns in fitting}}
    return [each for each in fitting if len(rows) < 2 or largest[each["class"]] <= 5 * (1 + min(largest.values()))]


def _likeliest(fitting: list[dict[str, int]], rows: int) -> list[dict[str, int]]:
    """Prefers corners, as any numbers can be sizes. Their usual order needs less proof than x, x, y, y."""
    corners = [columns for columns in fitting if "xmax" in columns]
    if usual := {(each["class"], each["xmin"]) for each in corners if each["ymin"] < each["xmax"]}:
        return [each for each in corners if (each["class"], each["xmin"]) in usual]
    return corners if corners and rows >= _ENOUGH_TO_JUDGE else fitting


def _arrangements(kinds: str) -> Iterator[dict[str, int]]:
    """Yields each way in which such cells can be an image, a class, a box, and perhaps the image's size."""
    if kinds.count("i") != 1 or kinds.count("t") > 1 or "-" in kinds or len(kinds) not in (6, 8):
        return
    for class_at in [kinds.index("t")] if "t" in kinds else [at for at, kind in enumerate(kinds) if kind == "n"]:
        numbers = [at for at, kind in enumerate(kinds) if kind == "n" and at != class_at]
        for box in dict.fromkeys((tuple(numbers[:4]), tuple(numbers[-4:]))):
            size = [at for at in numbers if at not in box]
            if box[-1] - box[0] == 3 and (not size or size[1] - size[0] == 1):
                rest = {"filename": kinds.index("i"), "class": class_at}
                rest |= zip(("image_width", "image_height"), size, strict=False)
                yield from (rest | dict(zip(roles, box, strict=True)) for roles in _BOX_ROLES)


def _misfits(columns: Mapping[str, int], rows: Sequence[Mapping[int, float]]) -> int:
    """Counts the rows that are no box with a whole-numbered class, in this arrangement."""
    order = shape_of(dict(columns)) or ""

    def is_box(row: Mapping[int, float]) -> bool:
        numbers = [row[columns[role]] for role in SHAPES[order]]
        size = (row[columns["image_width"]], row[columns["image_height"]]) if "image_width" in columns else UNKNOWN_SIZE
        size = (1.0, 1.0) if max(numbers) <= 1 else size if min(size) > 0 else UNKNOWN_SIZE
        return fits(corners_in(order, numbers), size) and row.get(columns["class"], 0.0).is_integer()

    return sum(not is_box(row) for row in rows)
