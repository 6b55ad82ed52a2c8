"""Tells from the start of a CSV file which column holds what. The dialects are the tables below."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import islice
from statistics import mode
from typing import Any, NamedTuple

from boxwright.annotations.csv.table import Row, split_rows
from boxwright.annotations.listing import is_image_name
from boxwright.annotations.text import HEAD_BYTES, UnreadableError
from boxwright.annotations.values import finite_or_none
from boxwright.schemas.text import quoted, some

COLUMNS = (
    "filename", "class", "xmin", "ymin", "xmax", "ymax", "x", "y", "w", "h", "bbox", "width", "height", "split",
)  # fmt: skip
ORDERS = ("xywh", "xyxy", "cxcywh")
# Each way to give a box, with its columns. The first that a file has is taken.
SHAPES = {
    "via": ("region",),
    "xyxy": ("xmin", "ymin", "xmax", "ymax"),
    "xywh": ("xmin", "ymin", "w", "h"),
    "cxcywh": ("cx", "cy", "w", "h"),
    "cell": ("bbox",),
    "vertices": ("x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4"),
}
# Header names in lower case, without spaces and punctuation. Where a file has several, the earliest wins.
_ALIASES = {
    "filename": "filename imagefilename imagename imagepath imagefile filepath imgname imgpath imgfile image img file "
    "path fname filenames imagenames photo picture imageurl url imageid imgid frame name id",
    "class": "classname class labelname label categoryname category classlabel objectclass objectname classes labels "
    "regionattributes cls tag tagname object species name type classid labelid categoryid",
    "xmin": "xmin minx left xtl xleft topleftx xstart startx x1 x",
    "ymin": "ymin miny top ytl ytop toplefty ystart starty y1 y",
    "xmax": "xmax maxx right xbr xright bottomrightx xend endx x2",
    "ymax": "ymax maxy bottom ybr ybottom bottomrighty yend endy y2",
    "cx": "cx xc xcenter xcentre centerx centrex",
    "cy": "cy yc ycenter ycentre centery centrey",
    "w": "boxwidth bboxwidth w",
    "h": "boxheight bboxheight h",
    "image_width": "imagewidth imgwidth imagew imgw",
    "image_height": "imageheight imgheight imageh imgh",
    "width": "width",
    "height": "height",
    "bbox": "bbox box boundingbox",
    "region": "regionshapeattributes",
    "split": "split datasplit subset set partition mluse",
    "angle": "rotation angle",
    "crowd": "iscrowd crowd",
    "difficult": "difficult isdifficult",
    "group_of": "isgroupof groupof",
    "truncated": "istruncated truncated",
    "occluded": "isoccluded occluded",
}
_NUMBERED_FROM_0 = {"x0": "x1", "y0": "y1", "x1": "x2", "y1": "y2"}
# A remark in brackets is passed over, unless it changes what the numbers mean, as in "x (center)" and "x (%)".
_DECORATION = re.compile(r"[(\[](?!.*(?:%|cent|x_?2|x_?max|xyxy)).*[)\]]|[_ ]px$|[^\w%]|_")
_BOX_PREFIX = re.compile(r"^(?:b?box|roi)(?=c?[xy]|[wh]$|cent|left|top|right|bottom)")
# Files with no header, by the kinds of a row's cells: i an image, n a number, t other text, - empty.
_HEADERLESS = (
    ("keras-retinanet", r"[itn]nnnnt", ("filename", *SHAPES["xyxy"], "class")),
    ("TensorFlow", r"inn[tn]nnnn", ("filename", "width", "height", "class", *SHAPES["xyxy"])),
    ("make-sense", r"[tn]nnnninn", ("class", *SHAPES["xywh"], "filename", "width", "height")),
    ("AutoML", r"[t-]?i[tn]nn(--nn|n{6})", ("split", "filename", "class", *SHAPES["vertices"])),
)
_LIST_OF_NUMBERS = re.compile(r"\s*[\[(]\s*-?[\d.]+[\s,]+-?\d")
_SEPARATORS = ",;\t| "
_ROWS_SEARCHED = 100
_CELLS_IN_A_TITLE = 4  # A fuller row is a header or data, and is never passed over.
_REMEDY = (
    "Name them in the source, by header or by position from 0: "
    "`options: {columns: {filename: 0, class: 1, xmin: 2, ymin: 3, xmax: 4, ymax: 5}}`."
)


class Layout(NamedTuple):
    name: str  # Of a known layout, or empty.
    separator: str
    first_line: int  # Of data.
    header: Sequence[str]  # Empty if the file has none.
    width: int
    columns: Mapping[str, int]
    shape: str


def find_layout(start: str, options: Mapping[str, Any]) -> Layout:
    """From the first whole lines of a file. Raises UnreadableError if it cannot be told."""
    chosen = {{"x": "xmin", "y": "ymin"}.get(ours, ours): name for ours, name in options.get("columns", {}).items()}
    tables = {mark: list(islice(split_rows(start[:HEAD_BYTES], mark), _ROWS_SEARCHED)) for mark in _SEPARATORS}
    for find in (_by_header, _by_position if chosen else _by_kinds):
        for separator, rows in tables.items():
            if layout := find(rows, separator, chosen):
                if "class" not in layout.columns and "label" not in options:
                    raise UnreadableError(
                        f"None of its columns ({_listed(layout.header)}) is known to hold the class.",
                        "Name one in the source, with `options: {columns: {class: NAME}}`, "
                        "or give all boxes one class, with `options: {label: NAME}`.",
                    )
                return layout
    readings = (cells for mark in _SEPARATORS[:-1] for _, cells in tables[mark])
    fullest = max(readings, key=lambda cells: sum(map(bool, cells)), default=None)
    if fullest is None:
        raise UnreadableError("The file is empty.")
    known = set(map(_plain, fullest))
    absent = [quoted(name) for name in chosen.values() if isinstance(name, str) and _plain(name) not in known]
    problem = f"It has no column {some(absent)}" if absent else "Its image and box columns cannot be told"
    raise UnreadableError(f"{problem}: its first full row is {_listed(fullest)}.", _REMEDY)


def _by_header(rows: list[Row], separator: str, chosen: Mapping[str, int | str]) -> Layout | None:
    for line, cells in rows:
        if _has_box(cells):
            break
        columns = _header_columns(cells, chosen)
        if not (columns and "filename" in columns and (shape := _settle(columns))):
            continue
        # Columns that were chosen by position fit a title or a broken row too.
        if _is_data(cells) or any(_kind(cells[columns[role]]) != "t" for role in SHAPES[shape]):
            continue
        names = list(map(_plain, cells))
        for at in set(columns.values()) - set(chosen.values()):
            if names[at] and names.count(names[at]) > 1:
                raise UnreadableError(f"Two of its columns are called {quoted(cells[at])}.", _REMEDY, line)
        name = "VIA" if shape == "via" else "Open Images" if {"imageid", "labelname"} <= set(names) else ""
        first_line = line + 1 + sum(cell.count("\n") for cell in cells)
        return Layout(name, separator, first_line, cells, len(cells), columns, shape)
    return None


def _header_columns(cells: list[str], chosen: Mapping[str, int | str]) -> dict[str, int] | None:
    """None if the row lacks a column that was chosen."""
    names = [_BOX_PREFIX.sub("", _plain(cell)) for cell in cells]
    if "x0" in names:
        names = [_NUMBERED_FROM_0.get(name, name) for name in names]
    columns = {}
    for role, wanted in chosen.items():
        if (index := _index_of(wanted, cells)) is not None:
            columns[role] = index
        elif role != "class" or "regionattributes" not in names:  # In VIA's, it names a key inside that cell.
            return None
    if "x3" in names and not chosen.keys() & {"xmin", "bbox"}:  # Then x2 is a vertex, not the far corner.
        columns |= {role: names.index(role) for role in SHAPES["vertices"] if role in names}
    # Where the box's size or cell was chosen, no other columns compete with it.
    rivals = {"region", "xmax", "ymax"} if chosen.keys() & {"w", "h", "bbox"} else set()
    rivals |= {"xmin", "cx"} if "bbox" in chosen else set()
    for role, aliases in _ALIASES.items():
        found = [names.index(alias) for alias in aliases.split() if alias in names]
        if role not in rivals and (free := [at for at in found if at not in columns.values()]):
            columns.setdefault(role, free[0])
    return columns


def _index_of(wanted: int | str, cells: list[str]) -> int | None:
    if isinstance(wanted, str):
        for form in (str.strip, _plain):
            if form(wanted) and form(wanted) in (names := list(map(form, cells))):
                return names.index(form(wanted))
    position = int(wanted) if str(wanted).isdecimal() else len(cells)
    return position if position < len(cells) else None


def _by_position(rows: list[Row], separator: str, chosen: Mapping[str, int | str]) -> Layout | None:
    columns = {role: int(at) for role, at in chosen.items() if str(at).isdecimal()}
    if len(columns) < len(chosen) or "filename" not in columns or not (shape := _settle(columns)):
        return None
    data = [(line, cells) for line, cells in rows if _is_data(cells)]
    widths = [len(cells) for _, cells in data if len(cells) > max(columns.values())]
    return Layout("", separator, data[0][0], (), mode(widths), columns, shape) if widths else None


def _by_kinds(rows: list[Row], separator: str, chosen: Mapping[str, int | str]) -> Layout | None:
    if separator == " ":
        return None
    first_line = None
    for line, cells in rows:
        kinds = "".join(map(_kind, cells)).rstrip("-")
        if _is_data(cells):
            first_line = first_line or line
        elif first_line is None and len(kinds.replace("-", "")) > _CELLS_IN_A_TITLE:
            return None
        if kinds == "innnnn" and _has_number_for_class_last(rows):
            kinds = "innnnt"
        for name, pattern, roles in _HEADERLESS:
            if re.fullmatch(pattern, kinds):
                columns = {role: index for index, role in enumerate(roles)}
                return Layout(name, separator, first_line or line, (), len(roles), columns, _settle(columns) or "")
    return None


def _has_number_for_class_last(rows: list[Row]) -> bool:
    """Of five numbers, the first four are corners in every row, and the last four are not."""
    numbers = [[finite_or_none(cell) or 0 for cell in cells[1:6]] for _, cells in rows if _has_box(cells[:6])]
    numbers = [row for row in numbers if len(row) == 5]
    return all(a < c and b < d for a, b, c, d, _ in numbers) and not all(b < d and c < e for _, b, c, d, e in numbers)


def _settle(columns: dict[str, int]) -> str | None:
    """The shape that the columns give. `width` and `height` go to the box if it needs them, else to the image."""
    shape = next((shape for shape, roles in SHAPES.items() if columns.keys() >= set(roles)), None)
    for plain, of_box in (("width", "w"), ("height", "h")):
        if plain in columns:
            columns.setdefault(f"image_{plain}" if shape else of_box, columns.pop(plain))
    return shape or next((shape for shape, roles in SHAPES.items() if columns.keys() >= set(roles)), None)


def _has_box(cells: list[str]) -> bool:
    return [_kind(cell) for cell in cells].count("n") >= 4 or any(map(_LIST_OF_NUMBERS.match, cells))


def _is_data(cells: list[str]) -> bool:
    return _has_box(cells) or (len(cells) > 1 and "i" in map(_kind, cells))


def _kind(cell: str) -> str:
    cell = cell.strip()
    if is_image_name(cell) or cell.startswith("gs://"):
        return "i"
    return "-" if not cell else "t" if finite_or_none(cell, ",") is None else "n"


def _plain(name: str) -> str:
    return _DECORATION.sub("", unicodedata.normalize("NFKC", name[:200]).strip().lower())


def _listed(cells: Sequence[str]) -> str:
    return some([quoted(cell.strip(), 40) for cell in cells], 20)
