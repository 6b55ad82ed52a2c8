import os

import pytest

from boxwright.annotations import text
from boxwright.annotations.listing import annotation_files, listing_once, names_in
from boxwright.annotations.naming import split_in
from boxwright.annotations.text import UnreadableError
from boxwright.annotations.values import integer_of, is_set, label_of, number_of
from boxwright.schemas.errors import ConfigError
from boxwright.schemas.limits import MAX_ANNOTATION_BYTES
from boxwright.schemas.splits import split_name


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_unicode_encodings_need_no_option_and_win_over_one(workspace, encoding):
    path = str(workspace.write("a.txt", "name,café,猫".encode(encoding)))
    assert text.read_whole(path, None) == "".join(text.read_blocks(path, None)) == "name,café,猫"
    if encoding != "utf-8":
        assert text.read_whole(path, "cp1252") == "name,café,猫"


@pytest.mark.parametrize(
    ("declared", "saved", "named"),
    [("gb2312", "gbk", None), ("utf-16", "utf-8", None), ("ANSI", "gbk", "gbk"), ("utf-8", "utf-8", "gbk")],
)
def test_a_declaration_wins_over_the_option_if_it_can_be_true(workspace, declared, saved, named):
    content = f'<?xml version="1.0" encoding="{declared}"?><a>镕炉</a>'  # GB2312 itself lacks the first character.
    assert text.read_whole(str(workspace.write("a.xml", content.encode(saved))), named) == content


def test_a_stale_declaration_gives_way_to_the_option(workspace):
    content = '<?xml version="1.0" encoding="utf-8"?>\n<a>镕炉</a>'
    path = str(workspace.write("a.xml", content.encode("gbk")))
    assert text.read_whole(path, "gbk") == content
    with pytest.raises(UnreadableError, match="not UTF-8") as raised:
        text.read_whole(path, None)
    assert raised.value.line == 2


@pytest.mark.parametrize("content", ["猫\n狗\n", "猫\n", "猫\r\n", "刀\n叉\n"])  # The last starts with a zero byte.
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_with_no_mark_and_no_ascii_at_its_start_is_not_misread(workspace, content, encoding):
    with pytest.raises(UnreadableError) as raised:
        text.read_whole(str(workspace.write("classes.txt", content.encode(encoding))), None)
    assert "Save it as UTF-8" in raised.value.remedy


def test_a_legacy_encoding_is_never_guessed(workspace):
    path = str(workspace.write("a.csv", "one\ntwo\ncafé".encode("cp1252") + b"\n"))
    with pytest.raises(UnreadableError, match="0xe9") as raised:
        list(text.read_blocks(path, None))
    assert raised.value.line == 3
    assert "encoding" in raised.value.remedy
    assert list(text.read_list(path, "cp1252")) == ["one", "two", "café"]


@pytest.mark.parametrize("name", ["klingon", "zlib", "rot13", "unicode_escape"])
def test_the_named_encoding_must_be_one_for_text(name):
    with pytest.raises(ConfigError, match=name):
        text.check_encoding(name)


def test_blocks_may_end_inside_a_character_or_a_line_end(workspace, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_BYTES", 4)
    path = str(workspace.write("a.txt", "abc\r\nd猫\re\n\r\nlast"))
    assert "".join(text.read_line_blocks(path, None)) == "abc\nd猫\ne\n\nlast"


def test_an_endless_line_is_refused(workspace, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_BYTES", 4)
    with pytest.raises(UnreadableError, match="line is longer"):
        list(text.read_line_blocks(str(workspace.write("a.txt", "x" * 100)), None))


def test_a_file_past_the_limit_is_refused_by_its_size(workspace):
    path = workspace.write("a.xml", "<annotation>")
    os.truncate(path, MAX_ANNOTATION_BYTES + 1)
    with pytest.raises(UnreadableError, match="268,435,457 bytes"):
        text.read_whole(str(path), None)


@pytest.mark.parametrize(
    ("written", "decimal", "value"),
    [
        (" 20.5 ", None, 20.5),
        ("20,5", None, 20.5),
        ("120,125", None, 120.125),
        ("0,125", None, 0.125),
        ("2.05E+01", None, 20.5),
        ("\u22124", None, -4),
        ("２０", None, 20),
        ("20 px", None, 20),
        ("1\u00a0234,5", None, 1234.5),
        ("1'234.5", None, 1234.5),
        ("1,234.5", None, 1234.5),
        ("1.234,5", None, 1234.5),
        ("1.234", None, 1.234),
        ("1.234", ",", 1234),
        ("1,234", ",", 1.234),
        ("1,234", ".", 1234),
    ],
)
def test_number_spellings(written, decimal, value):
    assert number_of(written, decimal) == value


@pytest.mark.parametrize("written", ["1,234", "ten", "", None, "1,2,3", "35%", True, [1], 10**400])
def test_what_is_not_one_number(written):
    with pytest.raises(UnreadableError):
        number_of(written)


def test_labels_ids_and_flags():
    assert label_of(" cafe\u0301\u00a0noir\n") == "café noir"
    assert label_of("a\ud800") == "a\ufffd"
    assert [integer_of(value) for value in (7, 7.0, " 007", "7.5", True, 2**64)] == [7, 7, 7, None, None, None]
    assert [is_set(value) for value in (1, "True", " 1\n", "Unspecified", -1, None)] == [True] * 3 + [False] * 3


def test_a_folder_is_listed_again_only_outside_listing_once(workspace):
    folder = str(workspace.write("set/a.txt", "").parent)
    with listing_once():
        names_in(folder)
        workspace.write("set/b.txt", "")
        with listing_once():
            assert names_in(folder).files == ["a.txt"]
    assert names_in(folder).files == ["a.txt", "b.txt"]


@pytest.mark.parametrize(
    ("word", "declared", "in_a_path"),
    [
        ("Training", "train", "train"),
        ("trainval", "trainval", "train"),
        ("validate", "val", "val"),
        ("testing", "testing", "test"),
        ("eval", "eval", "val"),
        ("minival", "minival", "val"),
        ("dev", "dev", None),
    ],
)
def test_what_a_word_means_as_a_split(word, declared, in_a_path):
    assert split_name(word) == declared
    assert split_in(f"labels/{word}") == in_a_path


def test_clutter_and_older_outputs_are_passed_over(workspace):
    clutter = ["._a.txt", ".git/a.txt", "__MACOSX/a.txt", "~$a.txt", "a.txt~", "my/coco/old/yolo/labels/1.txt"]
    for name in [*clutter, "my/coco/old/manifest.json", "my/coco/old/label_map.pbtxt", "a.txt", "mine/yolo/b.TXT"]:
        workspace.write(name, "")
    found = annotation_files(str(workspace.root), (".txt",))
    assert sorted(found) == [str(workspace.root / name) for name in ("a.txt", "mine/yolo/b.TXT")]
