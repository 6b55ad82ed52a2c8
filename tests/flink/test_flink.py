"""Builds on a real Flink cluster. A job takes most of a minute, so each test checks all that it can."""

import json
import os
import signal
import subprocess
import sys

import pytest

from boxwright.pipelines.runners.options import flags
from boxwright.schemas import storage
from boxwright.schemas.config import Runner
from tests.flink.cluster import Cluster
from tests.flink.fetch import fetch
from tests.sample import EVERY_FORMAT, build_sample, contents, sample_config, upload_sample
from tests.waiting import wait_for

pytestmark = pytest.mark.flink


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


def test_every_format_is_as_on_one_machine_and_both_task_managers_write(workspace, cluster, expected):
    done = workspace.run("build", write_config(workspace, "out", formats=EVERY_FORMAT, runner=cluster.runner()))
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
    runner = cluster.runner(number_of_execution_retries=5, execution_retry_delay=3000)
    assert build_sample(f"{s3_bucket}/out", root, formats=EVERY_FORMAT, runner=runner) == expected
    assert not victims
    assert cluster.ask(f"jobs/{cluster.jobs()[-1]['jid']}/exceptions")["exceptionHistory"]["entries"]


def test_a_workers_error_is_explained_with_the_default_environment(workspace, cluster):
    workspace.write("instances.json", '{"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": [{"ima')
    workspace.image("images/a.jpg")
    source = {"format": "coco", "annotations": "instances.json", "images": "images"}
    on_one_machine = workspace.run("build", workspace.config(source), status=1).stderr.partition("Error: ")[2]
    runner = cluster.runner(environment_type=None, environment_config=None)
    jobs_before = len(cluster.jobs())
    on_flink = workspace.run("build", workspace.config(source, runner=runner), status=1).stderr.partition("Error: ")[2]
    assert on_flink == on_one_machine != ""
    assert len(cluster.jobs()) == jobs_before + 1


def test_ctrl_c_cancels_the_job(workspace, cluster):
    config, jobs_before = write_config(workspace, "out", runner=cluster.runner()), len(cluster.jobs())
    with subprocess.Popen(
        [sys.executable, "-m", "boxwright", "build", config],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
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
