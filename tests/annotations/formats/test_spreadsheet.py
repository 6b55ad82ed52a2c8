"""Workbooks, as openpyxl and odfpy write them."""

import contextlib
import csv
import io
import itertools
import random
import re
import zipfile

import openpyxl
import pandas
import pytest

from boxwright.annotations.formats.spreadsheet import workbook
from boxwright.schemas.errors import DataError
from tests.annotations.reading import Reading

HEADER = ["Filename", "Class", "xmin", "ymin", "xmax", "ymax"]
CAT, DOG = ("cat", 20, 10, 120, 60), ("dog", 100.5, 40, 180, 90)
TABLE = [HEADER, ["a.jpg", *CAT], ["a.jpg", *DOG]]


def save(workspace, name="labels.xlsx", merged=(), **sheets):
    path = workspace.write(name, "")
    if name.endswith(".ods"):
        with pandas.ExcelWriter(path, engine="odf") as book:
            for title, rows in sheets.items():
                table = pandas.DataFrame(itertools.zip_longest(*rows)).T
                table.to_excel(book, sheet_name=title, header=False, index=False)
        return path
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    book.save(path)
    return path


def read(workspace, name="labels.xlsx", **options):
    return Reading(workspace, "spreadsheet", name, **options)


@pytest.mark.parametrize("name", ["labels.xlsx", "labels.ods"])
def test_a_table_below_a_title_and_beside_a_margin(workspace, name):
    rows = [HEADER, ["a.jpg", 7, 20, 10, 120, 60], [], ["a.jpg", 'big, "old"\ndog', "100,5", 1.234, 180, 90], ["b.jpg"]]
    save(workspace, name, boxes=[[], ["Labels, week 12"], *([None, *row] for row in rows)])
    reading = read(workspace, name)
    assert reading.boxes == {"a": [("7", 20, 10, 120, 60), ('big, "old" dog', 100.5, 1.234, 180, 90)], "b": []}
    assert [box.at for box in reading.objects["a"]] == [4, 6]


def test_a_merged_cell_counts_in_each_of_its_rows(workspace):
    save(workspace, merged=["A1:F1", "A3:A4"], boxes=[["Title"], *TABLE])
    assert read(workspace).boxes == {"a": [CAT, DOG]}


def test_a_row_of_errors_is_no_negative(workspace):
    save(workspace, boxes=[*TABLE, ["b.jpg", *["#REF!"] * 5]])
    assert read(workspace).boxes["b"] == ["box-unreadable"]


def test_lines_of_csv_in_one_column(workspace):
    text = io.StringIO()
    csv.writer(text).writerows(TABLE)
    save(workspace, boxes=[[line] for line in text.getvalue().splitlines()])
    assert read(workspace).boxes == {"a": [CAT, DOG]}


def test_sheets_that_are_splits_are_all_read(workspace):
    save(workspace, notes=[["Ask about the dogs"]], Train=TABLE, Validation=[HEADER, ["b.jpg", *CAT]])
    reading = read(workspace)
    assert (reading.boxes, reading.splits) == ({"a": [CAT, DOG], "b": [CAT]}, {"a": "train", "b": "val"})
    assert reading.objects["a"][1].at == "Train!3"
    assert "labels.xlsx: these sheets were not read: 'notes'." in reading.notes


def test_other_sheets_of_boxes_must_be_chosen(workspace):
    save(workspace, old=TABLE[:2], new=TABLE)
    with pytest.raises(DataError, match=r"'old', 'new' all hold boxes.*sheets=\[old\].*sheets=\[old,new\]"):
        read(workspace)
    assert read(workspace, sheets=["new"]).boxes == {"a": [CAT, DOG]}
    with pytest.raises(DataError, match=r"no sheet 'newer'.*Choose among 'old', 'new'"):
        read(workspace, sheets=["newer"])


def test_unknown_columns_are_asked_for(workspace):
    save(workspace, notes=[["Hello"]], boxes=[["foto", "tier", "a", "b", "c", "d"], *TABLE[1:]])
    columns = {"filename": "foto", "class": "tier", "xmin": "a", "ymin": "b", "xmax": "c", "ymax": "d"}
    assert read(workspace, columns=columns).boxes == {"a": [CAT, DOG]}
    with pytest.raises(DataError, match=r"sheet 'boxes'.*no column 'art'"):
        read(workspace, columns=columns | {"class": "art"})


@pytest.mark.parametrize(("cell", "words"), [("AZ1000000", "row 1,000,000 and column 52"), ("XFD1048576", "limit")])
def test_a_far_cell_is_refused(workspace, cell, words):
    book = openpyxl.Workbook()
    book.active[cell] = 1
    book.save(workspace.root / "labels.xlsx")
    with pytest.raises(DataError, match=words):
        read(workspace)


def test_a_workbook_that_unpacks_to_too_much_is_refused(workspace, monkeypatch):
    size = save(workspace, boxes=TABLE * 500).stat().st_size
    monkeypatch.setattr(workbook, "MAX_ANNOTATION_BYTES", size)
    with pytest.raises(DataError, match=r"unpacks to .* Save it as CSV"):
        read(workspace)


@pytest.mark.parametrize("name", ["labels.xlsx", "labels.ods"])
def test_a_damaged_workbook_is_refused_or_read_right(workspace, name):
    sound, chance = save(workspace, name, boxes=TABLE).read_bytes(), random.Random(0)
    for _ in range(150):
        damaged = bytearray(sound)
        damaged[chance.randrange(len(sound))] ^= 1 << chance.randrange(8)
        workspace.write(name, damaged)
        with contextlib.suppress(DataError):
            assert read(workspace, name).boxes == {"a": [CAT, DOG]}
    workspace.write(name, sound[:-40])
    with pytest.raises(DataError, match="damaged, has a password, or is no workbook"):
        read(workspace, name)


def test_a_folder_builds_from_its_one_workbook_of_boxes(workspace):
    workspace.image("set/a.jpg", (200, 100))
    save(workspace, "set/labels.xlsx", boxes=TABLE)
    save(workspace, "set/costs.xlsx", costs=[["week", "hours"], [1, 30]])
    workspace.command("build", "set", "-o", "out")
    assert workspace.boxes() == {"a.jpg": [CAT, DOG]}


def test_a_merged_cell_of_an_ods_counts_in_each_of_its_rows(workspace):
    with pandas.ExcelWriter(workspace.root / "labels.ods", engine="odf") as book:  # It merges an index's repeats.
        table = pandas.DataFrame([*TABLE[1:], ["b.jpg", *CAT]], columns=HEADER).set_index(HEADER[:2])
        table.to_excel(book, startrow=2, startcol=1)
    assert read(workspace, "labels.ods").boxes == {"a": [CAT, DOG], "b": [CAT]}


@pytest.mark.parametrize("placeholder", [b"", b"0"])  # As openpyxl and XlsxWriter leave them.
def test_a_formula_with_no_value_is_no_class_and_no_negative(workspace, placeholder):
    rows = [
        [*HEADER, "area"],
        ["a.jpg", *CAT, "=E2*F2"],
        ["b.jpg", "=B2", "=C2", "=D2", "=E2", "=F2"],
        ["c.jpg", "=B2", *CAT[1:]],
        ["d.jpg", "#N/A", *CAT[1:]],
        ["e.jpg", "cat", "=C2", *CAT[2:]],
    ]
    with zipfile.ZipFile(path := save(workspace, boxes=rows)) as book:
        parts = {
            name: re.sub(rb"<v ?/>|<v></v>", b"<v>%s</v>" % placeholder, book.read(name)) for name in book.namelist()
        }
    with zipfile.ZipFile(path, "w") as book:
        for name, content in parts.items():
            book.writestr(name, content)
    assert read(workspace).boxes == {"a": [CAT]} | {name: ["box-unreadable"] for name in "bcde"}


def test_a_duration_past_all_dates_is_refused(workspace):
    book = openpyxl.Workbook()
    book.active["A1"] = 99_999_999_999
    book.active["A1"].number_format = "[hh]:mm:ss"
    book.save(workspace.root / "labels.xlsx")
    with pytest.raises(DataError, match="days="):
        read(workspace)
