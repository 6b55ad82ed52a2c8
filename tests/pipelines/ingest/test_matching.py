import unicodedata

import pytest

from boxwright.annotations.naming import stem_key
from boxwright.pipelines.ingest.inputs import Inputs
from boxwright.pipelines.ingest.matching import Bucket
from boxwright.pipelines.ingest.names import FilesByStem, ListedFile
from boxwright.pipelines.ingest.parsing import PendingAnnotation
from boxwright.schemas.config import Source
from boxwright.schemas.objects import Annotation
from tests.workspace import CAT, DOG, VOC, voc_xml


def listed(*paths):
    return [ListedFile(0, path, 1, "") for path in paths]


@pytest.mark.parametrize(
    ("name", "files", "expected"),
    [
        ("a.jpg", ["A.jpg", "a.jpg", "x/a.jpg"], ["a.jpg"]),
        ("x\\A.jpg", ["x/A.jpg", "x/a.jpg"], ["x/A.jpg"]),
        ("./a.JPG", ["a.jpg"], ["a.jpg"]),
        ("v1.2", ["v1.2.png"], ["v1.2.png"]),
        ("a", ["a.jpg", "a.png"], ["a.jpg", "a.png"]),
        ("a.jpg", ["a.png"], []),
        ("a.dat", ["a.dat"], ["a.dat"]),
        ("a%20b.jpg", ["a b.jpg"], ["a b.jpg"]),
        ("a%20b.jpg", ["a b.jpg", "a%20b.jpg"], ["a%20b.jpg"]),
        ("é.jpg", [unicodedata.normalize("NFD", "é.jpg")], [unicodedata.normalize("NFD", "é.jpg")]),
        ("a.jpg", ["deep/er/a.jpg"], ["deep/er/a.jpg"]),
        ("C:\\set\\val\\a.jpg", ["a.jpg", "val/a.jpg", "train/a.jpg"], ["val/a.jpg"]),
        ("train/1.jpg", ["val/1.jpg"], []),
        ("1.jpg", ["train/1.jpg", "val/1.jpg"], ["train/1.jpg", "val/1.jpg"]),
        ("a.jpg", ["ba.jpg"], []),
        ("100%FACE.jpg", ["100%face.jpg"], ["100%face.jpg"]),
        ("https://example.org/x/a.jpg?sig=1", ["a.jpg"], ["a.jpg"]),
        ("/data/local-files/?d=x%2Fa.jpg", ["x/a.jpg", "y/a.jpg"], ["x/a.jpg"]),
    ],
)
def test_which_files_a_name_fits(name, files, expected):
    same_stem = FilesByStem(file for file in listed(*files) if stem_key(file.relative) == stem_key(name))
    assert [file.relative for file in same_stem.find(name)] == expected


def match(annotations, files):
    """Each image's file name, its number of annotations, and its fault's code."""
    entries = [
        PendingAnnotation(0, f"/annotations/{each.stem}.xml", index, each) for index, each in enumerate(annotations)
    ]
    bucket = Bucket([*entries, *listed(*files)], Inputs([Source("voc", "/annotations", "/images", "train")], "/out"))
    return sorted(
        (image.filename, len(image.annotations), fault.code if (fault := image.annotations[0].fault) else None)
        for image in bucket.images()
    )


def test_an_annotation_takes_the_namesake_in_its_own_folder():
    folders = [f"clip{number}" for number in range(300)]
    found = match(
        [Annotation("1.jpg", stem=f"{name}/1") for name in folders], ["1.jpg", *(f"{n}/1.jpg" for n in folders)]
    )
    assert found == sorted((f"{name}/1.jpg", 1, None) for name in folders)


def test_boxes_of_a_lost_image_do_not_land_on_its_namesake():
    per_image = [Annotation("1.jpg", stem="train/1"), Annotation("1.jpg", stem="val/1")]
    assert match(per_image, ["val/1.jpg"]) == [("1.jpg", 1, "image-missing"), ("val/1.jpg", 1, None)]
    rows = [Annotation("train/1.jpg"), Annotation("val/1.jpg")]
    assert match(rows, ["1.jpg"]) == [("train/1.jpg", 1, "image-ambiguous"), ("val/1.jpg", 1, "image-ambiguous")]


@pytest.mark.parametrize(
    ("path", "name", "file", "found"),
    [
        ("train/1", "1.jpg", "val/1.jpg", False),
        ("1", "train/1.jpg", "val/1.jpg", False),
        ("day/1", "day/1.jpg", "night/1.jpg", False),
        ("val/1", "train/1.jpg", "val/1.jpg", True),
        ("1", "old/1.jpg", "new/1.jpg", True),
        ("xml/1", "1.jpg", "val/1.jpg", True),
        ("train/1", "val/1.jpg", "val/1.jpg", True),
    ],
)
def test_a_bare_stem_does_not_override_the_folders(path, name, file, found):
    expected = (file, 1, None) if found else (name, 1, "image-missing")
    assert match([Annotation(name, stem=path)], [file]) == [expected]


def test_an_image_under_a_wrong_extension_is_no_background(workspace):
    workspace.labelled("100%face")
    workspace.image("images/b.jpg")
    workspace.write("b.csv", "filename,class,xmin,ymin,xmax,ymax\nb.png,cat,8,4,40,24\n")
    table = {"annotations": "b.csv", "images": "images"}
    workspace.build(VOC, table, validation={"policy": {"image-unannotated": "negative"}})
    assert workspace.boxes() == {"100%face.jpg": [CAT]}


def test_spellings_of_one_image_merge_and_a_missing_one_counts_once():
    rows = [Annotation(name) for name in ("a.jpg", "gone.jpg", "images/a.jpg", "gone.jpg")]
    assert match(rows, ["a.jpg"]) == [("a.jpg", 2, None), ("gone.jpg", 2, "image-missing")]


def test_own_stem_against_the_name_inside(workspace):
    for stem, inside in {"renamed": "IMG_7.jpg", "0007": "named.jpg", "left": "right.jpg"}.items():
        workspace.write(f"annotations/{stem}.xml", voc_xml(inside, [DOG if stem == "left" else CAT]))
    for name in ("renamed", "named", "left", "right"):
        workspace.image(f"images/{name}.jpg")
    # Neither of the two images that left.xml could mean may pass for a background.
    workspace.build(validation={"policy": {"image-unannotated": "negative"}})
    assert workspace.boxes() == {"renamed.jpg": [CAT], "named.jpg": [CAT]}
    assert workspace.codes() == [("image-ambiguous", "reject", "right.jpg")]
    workspace.build(VOC | {"options": {"match": "stem"}})
    assert workspace.boxes() == {"renamed.jpg": [CAT], "left.jpg": [DOG]}
    workspace.build(VOC | {"options": {"match": "filename"}})
    assert workspace.boxes() == {"named.jpg": [CAT], "right.jpg": [DOG]}


@pytest.mark.linux
def test_a_name_that_is_not_utf8_is_still_read(workspace):
    stem = b"caf\xe9".decode(errors="surrogateescape")
    workspace.write(f"annotations/{stem}.xml", voc_xml("x.jpg", [CAT]))
    workspace.image("images/x.jpg").rename(workspace.root / f"images/{stem}.jpg")
    workspace.build()
    assert list(workspace.boxes().values()) == [[CAT]]
