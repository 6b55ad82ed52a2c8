"""Builds on a real Flink cluster. A job takes most of a minute, so each test checks all that it can."""

import json
import os
import signal
import subprocess
import sys

import pytest

import boxwright
from boxwright import storage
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
from tests.waiting import wait_for
from tests.workspace import CAT, DOG, encoded, picture, voc_xml

pytestmark = [pytest.mark.flink, pytest.mark.posix]


@pytest.fixture(scope="module")
def running_cluster(tmp_path_factory, s3_server):  # The workers must inherit the store's address.
    with Cluster(fetch(os.environ.get("FLINK_VERSION", "1.20.5")), tmp_path_factory.mktemp("flink")) as cluster:
        yield cluster


@pytest.fixture
def cluster(running_cluster):
    running_cluster.fill_up()
    return running_cluster


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return build_sample(tmp_path_factory.mktemp("out"), formats=EVERY_FORMAT)


def write_config(workspace, *arguments, **sections):
    return workspace.write("build.yaml", json.dumps(sample_config(*arguments, **sections)))


def test_an_installed_wheel_writes_every_format_on_both_task_managers(workspace, cluster, expected, tmp_path_factory):
    programs = install_with_our_libraries(workspace.root, make_packages(tmp_path_factory.mktemp("clone"))["wheel"])
    loaded = run(programs / "python", "-c", "import boxwright; print(boxwright.__file__)", cwd=workspace.root)
    assert loaded.stdout.startswith(str(programs.parent))
    config = write_config(workspace, "out", formats=EVERY_FORMAT, runner=cluster.runner())
    done = run(programs / "boxwright", "build", config, cwd=workspace.root)
    assert "Traceback" not in done.stderr
    assert contents(str(workspace.out)) == expected
    assert "apache" not in done.stderr
    for step in ("{ValidateImages", "WriteShards"):  # As Flink names the fused steps that inspect and write.
        assert cluster.task_managers_that_ran(step) == set(cluster.task_managers)


def test_a_task_manager_is_killed_while_writing_to_s3(cluster, expected, s3_bucket, s3_server):
    victims = [min(cluster.task_managers)]

    def kill_at_the_first_shard(method, path):
        if method == "PUT" and ".tfrecord" in path and victims:
            cluster.kill(victims.pop())
            cluster.start_task_manager()

    root = upload_sample(s3_bucket)
    s3_server.fault = kill_at_the_first_shard
    assert build_sample(f"{s3_bucket}/out", root, formats=EVERY_FORMAT, runner=cluster.runner()) == expected
    assert not victims
    assert cluster.ask(f"jobs/{cluster.jobs()[-1]['jid']}/exceptions")["exceptionHistory"]["entries"]


def test_tiles_of_every_shape_with_the_steps_in_the_launcher_as_by_default(workspace, cluster):
    here, there = (shapes_config(workspace.root / name, workspace.root / "shapes.json") for name in ("here", "there"))
    tiles = {"tiles": {"size": 420, "empty": 0.5}}  # They are shrunk too.
    manifest = boxwright.build(here | tiles)
    assert len(manifest.objects.include) == 4
    assert manifest.records > 2 * manifest.images.written
    boxwright.build(there | tiles | {"runner": cluster.runner(environment_type=None, environment_config=None)})
    assert contents(there["output"]["path"]) == contents(here["output"]["path"])


def test_archives_on_s3_and_on_disk(workspace, cluster, s3_bucket):
    def export(stem, box):
        return {f"{stem}.jpg": encoded(picture(stem)), f"{stem}.xml": voc_xml(f"{stem}.jpg", [box])}

    storage.write(f"{s3_bucket}/a.zip", zip_of(export("a", CAT)))
    workspace.write("b.tgz", tar_of(export("b", DOG), "gz"))
    workspace.build({"annotations": f"{s3_bucket}/a.zip"}, {"annotations": "b.tgz"}, runner=cluster.runner())
    assert workspace.boxes() == {"a.jpg": [CAT], "b.jpg": [DOG]}


def test_near_copies_form_the_same_groups(workspace, cluster):
    sections = lay_out_every_case(workspace)
    workspace.build(CSV, **sections, output={"path": "here"})
    workspace.build(CSV, **sections, runner=cluster.runner(environment_type=None, environment_config=None))
    assert workspace.snapshot() == workspace.snapshot("here")
    assert len(groups_of(workspace)) > 6


def test_a_workers_error_comes_back_as_it_was_raised(cluster, capfd):
    runner = Runner(**cluster.runner(environment_type=None, environment_config=None))
    with pytest.raises(StorageError) as caught:
        run_step(raising(StorageError("Cannot read a.\n  Try b.")), runner)
    assert str(caught.value) == "Cannot read a.\n  Try b."
    assert capfd.readouterr() == ("", "")


def test_ctrl_c_cancels_the_job(workspace, cluster):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # If it is ignored here, it is in the command too.
    config, jobs_before = write_config(workspace, "out", runner=cluster.runner()), len(cluster.jobs())
    with subprocess.Popen(
        [sys.executable, "-m", "boxwright", "build", config],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as build:
        wait_for(lambda: [job for job in cluster.jobs()[jobs_before:] if job["state"] == "RUNNING"])
        os.killpg(build.pid, signal.SIGINT)  # As a terminal does: the job server gets it too.
        assert "Traceback" not in build.communicate()[1]
    assert build.returncode == 130
    assert cluster.jobs()[-1]["state"] == "CANCELED"
    assert not (workspace.out / "manifest.json").exists()


def test_convert(workspace, cluster):
    build_sample(workspace.out)
    beam_options = flags(Runner(**cluster.runner()))
    workspace.run("convert", "out", "here", "--to=ofrecord", "--shards=3")
    workspace.run("convert", "out", "there", "--to=ofrecord", "--shards=3", "--runner=flink", "--", *beam_options)
    here, there = (
        {storage.below(folder, entry.path): storage.read(entry.path) for entry in storage.walk(folder)}
        for folder in (str(workspace.root / "here"), str(workspace.root / "there"))
    )
    assert here == there != {}
