import pytest

from boxwright.annotations.places import entry_name


@pytest.mark.parametrize(
    ("format", "at", "expected"),
    [
        ("voc", 35, "line 35"),
        ("voc", None, None),
        ("coco", 0, "annotation id 0"),
        ("coco", "a9", "annotation id a9"),
        ("spreadsheet", 4, "row 4"),
        ("spreadsheet", "Go!!4", "sheet Go!, row 4"),
        ("records", 1024, "byte offset 1024"),
        ("boxwright", "record 3", "record 3"),
        ("labelme", "shape 2", "shape 2"),
    ],
)
def test_a_place_names_its_kind(format, at, expected):
    assert entry_name(format, at) == expected
