"""The names that `file_names: original` gives."""

import re
from itertools import permutations

import pytest

from boxwright.records.file_names import clash_group, settle_names
from boxwright.schemas.objects import CheckedImage, ImageFile, Rendition, Tile


def image(filename, *, source="farm", split="train", encoding="jpeg", tile=None):
    return CheckedImage(source, filename, ImageFile(""), "", Rendition(8, 8, encoding, tile=tile), (), split)


def names(*images):
    settled = {each: name for each, name, _ in settle_names(images)}
    return [settled[each] for each in images]


@pytest.mark.parametrize(
    ("filename", "name"),
    [
        ("day/IMG_2561.JPG", "IMG_2561.JPG"),
        ("a b [1].rf.2.jpeg", "a b [1].rf.2.jpeg"),
        ("cafe\u0301.jpg", "cafe\u0301.jpg"),
        ("console.jpg", "console.jpg"),
        ("scan.tiff", "scan.jpg"),
        ("really-a-jpeg.png", "really-a-jpeg.jpg"),
        ("web.jfif", "web.jpg"),
        ("frame.001", "frame.001.jpg"),
        ("../../up.jpg", "up.jpg"),
        (".hidden.jpg", "_.hidden.jpg"),
        (".jpg", "_.jpg"),
        ("..", "_...jpg"),
        (" a.jpg", "_ a.jpg"),
        ("~$a.jpg", "_~$a.jpg"),
        ("NUL.jpg", "_NUL.jpg"),
        ("com1.old.jpg", "_com1.old.jpg"),
        ('12:30 "a"?\n\\b.jpg', "12_30 _a____b.jpg"),
        ("caf\U0010fee9.jpg", "caf_.jpg"),
        ("三.jpg", "_三.jpg"),
        ("猫" * 90 + ".jpg", "猫" * 80 + ".jpg"),
    ],
)
def test_a_name_changes_only_where_it_must(filename, name):
    assert names(image(filename)) == [name]


def test_a_tile_has_its_origin_even_if_its_name_is_cut():
    tile = Tile(819, 0, 8, 8)
    assert names(image("a.JPG", tile=tile), image("x" * 300, tile=tile)) == ["a_819_0.JPG", "x" * 234 + "_819_0.jpg"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (image("day/a.jpg"), image("night/a.jpg")),
        (image("a.jpg"), image("a.jpg", source="zoo")),
        (image("a.jpg"), image("a.png", encoding="png")),
        (image("a.jpg"), image("a.webp")),
        (image("a.jpg"), image("A.jpg")),
        (image("caf\xe9.jpg"), image("cafe\u0301.jpg")),
        (image("i.jpg"), image("ı.jpg")),
        (image("a?.jpg"), image("a_.jpg")),
        (image("x" * 250 + "1.jpg"), image("x" * 250 + "2.jpg")),
        (image("day/a.jpg", tile=Tile(0, 0, 8, 8)), image("night/a.jpg", tile=Tile(0, 0, 8, 8))),
    ],
)
def test_both_of_a_clash_get_a_suffix_that_no_third_image_changes(one, other):
    both = names(one, other)
    assert len({re.fullmatch(r".+-([0-9a-f]{8})\.(jpg|png)", name)[1] for name in both}) == 2
    assert clash_group(one) == clash_group(other)
    assert names(image("0/a.jpg"), other, one)[:0:-1] == both
    assert max(len(name.encode()) for name in both) <= 255


def test_names_in_different_splits_do_not_clash():
    assert names(image("train/a.jpg"), image("val/a.jpg", split="val")) == ["a.jpg", "a.jpg"]


def test_a_suffix_never_takes_another_images_own_name():
    """As when an export is merged with the images that it was made from."""
    day, night = image("day/a.jpg"), image("night/a.jpg")
    exported = image(names(day, night)[0].upper())
    assert clash_group(exported) == clash_group(day)
    (settled,) = {frozenset(zip(order, names(*order), strict=True)) for order in permutations((day, night, exported))}
    assert dict(settled)[exported] == exported.filename
    assert len({name.lower() for _, name in settled}) == 3
