"""provenance.json: its config builds the same set again, and its digests are those of the annotations."""

import hashlib
import json
import shutil
import sys
from types import SimpleNamespace
from typing import ClassVar

import apache_beam as beam
import pytest

import boxwright
from boxwright import storage
from boxwright.annotations.registry import PARSERS
from tests.archives import zip_of
from tests.folders import CAT_LINE, DOG_LINE, NAMES, file_of, lay_out
from tests.stores import copy_tree
from tests.workspace import CAT, DOG, VOC, encoded, picture, voc_xml


def provenance(workspace, folder="out"):
    return json.loads((workspace.root / folder / "provenance.json").read_bytes())


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def digest_of(folder, pattern):
    lines = (f"{sha256(path.read_bytes())}  {path.relative_to(folder).as_posix()}\n" for path in folder.rglob(pattern))
    return f"{sum(int(sha256(line.encode()), 16) for line in lines) % 2**256:064x}"


def assert_builds_again(workspace):
    """From another folder, into a new one. Every file must be the same, provenance.json too."""
    workspace.write("far/away/again.json", json.dumps(provenance(workspace)["config"]))
    workspace.command("build", "far/away/again.json", "-o", "again")
    assert workspace.snapshot("again") == workspace.snapshot()


def labelled(workspace, count):
    for number in range(count):
        workspace.labelled(f"{'day' if number % 3 else 'night'}/{number}", [CAT, DOG] if number % 2 else [CAT])


@pytest.mark.parametrize(
    "arguments",
    [
        "--limit 4 --to parquet,coco",
        "--split train=0.7,val=0.2,test=0.1 --set splits.method=stratified",
        "--set splits.folds=3 --set tiles.size=48 --set images.range=[0,9]",
        "--set sources.labels.rename.dog=no --set labels.keep=no --set select.sample=1.0 --set output.stable=true",
    ],
)
def test_flags_are_part_of_the_config(workspace, arguments):
    labelled(workspace, 10)
    workspace.command("build", workspace.config(), *arguments.split())
    assert_builds_again(workspace)


def test_lists_and_globs_keep_the_folder_that_they_start_at(workspace):
    labelled(workspace, 6)
    workspace.write("lists/bad.txt", "images/day/1.jpg\n")
    workspace.write("names.txt", "dog\ncat\n")
    workspace.build(select={"include": ["images/day/*"], "exclude": ["lists/bad.txt"]}, labels={"map": "names.txt"})
    assert sorted(workspace.items()) == ["day/2.jpg", "day/4.jpg", "day/5.jpg"]
    assert_builds_again(workspace)


def test_several_datasets_and_an_archive(workspace):
    two_versions = {
        "v1.json": file_of("coco", {"a.jpg": [CAT]}),
        "v2.json": file_of("coco", {"a.jpg": [("cat", *DOG[1:])]}),
    }
    lay_out(workspace, {"a.jpg": None, **two_versions})
    workspace.write("more.zip", zip_of({"b.jpg": encoded(picture("b")), "b.xml": voc_xml("b.jpg", [DOG])}))
    workspace.command("build", "set", "more.zip", "-o", "out", "--set", "validation.max_rejected=1")
    assert "annotation-conflict" in [code for code, _, _ in workspace.codes()]  # As they were found in one folder.
    assert provenance(workspace)["sources"][-1]["annotations"] == f"{workspace.root.as_posix()}/more.zip"
    assert_builds_again(workspace)


def test_a_built_dataset_beside_a_skipped_source(workspace):
    labelled(workspace, 2)
    workspace.build(output={"path": "first"})
    workspace.build({"annotations": "first"}, VOC | {"skip": True})
    shard = workspace.root / "first/tfrecord"
    assert provenance(workspace)["sources"][0]["files"] == len(list(shard.glob("*.tfrecord"))) == 1
    assert_builds_again(workspace)


def test_ids_that_were_kept_are_written_out(workspace):
    workspace.labelled("a", [DOG])
    workspace.build()
    assert "map" not in provenance(workspace)["config"]["labels"]
    workspace.labelled("b", [CAT])
    workspace.build()
    workspace.command("build", "out/provenance.json", "-o", "again")
    assert boxwright.open(workspace.root / "again").labels == {"dog": 1, "cat": 2}
    assert workspace.snapshot("again/tfrecord") == workspace.snapshot("out/tfrecord")


@pytest.mark.parametrize("stable", [False, True])
def test_it_follows_changes_that_leave_the_records_alone(workspace, stable):
    labelled(workspace, 2)
    output = {"stable": stable}
    workspace.command("build", workspace.config(output=output))
    first, shards = provenance(workspace), workspace.snapshot("out/tfrecord")
    assert "Up to date" in workspace.command("build", "build.yaml", "--set", "runner.workers=1")

    file = workspace.root / "annotations/day/1.xml"
    file.write_text(file.read_text() + "\n")
    workspace.command("build", "build.yaml")
    assert first["sources"][0]["sha256"] != digest_of(workspace.root / "annotations", "*.xml")
    assert provenance(workspace)["sources"][0]["sha256"] == digest_of(workspace.root / "annotations", "*.xml")

    workspace.build(output=output, labels={"ignore": ["absent"]})
    assert provenance(workspace)["config"]["labels"]["ignore"] == ["absent"]
    assert workspace.snapshot("out/tfrecord") == shards


@pytest.mark.parametrize("format", ["coco", "csv", "cvat"])
def test_one_file_has_its_own_sha256(workspace, format):
    workspace.image("images/a.jpg")
    file = workspace.write("labels", file_of(format, {"a.jpg": [CAT]}) + "\n" * (3 << 20 if format == "coco" else 1))
    workspace.build({"format": format, "annotations": "labels", "images": "images"})
    entry = {"name": "images", "annotations": file.as_posix(), "files": 1, "sha256": sha256(file.read_bytes())}
    assert provenance(workspace)["sources"] == [entry]


def test_parquet_which_is_not_read_in_order(workspace):
    labelled(workspace, 3)
    workspace.build(output={"path": "first", "formats": ["parquet"]})
    shutil.copytree(workspace.root / "first/parquet", workspace.root / "hub")
    workspace.build({"annotations": "hub"})
    assert provenance(workspace)["sources"][0]["sha256"] == digest_of(workspace.root / "hub", "*.parquet")


def test_a_glob_and_files_that_are_parsed_twice(workspace):
    in_doubt = "0 0.5 0.5 0.2 0.2 0.9\n"
    lay_out(workspace, {"classes.txt": NAMES, "labels/a1.txt": CAT_LINE, "labels/a2.txt": in_doubt})
    lay_out(workspace, {"labels/b.txt": DOG_LINE, "images/a1.jpg": None, "images/a2.jpg": None})
    workspace.build({"format": "yolo", "annotations": "set/labels/a*.txt", "images": "set/images"})
    (source,) = provenance(workspace)["sources"]
    assert (source["files"], source["sha256"]) == (2, digest_of(workspace.root / "set/labels", "a*.txt"))


def test_the_digest_is_of_the_bytes_that_were_parsed(workspace, monkeypatch):
    labelled(workspace, 1)
    expected, read = digest_of(workspace.root / "annotations", "*.xml"), PARSERS["voc"].read

    def read_and_change(parser, text, path):
        storage.write(path, voc_xml("0.jpg", [DOG]).encode())
        return read(parser, text, path)

    config = boxwright.load_config(workspace.config())
    monkeypatch.setattr(PARSERS["voc"], "read", read_and_change)
    assert boxwright.build(config).labels == {"cat": 1}
    assert provenance(workspace)["sources"][0]["sha256"] == expected


def test_a_store_is_asked_once_for_each_file(workspace, bucket, gateway):
    labelled(workspace, 3)
    copy_tree(str(workspace.root), bucket)
    config = boxwright.load_config(
        workspace.config(VOC | {key: f"{bucket}/{key}" for key in ("annotations", "images")})
    )
    gateway.reset()
    boxwright.build(config)
    assert len([request for request in gateway.requests if ".xml" in request[1]]) == 3
    assert provenance(workspace)["sources"][0]["sha256"] == digest_of(workspace.root / "annotations", "*.xml")


class Service(boxwright.Parser):
    """Reads with Python's own `open`, and has options that are secret."""

    suffixes = (".names",)
    options: ClassVar = {"api_key": {}, "server": {}, "auth": {}, "author": {}}

    def parse(self, path):
        with open(path) as file:
            yield from (boxwright.Annotation(name=name) for name in file.read().split())


def test_a_plug_ins_file_counts_and_its_secrets_do_not(workspace, monkeypatch):
    monkeypatch.setitem(PARSERS.built_in, "service", "service_parser:Service")
    monkeypatch.setitem(sys.modules, "service_parser", SimpleNamespace(Service=Service))
    workspace.image("images/a.jpg")
    workspace.write("all.names", "a.jpg")
    options = {"api_key": "s3cr3t", "server": "db://me:s3cr3t@host/x?sig=s3cr3t", "auth": {"user": "s3cr3t"}}
    source = {"format": "service", "annotations": "all.names", "images": "images", "options": options | {"author": "A"}}
    workspace.build(source, runner={"options": {"job_name": "s3cr3t"}})
    assert not any(b"s3cr3t" in data for data in workspace.snapshot().values())
    written = provenance(workspace)
    kept = {"api_key": "HIDDEN", "server": "db://host/x?HIDDEN", "auth": {"user": "HIDDEN"}, "author": "A"}
    assert written["config"]["sources"][0]["options"] == kept
    assert written["sources"][0]["sha256"] == sha256(b"a.jpg")


def test_write_records_writes_it_too(workspace):
    labelled(workspace, 2)
    config = boxwright.load_config(workspace.config())
    with beam.Pipeline("FnApiRunner") as pipeline:
        checked = pipeline | boxwright.ReadAnnotations(config) | boxwright.ValidateImages(config)
        _ = checked | boxwright.WriteRecords(config)
    workspace.build(output={"path": "built"})
    assert provenance(workspace) == provenance(workspace, "built")
    assert provenance(workspace)["versions"]["boxwright"] == "0.1.0"


def test_leave_to_publish_unsafely_is_not_passed_on_to_another_store(workspace):
    labelled(workspace, 1)
    workspace.build(output={"allow_unsafe_publish": True})
    assert "allow_unsafe_publish" not in provenance(workspace)["config"]["output"]
