"""No finished work is done twice, no change is missed, and no one else's file is touched."""

import os
import re
import threading

import apache_beam as beam
import pytest

import boxwright
from boxwright import storage
from boxwright.builder import job
from boxwright.builder.report import thumbnails
from boxwright.dataset import journal, layout
from boxwright.dataset.manifest import read_manifest
from boxwright.dataset.verify import verify
from boxwright.imaging import render
from boxwright.pipelines import spool
from boxwright.pipelines.checks import inspector
from boxwright.pipelines.publishing import loading, shard_writer
from boxwright.pipelines.transforms import write
from boxwright.records.registry import FORMATS
from tests.pipelines.fetching import replace_fetch
from tests.stores import copy_tree
from tests.workspace import CAT, DOG, VOC, encoded, picture, without_history

THREE = {"num_shards": 3}


@pytest.fixture
def reads(workspace, monkeypatch):
    """The images read for inspecting and for writing, since `take` was last called."""
    for number in range(6):
        workspace.labelled(str(number), [("cat", 8, 4, 85, 24)] if number == 0 else [CAT, DOG])
    seen = {inspector: [], loading: []}
    for module, names in seen.items():
        replace_fetch(monkeypatch, module, lambda f, names=names: names.append(f.path) or storage.read(f.path))

    def take():
        counts = tuple(map(len, seen.values()))
        for names in seen.values():
            names.clear()
        return counts

    return take


def assert_equals_a_clean_build(workspace, **output):
    workspace.build(output={"path": "clean", "cache": False, **output})
    assert without_history(workspace.snapshot()) == without_history(workspace.snapshot("clean"))


@pytest.mark.parametrize(
    ("owner", "version", "expected_reads"),
    [
        (inspector, "INSPECTION_VERSION", (6, 0)),
        (render, "RENDER_VERSION", (6, 6)),
        (FORMATS["tfrecord"], "version", (0, 6)),
    ],
)
def test_a_new_version_voids_what_the_old_one_cached(workspace, reads, monkeypatch, owner, version, expected_reads):
    workspace.build()
    reads()
    monkeypatch.setattr(owner, version, getattr(owner, version) + 1)
    (workspace.out / layout.LAST_RESULT).unlink()  # New code would void it by its files' stamps.
    workspace.build()
    assert reads() == expected_reads


def test_only_what_changed_is_done_again(workspace, reads):
    workspace.build(output=THREE)
    assert reads() == (6, 6)
    stamps = {path: path.stat().st_mtime_ns for path in workspace.out.glob("tfrecord/*.tfrecord")}
    assert workspace.build(output=THREE).findings == {"box-clipped": 1}
    assert reads() == (0, 0)
    workspace.write("annotations/3.xml", (workspace.root / "annotations/3.xml").read_text().replace("dog", "cat"))
    workspace.build(output=THREE)
    assert reads() == (0, 2)
    assert sum(path.stat().st_mtime_ns == stamp for path, stamp in stamps.items()) == 2
    workspace.labelled("new")
    workspace.build(output=THREE)
    assert reads()[0] == 1
    assert_equals_a_clean_build(workspace, **THREE)
    reads()
    workspace.build(output={"cache": False, **THREE})
    assert reads() == (7, 7)


def test_a_failed_run_is_resumed(workspace, reads, monkeypatch):
    write_files = shard_writer._write
    all_started = threading.Barrier(3)  # A failure cancels the shards that have not started.

    def fail_on_the_last(job, *rest):
        all_started.wait(60)
        if job.shard.index == 2:
            raise boxwright.StorageError("The disk is full.")
        write_files(job, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(shard_writer, "_write", fail_on_the_last)
        with pytest.raises(boxwright.StorageError, match="disk is full"):
            workspace.build(output=THREE, runner={"workers": 3})
    assert reads() == (6, 4)
    assert workspace.snapshot() == {}
    workspace.build(output=THREE, runner={"workers": 3})
    assert reads() == (0, 2)
    assert_equals_a_clean_build(workspace, **THREE)


def test_a_damaged_cache_is_not_trusted(workspace, reads):
    workspace.build()
    for path in (workspace.out / "_work").rglob("*"):
        if path.is_file():
            data = bytearray(path.read_bytes())
            data[-9] ^= 1
            path.write_bytes(data)
    reads()
    workspace.build()
    assert reads() == (6, 6)
    assert_equals_a_clean_build(workspace)


def test_a_change_that_keeps_size_and_time_is_seen(workspace, reads):
    workspace.build()
    before = (image := workspace.root / "images/1.jpg").stat()
    image.write_bytes(bytes(before.st_size))
    os.utime(image, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert workspace.build().findings == {"image-corrupt": 1, "box-clipped": 1}


def test_an_image_that_changes_during_the_build_reaches_no_shard(workspace, monkeypatch):
    workspace.labelled("a")
    replace_fetch(monkeypatch, loading, lambda file: storage.read(file.path)[:-1])
    with pytest.raises(boxwright.StorageError, match=r"a\.jpg has changed"):
        workspace.build()
    assert workspace.snapshot() == {}


def test_a_refused_rebuild_leaves_the_dataset_and_the_next_build_clears_its_findings(workspace):
    image = workspace.labelled("a")
    workspace.build()
    dataset, pixels = workspace.snapshot(), image.read_bytes()
    image.write_bytes(b"")
    with pytest.raises(boxwright.DataError):
        workspace.build()
    assert {name: data for name, data in workspace.snapshot().items() if not name.startswith("_failed/")} == dataset
    image.write_bytes(pixels)
    workspace.build()
    assert workspace.snapshot() == dataset
    assert not (workspace.out / "_failed").exists()


@pytest.mark.posix
def test_other_peoples_files_stay_where_they_are(workspace):
    workspace.labelled("a")
    workspace.build(output={"formats": ["tfrecord", "yolo"]})
    theirs = {name: name.encode() for name in ("notes.txt", "tfrecord/.DS_Store", "yolo/labels/train.cache")}
    for name, data in theirs.items():
        workspace.write(f"out/{name}", data)
    (workspace.out / "tfrecord/link").symlink_to(workspace.root / "images")
    workspace.labelled("b")
    workspace.build(output={"num_shards": 2})
    workspace.build(output={"path": "clean", "num_shards": 2})
    assert without_history(workspace.snapshot()) == without_history(workspace.snapshot("clean") | theirs)
    assert (workspace.out / "tfrecord/link/a.jpg").exists()


@pytest.mark.parametrize("name", ["manifest.json", "report.html", "tfrecord", "tfrecord/old-00000-of-00001.tfrecord"])
def test_a_file_in_the_way_is_named(workspace, replay, name):
    workspace.write(f"out/{name}", "{}")
    with pytest.raises(boxwright.ConfigError, match=f"out/{name} "):
        replay(workspace.out)
    assert workspace.snapshot() == {name: b"{}"}


def test_clutter_in_our_folders_blocks_nothing(workspace):
    workspace.labelled("a", [("cat", 8, 4, 85, 24)])
    for name in ("errors/notes.txt", "tfrecord/.DS_Store"):
        workspace.write(f"out/{name}", "")
    assert workspace.build().findings == {"box-clipped": 1}


def own_pipeline(config):
    pipeline = beam.Pipeline("FnApiRunner")
    _ = pipeline | boxwright.ReadAnnotations(config) | boxwright.ValidateImages(config) | boxwright.WriteRecords(config)
    return pipeline


@pytest.mark.parametrize("any_folder", ["local", "s3"], indirect=True)
def test_a_users_pipeline_publishes_nothing_if_another_build_did_meanwhile(workspace, replay, any_folder):
    workspace.labelled("b")
    replay(out := f"{any_folder}/out")
    pipeline = own_pipeline(boxwright.load_config(workspace.config(output={"path": out})))
    winner = replay(out, compression="gzip")
    with pytest.raises(boxwright.StorageError, match="Another build published"):
        pipeline.run()
    assert read_manifest(out) == winner
    assert verify(out).problems == []


def test_a_users_pipeline_checks_the_output_folder_before_it_runs(workspace):
    workspace.labelled("a")
    workspace.write("out/_work", "mine")
    with pytest.raises(boxwright.ConfigError, match="_work is in the way"):
        own_pipeline(boxwright.load_config(workspace.config()))


@pytest.mark.parametrize("any_folder", ["local", "s3"], indirect=True)
def test_a_users_pipeline_may_publish_twice(workspace, any_folder, monkeypatch):
    publish, manifests = write.publish, []

    def twice(*arguments):
        manifests.extend(publish(*arguments) for _ in range(2))
        return manifests[-1]

    workspace.labelled("a")
    monkeypatch.setattr(write, "publish", twice)
    own_pipeline(boxwright.load_config(workspace.config(output={"path": (out := f"{any_folder}/out")}))).run()
    assert manifests == [read_manifest(out)] * 2
    assert verify(out).problems == []


def test_a_build_adds_the_report_that_a_users_pipeline_does_not_write(workspace, any_folder):
    workspace.labelled("a")
    config = boxwright.load_config(workspace.config(output={"path": (out := f"{any_folder}/out")}))
    own_pipeline(config).run()
    first, second = job.run(config), job.run(config)
    assert storage.stat(f"{first.folder}/report.html")
    assert not first.unchanged
    assert second.unchanged
    assert verify(out).problems == []


def test_a_second_build_is_turned_away(workspace, replay):
    workspace.labelled("a")
    with journal.locked(str(workspace.out)), pytest.raises(boxwright.StorageError, match="Another build"):
        workspace.build()
    assert replay(workspace.out).images.written == 1


@pytest.mark.parametrize(("share_of_disk", "fetches"), [(0.25, 1), (0, 3)])  # To inspect, write and show it.
def test_a_remote_image_is_fetched_once_if_there_is_room(
    workspace, s3_server, s3_bucket, monkeypatch, share_of_disk, fetches
):
    storage.write(f"{s3_bucket}/a.jpg", pixels := workspace.labelled("a").read_bytes())
    monkeypatch.setattr(spool, "_SHARE_OF_FREE_DISK", share_of_disk)
    s3_server.reset()
    workspace.build(VOC | {"images": s3_bucket})
    assert sum(path.endswith("/a.jpg") for _, path in s3_server.requests) == fetches
    assert workspace.items()["a.jpg"].encoded == pixels


def test_a_remote_build_lists_once_and_asks_for_inspections_only_if_there_are_some(workspace, s3_server, s3_bucket):
    def requests(method, text):
        return sum(verb == method and text in path for verb, path in s3_server.requests)

    for stem in "abc":
        workspace.labelled(stem)
    copy_tree(workspace.root, f"{s3_bucket}/in")
    source = VOC | {name: f"{s3_bucket}/in/{name}" for name in ("annotations", "images")}
    for fetches in (3, 0):
        saved = len(list(storage.walk(f"{s3_bucket}/out/_work/inspections")))
        storage.delete(f"{s3_bucket}/out/{layout.LAST_RESULT}")  # Or the second build would need no job.
        s3_server.reset()
        assert workspace.build(source, output={"path": f"{s3_bucket}/out"}).images.written == 3
        assert requests("GET", "in%2Fimages%2F&max-keys=1000") == 1
        # To see that they lie in no archive, to parse them, to account for the other files, and to find split lists.
        assert requests("GET", "annotations%2F&max-keys=1000") == 4
        assert requests("GET", ".xml") == 3
        assert requests("GET", ".jpg") == fetches
        assert requests("GET", "/inspections/") == saved


def test_the_report_draws_only_the_images_that_are_new_or_changed(workspace, monkeypatch):
    drawn, draw = [], thumbnails._thumbnails
    monkeypatch.setattr(thumbnails, "_thumbnails", lambda batch, **rest: drawn.extend(batch) or draw(batch, **rest))
    for stem in "ab":
        workspace.labelled(stem)
    workspace.build()
    workspace.write("images/b.jpg", encoded(picture(1)))
    workspace.labelled("c")
    drawn.clear()
    workspace.build()
    assert sorted(storage.name(source.file.path) for source in drawn) == ["b.jpg", "c.jpg"]
    workspace.build(output={"path": "clean"})
    pictures = (
        re.findall(rb"data:image/jpeg[^)]+", workspace.snapshot(name)["report.html"]) for name in ("out", "clean")
    )
    assert next(pictures) == next(pictures) != []
