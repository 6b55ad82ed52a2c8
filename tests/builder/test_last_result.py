"""A rebuild with no change needs no job, and any change to what the last job read brings it back."""

import os
import shutil
import subprocess
import sys

import pytest
from msgspec.structs import replace

import boxwright
from boxwright import storage
from boxwright.builder import job
from boxwright.pipelines import runners
from boxwright.pipelines.planning.provenance import installed_versions
from tests.stores import copy_tree
from tests.workspace import CAT, DOG, VOC, encoded, picture, voc_xml

YOLO = {"format": "yolo", "annotations": "set/labels", "images": "set/images"}


class JobStartedError(Exception):
    pass


def run(config):
    return job.run(boxwright.load_config(config))


def needs_a_job(config):
    def refuse(*_):
        raise JobStartedError

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runners, "run_for_result", refuse)
        try:
            return not run(config).unchanged
        except JobStartedError:
            return True


def test_it_shows_the_same_findings_without_importing_beam(workspace):
    workspace.labelled("a", [("cat", 8, 4, 85, 24)])
    first = run(workspace.config())
    script = "import sys, boxwright; print(boxwright.build('build.yaml').findings, 'apache_beam' in sys.modules)"
    said = subprocess.check_output([sys.executable, "-c", script], cwd=workspace.root, text=True)
    assert said.strip() == "{'box-clipped': 1} False"
    assert run(workspace.config()) == first._replace(unchanged=True)


def test_it_does_not_repeat_what_was_said_about_the_build_before(workspace):
    workspace.labelled("a")
    workspace.build(output={"stable": True})
    workspace.labelled("b")
    summary = run(workspace.config()).summary
    assert (summary.changes.counts, len(summary.notes)) == ({"added": 1}, 1)
    assert run(workspace.config()).summary == replace(summary, notes=(), changes=None)


@pytest.fixture
def built(workspace):
    """A YOLO set, whose class names lie outside both of its folders, with its output among the images."""
    workspace.image("set/images/a.jpg")
    workspace.write("set/labels/a.txt", "0 0.5 0.5 0.2 0.2")
    workspace.write("set/classes.txt", "cat\n")
    workspace.build(YOLO, output={"path": "set/images/out"})
    assert not needs_a_job(workspace.root / "build.yaml")
    return workspace


def edit_in_place(path, old, new):
    """Keeps the size and the time of modification."""
    before = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


CHANGES = {
    "a label": lambda w: w.write("set/labels/a.txt", "0 0.5 0.5 0.3 0.2"),
    "an image": lambda w: w.write("set/images/a.jpg", encoded(picture(1))),
    "a new image": lambda w: w.image("set/images/more/b.jpg"),
    "a new image in the output": lambda w: w.image("set/images/out/b.jpg"),
    "a removed label": lambda w: (w.root / "set/labels/a.txt").unlink(),
    "the names": lambda w: w.write("set/classes.txt", "dog\n"),
    "a file that would be read first": lambda w: w.write("set/labels/classes.txt", "dog\n"),
    "the config": lambda w: w.config(YOLO, output={"path": "set/images/out"}, splits={"seed": 1}),
    "no cache": lambda w: w.config(YOLO, output={"path": "set/images/out", "cache": False}),
    "a shard": lambda w: next(w.root.rglob("*.tfrecord")).write_bytes(b""),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_noticed(built, change):
    CHANGES[change](built)
    assert needs_a_job(built.root / "build.yaml")


@pytest.mark.posix
def test_an_edit_that_keeps_the_size_and_the_time_is_noticed(built):
    edit_in_place(built.root / "set/classes.txt", "cat", "dog")
    assert needs_a_job(built.root / "build.yaml")


def test_a_file_that_changes_while_the_job_runs_is_read_again(workspace, monkeypatch):
    workspace.labelled("a")
    report = job.render_report

    def relabel_then_report(*arguments):
        workspace.write("annotations/a.xml", voc_xml("a.jpg", [DOG]))
        return report(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(job, "render_report", relabel_then_report)
        workspace.build()
    workspace.build()
    assert workspace.boxes() == {"a.jpg": [DOG]}


def test_an_archive_counts_by_its_file(workspace):
    def pack(boxes):
        workspace.write("set/a.xml", voc_xml("a.jpg", boxes))
        shutil.make_archive(workspace.root / "export", "zip", workspace.root / "set")

    workspace.image("set/a.jpg")
    pack([CAT])
    config = workspace.config({"annotations": "export.zip"})
    run(config)
    assert not needs_a_job(config)
    pack([DOG])
    assert needs_a_job(config)


def test_inputs_on_a_store_count_by_their_listing(workspace, s3_server, s3_bucket):
    for stem in "abc":
        workspace.labelled(stem)
    copy_tree(str(workspace.root), s3_bucket)
    config = workspace.config(VOC | {key: f"{s3_bucket}/{key}" for key in ("annotations", "images")})
    run(config)
    s3_server.reset()
    assert not needs_a_job(config)
    assert [path for _, path in s3_server.requests if path.endswith(".jpg")] == []
    storage.write(f"{s3_bucket}/annotations/b.xml", voc_xml("b.jpg", [DOG]).encode())
    assert needs_a_job(config)


@pytest.mark.parametrize("folder", ["builds", "errors", "_work"])
def test_inputs_in_the_output_count_though_their_folder_has_one_of_our_names(workspace, folder):
    source = VOC | {"annotations": f"out/{folder}/week1"}
    workspace.image("images/a.jpg")
    for box in (CAT, DOG):
        workspace.write(f"out/{folder}/week1/a.xml", voc_xml("a.jpg", [box]))
        workspace.build(source)
    assert workspace.boxes() == {"a.jpg": [DOG]}


def test_on_a_store_a_folder_with_the_name_of_a_format_is_not_ours(workspace, s3_bucket):
    workspace.image("images/a.jpg")
    storage.write(labels := f"{s3_bucket}/coco/a.xml", voc_xml("a.jpg", [CAT]).encode())
    config = workspace.config(
        VOC | {"annotations": f"{s3_bucket}/coco"}, output={"path": s3_bucket, "formats": ["coco"]}
    )
    run(config)
    assert not needs_a_job(config)
    storage.write(labels, voc_xml("a.jpg", [DOG]).encode())
    assert needs_a_job(config)


def test_another_version_of_a_library_is_noticed_wherever_it_was_installed(built, monkeypatch):
    monkeypatch.setitem(installed_versions(), "shapely", "0")
    assert needs_a_job(built.root / "build.yaml")
