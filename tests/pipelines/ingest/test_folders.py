"""Folders as people have them, built with no config."""

import json
import os

import pytest

from boxwright.schemas.errors import ConfigError
from tests.folders import CAT_LINE, DOG_LINE, NAMES, build, file_of, lay_out, records
from tests.workspace import CAT, DOG, voc_xml

A, B = voc_xml("a.jpg", [CAT]), voc_xml("b.jpg", [DOG])
PHOTOS = {"images/a.jpg": None, "images/b.jpg": None}
VOC = {**PHOTOS, "annotations/a.xml": A, "annotations/b.xml": B}
YOLO = {**PHOTOS, "labels/a.txt": CAT_LINE, "labels/b.txt": DOG_LINE, "classes.txt": NAMES}
BOTH = {"a.jpg": [CAT], "b.jpg": [DOG]}
TRAIN = {"images/a.jpg": ("train", CAT), "images/b.jpg": ("train", DOG)}
SPLIT = {"images/a.jpg": ("train", CAT), "images/b.jpg": ("val", DOG)}
TWO_FOLDERS = {"images/train/a.jpg": None, "labels/train/a.txt": CAT_LINE, "images/val/b.jpg": None}
DATA = "train: images/train\nval: images/val\nnames: [cat, dog]"


def kitti(box):
    return file_of("kitti", {"a.png": [box]})


def with_paths(paths):
    data = json.loads(file_of("coco", dict(zip(paths, ([CAT], [DOG]), strict=True))))
    data["images"] = [image | {"file_name": "1.jpg", "path": f"/pets/{image['file_name']}"} for image in data["images"]]
    return data


CLEAN = {
    "masks nearer than the photos": (
        {**PHOTOS, "ann/xmls/a.xml": A, "ann/xmls/b.xml": B, "ann/maps/a.png": None, "ann/maps/b.png": None},
        TRAIN,
    ),
    "a label file that names itself": (
        {"a.jpg": None, "a.xml": voc_xml("a.xml", [CAT])},
        {"a.jpg": ("train", CAT)},
    ),
    "the folder only in path": (
        {"north/1.jpg": None, "south/1.jpg": None, "pets.json": with_paths(["north/1.jpg", "south/1.jpg"])},
        {"north/1.jpg": ("train", CAT), "south/1.jpg": ("train", DOG)},
    ),
    "an upload's prefix": (
        {**PHOTOS, "labels/3fa81c07-a.txt": CAT_LINE, "labels/55102294-b.txt": DOG_LINE, "classes.txt": NAMES},
        TRAIN,
    ),
    "lists of image and file": (
        {**VOC, "train.txt": "./images/a.jpg ./annotations/a.xml", "valid.txt": "images\\b.jpg annotations\\b.xml"},
        SPLIT,
    ),
    "lists in any letter case, beside selections": (
        {
            **VOC,
            "ImageSets/main/Train.txt": "A\r\n\r\n",
            "ImageSets/main/val.txt": "b",
            "ImageSets/main/minival.txt": "a",
        },
        SPLIT,
    ),
    "trainval without val's images": ({**VOC, "splits/trainval.txt": "a\nb", "splits/val.txt": "b"}, SPLIT),
    "lists with a class's number": ({**VOC, "annotations/train.txt": "a 1 1", "annotations/val.txt": "b 2 1"}, SPLIT),
    "lists for each class that agree": (
        {**VOC, "ImageSets/Main/cat_train.txt": "a.jpg 1", "ImageSets/Main/cat_val.txt": "b.jpg -1"},
        SPLIT,
    ),
    "lists for each class that disagree": (
        {**VOC, "ImageSets/Main/cat_train.txt": "a 1\nb -1", "ImageSets/Main/dog_val.txt": "b 1"},
        TRAIN,
    ),
    "CVAT's subsets": (
        {**VOC, "ImageSets/Main/night.txt": "b", "ImageSets/Main/default.txt": "a"},
        {"images/a.jpg": ("train", CAT), "images/b.jpg": ("night", DOG)},
    ),
    "a list of stems that are not the images'": (
        {**PHOTOS, "ann/1.xml": A, "ann/2.xml": B, "ImageSets/Main/train.txt": "1", "ImageSets/Main/val.txt": "2"},
        SPLIT,
    ),
    "a list of other things": ({**VOC, "train.txt": "epochs\nrate"}, TRAIN),
    "a log that names an image": ({**VOC, "train_log.txt": "epoch 1\nb.jpg loss 0.3"}, TRAIN),
    "a neighbour's list": ({"a.jpg": None, "a.xml": A, "../val.txt": "a\nz"}, {"a.jpg": ("train", CAT)}),
    "tables as lists": ({**VOC, "train.csv": ",image\n0,a.jpg", "val.csv": "image_id,label\nb,dog"}, SPLIT),
    "lists that divide a train.json": (
        {**PHOTOS, "train.json": file_of("coco", BOTH), "train_list.txt": "a", "val_list.txt": "b"},
        SPLIT,
    ),
    "lists and classes above two folders": (
        {"x/images/a.jpg": None, "x/labels/a.txt": CAT_LINE, "y/images/b.jpg": None, "y/labels/b.txt": DOG_LINE}
        | {"classes.txt": NAMES, "train.txt": "x/images/a.jpg", "val.txt": "y/images/b.jpg"},
        {"x/images/a.jpg": ("train", CAT), "y/images/b.jpg": ("val", DOG)},
    ),
    "previews among the annotations": ({**VOC, "annotations/vis/a.jpg": None}, TRAIN),
    "face masks": (
        {"images/with_mask/a.png": None, "labels/a.txt": kitti(CAT)},
        {"images/with_mask/a.png": ("train", CAT)},
    ),
    "a folder of backgrounds": (
        {**YOLO, "images/backgrounds/c.jpg": None, "meta/c.json": {"exposure": 3}},
        TRAIN | {"images/backgrounds/c.jpg": ("train",)},
    ),
    "only a list for val": ({**VOC, "val.txt": "images/b.jpg"}, SPLIT),
    "lists beside one COCO file": (
        {**PHOTOS, "a.json": file_of("coco", BOTH), "train.txt": "a", "val.txt": "b"},
        SPLIT,
    ),
    "autosplit's lists": (
        {**YOLO, "autosplit_train.txt": "./images/a.jpg", "autosplit_val.txt": "./images/b.jpg"},
        SPLIT,
    ),
    "same_stem in two lists": (
        {"x/1.jpg": None, "x/1.txt": CAT_LINE, "y/1.jpg": None, "y/1.txt": DOG_LINE, "obj.names": NAMES}
        | {"train.txt": "/content/x/1.jpg", "val.txt": "/content/y/1.jpg"},
        {"x/1.jpg": ("train", CAT), "y/1.jpg": ("val", DOG)},
    ),
    "KITTI's lists, of which test is another folder's": (
        {f"training/image_2/{n}.png": None for n in "01"}
        | {"training/label_2/0.txt": kitti(CAT), "training/label_2/1.txt": kitti(DOG)}
        | {"ImageSets/train.txt": "0", "ImageSets/val.txt": "1", "ImageSets/test.txt": "0\n1"},
        {"training/image_2/0.png": ("train", CAT), "training/image_2/1.png": ("val", DOG)},
    ),
    "a split's folders under three names": (
        {**TWO_FOLDERS, "labels/valid/b.txt": DOG_LINE, "data.yaml": DATA.replace("images/val", "images/validation")},
        {"images/train/a.jpg": ("train", CAT), "images/val/b.jpg": ("val", DOG)},
    ),
    "a list of classes in each folder": (
        {"x/a.jpg": None, "x/a.txt": CAT_LINE, "x/classes.txt": NAMES}
        | {"y/b.jpg": None, "y/b.txt": f"0{DOG_LINE[1:]}", "y/classes.txt": "dog\ncat"},
        {"x/a.jpg": ("train", CAT), "y/b.jpg": ("train", DOG)},
    ),
    "outlines beside boxes and backgrounds": (
        {**YOLO, "labels/a.txt": "0 0.1 0.1 0.5 0.2 0.3 0.6", "images/sky.jpg": None, "all.txt": "images/a.jpg"},
        TRAIN | {"images/sky.jpg": ("train",)},
    ),
    "CVAT's YOLO without its pictures": (
        {**PHOTOS, "obj/a.txt": CAT_LINE, "obj/b.txt": DOG_LINE, "obj.names": NAMES}
        | {"train.txt": "data/obj/a.jpg", "b.txt": "data/obj/b.jpg"}
        | {"obj.data": "train = data/train.txt\nvalid = data/b.txt\nnames = data/obj.names"},
        SPLIT,
    ),
    "a table in a .txt": (
        {**PHOTOS, "boxes.txt": "a.jpg,8,4,40,24,cat\nb.jpg,32,16,72,36,dog", "README.txt": "Hi"},
        TRAIN,
    ),
    "a sample submission": (
        {**PHOTOS, "boxes.csv": file_of("csv", BOTH), "sample_submission.csv": file_of("csv", {"a.jpg": [DOG]})},
        TRAIN,
    ),
    "AutoML's VALIDATE": (
        {
            **PHOTOS,
            "a.csv": "TRAIN,gs://x/a.jpg,cat,0.1,0.1,,,0.5,0.6,,\nVALIDATE,gs://x/b.jpg,dog,0.4,0.4,,,0.9,0.9,,",
        },
        SPLIT,
    ),
    "a file for each class": (
        {"a.jpg": None, "cats.json": file_of("coco", {"a.jpg": [CAT]}), "dogs.json": file_of("coco", {"a.jpg": [DOG]})},
        {"a.jpg": ("train", CAT, DOG)},
    ),
    "LabelMe's regions to ignore": (
        {"a.jpg": None, "a.json": file_of("labelme", {"a.jpg": [CAT, ("__ignore__", *DOG[1:])]})},
        {"a.jpg": ("train", CAT)},
    ),
}


@pytest.mark.parametrize("name", CLEAN)
def test_a_folder_gives_its_records_and_no_finding(workspace, name):
    files, expected = CLEAN[name]
    lay_out(workspace, files)
    build(workspace)
    assert records(workspace) == expected
    assert workspace.findings() == []


ONLY_A = {"images/a.jpg": ("train", CAT)}
FAULTY = {
    "a mask beside its file": (
        {"a.xml": A, "a.png": None, "pics/a.jpg": None},
        {"pics/a.jpg": ("train", CAT)},
        {"image-unannotated": "a.png"},
    ),
    "masks nearer, and only stems to go by": (
        {"pics/a.jpg": None, "gt/labels/a.txt": kitti(CAT), "gt/masks/a.png": None},
        {"pics/a.jpg": ("train", CAT)},
        {"image-unannotated": "a.png"},
    ),
    "a mask whose photo is gone": (
        {"ann/a.xml": A, "ann/b.xml": B, "pics/a.jpg": None, "masks/b.png": None},
        {"pics/a.jpg": ("train", CAT)},
        {"image-missing": "b.jpg"},
    ),
    "in no list": ({**VOC, "train.txt": "a"}, ONLY_A, {"image-unlisted": "b.jpg"}),
    "in two lists": ({**VOC, "train.txt": "a\nb", "val.txt": "b"}, SPLIT, {"split-leak": "b.jpg"}),
    "a split with no labels": (
        {**TWO_FOLDERS, "data.yaml": DATA},
        {"images/train/a.jpg": ("train", CAT)},
        {"split-unlabelled": "val/b.jpg"},
    ),
    "a folder with no labels": ({**YOLO, "images/day2/c.jpg": None}, TRAIN, {"split-unlabelled": "day2"}),
    "a test set whose labels are kept back": (
        {**PHOTOS, "train.json": file_of("coco", {"a.jpg": [CAT]}), "test.json": file_of("coco", {"b.jpg": []})},
        ONLY_A,
        {"split-unlabelled": "b.jpg"},
    ),
    "a prefix that is part of another image's name": (
        {**YOLO, "labels/00000012-a.txt": DOG_LINE},
        TRAIN,
        {"image-ambiguous": "00000012-a"},
    ),
    "a later version that deleted a box": (
        {**PHOTOS, "1.json": file_of("coco", {"b.jpg": [CAT, DOG]}), "2.json": file_of("coco", BOTH)},
        ONLY_A,
        {"annotation-conflict": "'cat'", "box-duplicate": "b.jpg"},
    ),
    "two data files with other names for the classes": (
        {**PHOTOS, "labels/b.txt": DOG_LINE, "x.yaml": "train: images\nnames: [cat, dog]"}
        | {"y.yaml": "train: images\nnames: [dog, cat]"},
        {"images/a.jpg": ("train",)},
        {"annotation-conflict": "b.jpg"},
    ),
    "labels that stayed behind in another split": (
        {**TWO_FOLDERS, "labels/train/b.txt": DOG_LINE, "data.yaml": DATA},
        {"images/train/a.jpg": ("train", CAT)},
        {"image-missing": "train/b", "image-ambiguous": "val/b.jpg"},
    ),
    "labels in a folder that nothing names": (
        {**PHOTOS, "labels/a.txt": CAT_LINE, "new/b.txt": DOG_LINE, "data.yaml": "train: images\nnames: [cat, dog]"},
        ONLY_A,
        {"annotation-unused": "new/b.txt", "image-ambiguous": "b.jpg"},
    ),
    "a second table with headers of its own": (
        {
            "images/a.jpg": None,
            "a.csv": file_of("csv", {"a.jpg": [CAT]}),
            "b.csv": "foto,p,q,r,s,t,u\nb.jpg,1,2,3,4,5,6",
        },
        ONLY_A,
        {"annotation-unused": "b.csv"},
    ),
    "another tool's export beside ours": (
        {**VOC, "more.json": [{"image": "c.jpg", "annotations": [{"label": "cat", "coordinates": {"x": 1}}]}]},
        TRAIN,
        {"annotation-unused": "createml"},
    ),
    "two versions of one export": (
        {**PHOTOS, "may.json": file_of("coco", {"b.jpg": [("dog", 1, 1, 9, 9)]}), "june.json": file_of("coco", BOTH)},
        ONLY_A,
        {"annotation-conflict": "may.json"},
    ),
    "two labellers in one table": (
        {**PHOTOS, "a.csv": "image,class,x1,y1,x2,y2,rad_id\na,cat,8,4,40,24,1\nb,dog,8,4,40,24,1\nb,dog,9,4,41,24,2"},
        ONLY_A,
        {"annotation-conflict": "b.jpg"},
    ),
    "fractions among pixels": (
        {**VOC, "annotations/b.xml": voc_xml("b.jpg", [("dog", 0.4, 0.4, 0.9, 0.9)])},
        ONLY_A,
        {"box-unreadable": "counts in pixels"},
    ),
    "only regions to ignore": (
        {"images/a.json": file_of("labelme", {"a.jpg": [CAT]}), **PHOTOS}
        | {"images/b.json": file_of("labelme", {"b.jpg": [("__ignore__", *DOG[1:])]})},
        ONLY_A,
        {"image-emptied": "b.jpg"},
    ),
}


@pytest.mark.parametrize("name", FAULTY)
def test_what_is_left_out_of_a_folder_is_a_finding(workspace, name):
    files, expected, findings = FAULTY[name]
    lay_out(workspace, files)
    build(workspace, "--set", "validation.max_rejected=1")
    assert records(workspace) == expected
    found = {finding["code"]: json.dumps(finding) for finding in workspace.findings()}
    assert found.keys() >= findings.keys()
    assert found.keys() - findings.keys() <= {"image-unannotated"}
    assert [word for code, word in findings.items() if word not in found[code]] == []


def test_every_other_file_is_named_in_the_summary(workspace):
    coco = file_of("coco", BOTH)
    others = {
        "docs/logo.png": None,
        "captions_val.json": coco,
        "meta.json": "{}",
        "val.txt": "zebra",
        "README.txt": "Hi",
    }
    lay_out(workspace, {**PHOTOS, "instances.json": coco, **others})
    notes = [line for line in build(workspace).splitlines() if "Note:" in line]
    assert [note.rpartition(": ")[2] for note in notes] == [
        "'meta.json'.",
        "'val.txt'.",
        "'captions_val.json'.",
        "'docs' (1).",
    ]
    assert workspace.findings() == []


def test_no_note_is_lost_among_many(workspace):
    lay_out(workspace, {f"{n}.csv": file_of("csv", {"a.jpg": []}) for n in range(25)} | {"a.jpg": None})
    assert build(workspace).count(".csv: image from") == 25


@pytest.mark.posix
def test_a_dead_link_is_no_background(workspace):
    lay_out(workspace, {**PHOTOS, "labels/a.txt": CAT_LINE, "classes.txt": NAMES})
    (workspace.root / "set/labels/b.txt").symlink_to("gone.txt")
    build(workspace, "--set", "validation.max_rejected=1")
    assert records(workspace) == ONLY_A
    assert workspace.codes() == [("annotation-unreadable", "reject", "b.jpg")]


def test_a_hidden_folder_is_not_even_opened(workspace, monkeypatch):
    def scandir(path, real=os.scandir):
        if str(path).endswith(".Trashes"):
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    lay_out(workspace, {**VOC, "images/.Trashes/x.jpg": None})
    monkeypatch.setattr(os, "scandir", scandir)
    build(workspace)
    assert records(workspace) == TRAIN


@pytest.mark.parametrize("output", ["set", "set/val", "set/out"])
def test_an_output_among_the_inputs_hides_none_and_is_never_read(workspace, output):
    folders = ("val", "builds", "_work", "errors")
    lay_out(workspace, {f"{name}/{name}.jpg": None for name in folders})
    lay_out(workspace, {f"{name}/{name}.json": file_of("labelme", {f"{name}.jpg": [CAT]}) for name in folders})
    expected = {f"{name}/{name}.jpg": ("val" if name == "val" else "train", CAT) for name in folders}
    workspace.command("check", "set", "-o", output)
    for _ in range(2):
        workspace.command("build", "set", "-o", output, "--to", "tfrecord,coco,yolo")
    build(workspace)
    assert workspace.findings() == workspace.findings(output) == []
    assert sorted(item.filename.rpartition("/")[2] for item in workspace.items(output).values()) == sorted(
        path.rpartition("/")[2] for path in expected
    )
    assert len(workspace.items()) == len(expected)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("export.zip", b"PK\3\4\xff", "an archive.*Unpack it"),
        ("labels.xlsx", b"PK\3\4\xff", "a spreadsheet.*as CSV"),
        ("a.jpg", None, "a picture"),
        ("model.pt", b"\x80\x02\x00\x01", "a binary file"),
    ],
)
def test_a_file_that_is_not_read_is_named_for_what_it_is(workspace, name, content, words):
    lay_out(workspace, {name: content})
    with pytest.raises(ConfigError, match=f"It is {words}"):
        workspace.command("build", f"set/{name}", "-o", "out")
