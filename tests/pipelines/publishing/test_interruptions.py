"""A rebuild is cut off at each storage operation in turn. The output is always the old dataset or the new, whole."""

import errno
import glob
import itertools
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import boxwright
from boxwright import storage
from boxwright.dataset.manifest import read_manifest
from boxwright.dataset.verify import verify
from tests.intercepting import intercepted
from tests.stores import copy_tree
from tests.workspace import CAT

OLD, NEW = {"formats": ["tfrecord", "ofrecord"]}, {"num_shards": 2}
SLICES = 2  # Lets the cases run side by side.


@pytest.fixture
def versions(workspace):
    """The old dataset, in `old` and `out`, and the new one, in `new`. Each has a user's file among its shards."""
    workspace.labelled("a", [("cat", 8, 4, 85, 24)])
    workspace.build(output=OLD)
    workspace.write("out/tfrecord/notes.txt", "mine")
    shutil.copytree(workspace.out, workspace.root / "old")
    workspace.labelled("b", [CAT])
    workspace.build(output={"path": "new", **NEW})
    workspace.write("new/tfrecord/notes.txt", "mine")
    return workspace.snapshot("old"), workspace.snapshot("new")


def assert_whole_then_finishes(workspace, name, versions):
    folder = workspace.root / name
    visible = {
        os.path.relpath(path, folder): Path(path).read_bytes()
        for path in glob.glob(f"{folder}/**/*.tfrecord", recursive=True)
    }
    assert visible in [
        {},
        *({path: data for path, data in files.items() if path.endswith(".tfrecord")} for files in versions),
    ]
    try:
        assert sorted(item.filename for item in boxwright.open(folder)) in (["a.jpg"], ["a.jpg", "b.jpg"])
    except boxwright.DataError as error:
        assert "between two builds" in str(error)  # noqa: PT017
    assert verify(str(folder)).problems == []
    assert workspace.snapshot(name) in versions
    workspace.build(output={"path": name, **NEW})
    assert workspace.snapshot(name) == versions[1]
    assert {path.name for path in (folder / "_work").iterdir()} <= {"inspections", "receipts", "boxwright-seal"}
    assert not list(folder.rglob(".partial-*"))


def test_killed_at_each_operation(workspace, versions):
    """A copy of the folder, taken just before an operation, is what kill -9 would have left there."""
    states = {}

    def copy_state():
        state = tuple(sorted(str(path) for path in workspace.out.rglob("*") if ".partial-" not in path.name))
        if state not in states:
            states[state] = f"killed-{len(states)}"
            shutil.copytree(workspace.out, workspace.root / states[state])

    with intercepted(workspace.out, copy_state):
        workspace.build(output=NEW)
    assert sum(any(".publishing" in path for path in state) for state in states) > 10
    for name in states.values():
        assert (workspace.root / name / "tfrecord/notes.txt").read_text() == "mine"
        assert_whole_then_finishes(workspace, name, versions)


@pytest.mark.interruptions
@pytest.mark.parametrize("first", range(SLICES))
def test_failing_at_each_operation(workspace, versions, first):
    for doomed in itertools.count(first, SLICES):
        shutil.rmtree(workspace.out)
        shutil.copytree(workspace.root / "old", workspace.out)
        counter = itertools.count()

        def fail_once(counter=counter, doomed=doomed):
            if next(counter) == doomed:
                raise OSError(errno.ENOSPC, "No space left on device")

        with intercepted(workspace.out, fail_once):
            try:
                workspace.build(output=NEW)
                assert workspace.snapshot() == versions[1]
            except boxwright.StorageError as error:
                assert "No space left" in str(error)  # noqa: PT017
        if next(counter) <= doomed:
            break
        assert_whole_then_finishes(workspace, "out", versions)
    assert doomed > 40


def test_a_killed_builds_lock_blocks_no_one(workspace):
    workspace.labelled("a")
    hold = "from boxwright.dataset.journal import locked\nwith locked('out'): print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", hold], cwd=workspace.root, stdin=-1, stdout=-1) as holder:
        holder.stdout.readline()
        with pytest.raises(boxwright.StorageError, match="Another build"):
            workspace.build()
        holder.send_signal(signal.SIGKILL)
    assert workspace.build().images.written == 1


def shards(folder):
    manifest = read_manifest(folder)
    return {file.path.removeprefix(manifest.prefix): storage.read(f"{folder}/{file.path}") for file in manifest.files}


def builds(folder):
    return {f"builds/{name}/" for name in storage.children(f"{folder}/builds").folders}


@pytest.mark.interruptions
@pytest.mark.parametrize("first", range(SLICES))
def test_cut_off_at_each_request_to_s3(workspace, s3_server, s3_bucket, first):
    """From some write on, none arrives. To the store, an outage and a kill look alike."""
    workspace.labelled("a", [("cat", 8, 4, 85, 24)])
    workspace.build(output={"path": f"{s3_bucket}/old", "compression": "gzip"})  # The next build but one retires it.
    kept = workspace.build(output={"path": f"{s3_bucket}/old"})
    workspace.labelled("b")
    workspace.build(output=NEW)
    old, new = shards(f"{s3_bucket}/old"), shards(str(workspace.out))
    copy_tree(f"{s3_bucket}/old", str(workspace.root / "old"))
    for doomed in itertools.count(first, SLICES):
        copy_tree(str(workspace.root / "old"), folder := f"{s3_bucket}/{doomed}")
        counter = itertools.count()
        s3_server.fault = lambda method, _, c=counter, d=doomed: (
            403 if method not in ("GET", "HEAD") and next(c) >= d else None
        )
        try:
            workspace.build(output={"path": folder, **NEW})
        except boxwright.StorageError as error:
            assert folder in str(error)  # noqa: PT017
        s3_server.reset()
        assert (verify(folder).problems, shards(folder) in (old, new)) == ([], True)
        history = [kept.prefix, read_manifest(folder).prefix, workspace.build(output={"path": folder, **NEW}).prefix]
        assert (shards(folder), builds(folder)) == (new, set(list(dict.fromkeys(history))[-2:]))
        if next(counter) <= doomed:
            break
    assert doomed > 15


def test_a_refusal_on_an_object_store(workspace, s3_bucket):
    image = workspace.labelled("a")
    workspace.build(output={"path": s3_bucket})
    dataset = shards(s3_bucket)
    for damage, code in ((lambda: image.write_bytes(b""), "image-corrupt"), (image.unlink, "image-missing")):
        damage()
        with pytest.raises(boxwright.DataError):
            workspace.build(output={"path": s3_bucket})
        assert storage.children(f"{s3_bucket}/_failed/errors").files == [f"{code}.jsonl"]
    assert shards(s3_bucket) == dataset
    workspace.labelled("a")
    workspace.build(output={"path": s3_bucket})
    assert not storage.is_folder(f"{s3_bucket}/_failed")
