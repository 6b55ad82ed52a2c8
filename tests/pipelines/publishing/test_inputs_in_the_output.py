"""A build never replaces or retires what it reads."""

import os
import shutil

import apache_beam as beam
import pytest

import boxwright
from boxwright import storage
from tests.stores import copy_tree
from tests.workspace import VOC

FORMATS = {"formats": ["coco", "yolo"]}
JSON, IMAGES = "coco/annotations/instances_train.json", "coco/images/train"
REFUSAL = "is part of the dataset to be replaced"


@pytest.fixture
def built(workspace, replay):
    """A dataset in `out`, and a copy of its formats in `copy`."""
    replay(workspace.out, **FORMATS)
    for format in FORMATS["formats"]:
        shutil.copytree(workspace.out / format, workspace.root / "copy" / format)
    return workspace


def coco(annotations=f"copy/{JSON}", images=f"copy/{IMAGES}"):
    return {"format": "coco", "annotations": annotations, "images": images}


def yolo(annotations="copy/yolo/labels", **options):
    return {"format": "yolo", "annotations": annotations, "images": "copy/yolo/images", "options": options}


@pytest.mark.parametrize(
    ("source", "links"),
    [
        (coco(f"out/{JSON}"), {}),
        (coco(images=f"out/{IMAGES}"), {}),
        (coco("out/coco/annotations/*.json"), {}),
        (coco(f"alias/{JSON}"), {"alias": "out"}),
        (coco("in/a.json"), {"in/a.json": "hop", "hop": f"out/{JSON}"}),
        (coco("in/*.json"), {"in/a.json": f"out/{JSON}"}),
        (coco(images="in"), {"in/deep/train": f"out/{IMAGES}"}),
        (coco(images="in"), {"in/more": "farm", "farm/x.jpg": f"out/{IMAGES}/000000000001.jpg"}),
        (yolo("in", names=["cat"]), {"in/train": "out/yolo/labels/train"}),
        (yolo(names="out/yolo/data.yaml"), {}),
        (yolo(names="alias/label_map.pbtxt"), {"alias": "out"}),
    ],
)
@pytest.mark.posix
def test_a_local_input_is_refused(built, source, links):
    for name, target in links.items():
        (built.root / name).parent.mkdir(parents=True, exist_ok=True)
        (built.root / name).symlink_to(built.root / target)
    before = built.snapshot()
    with pytest.raises(boxwright.ConfigError, match=REFUSAL):
        built.build(source)
    assert built.snapshot() == before


@pytest.mark.parametrize("pattern", ["out/*/annotations/*.json", "o*/coco/annotations/*.json"])
def test_a_glob_over_the_output_gets_none_of_its_files(built, pattern):
    before = built.snapshot()
    with pytest.raises(boxwright.ConfigError, match=f"{REFUSAL}|nothing is at"):
        built.build(coco(pattern))
    assert built.snapshot() == before


def test_an_input_in_what_a_killed_build_left(built):
    shutil.copytree(built.root / "copy", built.root / (staged := f"out/_work/.staging/{'0' * 32}"))
    with pytest.raises(boxwright.ConfigError, match=REFUSAL):
        built.build(coco(f"{staged}/{JSON}"))


def test_a_users_pipeline_is_refused_too(built):
    config = boxwright.load_config(built.config(coco(f"out/{JSON}")))
    checked = beam.Pipeline("FnApiRunner") | boxwright.ReadAnnotations(config) | boxwright.ValidateImages(config)
    with pytest.raises(boxwright.ConfigError, match=REFUSAL):
        _ = checked | boxwright.WriteRecords(config)


@pytest.mark.parametrize("name", ["backup/label_map.pbtxt", "out/mine.pbtxt"])
def test_a_hard_link_is_read_and_unharmed(built, name):
    shutil.copytree(built.out, built.root / "backup", copy_function=os.link)
    os.link(built.out / "label_map.pbtxt", built.out / "mine.pbtxt")
    before = built.snapshot("backup")
    assert built.build(yolo("backup/yolo/labels", names=name)).images.written == 1
    assert built.snapshot("backup") == before


def test_a_check_may_read_the_dataset(built):
    built.config(coco(f"out/{JSON}", f"out/{IMAGES}"))
    built.command("check", "build.yaml")


@pytest.mark.posix
def test_a_link_to_files_that_are_no_inputs_stops_nothing(workspace, replay):
    workspace.labelled("a")
    replay(workspace.out)
    (workspace.root / "images/latest").symlink_to("../out/tfrecord")
    (workspace.root / "images/loop").symlink_to(".")
    workspace.labelled("b")
    assert workspace.build().images.written == 2


@pytest.mark.parametrize("any_folder", ["local", "s3"], indirect=True)
@pytest.mark.parametrize("inside", ["", "/builds/mine", "/_failed/mine"])
def test_the_users_own_inputs_may_lie_in_the_output(workspace, replay, any_folder, inside):
    workspace.labelled("a")
    out = f"{any_folder}/set"
    for folder in ("annotations", "images"):
        copy_tree(workspace.root / folder, out + inside)
    source = VOC | {"annotations": out + inside, "images": out + inside}
    for compression in ("gzip", "zlib"):  # The next build replaces one of these, or on an object store deletes it.
        replay(out, compression=compression)
    assert workspace.build(source, output={"path": out}).images.written == 1
    assert {"a.jpg", "a.xml"} <= set(storage.children(out + inside).files)


def test_on_an_object_store(workspace, replay, bucket):
    out = f"{bucket}/out"
    prefixes = [replay(out, formats=formats).prefix for formats in (["coco"], ["coco", "yolo"])]
    copy_tree(f"{out}/{prefixes[0]}coco", workspace.root / "copy/coco")
    before = list(storage.walk(f"{out}/builds"))
    for prefix in prefixes:
        for source in (coco(f"{out}/{prefix}{JSON}"), coco(images=f"{out}/{prefix}{IMAGES}")):
            with pytest.raises(boxwright.ConfigError, match=REFUSAL):
                workspace.build(source, output={"path": out})
    for pattern in (f"{out}/builds/*/{JSON}", f"{out}/b*/*/{JSON}"):
        with pytest.raises(boxwright.ConfigError, match=f"{REFUSAL}|nothing is at"):
            workspace.build(coco(pattern), output={"path": out})
    assert list(storage.walk(f"{out}/builds")) == before
