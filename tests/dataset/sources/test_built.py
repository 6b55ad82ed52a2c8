"""A dataset that boxwright built, as a source."""

import json
import shutil
import sys
import zlib
from contextlib import contextmanager
from types import SimpleNamespace

import msgspec
import openpyxl
import pytest

import boxwright
from boxwright.records.registry import FORMATS
from boxwright.schemas.errors import ConfigError, DataError
from tests.annotations.reading import Reading
from tests.records import shape_samples
from tests.records.samples import ALL_FORMATS, ODD
from tests.stores import copy_tree
from tests.workspace import CAT, DOG, REPOSITORY, VOC

RELEASED = REPOSITORY / "tests/released/format_1"
EVERY_SHAPE = "masks,keypoints,rotation,attributes"


def described(folder, format=None):
    names = "source", "filename", "source_id", "split", "encoded", "attributes"
    arrays = "boxes", "labels", "area", "crowd", "difficult", "truncated", "masks", "keypoints", "corners"
    return [
        [getattr(item, name) for name in names]
        + [value.tolist() for name in arrays if (value := getattr(item, name)) is not None]
        for item in sorted(boxwright.open(folder, format=format), key=lambda item: (item.source, item.filename))
    ]


def first_build(workspace, stems="abc", formats=("tfrecord",), **output):
    for stem in stems:
        workspace.labelled(stem)
    workspace.build(output={"path": "first", "formats": formats, **output})
    return workspace.root / "first"


@pytest.mark.parametrize("format", ALL_FORMATS)
def test_the_first_release(workspace, s3_server, format):
    s3_server.ask_store("PUT", "/format-1")
    copy_tree(RELEASED / "images", "s3://format-1/images")
    workspace.command("build", RELEASED / "dataset", "-o", "out", "--set", f"sources.options.format={format}")
    assert described(workspace.out) == described(RELEASED / "dataset", format)
    assert workspace.boxes()["a.jpg"] == [("cat", 10, 5, 40, 25), ("狗", 40, 10, 80, 30)]
    assert (boxwright.open(workspace.out).labels, workspace.findings()) == ({"cat": 3, "狗": 9}, [])


@pytest.mark.parametrize("format", ALL_FORMATS)
def test_shapes(workspace, format):
    first = shape_samples.write(workspace.root / "first", formats=[format])
    workspace.command("build", first, "-o", "out", "--include", EVERY_SHAPE)
    item = workspace.items()["a.jpg"]
    assert (item.keypoints.tolist(), item.corners.tolist()) == (shape_samples.KEYPOINTS, shape_samples.CORNERS)
    assert (item.masks == [shape_samples.SQUARE, shape_samples.RING]).all()
    assert described(workspace.out) == described(first)
    objects = json.loads((workspace.out / "manifest.json").read_bytes())["objects"]
    assert objects["keypoint_names"] == {"cat": ["nose", "tail"], ODD: ["left", "right"]}
    assert objects["keypoint_edges"]["cat"] == [[0, 1]]


@pytest.mark.parametrize("format", ["tfrecord", "ofrecord", "parquet"])
def test_shards_without_their_manifest(workspace, format):
    first = shape_samples.write(workspace.root / "first", formats=[format])
    workspace.command("build", first / format, "-o", "out", "--include", EVERY_SHAPE)
    item = workspace.items()["a.jpg"]
    assert (item.keypoints.tolist(), item.corners.tolist()) == (shape_samples.KEYPOINTS, shape_samples.CORNERS)
    assert (item.masks == [shape_samples.SQUARE, shape_samples.RING]).all()
    assert (item.attributes[0]["age"], item.crowd.tolist()) == (3, [False, True])


@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_the_shards_come_out_the_same(workspace, compression):
    workspace.labelled("a", [CAT, DOG])
    workspace.labelled("b", [])
    workspace.image("more/a.jpg")
    labels, output = {"map": {"cat": 2, "unused": 5, "dog": 9}}, {"compression": compression}
    more = {**VOC, "annotations": "annotations/a.xml", "images": "more", "split": "test"}
    workspace.build(VOC, more, labels=labels, output={"path": "first", **output})
    for folder in ("images", "more"):
        shutil.rmtree(workspace.root / folder)
    assert workspace.build({"annotations": "first"}, output=output).labels == {"cat": 2, "unused": 5, "dog": 9}
    assert workspace.snapshot("out/tfrecord") == workspace.snapshot("first/tfrecord")
    assert [item[:2] for item in described(workspace.out)] == [
        ["images", "a.jpg"],
        ["images", "b.jpg"],
        ["more", "a.jpg"],
    ]


def test_two_are_merged_and_split_again(workspace):
    shutil.copytree(first_build(workspace, "ab"), workspace.root / "second")
    workspace.command("build", "first", "second", "-o", "out", "--set", "splits.declared=ignore", "--split", "val=1")
    assert [item[:2] + item[3:4] for item in described(workspace.out)] == [
        [f"{dataset}/images", name, "val"] for dataset in ("first", "second") for name in ("a.jpg", "b.jpg")
    ]


def test_it_is_found_in_a_folder_and_its_findings_are_no_labels(workspace):
    workspace.labelled("a", [CAT, ("dog", 40, 10, 90, 30)])
    workspace.build(output={"path": "set/val_run/first", "formats": list(ALL_FORMATS)})
    said = workspace.command("build", "set", "-o", "out")
    assert (workspace.items()["a.jpg"].split, workspace.findings()) == ("train", [])
    assert "recognised" not in said


def test_it_is_not_replaced_by_itself(workspace):
    first_build(workspace)
    with pytest.raises(ConfigError, match="both a source and the output"):
        workspace.command("build", "first", "annotations", "-o", "first")


@pytest.mark.parametrize("is_zipped", [False, True])
def test_the_output_in_a_folder_of_datasets_is_no_source(workspace, is_zipped):
    first = first_build(workspace, "a")
    if is_zipped:
        shutil.make_archive(workspace.root / "sets/first", "zip", first)
    else:
        shutil.copytree(first, workspace.root / "sets/first")
    workspace.command("build", "sets", "-o", "sets/all")
    assert "Up to date: 1 record" in workspace.command("build", "sets", "-o", "sets/all")
    workspace.build({"annotations": "sets"}, output={"path": "sets/all"})
    assert workspace.boxes("sets/all") == {"a.jpg": [CAT]}


def test_one_inside_another_is_passed_over(workspace):
    first_build(workspace, "a")
    workspace.command("build", "first", "-o", "first/smaller")
    workspace.write("first/scores.csv", "epoch,loss\n1,0.5\n")
    workspace.command("build", "first", "-o", "out")
    assert len(boxwright.open(workspace.out)) == 1


def test_a_table_of_unknown_columns_comes_before_what_was_built_from_it(workspace):
    workspace.image("set/a.jpg")
    book = openpyxl.Workbook()
    for row in (list("pkabcd"), ["a.jpg", *CAT]):
        book.active.append(row)
    book.save(workspace.root / "set/labels.xlsx")
    columns = "sources.options.columns={filename: p, class: k, xmin: a, ymin: b, xmax: c, ymax: d}"
    for output in ("set/out", "set/out", "out"):
        assert "Found spreadsheet" in workspace.command("build", "set", "-o", output, "--set", columns)
    assert workspace.boxes() == {"a.jpg": [CAT]}


def test_the_format_that_keeps_the_bytes_is_chosen(workspace):
    image = workspace.image("images/a.png")
    workspace.write("a.csv", "filename,class,xmin,ymin,xmax,ymax\na.png,cat,8,4,40,24\n")
    workspace.command("build", "a.csv", "-o", "first", "--to", "ofrecord,index,webdataset")
    data = image.read_bytes()
    image.unlink()
    workspace.command("build", "first", "-o", "out")
    assert workspace.items()["a.png"].encoded == data


def test_tiles_become_images(workspace):
    workspace.labelled("a", [("cat", 4, 4, 20, 24), ("dog", 50, 10, 70, 30)])
    workspace.build(tiles={"size": 40, "overlap": 0}, output={"path": "first", "formats": ["index", "tfrecord"]})
    for source in ({"options": {"format": "index"}}, {}, {"annotations": "first/tfrecord"}):
        workspace.build({"annotations": "first", **source})
        assert workspace.boxes() == {"a_0_0.jpg": [("cat", 4, 4, 20, 24)], "a_40_0.jpg": [("dog", 10, 10, 30, 30)]}
    for seed in range(4):
        splits = {"declared": "ignore", "ratios": {"train": 0.5, "val": 0.5}, "seed": seed}
        assert len(workspace.build({"annotations": "first"}, splits=splits).splits) == 1


def test_a_damaged_record_is_a_finding(workspace):
    shard = first_build(workspace, formats=["tfrecord", "parquet"]) / "tfrecord/train-00000-of-00001.tfrecord"
    at = int(shard.with_suffix(".idx").read_text().split()[2])
    shard.write_bytes((data := shard.read_bytes())[: at + 500] + b"damage" + data[at + 506 :])
    said = workspace.command("build", "first", "-o", "out", "--set", "validation.max_rejected=1")
    (found,) = workspace.findings()
    assert (found["annotation"], found["at"], len(workspace.items())) == (f"first/tfrecord/{shard.name}", at, 2)
    assert f"tfrecord/{shard.name} is damaged at offset {at}" in found["message"]
    assert "--set sources.options.format=parquet" in said


@pytest.mark.parametrize("format", [name for name in ALL_FORMATS if name != "index"])
@pytest.mark.parametrize("is_cut", [False, True])
def test_every_record_of_a_lost_shard_is_counted(workspace, format, is_cut):
    first = first_build(workspace, "abcd", [format], num_shards=2)
    shard = first / json.loads((first / "manifest.json").read_bytes())["files"][0]["path"]
    shard.write_bytes(b"") if is_cut else shard.unlink()
    images = workspace.build({"annotations": "first"}).images
    assert (images.written, images.rejected) == (2, 2)


@pytest.mark.parametrize("format", ["hdf5", "lance"])
def test_a_library_that_trusts_its_file_gets_no_damaged_one(workspace, format, monkeypatch):
    first = first_build(workspace, "a", [format])
    shard = first / json.loads((first / "manifest.json").read_bytes())["files"][0]["path"]
    shard.write_bytes(b"?" + shard.read_bytes()[1:])
    monkeypatch.setattr(FORMATS[format], "reader", lambda self, path: pytest.fail("It was opened."))
    (annotation,) = Reading(workspace, "boxwright", "first", "first").annotations
    assert "does not match the checksum" in annotation.fault.problem


def test_a_changed_label_is_noticed(workspace):
    shard = first_build(workspace, formats=["webdataset"]) / "webdataset/train-00000-of-00001.tar"
    shard.write_bytes(shard.read_bytes().replace(b'"xmax":[0.5]', b'"xmax":[0.6]', 1))
    with pytest.raises(DataError, match="does not match the checksum"):
        workspace.build({"annotations": "first"})


class Squeezed(boxwright.RecordFormat):
    """A plug-in's format, in whose files no image lies whole."""

    @contextmanager
    def writer(self, folder, shard):
        records = []
        yield lambda record: records.append(msgspec.structs.replace(record, origin=None))
        with folder.create(f"{shard.stem}.z", shard=shard) as file:
            file.write(zlib.compress(msgspec.msgpack.encode(records)))

    def reader(self, path):
        return SqueezedReader(path)


class SqueezedReader(boxwright.ShardReader):
    def __init__(self, path):
        self.records = msgspec.msgpack.decode(
            zlib.decompress(boxwright.storage.read(path)), type=list[boxwright.Record]
        )

    def count(self):
        return len(self.records)

    def read(self, index):
        return self.records[index]


def test_a_plug_ins_format(workspace, monkeypatch):
    monkeypatch.setitem(FORMATS.built_in, "squeezed", "own_format:Squeezed")
    monkeypatch.setitem(sys.modules, "own_format", SimpleNamespace(Squeezed=Squeezed))
    first = first_build(workspace, formats=["squeezed"])
    workspace.command("build", "first", "-o", "out")
    assert described(workspace.out) == described(first)
    assert workspace.boxes()["b.jpg"] == [CAT]


@pytest.mark.parametrize("format", ALL_FORMATS)
def test_on_a_store(workspace, s3_bucket, format):
    image = workspace.labelled("a")
    workspace.build(output={"path": f"{s3_bucket}/first", "formats": [format]})
    workspace.command("build", f"{s3_bucket}/first", "-o", "out")
    assert (workspace.boxes(), workspace.findings()) == ({"a.jpg": [CAT]}, [])
    assert workspace.items()["a.jpg"].encoded == image.read_bytes()
