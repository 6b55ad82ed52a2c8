"""Builds on a real Flink cluster. A job takes most of a minute, so each test checks all that it can."""

import io
import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from PIL import Image

import boxwright
from boxwright import storage
from boxwright.pipelines.runners.flink_master import FlinkMaster
from boxwright.pipelines.runners.options import flags
from boxwright.schemas.config import Runner
from boxwright.schemas.errors import StorageError
from tests.archives import tar_of, zip_of
from tests.installing import install_with_our_libraries, make_packages, run
from tests.photos import CSV, groups_of, lay_out_every_case
from tests.pipelines.runners.flink.cluster import Cluster
from tests.pipelines.runners.flink.fetch import fetch
from tests.pipelines.runners.graphs import raising, run_step
from tests.sample import EVERY_FORMAT, build_sample, contents, sample_config, shapes_config, upload_sample
from tests.stores import LOOPBACK, copy_tree
from tests.waiting import wait_for
from tests.workspace import CAT, DOG, REPOSITORY, Workspace, encoded, picture, voc_xml

pytestmark = [pytest.mark.flink, pytest.mark.linux]


@pytest.fixture(scope="module")
def running_cluster(tmp_path_factory, seaweed_server):  # The workers must inherit the store's address.
    with Cluster(fetch(os.environ.get("FLINK_VERSION", "1.20.5")), tmp_path_factory.mktemp("flink")) as cluster:
        yield cluster


@pytest.fixture
def cluster(running_cluster):
    running_cluster.fill_up()
    return running_cluster


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return build_sample(tmp_path_factory.mktemp("out"), formats=EVERY_FORMAT)


@pytest.fixture
def shared(cluster):
    """A workspace that the cluster sees too, as on a network disk."""
    return Workspace(Path(tempfile.mkdtemp(dir=cluster.folder)))


def write_config(workspace, *arguments, **sections):
    return workspace.write("build.yaml", json.dumps(sample_config(*arguments, **sections)))


def test_an_installed_wheel_writes_every_format_on_both_task_managers(
    workspace, cluster, expected, seaweed_bucket, tmp_path_factory
):
    programs = install_with_our_libraries(workspace.root, make_packages(tmp_path_factory.mktemp("clone"))["wheel"])
    loaded = run(programs / "python", "-c", "import boxwright; print(boxwright.__file__)", cwd=workspace.root)
    assert loaded.stdout.startswith(str(programs.parent))
    out, root = f"{seaweed_bucket}/out", upload_sample(seaweed_bucket)
    config = write_config(workspace, out, root, formats=EVERY_FORMAT, runner=cluster.runner())
    done = run(programs / "boxwright", "build", config, cwd=workspace.root)
    assert "Traceback" not in done.stderr
    assert contents(out, root) == expected
    assert "apache" not in done.stderr
    for step in ("{ValidateImages", "WriteShards"):  # As Flink names the fused steps that inspect and write.
        assert cluster.task_managers_that_ran(step) == set(cluster.task_managers)


def lay_out_shapes_and_near_copies(workspace, root):
    """Uploads the sample's shapes, and half-size copies of three images. Returns the config and the annotations."""
    config = shapes_config("", file := workspace.root / "shapes.json")
    document, images = json.loads(file.read_text()), copy_tree(config["sources"][0]["images"], f"{root}/images")
    for number, original in enumerate(document["images"][:3], 1000):
        small = Image.open(io.BytesIO(storage.read(f"{images}/{original['file_name']}"))).reduce(2)
        storage.write(f"{images}/copy{number}.jpg", encoded(small.convert("RGB")))
        size = {"width": small.width, "height": small.height}
        document["images"].append({"id": number, "file_name": f"copy{number}.jpg", **size})
    return config | {
        "sources": [{"format": "coco", "annotations": f"{root}/shapes.json", "images": images}],
        "tiles": {"size": 420, "empty": 0.5},
        "splits": config["splits"] | {"keep_similar_together": True},
    }, document


def test_a_stable_rebuild_with_shapes_tiles_and_near_copies_survives_a_killed_task_manager(
    workspace, cluster, seaweed_bucket, seaweed_server
):
    config, document = lay_out_shapes_and_near_copies(workspace, root := f"{seaweed_bucket}/in")
    here, there = str(workspace.root / "here"), f"{seaweed_bucket}/out"

    def build(out, **sections):
        output = {"path": out, "formats": EVERY_FORMAT, "stable": True, "records_per_shard": 8}
        return boxwright.build(config | {"output": output} | sections)

    later = {image["id"] for image in document["images"][-5:-1]}  # Two new pictures, and two near-copies.
    earlier = {
        "images": [image for image in document["images"] if image["id"] not in later],
        "annotations": [entry for entry in document["annotations"] if entry["image_id"] not in later],
    }
    storage.write(f"{root}/shapes.json", json.dumps(document | earlier).encode())
    first, _ = build(here), build(there)
    storage.write(f"{root}/shapes.json", json.dumps(document).encode())
    expected = build(here)
    assert expected.records > expected.images.written > first.images.written
    assert len(expected.objects.include) == 4

    victims, sights = [min(cluster.task_managers)], []

    def kill_at_the_first_shard(method, path):
        with suppress(IndexError):
            if method == "PUT" and ".tfrecord" in path:
                victim = victims.pop()
                [job] = scratch.glob("boxwright-*/job.jar")
                sights.extend(
                    cluster.sees(path) for path in (cluster.folder, job, workspace.root, REPOSITORY / "setup.py")
                )
                cluster.kill(victim)
                cluster.start_task_manager()

    seaweed_server.fault = kill_at_the_first_shard
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(tempfile, "tempdir", str(scratch := Path(folder)))
        manifest = build(there, runner=cluster.runner())
    assert cluster.ask(f"jobs/{cluster.jobs()[-1]['jid']}/exceptions")["exceptionHistory"]["entries"]

    shared, *hidden = sights
    for program in ("TaskManagerRunner", "boot.py"):
        assert any(program in command and sees for command, sees in shared.items())
    assert [any(sight.values()) for sight in hidden] == [False] * 3

    assert contents(there, root) == contents(here, root)
    assert storage.read(f"{there}/{manifest.prefix}similar.jsonl") == storage.read(f"{here}/similar.jsonl")
    assert len(groups_of(workspace, "here")) >= 3


def test_tiles_of_every_shape_with_the_steps_in_the_launcher_as_by_default(workspace, cluster):
    here, there = (shapes_config(workspace.root / name, workspace.root / "shapes.json") for name in ("here", "there"))
    tiles = {"tiles": {"size": 420, "empty": 0.5}}  # They are shrunk too.
    manifest = boxwright.build(here | tiles)
    assert len(manifest.objects.include) == 4
    assert manifest.records > 2 * manifest.images.written
    boxwright.build(there | tiles | {"runner": cluster.runner(environment_type=None, environment_config=None)})
    assert contents(there["output"]["path"]) == contents(here["output"]["path"])


def test_archives_on_s3_and_on_a_shared_disk(shared, cluster, seaweed_bucket):
    def export(stem, box):
        return {f"{stem}.jpg": encoded(picture(stem)), f"{stem}.xml": voc_xml(f"{stem}.jpg", [box])}

    storage.write(f"{seaweed_bucket}/a.zip", zip_of(export("a", CAT)))
    shared.write("b.tgz", tar_of(export("b", DOG), "gz"))
    shared.build({"annotations": f"{seaweed_bucket}/a.zip"}, {"annotations": "b.tgz"}, runner=cluster.runner())
    assert shared.boxes() == {"a.jpg": [CAT], "b.jpg": [DOG]}


def test_near_copies_form_the_same_groups(workspace, cluster):
    sections = lay_out_every_case(workspace)
    workspace.build(CSV, **sections, output={"path": "here"})
    workspace.build(CSV, **sections, runner=cluster.runner(environment_type=None, environment_config=None))
    assert workspace.snapshot() == workspace.snapshot("here")
    assert len(groups_of(workspace)) > 6


def test_task_managers_on_this_machine_are_found_and_may_use_loopback(cluster):
    master = FlinkMaster(cluster.address)
    assert [host for host, _ in master.task_managers()] == [LOOPBACK] * 2
    assert master.distant_task_manager() is None


def test_a_workers_error_comes_back_as_it_was_raised(cluster, capfd):
    runner = Runner(**cluster.runner(environment_type=None, environment_config=None))
    with pytest.raises(StorageError) as caught:
        run_step(raising(StorageError("Cannot read a.\n  Try b.")), runner)
    assert str(caught.value) == "Cannot read a.\n  Try b."
    assert capfd.readouterr() == ("", "")


def test_ctrl_c_cancels_the_job(workspace, cluster, seaweed_bucket):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # If it is ignored here, it is in the command too.
    config = write_config(
        workspace, out := f"{seaweed_bucket}/out", upload_sample(seaweed_bucket), runner=cluster.runner()
    )
    jobs_before = len(cluster.jobs())
    with subprocess.Popen(
        [sys.executable, "-m", "boxwright", "build", config],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as build:
        wait_for(lambda: [job for job in cluster.jobs()[jobs_before:] if job["state"] == "RUNNING"])
        os.killpg(build.pid, signal.SIGINT)  # As a terminal does: Java gets it too.
        assert "Traceback" not in build.communicate()[1]
    assert build.returncode == 130
    assert cluster.jobs()[-1]["state"] == "CANCELED"
    assert storage.stat(f"{out}/manifest.json") is None


def test_convert(shared, cluster):
    build_sample(shared.out)
    beam_options = flags(Runner(**cluster.runner()))
    shared.run("convert", "out", "here", "--to=ofrecord", "--shards=3")
    shared.run("convert", "out", "there", "--to=ofrecord", "--shards=3", "--runner=flink", "--", *beam_options)
    here, there = (
        {storage.below(folder, entry.path): storage.read(entry.path) for entry in storage.walk(folder)}
        for folder in (str(shared.root / "here"), str(shared.root / "there"))
    )
    assert here == there != {}
