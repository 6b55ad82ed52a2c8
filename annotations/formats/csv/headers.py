"""Tells a table's layout from its first rows: by its header, by the `columns` option, or else as `headerless` does."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import islice
from statistics import mode
from typing import Any

from boxwright.annotations.formats.csv.cells import has_box, is_data, kind_of
from boxwright.annotations.formats.csv.headerless import columns_option, guess_layout
from boxwright.annotations.formats.csv.layout import SHAPES, Layout, shape_of
from boxwright.annotations.formats.csv.table import Row, split_rows
from boxwright.annotations.text import HEAD_BYTES, UnreadableError
from boxwright.schemas.remedies import source_option
from boxwright.schemas.text import quoted, some

COLUMNS = (
    "filename", "class", "xmin", "ymin", "xmax", "ymax", "x", "y", "cx", "cy", "w", "h", "bbox", "width", "height",
    "split", "angle",
)  # fmt: skip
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
    "labeller": "annotator annotatorid labeller labeler labellerid labelerid radid workerid",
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
_SEPARATORS = ",;\t| "
_ROWS_SEARCHED = 100


def find_layout(start: str, options: Mapping[str, Any]) -> Layout:
    """Returns the layout of a file that starts with these whole lines. Raises UnreadableError if it cannot be told."""
    chosen = {{"x": "xmin", "y": "ymin"}.get(ours, ours): name for ours, name in options.get("columns", {}).items()}
    tables = {mark: list(islice(split_rows(start[:HEAD_BYTES], mark), _ROWS_SEARCHED)) for mark in _SEPARATORS}
    for find in (_by_header, _by_position if chosen else _by_kinds):
        for separator, rows in tables.items():
            if layout := find(rows, separator, chosen):
                if "class" not in layout.columns and "label" not in options:
                    raise _no_class(layout, rows)
                return layout
    readings = ((cells, tables[mark]) for mark in _SEPARATORS[:-1] for _, cells in tables[mark])
    fullest, rows = max(readings, key=lambda reading: sum(map(bool, reading[0])), default=([], []))
    if not rows:
        raise UnreadableError("The file is empty.")
    known = set(map(_plain, fullest))
    absent = [quoted(name) for name in chosen.values() if isinstance(name, str) and _plain(name) not in known]
    problem = f"It has no column {some(absent)}" if absent else "Its image and box columns cannot be told"
    raise UnreadableError(f"{problem}: its first full row is {_listed(fullest)}.", _name_the_columns(rows))


def has_row_with_box(start: str) -> bool:
    rows = (row for mark in _SEPARATORS for row in islice(split_rows(start, mark), _ROWS_SEARCHED))
    return any(has_box(cells) for _, cells in rows)


def _no_class(layout: Layout, rows: list[Row]) -> UnreadableError:
    kinds = next((list(map(kind_of, cells)) for _, cells in rows if has_box(cells)), [])
    free = [at for at, kind in enumerate(kinds) if kind == "t" and at not in layout.columns.values()]
    remedy = f"Give all boxes one class, with {source_option('label', 'object')}"
    for at in free[:3]:
        name = quoted(layout.header[at]) if at < len(layout.header) else f"column {at}"
        remedy += f" or take it from {name} with {source_option('columns.class', at)}"
    return UnreadableError(f"None of its columns ({_listed(layout.header)}) is known to hold the class.", remedy)


def _name_the_columns(rows: list[Row]) -> str:
    """Returns a remedy whose example fits the kinds of cell in the first row of data."""
    kinds = next((list(map(kind_of, cells)) for _, cells in rows if has_box(cells)), [])
    names, texts, numbers = ([at for at, kind in enumerate(kinds) if kind == wanted] for wanted in "itn")
    if not (others := [*names, *texts, *numbers[:-4]]) or len(numbers) < 4:
        return "Add a header that names them: filename, class, xmin, ymin, xmax and ymax."
    for _, cells in rows:
        if not is_data(cells) and (columns := _header_columns(cells, {"filename": others[0]})) and shape_of(columns):
            return f"If {quoted(cells[others[0]])} names the image, use {source_option('columns.filename', others[0])}"
    places = dict(zip(("filename", "class"), others, strict=False))
    examples = (
        columns_option(places | dict(zip(SHAPES[order], numbers[-4:], strict=True))) for order in ("xyxy", "xywh")
    )
    return f"Name them, by header or by position from 0, as in {' or '.join(examples)}"


def _by_header(rows: list[Row], separator: str, chosen: Mapping[str, int | str]) -> Layout | None:
    for index, (line, cells) in enumerate(rows):
        # Columns that were chosen by position fit a title or a broken row too.
        if is_data(cells) or not (columns := _header_columns(cells, chosen)):
            continue
        shape = shape_of(columns) if "filename" in columns else None
        if not shape or any(kind_of(cells[columns[role]]) != "t" for role in SHAPES[shape]):
            continue
        names = list(map(_plain, cells))
        for at in set(columns.values()) - set(chosen.values()):
            if names[at] and names.count(names[at]) > 1:
                raise UnreadableError(f"Two of its columns are called {quoted(cells[at])}.", "Rename one.", line)
        name = "VIA" if shape == "via" else "Open Images" if {"imageid", "labelname"} <= set(names) else ""
        # Sorting a sheet can move rows above its header. A title may have numbers too, but not in their columns.
        above = (at for at, row in rows[:index] if _is_row_of(row, columns, shape))
        first_line = next(above, line + 1 + sum(cell.count("\n") for cell in cells))
        return Layout(name, separator, first_line, cells, len(cells), columns, shape)
    return None


def _is_row_of(cells: list[str], columns: Mapping[str, int], shape: str) -> bool:
    kinds = {role: kind_of(cells[at]) if at < len(cells) else "-" for role, at in columns.items()}
    has_its_box = has_box(cells) and (shape == "cell" or all(kinds[role] == "n" for role in SHAPES[shape]))
    return has_its_box or (
        kinds["filename"] == "i" and len(cells) > max(columns.values()) and " " not in cells[columns["filename"]]
    )


def _header_columns(cells: list[str], chosen: Mapping[str, int | str]) -> dict[str, int] | None:
    """Returns the column of each role, or None if the row lacks a column that was chosen."""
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
    rivals |= {"xmin", "cx"} if "bbox" in chosen else {"xmin"} if "cx" in chosen else set()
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
    if len(columns) < len(chosen) or "filename" not in columns or not (shape := shape_of(columns)):
        return None
    data = [(line, cells) for line, cells in rows if is_data(cells)]
    widths = [len(cells) for _, cells in data if len(cells) > max(columns.values())]
    return Layout("", separator, data[0][0], (), mode(widths), columns, shape) if widths else None


def _by_kinds(rows: list[Row], separator: str, chosen: Mapping[str, int | str]) -> Layout | None:
    return None if separator == " " else guess_layout(rows, separator)


def _plain(name: str) -> str:
    return _DECORATION.sub("", unicodedata.normalize("NFKC", name[:200]).strip().lower())


def _listed(cells: Sequence[str]) -> str:
    return some([quoted(cell.strip(), 40) for cell in cells], 20)
