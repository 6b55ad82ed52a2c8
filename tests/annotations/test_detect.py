import json

import pytest

from boxwright.annotations import detect
from boxwright.schemas.errors import ConfigError
from tests.annotations.writing import WRITERS
from tests.stores import copy_tree
from tests.workspace import CAT

YOLO_DATA = "train: ../train/images\nval: ../valid/images\nnames: [cat]\n"


def lay_out(workspace, layout):
    """`path` is an empty file, and `path=format:image` annotates that image."""
    for entry in layout.split():
        path, _, about = entry.partition("=")
        format, _, image = about.partition(":")
        content = next(iter(WRITERS[format]({image or "a.jpg": [CAT]}).values())) if about else ""
        workspace.write(f"set/{path}", {"data.yaml": YOLO_DATA, "val.txt": "a"}.get(path.rpartition("/")[2], content))
    return str(workspace.root / "set")


def discover(dataset, format=None, images=None):
    discovery = detect.Discovery(dataset, format)
    return [discovery.source(find, images, {}) for find in discovery.finds]


def said(sources, root):
    paths = ((source.annotations[len(root) + 1 :] or ".", source.images[len(root) + 1 :] or ".") for source in sources)
    return [
        " ".join(filter(None, (source.format, *pair, source.split)))
        for source, pair in zip(sources, paths, strict=True)
    ]


@pytest.mark.parametrize(
    ("layout", "sources"),
    [
        ("a.xml=voc a.jpg", ["voc . ."]),
        ("Annotations/a.xml=voc JPEGImages/a.jpg SegmentationClass/a.png", ["voc Annotations JPEGImages"]),
        ("train/a.xml=voc train/a.jpg Test/a.xml=voc Test/a.jpg", ["voc Test Test test", "voc train train train"]),
        ("a.xml=voc a.jpg val/a.xml=voc val/a.jpg", ["voc *.xml .", "voc val val val"]),
        ("one/a.xml=voc one/a.jpg two/a.xml=voc two/a.jpg", ["voc . ."]),
        (
            "train/Annotations/a.xml=voc train/pics/a.jpg train/ImageSets/Main/val.txt",
            ["voc train/Annotations train/pics"],
        ),
        (
            "annotations/instances_train2017.json=coco annotations/instances_val2017.json=coco "
            "annotations/captions_val2017.json=coco annotations/person_keypoints_val2017.json=coco "
            "train2017/a.jpg val2017/a.jpg test2017/a.jpg",
            [
                "coco annotations/instances_train2017.json train2017 train",
                "coco annotations/instances_val2017.json val2017 val",
            ],
        ),
        ("valid/_annotations.coco.json=coco valid/a.jpg", ["coco valid/_annotations.coco.json valid val"]),
        ("result.json=coco:images/x/a.jpg images/x/a.jpg images/y/b.jpg", ["coco result.json images"]),
        ("instances.json=coco captions.json=coco keypoints_val.json=coco a.jpg", ["coco instances.json ."]),
        (
            "annotations/instances_day.json=coco annotations/instances_dusk.json=coco "
            "images/day/a.jpg images/dusk/a.jpg",
            ["coco annotations/instances_day.json images/day", "coco annotations/instances_dusk.json images/dusk"],
        ),
        ("ann/a.xml=voc ann/b.xml=voc:b.jpg images_1/a.jpg images_2/b.jpg", ["voc ann ."]),
        ("ann/a.xml=voc ann/b.xml=voc:b.jpg images/a.jpg masks/b.png", ["voc ann images"]),
        ("own_headers.csv images/a.jpg", ["csv own_headers.csv images"]),
        (
            "labels/train/a.txt=yolo labels/val/b.txt images/train/a.jpg images/val/b.jpg",
            ["yolo labels/train images/train train", "yolo labels/val images/val val"],
        ),
        ("labels.json=coco data/a.jpg", ["coco labels.json data"]),
        ("boxes.csv=csv one/images/a.jpg two/images/b.jpg", ["csv boxes.csv ."]),
        ("data/train_labels.csv=csv images/a.jpg docs/logo.png notes.csv", ["csv data/train_labels.csv images train"]),
        ("annotations.xml=cvat images/a.jpg", ["cvat annotations.xml images"]),
        ("a.json=labelme a.jpg", ["labelme . ."]),
        (
            "training/label_2/a.txt=kitti training/image_2/a.png training/image_3/a.png testing/image_2/a.png",
            ["kitti training/label_2 training/image_2 train"],
        ),
        ("data.yaml train/labels/a.txt=yolo train/images/a.jpg valid/images/b.jpg", ["yolo data.yaml ."]),
        ("labels/val/a.txt=yolo images/val/a.jpg classes.txt", ["yolo labels/val images/val val"]),
        ("a.xml=voc a.jpg .trash/a.csv=csv __MACOSX/a.csv=csv", ["voc . ."]),
    ],
)
def test_folders(workspace, layout, sources):
    root = lay_out(workspace, layout)
    assert said(discover(root), root) == sources


def test_a_file_or_a_folder_of_annotations_finds_the_images_around_it(workspace):
    root = lay_out(workspace, "ann/val.json=coco ann/train.json=coco images/val/a.jpg images/train/a.jpg")
    assert said(discover(f"{root}/ann/val.json"), root) == ["coco ann/val.json images/val val"]
    sources = detect.complete(f"{root}/ann", format=None, images=None, options_for=lambda format: {})
    assert said(sources, root) == ["coco ann/train.json images/train", "coco ann/val.json images/val"]


def test_lvis_lists_its_images_last_and_takes_them_from_both_splits(workspace):
    root = lay_out(workspace, "train2017/a.jpg val2017/b.jpg")
    boxes = [{"image_id": n, "category_id": 1, "bbox": [8, 4, 32, 20]} for n in range(300)]
    urls = "http://example.invalid/train2017/a.jpg", "http://example.invalid/val2017/b.jpg"
    images = [{"id": n, "coco_url": url} for n, url in enumerate(urls)]
    workspace.write("set/lvis_val.json", json.dumps({"annotations": boxes, "images": images}))
    assert said(discover(root), root) == ["coco lvis_val.json . val"]


def test_a_neighbouring_datasets_images_are_not_taken(workspace):
    root = lay_out(workspace, "mine/a.xml=voc other/a.jpg third/images/a.jpg")
    with pytest.raises(ConfigError, match="--images"):
        discover(f"{root}/mine")
    lay_out(workspace, "photos/a.jpg")
    assert said(discover(f"{root}/mine"), root) == ["voc mine photos"]


def test_a_configs_folder_of_labels_stays_one_source(workspace):
    root = lay_out(workspace, "labels/val/a.txt=yolo labels/train/a.txt=yolo images/val/a.jpg images/train/a.jpg")
    sources = detect.complete(f"{root}/labels", format=None, images=None, options_for=lambda format: {})
    assert said(sources, root) == ["yolo labels images"]


def test_given_images_are_narrowed_only_to_tell_namesakes_apart(workspace):
    root = lay_out(workspace, "ann/val.json=coco pics/val/a.jpg pics/train/b.jpg")
    assert discover(f"{root}/ann", images=f"{root}/pics")[0].images == f"{root}/pics"
    lay_out(workspace, "pics/train/a.jpg")
    assert discover(f"{root}/ann", images=f"{root}/pics")[0].images == f"{root}/pics/val"


def test_label_studios_note_is_not_coco(workspace):
    root = lay_out(workspace, "labels/a.txt=yolo images/a.jpg")
    workspace.write("set/notes.json", json.dumps({"categories": [{"id": 0, "name": "cat"}], "info": {}}))
    assert said(discover(root), root) == ["yolo labels images"]


def test_many_subfolders_are_never_silently_cut_off(workspace):
    root = lay_out(workspace, " ".join(f"v{n}/ann/a.xml=voc v{n}/a.jpg v{n}/boxes.csv=csv" for n in range(60)))
    assert said(discover(root, format="voc"), root) == ["voc . ."]
    with pytest.raises(ConfigError, match=r"set/\*/boxes.csv"):
        discover(root, format="csv")


@pytest.mark.parametrize(
    ("layout", "format", "words"),
    [
        ("ann/a.xml=voc a.csv=csv a.jpg", None, r"csv \(a.csv\), voc \(ann\).*--from"),
        ("a.jpg notes.txt", None, "No annotations.*--from"),
        ("a.jpg", "coco", "no coco annotations"),
        ("a.xml=voc", "vox", "Did you mean 'voc'"),
        ("a.xml=voc", None, "--images"),
    ],
)
def test_questions(workspace, layout, format, words):
    with pytest.raises(ConfigError, match=words):
        discover(lay_out(workspace, layout), format=format)


@pytest.mark.parametrize(
    ("name", "content", "is_config"),
    [
        ("build.yaml", "sources:\n- {annotations: a, options: {names: [cat]}}\nsplits: {ratios: {train: 1}}", True),
        ("build.yaml", "source:\n- [broken", True),
        ("build.json", '{"sources": [{"annotations": ["a"]}]}', True),
        ("build.conf", "output: {}", True),
        ("data.yaml", YOLO_DATA, False),
        ("a.json", '{"images": [], "annotations": []}', False),
        ("a.json", '[{"image_id": 1}]', False),
        ("a.csv", "what,is,this", False),
    ],
)
def test_is_config(workspace, name, content, is_config):
    assert detect.is_config(str(workspace.write(name, content))) == is_config


def test_in_a_bucket(workspace, s3_bucket):
    copy_tree(lay_out(workspace, "data.yaml train/labels/a.txt=yolo train/images/a.jpg valid/images/b.jpg"), s3_bucket)
    assert said(discover(s3_bucket), s3_bucket) == ["yolo data.yaml ."]
