"""A rebuild is cut off at each storage operation in turn. The output is always the old dataset or the new, whole."""

import errno
import glob
import itertools
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

import boxwright
from boxwright import storage
from boxwright.dataset.manifest import read_manifest
from boxwright.dataset.verify import verify
from tests.intercepting import intercepted
from tests.pipelines.publishing.recording import Recording
from tests.workspace import CAT, Workspace, without_history

STABLE = {"stable": True, "records_per_shard": 1}
# The output settings of the old dataset and of the new. The stable one takes a shard from the old.
KINDS = {"even": ({"formats": ["tfrecord", "ofrecord"]}, {"num_shards": 2}), "stable": (STABLE, STABLE)}
CLIPPED = ("cat", 8, 4, 85, 24)


class Rebuild(Workspace):
    """The old dataset, in `old`, and the new one, in `new`. Each has a user's file among its shards."""

    def __init__(self, root, old_output, new_output):
        super().__init__(root)
        self.new_output = new_output
        self.labelled("a", [CLIPPED])
        self.build(output={"path": "old", **old_output})
        self.old_recording = Recording(self.config(output={"path": "new", **old_output}))
        self.labelled("b", [CAT])
        self.recording = Recording(self.config(output={"path": "new", **new_output}))
        for name in ("old", "new"):
            self.write(f"{name}/tfrecord/notes.txt", "mine")
        self.old, self.new = self.snapshot("old"), self.snapshot("new")

    def reset(self):
        """Puts the old dataset in `out`."""
        shutil.rmtree(self.out, ignore_errors=True)
        shutil.copytree(self.root / "old", self.out)

    def assert_whole_then_finishes(self, name, *, whole_build=False):
        folder = self.root / name
        assert (folder / "tfrecord/notes.txt").read_text() == "mine"
        visible = {
            Path(path).relative_to(folder).as_posix(): Path(path).read_bytes()
            for path in glob.glob(f"{folder}/**/*.tfrecord", recursive=True)
        }
        assert visible in [{}, tfrecords(self.old), tfrecords(self.new)]
        try:
            assert sorted(item.filename for item in boxwright.open(folder)) in (["a.jpg"], ["a.jpg", "b.jpg"])
        except boxwright.DataError as error:
            assert "between two builds" in str(error)  # noqa: PT017
        assert verify(str(folder)).problems == []
        assert self.snapshot(name) in (self.old, self.new)
        if whole_build:
            self.build(output={"path": name, **self.new_output})
        else:
            self.recording.replay(folder)
        assert without_history(self.snapshot(name)) == without_history(self.new)
        assert {path.name for path in (folder / "_work").iterdir()} <= {
            "inspections",
            "receipts",
            "boxwright-seal",
            "boxwright-result",
            "boxwright-thumbnails",
        }
        assert not list(folder.rglob(".partial-*"))


def tfrecords(files):
    return {path: data for path, data in files.items() if path.endswith(".tfrecord")}


@pytest.fixture(scope="module", params=KINDS)
def rebuild(request, tmp_path_factory):
    return Rebuild(tmp_path_factory.mktemp("rebuild"), *KINDS[request.param])


@pytest.fixture(scope="module")
def refusal(tmp_path_factory):
    """The recording of a build that is refused, because its one image is damaged."""
    workspace = Workspace(tmp_path_factory.mktemp("refusal"))
    workspace.labelled("a").write_bytes(b"")
    return Recording(workspace.config())


def test_killed_at_each_operation(rebuild):
    """A copy of the folder, taken just before an operation of a whole build, is what kill -9 would have left there."""
    states = {}

    def copy_state():
        state = tuple(sorted(str(path) for path in rebuild.out.rglob("*") if ".partial-" not in path.name))
        if state not in states:
            states[state] = f"killed-{len(states)}"
            shutil.copytree(rebuild.out, rebuild.root / states[state])

    rebuild.reset()
    with intercepted(rebuild.out, copy_state):
        rebuild.build(output=rebuild.new_output)
    swapping = [name for state, name in states.items() if any(".publishing" in path for path in state)]
    assert len(swapping) > 10
    # Whole builds follow a kill while writing, at the commit, and in the middle of the swap.
    samples = "killed-5", swapping[0], swapping[len(swapping) // 2]
    for name in states.values():
        rebuild.assert_whole_then_finishes(name, whole_build=name in samples)


def full_disks(rebuild, recording):
    """Replays a build over the old dataset, with each operation failing in turn. Yields whether it still succeeded."""
    for doomed in itertools.count():
        rebuild.reset()
        counter, succeeded = itertools.count(), True

        def fail_once(counter=counter, doomed=doomed):
            if next(counter) == doomed:
                raise OSError(errno.ENOSPC, "No space left on device")

        with intercepted(rebuild.out, fail_once):
            try:
                recording.replay(rebuild.out)
            except boxwright.StorageError as error:
                assert "No space left" in str(error)  # noqa: PT017
                succeeded = False
        yield succeeded
        if next(counter) <= doomed:
            return


@pytest.mark.interruptions
def test_failing_at_each_operation(rebuild):
    failures = 0
    for succeeded in full_disks(rebuild, rebuild.recording):
        failures += not succeeded
        assert not succeeded or rebuild.snapshot() == rebuild.new
        rebuild.assert_whole_then_finishes("out")
    assert failures > 40


@pytest.mark.parametrize(
    ("operation", "folder"),
    [("replace", "inspections"), ("mkdir", "outcomes"), ("replace", "outcomes"), ("unlink", "outcomes")],
)
def test_failing_at_the_operations_that_only_a_whole_build_has(rebuild, operation, folder):
    original, doomed = getattr(os, operation), str(rebuild.out / "_work" / folder)

    def fail(*arguments, **options):
        if any(path.startswith(doomed) and ".partial-" not in path for path in map(str, arguments)):
            raise OSError(errno.ENOSPC, "No space left on device")
        return original(*arguments, **options)

    rebuild.reset()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, operation, fail)
        with pytest.raises(boxwright.StorageError, match="No space left"):
            rebuild.build(output=rebuild.new_output)
    assert rebuild.snapshot() == rebuild.old
    rebuild.assert_whole_then_finishes("out")


@pytest.mark.interruptions
def test_a_refused_build_failing_at_each_operation(rebuild, refusal):
    failures = 0
    for succeeded in full_disks(rebuild, refusal):
        failures += not succeeded
        assert verify(str(rebuild.out)).problems == []
        files = rebuild.snapshot()
        assert rebuild.old.items() <= files.items()
        assert len(files) - len(rebuild.old) in ((5,) if succeeded else (0, 5))  # A list, and four files.
        rebuild.recording.replay(rebuild.out)
        assert rebuild.snapshot() == rebuild.new
    assert failures > 15


def test_a_killed_builds_lock_blocks_no_one(workspace, replay):
    hold = "from boxwright.dataset.journal import locked\nwith locked('out'): print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", hold], cwd=workspace.root, stdin=-1, stdout=-1) as holder:
        holder.stdout.readline()
        with pytest.raises(boxwright.StorageError, match="Another build"):
            replay(workspace.out)
        holder.kill()
    assert replay(workspace.out).images.written == 1


def shards(folder):
    manifest = read_manifest(folder)
    return {file.path.removeprefix(manifest.prefix): storage.read(f"{folder}/{file.path}") for file in manifest.files}


def builds(folder):
    return {f"builds/{name}/" for name in storage.children(f"{folder}/builds").folders}


def outages(server, bucket, recording):
    """Replays a build over copies of `bucket`/old. From each write in turn on, none arrives. Yields each copy.

    To the store, an outage and a kill look alike.
    """
    old = {
        storage.below(f"{bucket}/old", entry.path): storage.read(entry.path) for entry in storage.walk(f"{bucket}/old")
    }
    for doomed in itertools.count():
        folder, counter = f"{bucket}/{doomed}", itertools.count()
        for name, data in old.items():
            server.ask_store("PUT", f"{folder.removeprefix('s3:/')}/{name}", data)
        server.fault = lambda method, _, c=counter, d=doomed: (
            403 if method not in ("GET", "HEAD") and next(c) >= d else None
        )
        try:
            recording.replay(folder)
        except boxwright.StorageError as error:
            assert folder in str(error)  # noqa: PT017
        server.reset()
        yield folder
        if next(counter) <= doomed:
            return


@pytest.mark.interruptions
def test_cut_off_at_each_request_to_s3(rebuild, replay, s3_server, s3_bucket):
    replay(f"{s3_bucket}/old", compression="gzip")  # The next build but one deletes it.
    kept = rebuild.old_recording.replay(f"{s3_bucket}/old")
    old, new, cuts = shards(f"{s3_bucket}/old"), tfrecords(rebuild.new), 0
    for folder in outages(s3_server, s3_bucket, rebuild.recording):
        cuts += 1
        assert verify(folder).problems == []
        assert shards(folder) in (old, new)
        history = [kept.prefix, read_manifest(folder).prefix, rebuild.recording.replay(folder).prefix]
        assert shards(folder) == new
        assert builds(folder) == set(list(dict.fromkeys(history))[-2:])
    assert cuts > 15


def test_whole_builds_before_and_after_an_outage_of_s3(rebuild, s3_server, s3_bucket):
    old = rebuild.old_recording.replay(s3_bucket)

    def fault(method, path, doomed):
        # The test for conditional writes comes first, and uses /outcomes/ too.
        has_begun = any("/inspections/" in earlier for verb, earlier in s3_server.requests if verb == "PUT")
        return 403 if method == "PUT" and doomed in path and (has_begun or doomed == "/inspections/") else None

    for doomed in ("/inspections/", "/outcomes/"):  # Only a whole build writes these.
        s3_server.reset()
        s3_server.fault = partial(fault, doomed=doomed)
        with pytest.raises(boxwright.StorageError, match=doomed):
            rebuild.build(output={"path": s3_bucket, **rebuild.new_output})
        assert read_manifest(s3_bucket) == old
    s3_server.reset()
    rebuild.build(output={"path": s3_bucket, **rebuild.new_output})
    put = [storage.name(path) for method, path in s3_server.requests if method == "PUT" and path.endswith(".tfrecord")]
    assert put == ["train-00000.tfrecord"] * ("stable" in rebuild.new_output)  # The store copies that one again.
    assert shards(s3_bucket) == tfrecords(rebuild.new)


@pytest.mark.interruptions
def test_a_refused_build_cut_off_at_each_request_to_s3(refusal, replay, s3_server, s3_bucket):
    old, cuts = replay(f"{s3_bucket}/old"), 0
    for folder in outages(s3_server, s3_bucket, refusal):
        cuts += 1
        assert read_manifest(folder) == old
        assert verify(folder).problems == []
        replay(folder)
        assert not storage.is_folder(f"{folder}/_failed")
    assert cuts > 8


def test_a_refusal_on_an_object_store(workspace, replay, refusal, s3_bucket):
    replay(s3_bucket)
    dataset = shards(s3_bucket)
    refusal.replay(s3_bucket)
    assert storage.children(f"{s3_bucket}/_failed/errors").files == ["image-corrupt.jsonl"]
    workspace.labelled("a").unlink()
    with pytest.raises(boxwright.DataError):
        workspace.build(output={"path": s3_bucket})
    assert storage.children(f"{s3_bucket}/_failed/errors").files == ["image-missing.jsonl"]
    assert not storage.is_folder(f"{s3_bucket}/_work/.staging")
    assert shards(s3_bucket) == dataset
    replay(s3_bucket)
    assert not storage.is_folder(f"{s3_bucket}/_failed")
