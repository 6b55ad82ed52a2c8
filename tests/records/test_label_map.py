import pytest
from hypothesis import given, strategies as st

from boxwright.records.label_map import class_indices, encode_label_map, parse_label_map


def test_it_is_written_in_the_order_of_the_ids_with_raw_utf8():
    written = encode_label_map({'a "b"\\\n\t': 7, "猫": 2}).decode()
    assert written == 'item {\n  id: 2\n  name: "猫"\n}\nitem {\n  id: 7\n  name: "a \\"b\\"\\\\\\n\\011"\n}\n'


def test_class_indices_close_the_gaps():
    assert class_indices({"a": 90, "b": 4}) == {"b": 0, "a": 1}


def test_other_tools_maps_are_read():
    text = r"""
        # item { id: 9 name: "commented out" }
        item { id: 0 name: 'background' }
        item {
          name: 'it\'s #1'  # A remark.
          display_name: "shown"
          keypoints { id: 5 label: "nose" }
          ancestor_ids: [3, 4]
          frequency: RARE
          id: 3
        }
        item: { id: 1, name: "\347\214\253" }
        item < id: 2; display_name: "only " "this" >
    """
    assert parse_label_map("\ufeff" + text.replace("\n", "\r\n")) == {"it's #1": 3, "猫": 1, "only this": 2}


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "names no class"),
        ("cat\ndog\n", "not a label map"),
        ("item { id: 1 name: 'cat'", "not a label map"),
        ("item { id: one name: 'cat' }", "not a label map"),
        (r"item { id: 1 name: '\377' }", "not a label map"),
        ("item { " + "a { " * 5000, "not a label map"),
        ("item { name: 'cat' }", "Item 1 has no id"),
        ("item { id: 1 name: 'cat' } item { id: 2 }", "Item 2 has no name"),
        ("item { id: 0 name: 'cat' }", "'cat' has id 0"),
        ("item { id: 1 name: 'cat' } item { id: 2 name: 'cat' }", "both id 1 and id 2"),
        ("item { id: 1 name: 'cat' } item { id: 1 name: 'dog' }", "share id 1"),
    ],
    ids=lambda value: value[:30],
)
def test_a_wrong_map_is_explained(text, complaint):
    with pytest.raises(ValueError, match=complaint):
        parse_label_map(text)


@given(st.lists(st.text(min_size=1).map(str.strip).filter(bool), min_size=1, unique=True))
def test_any_name_survives(names):
    labels = {name: 3 * number for number, name in enumerate(names, 1)}
    assert parse_label_map(encode_label_map(labels).decode()) == labels
