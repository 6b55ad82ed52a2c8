"""Builds straight from archives."""

import json
import re
import shlex
import sys
import zipfile
from types import SimpleNamespace

import pytest
import yaml

import boxwright
from boxwright import storage
from boxwright.annotations.registry import PARSERS
from boxwright.pipelines import runners
from boxwright.schemas.config import Runner
from boxwright.schemas.errors import ConfigError, DataError
from boxwright.schemas.remedies import SETTING
from tests.annotations.writing import WRITERS
from tests.archives import PACKERS, tar_of, zip_of
from tests.folders import CAT_LINE, DOG_LINE, NAMES, file_of
from tests.workspace import CAT, DOG, encoded, picture, voc_xml

A, B = encoded(picture("a")), encoded(picture("b"))
PHOTOS = {"images/a.jpg": A, "images/b.jpg": B}
LABELS = {"annotations/a.xml": voc_xml("a.jpg", [CAT]), "annotations/b.xml": voc_xml("b.jpg", [DOG])}
COCO_A, COCO_B = file_of("coco", {"a.jpg": [CAT]}), file_of("coco", {"b.jpg": [DOG]})
ROBOFLOW = {"train/a.jpg": A, "train/_annotations.json": COCO_A, "valid/b.jpg": B, "valid/_annotations.json": COCO_B}
TRAIN, SPLIT = {A: ("train", CAT), B: ("train", DOG)}, {A: ("train", CAT), B: ("val", DOG)}


def lay_out(workspace, files):
    """A dictionary stands for the members of a zip, or of a tar if its name says so."""
    for name, content in files.items():
        pack = tar_of if name.endswith(".tar") else zip_of
        workspace.write(name, pack(content) if isinstance(content, dict) else content)


def records(folder):
    """Returns each record's split and boxes, by its picture."""
    dataset = boxwright.open(folder)
    return {
        item.encoded: (
            item.split,
            *(
                (dataset.classes[index], *(round(corner, 2) for corner in box))
                for index, box in zip(item.class_index, item.boxes.tolist(), strict=True)
            ),
        )
        for item in dataset
    }


def shards(workspace, folder):
    return {name: data for name, data in workspace.snapshot(folder).items() if name.startswith("tfrecord/")}


@pytest.mark.parametrize("format", WRITERS)
def test_an_archive_gives_the_shards_of_its_unpacked_folder(workspace, format):
    labels = WRITERS[format]({"a.jpg": [CAT], "b.jpg": [DOG]})
    files = {"a.jpg": A, "b.jpg": B, **labels}
    lay_out(workspace, {"export.zip": files} | {f"unpacked/export/{name}": data for name, data in files.items()})
    workspace.command("build", "export.zip", "-o", "out")
    workspace.command("build", "unpacked/export", "-o", "plain")
    assert records(workspace.out) == TRAIN
    assert shards(workspace, "out") == shards(workspace, "plain") != {}
    assert workspace.findings() == []


@pytest.mark.parametrize("name", ["deflated.zip", "plain.tar", "a.tar.xz"])
def test_an_export_as_a_mac_packs_it(workspace, name):
    members = {f"my export/{path}": content for path, content in ROBOFLOW.items()}
    workspace.write(name, PACKERS[name](members | {"__MACOSX/my export/train/._a.jpg": "x", "../escaped.txt": "x"}))
    output = workspace.command("build", name, "-o", "out")
    assert (records(workspace.out), workspace.findings()) == (SPLIT, [])
    inside = f"{name}/my export/valid"
    assert f"Found coco: {inside}/_annotations.json, images in {inside}, split val (source 1)" in output
    assert re.search(rf"Note: These members of '{name}' are not used, .*: '../escaped.txt'\.", output)
    assert sorted(path.name for path in workspace.root.iterdir()) == sorted([name, "out"])
    assert "data:image/" in (workspace.out / "report.html").read_text("utf-8")


YOLO_SPLITS = {"labels/train/a.txt": CAT_LINE, "labels/val/b.txt": DOG_LINE, "classes.txt": NAMES}
FOLDERS = {
    "one archive": ({"set/downloads/export.zip": ROBOFLOW}, SPLIT),
    "an archive for each split": (
        {"set/train.zip": {"a.jpg": A, "boxes.json": COCO_A}, "set/val.tar": {"b.jpg": B, "boxes.json": COCO_B}},
        SPLIT,
    ),
    "images and labels": ({"set/images.zip": PHOTOS, "set/labels.zip": LABELS}, TRAIN),
    "images in an archive of any name": ({"set/x.zip": {"a.jpg": A, "b.jpg": B}, "set/y.zip": LABELS}, TRAIN),
    "loose images": ({"set/images/a.jpg": A, "set/images/b.jpg": B, "set/export.zip": LABELS}, TRAIN),
    "YOLO's splits in both": (
        {"set/images.zip": {"images/train/a.jpg": A, "images/val/b.jpg": B}, "set/labels.zip": YOLO_SPLITS},
        SPLIT,
    ),
    "as COCO is downloaded": (
        {
            "set/annotations_trainval2017.zip": {
                "annotations/instances_train2017.json": COCO_A,
                "annotations/instances_val2017.json": COCO_B,
            },
            "set/train2017.zip": {"train2017/a.jpg": A},
            "set/val2017.zip": {"val2017/b.jpg": B},
        },
        SPLIT,
    ),
    "tasks whose frames share names": (
        {
            "set/task1.zip": {"images/0.jpg": A, "0.xml": voc_xml("0.jpg", [CAT])},
            "set/task2.zip": {"images/0.jpg": B, "0.xml": voc_xml("0.jpg", [DOG])},
        },
        TRAIN,
    ),
}


@pytest.mark.parametrize("case", FOLDERS)
def test_a_folder_with_only_archives(workspace, case):
    files, expected = FOLDERS[case]
    lay_out(workspace, files)
    output = workspace.command("build", "set", "-o", "set/out", "--to", "tfrecord,webdataset")
    assert (records(workspace.root / "set/out"), workspace.findings("set/out")) == (expected, [])
    assert "not opened" not in output
    assert "Up to date" in workspace.command("build", "set", "-o", "set/out", "--to", "tfrecord,webdataset")


def test_an_archive_beside_annotations_stays_closed(workspace):
    lay_out(workspace, {f"set/{name}": data for name, data in (PHOTOS | LABELS).items()} | {"set/old.zip": b"PK\3\4"})
    assert "not opened: 'old.zip'" in workspace.command("build", "set", "-o", "out")
    assert records(workspace.out) == TRAIN


def test_the_files_in_a_folders_archives_are_accounted_for(workspace):
    lay_out(workspace, {"set/a.zip": PHOTOS | LABELS | {"old.zip": zip_of({})}, "set/b.zip": {"more.json": COCO_B}})
    assert "not opened: 'a.zip!/old.zip'." in workspace.command("build", "set", "-o", "out", "--from", "voc")
    assert [(each["code"], each["annotation"]) for each in workspace.findings()] == [
        ("annotation-unused", "b.zip!/more.json")
    ]


PLACES = {
    "x.zip": PHOTOS | LABELS,
    "photos.zip": {"a.jpg": A, "b.jpg": B},
    "only/labels.zip": LABELS,
    "only/notes.txt": "",
    "yolo.zip": {"a.txt": CAT_LINE, "b.txt": DOG_LINE, "meta/kinds": NAMES},
    **LABELS,
}


@pytest.mark.parametrize(
    "source",
    [
        {"annotations": "x.zip"},
        {"annotations": "x.zip/annotations"},
        {"annotations": "x.zip!/annotations/"},
        {"annotations": "x.zip/*/*.xml"},
        {"annotations": "x.zip/annotations", "images": "x.zip/images", "format": "voc"},
        {"annotations": "annotations", "images": "photos.zip"},
        {"annotations": "only", "images": "photos.zip", "format": "voc"},
        {"annotations": "only/*.zip", "images": "photos.zip", "format": "voc"},
        {"annotations": "yolo.zip", "images": "photos.zip", "options": {"names": "yolo.zip/meta/kinds"}},
    ],
    ids=json.dumps,
)
def test_what_a_config_may_name(workspace, source):
    lay_out(workspace, PLACES)
    workspace.build(source)
    assert (records(workspace.out), workspace.findings()) == (TRAIN, [])


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [("train.zip", "val.tar", SPLIT), ("pets-train/x.zip", "valid/y.zip", SPLIT), ("old.zip", "val.zip", TRAIN)],
)
def test_datasets_that_are_named_as_different_splits(workspace, first, second, expected):
    lay_out(workspace, {first: {"a.jpg": A, "a.json": COCO_A}, second: {"b.jpg": B, "b.json": COCO_B}})
    workspace.command("build", first.partition("/")[0], second.partition("/")[0], "-o", "out")
    assert records(workspace.out) == expected


def test_several_datasets(workspace):
    lay_out(workspace, {"x.zip": {"a.jpg": A, "a.json": COCO_A}, "y.tar": {"val/b.jpg": B, "val/b.json": COCO_B}})
    workspace.command("build", "x.zip/a.json", "y.tar", "-o", "out")
    assert records(workspace.out) == SPLIT
    assert {name: item.source for name, item in workspace.items().items()} == {"a.jpg": "x", "b.jpg": "val"}


@pytest.mark.parametrize(
    ("dataset", "files"),
    [
        ("export.zip", {"export.zip": LABELS, **PHOTOS}),
        ("labels.zip", {"labels.zip": LABELS, "my photos.zip": PHOTOS}),
        ("set", {"set/x.zip": PHOTOS} | {f"set/{name}": data for name, data in LABELS.items()}),
    ],
    ids=["a folder beside the archive", "another archive", "an archive beside loose labels"],
)
def test_images_that_lie_apart_are_offered_and_not_taken(workspace, dataset, files):
    lay_out(workspace, files)
    with pytest.raises(ConfigError, match="were not found near it") as refusal:
        workspace.command("build", dataset, "-o", "out")
    (offer,) = SETTING.findall(str(refusal.value))
    assert "not opened" not in workspace.command("build", dataset, "-o", "out", *shlex.split(offer))
    assert records(workspace.out) == TRAIN


def test_the_likeliest_archive_is_offered_first(workspace):
    others = {f"set/{name}.zip": {"b.jpg": B} for name in ("annotations", "extra", "test2017", "train2017")}
    lay_out(workspace, others | {"set/val2017.zip": PHOTOS, "set/val/a.xml": voc_xml("a.jpg", [CAT])})
    with pytest.raises(ConfigError, match=r"If they are there, use --set sources.images=\S+/val2017.zip"):
        workspace.command("build", "set", "-o", "out")


def test_an_export_without_pictures_takes_none_from_another_export(workspace):
    labels = {"0.xml": voc_xml("0.jpg", [CAT])}
    lay_out(workspace, {"set/task1.zip": labels, "set/task2.zip": labels | {"images/0.jpg": B}})
    with pytest.raises(ConfigError, match=r"The images of .*task1\.zip were not found"):
        workspace.command("build", "set", "-o", "out")


def test_two_archives_with_the_same_names_leave_a_doubt(workspace):
    labels = {"0.xml": voc_xml("0.jpg", [CAT])}
    lay_out(workspace, {"set/day.zip": {"0.jpg": A}, "set/night.zip": {"0.jpg": B}, "set/labels.zip": labels})
    with pytest.raises(ConfigError, match="fit two places") as refusal:
        workspace.command("build", "set", "-o", "out")
    _, night = SETTING.findall(str(refusal.value))
    workspace.command("build", "set", "-o", "out", *shlex.split(night))
    assert records(workspace.out) == {B: ("train", CAT)}


def test_a_data_file_does_not_lead_out_of_its_archive(workspace):
    data = "train: ../train/images\nval: ../valid/images\nnames: [cat, dog]"
    members = {"data.yaml": data, "train/images/a.jpg": A, "train/labels/a.txt": CAT_LINE}
    lay_out(workspace, {"export.zip": members, "valid/images/b.jpg": B, "valid/labels/b.txt": DOG_LINE})
    assert "names '../valid/images', which is not there" in workspace.command("build", "export.zip", "-o", "out")
    assert records(workspace.out) == {A: ("train", CAT)}


def test_init_writes_paths_as_people_type_them(workspace):
    lay_out(workspace, {"labels.zip": LABELS, "photos.zip": PHOTOS})
    workspace.command("init", "labels.zip", "--images", "photos.zip/images", "-o", "configs/build.yaml")
    (source,) = yaml.safe_load((workspace.root / "configs/build.yaml").read_text("utf-8"))["sources"]
    assert source == {"format": "voc", "annotations": "../labels.zip/annotations", "images": "../photos.zip/images"}
    assert "2 usable" in workspace.command("check", "configs/build.yaml")


def test_rebuilds_notice_a_replaced_archive(workspace):
    workspace.write("x.zip", zip_of(PHOTOS | LABELS))
    build = "build", "x.zip", "-o", "out"
    workspace.command(*build)
    assert "Up to date" in workspace.command(*build)
    assert "Reused 2 inspections" in workspace.command(*build, "--to", "parquet")
    workspace.write("x.zip", zip_of({"images/a.jpg": B, "images/b.jpg": A} | LABELS))
    workspace.command(*build)
    assert records(workspace.out) == {B: ("train", CAT), A: ("train", DOG)}


def test_an_index_reads_its_images_from_the_archive(workspace):
    archive = workspace.write("x.tgz", tar_of(PHOTOS | LABELS, "gz"))
    workspace.command("build", "x.tgz", "-o", "out", "--to", "index")
    assert records(workspace.out) == TRAIN
    workspace.run("verify", "out")
    archive.unlink()
    with pytest.raises(DataError, match="is gone since the index was built"):
        records(workspace.out)


@pytest.mark.parametrize("member", ["images/b.jpg", "annotations/b.xml"])
def test_one_damaged_member_refuses_the_build_and_keeps_the_dataset(workspace, member):
    sound = zip_of(files := PHOTOS | {name: text.encode() for name, text in LABELS.items()}, zipfile.ZIP_STORED)
    workspace.write("x.zip", sound)
    workspace.command("build", "x.zip", "-o", "out")
    workspace.write("x.zip", sound.replace(files[member], files[member][:-1] + b"?"))
    done = workspace.run("build", "x.zip", "-o", "out", status=1)
    assert f"x.zip: it is damaged or cut short (in '{member}'" in done.stderr
    assert records(workspace.out) == TRAIN


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("x.7z", b"7z\xbc\xaf\x27\x1c", "It is an archive .*Unpack it"),
        ("x.rar", b"Rar!\x1a\x07\x00", "It is an archive .*Unpack it"),
        ("x.zip", {"inner.zip": zip_of(PHOTOS | LABELS)}, "inner.zip: It is an archive in an archive"),
        ("x.zip", {f"../{name}": text for name, text in LABELS.items()}, "are not used.*'../annotations/a.xml'"),
        ("x.zip", PHOTOS, r"No annotations were recognised in .*x\.zip\. Check the path"),
        ("set/x.zip", {"a.mat": "x"}, r"x\.zip/a\.mat: It is a MATLAB file"),
    ],
    ids=["7z", "rar", "nested", "names outside", "only pictures", "another tool's labels"],
)
def test_what_cannot_be_built_is_named(workspace, name, content, words):
    lay_out(workspace, {name: content})
    with pytest.raises(ConfigError, match=words):
        workspace.command("build", name.partition("/")[0], "-o", "out")


@pytest.mark.parametrize("output", ["x.zip/out", "x.zip!", "x.zip!/images/out"])
def test_the_output_cannot_lie_in_an_archive(workspace, output):
    lay_out(workspace, {"x.zip": PHOTOS | LABELS})
    with pytest.raises(ConfigError, match="lies in the archive"):
        workspace.command("build", "x.zip", "-o", output)
    assert [path.name for path in workspace.root.iterdir()] == ["x.zip"]


def test_an_archive_that_the_build_would_replace_is_no_input(workspace):
    lay_out(workspace, {"x.zip": PHOTOS | LABELS, "labels/1.xml": voc_xml("1.jpg", [CAT])})
    workspace.command("build", "x.zip", "-o", "out", "--to", "webdataset")
    (shard,) = workspace.out.glob("webdataset/*.tar")
    with pytest.raises(ConfigError, match=r"\.tar is part of the dataset to be replaced"):
        workspace.command("build", "labels", "--images", shard, "-o", "out")


class WholeZips(boxwright.Parser):
    suffixes = (".zip",)

    @classmethod
    def recognises(cls, path, head):
        return b"own.boxes" in head

    def parse(self, path):
        with storage.open(path) as file, zipfile.ZipFile(file) as archive:
            yield boxwright.Annotation(archive.read("own.boxes").decode(), boxes=(boxwright.Box(*CAT),))


@pytest.mark.parametrize(
    "source", [{"annotations": "a.zip"}, {"annotations": ".", "format": "own", "images": "images"}]
)
def test_a_plug_in_that_reads_zip_files_still_gets_them(workspace, monkeypatch, source):
    monkeypatch.setitem(PARSERS.built_in, "own", "own_zips:WholeZips")
    monkeypatch.setitem(sys.modules, "own_zips", SimpleNamespace(WholeZips=WholeZips))
    lay_out(workspace, {"a.zip": {"own.boxes": "a.jpg"}, "images/a.jpg": A})
    workspace.build(source)
    assert records(workspace.out) == {A: ("train", CAT)}


@pytest.mark.parametrize("name", ["deflated.zip", "a.tar.gz"])
def test_on_worker_processes(workspace, name):
    workspace.write(name, PACKERS[name](ROBOFLOW))
    workspace.run("build", name, "-o", "out", "--set", "runner.processes=true", "--set", "runner.workers=2")
    assert records(workspace.out) == SPLIT


@pytest.mark.parametrize("dataset", ["set/export.zip", "set"])
def test_from_an_object_store(workspace, bucket, dataset):
    storage.write(f"{bucket}/set/export.zip", zip_of(ROBOFLOW))
    workspace.command("build", f"{bucket}/{dataset}", "-o", f"{bucket}/out")
    assert records(f"{bucket}/out") == SPLIT


def test_a_cluster_cannot_see_a_local_archive(workspace):
    inside = storage.into_archives(storage.absolute(workspace.write("x.zip", zip_of(PHOTOS))) + "/images")
    options = {"project": "p", "region": "r", "temp_location": "gs://b/temp"}
    with pytest.raises(ConfigError, match=r"cannot see the local path '.*x\.zip'"):
        runners.check(Runner(name="dataflow", options=options), [inside])
