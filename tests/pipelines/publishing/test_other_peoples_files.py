"""Whatever a user keeps in the folders that a build works in, it is left alone or the build is refused."""

import os
import shutil

import pytest

import boxwright
from boxwright import storage
from boxwright.dataset.verify import verify
from boxwright.pipelines.publishing import destination, loading, local_publisher, ownership
from boxwright.pipelines.publishing.store_publisher import StorePublisher
from tests.pipelines.fetching import replace_fetch
from tests.sample import EVERY_FORMAT
from tests.stores import copy_tree
from tests.workspace import CAT

DIGEST = "0123456789abcdef" * 2
TEXT = DIGEST.encode() + b"\n"
NAMES = [
    "_work/seal",
    "_work/.partial-notes",
    "_work/inspections/notes.txt",
    "_work/inspections/1-of-3",
    "_work/receipts/jan.pdf",
    f"_work/receipts/{DIGEST}",
    f"_work/receipts/2024/{DIGEST}",
    f"_work/outcomes/{DIGEST[:16]}",
    "_work/retiring/notes.txt",
    "_work/.staging/notes.txt",
    "_work/.staging/mine/report.html",
    "_work/.staging/journal/replaced.json",
    f"_work/.staging/{DIGEST}/tfrecord/notes.txt",
    ".publishing/notes.txt",
    "_failed/notes.txt",
    "_failed/errors/notes.txt",
    "_checked/notes.txt",
    "builds/notes.txt",
    "builds/mine/.boxwright",
    f"builds/{DIGEST[:16]}/.boxwright",
    f"builds/{DIGEST[:16]}/report.html",
]


def go_through_everything(workspace, out):
    """Checks, builds, is refused, fails while writing, and rebuilds until the first build is retired."""
    image = workspace.labelled("a", [("cat", 8, 4, 85, 24)])
    workspace.build(output={"path": out})
    workspace.command("check", "build.yaml")
    image.write_bytes(b"")
    with pytest.raises(boxwright.DataError):
        workspace.build(output={"path": out})
    workspace.labelled("a")
    with pytest.MonkeyPatch.context() as patch:
        replace_fetch(patch, loading, lambda file: b"changed")
        with pytest.raises(boxwright.StorageError, match="has changed"):
            workspace.build(output={"path": out})
    assert storage.children(f"{out}/_work/inspections").files == ["1-of-3", "notes.txt"]
    for compression in ("gzip", "zlib", "zlib"):
        workspace.build(output={"path": out, "compression": compression})
    assert verify(out).problems == []


@pytest.mark.parametrize("any_folder", ["local", "s3"], indirect=True)
def test_files_in_every_working_folder(workspace, any_folder):
    out = f"{any_folder}/out"
    for name in NAMES:
        storage.write(f"{out}/{name}", TEXT)
    go_through_everything(workspace, out)
    assert {name: storage.read(f"{out}/{name}") for name in NAMES} == dict.fromkeys(NAMES, TEXT)
    assert len(storage.children(f"{out}/_work/receipts").files) == 2 + 1
    assert storage.children(f"{out}/_failed").files == ["notes.txt"]


@pytest.mark.posix
def test_links_and_empty_folders(workspace):
    names = [name.removeprefix("_work") for name in NAMES if name.startswith("_work")]
    files = [workspace.write(f"other{name}", TEXT) for name in names]
    files.append(workspace.write("theirs/report.html", TEXT))
    empty = [
        workspace.root / name for name in ("out/_failed/a", "out/_checked/b", "other/outcomes/c", "other/.staging/d")
    ]
    for folder in empty:
        folder.mkdir(parents=True)
    links = {"out/_work": "../other", "out/_failed/dead": "nowhere", f"other/.staging/{'f' * 32}": "../../theirs"}
    for name, target in links.items():
        (workspace.root / name).symlink_to(target)
    go_through_everything(workspace, str(workspace.out))
    assert {path.read_bytes() for path in files} == {TEXT}
    assert all(folder.is_dir() for folder in empty)
    assert {name: os.readlink(workspace.root / name) for name in links} == links


@pytest.mark.posix
def test_a_link_to_the_findings_of_another_output(workspace, replay):
    workspace.labelled("a")
    replay(workspace.out)
    workspace.command("check", workspace.config(), "-o", "other")
    findings = workspace.snapshot("other")
    (workspace.out / "_checked").symlink_to("../other")
    replay(workspace.out)
    assert workspace.snapshot("other") == findings


@pytest.mark.parametrize(
    "name",
    [".publishing", ".publishing/new/a", ".publishing/old/a", ".publishing/replaced.json", "_work", "_work/receipts"],
)
def test_a_file_where_a_build_must_work_stops_it_but_not_verify(workspace, replay, name):
    workspace.labelled("a")
    replay(workspace.out)
    shutil.rmtree(workspace.out / "_work")
    mine = workspace.write(f"out/{name}", '["mine"]\n')
    with pytest.raises(boxwright.ConfigError, match=f"out/{name.removesuffix('/a')} is in the way"):
        workspace.build()
    assert verify(str(workspace.out)).problems == []
    assert mine.read_text() == '["mine"]\n'


@pytest.mark.posix
def test_a_folder_in_the_place_of_a_file_and_a_link_in_the_place_of_a_folder(workspace, replay):
    mine = workspace.write("out/report.html/notes.txt", "mine")
    with pytest.raises(boxwright.ConfigError, match=r"out/report\.html is in the way"):
        replay(workspace.out)
    assert mine.exists()
    replay(linked := workspace.root / "linked", formats=["yolo"])
    (images := linked / "yolo/images").rename(workspace.root / "moved")
    images.symlink_to("../../moved")
    with pytest.raises(boxwright.ConfigError, match="yolo/images is in the way"):
        replay(linked, formats=["coco", "yolo"])
    assert verify(str(linked)).problems == []


def abandon(replay, step, path, **output):
    """Builds until all is written, and no further."""

    def stop(*arguments):
        raise boxwright.StorageError("Cut off.")

    recording = replay.record(**output)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(*step, stop)
        with pytest.raises(boxwright.StorageError, match="Cut off"):
            recording.replay(path)


def test_files_in_a_staging_folder_that_is_taken_up_again(workspace, replay):
    abandon(replay, (destination, "require_staged"), workspace.out)
    (staged,) = workspace.out.glob("_work/.staging/*")
    mine = workspace.write(staged / "tfrecord/notes.txt", "mine")
    with pytest.raises(boxwright.ConfigError, match=r"notes\.txt is in the way"):
        replay(workspace.out)
    replay(workspace.out, compression="gzip")
    assert [path for path in staged.rglob("*") if path.is_file()] == [mine]


def test_files_in_abandoned_retired_and_copied_builds_on_an_object_store(replay, s3_bucket):
    first = replay(s3_bucket)
    copy = copy_tree(f"{s3_bucket}/{first.prefix}", f"{s3_bucket}/builds/{DIGEST[:16]}")
    copied = list(storage.walk(copy))
    abandon(replay, (StorePublisher, "_write_manifest"), s3_bucket, formats=["yolo"])
    doomed = {f"{s3_bucket}/builds/{name}" for name in storage.children(f"{s3_bucket}/builds").folders} - {copy}
    (abandoned,) = doomed - {f"{s3_bucket}/{first.prefix[:-1]}"}
    mine = {f"{folder}/{name}" for folder in doomed for name in ("notes.txt", "yolo/images/train/mine.jpg")}
    for path in mine:
        storage.write(path, TEXT)
    for compression in ("gzip", "zlib"):
        replay(s3_bucket, compression=compression)
    assert len(doomed) == 2
    assert {entry.path for folder in doomed for entry in storage.walk(folder)} == mine | {f"{abandoned}/.boxwright"}
    assert list(storage.walk(copy)) == copied
    for path in mine:
        storage.delete(path)
    replay(s3_bucket)
    assert list(storage.walk(abandoned)) == []


@pytest.mark.parametrize(
    ("any_folder", "prefix"), [("local", ""), ("local", "A.b-" * 16), ("s3", "shard_")], indirect=["any_folder"]
)
def test_abandoned_parts_are_cleared_whatever_their_prefix(replay, any_folder, prefix):
    def parts():
        return [entry.path for entry in storage.walk(any_folder) if "/ofrecord/" in entry.path]

    options = {"ofrecord": {"part_name_prefix": prefix}}
    abandon(replay, (destination, "require_staged"), any_folder, formats=["ofrecord"], options=options)
    assert sorted(map(storage.name, parts())) == [f"{prefix}0", f"{prefix}0.idx"]
    replay(any_folder)
    assert parts() == []


def test_a_format_returns_to_files_that_no_reader_takes_for_ours(workspace, replay):
    names = ["yolo/labels/train.cache", "yolo/images/train/1.npy", "yolo/mine.yaml", "yolo/runs/a.jpg", "coco/a.json"]
    replay(workspace.out, formats=["coco", "yolo"])
    mine = [workspace.write(f"out/{name}", TEXT) for name in names]
    replay(workspace.out)
    replay(workspace.out, formats=["coco", "yolo"])
    assert {path.read_bytes() for path in mine} == {TEXT}
    assert verify(str(workspace.out)).problems == []


@pytest.mark.parametrize(
    "name",
    ["yolo/images/train/more/a.png", "yolo/labels/train/a.txt", "tfrecord/a.tfrecord", "ofrecord/val/part-7"],
)
def test_a_file_that_a_reader_takes_for_ours_is_in_the_way(workspace, replay, name):
    workspace.write(f"out/{name}", TEXT)
    with pytest.raises(boxwright.ConfigError, match=f"{name} is in the way"):
        replay(workspace.out, formats=[name.partition("/")[0]])


@pytest.mark.parametrize("name", ["_work", "_work/.staging"])
@pytest.mark.posix
def test_staging_on_another_file_system_is_refused_before_the_build(workspace, monkeypatch, name):
    workspace.labelled("a")
    (other := workspace.root / "other").mkdir()
    (link := workspace.out / name).parent.mkdir(parents=True)
    link.symlink_to(other)
    monkeypatch.setattr(local_publisher, "_device", other.samefile)
    with pytest.raises(boxwright.ConfigError, match=f"{name} is on another file system"):
        workspace.build()
    assert list(other.iterdir()) == []


def test_every_file_of_a_build_is_known_by_its_name(workspace, replay):
    """One that is not would stay for ever where a build is abandoned."""
    workspace.labelled("a", [("cat", 8, 4, 85, 24), CAT])
    workspace.labelled("b")
    workspace.image("images/b.png").replace(workspace.root / "images/b.jpg")
    workspace.build(output={"formats": EVERY_FORMAT})
    workspace.command("check", "build.yaml")
    names = set(workspace.snapshot())
    for compression in ("gzip", "zlib"):
        replay(workspace.root / compression, compression=compression)
        names.update(workspace.snapshot(compression))
    assert [name for name in names if not ownership.is_build_file(name)] == []
