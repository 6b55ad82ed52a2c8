"""A master on localhost whose TaskManagers may be elsewhere, as behind docker-compose or a port forward."""

import json
import os
import socket
import sys
import tempfile
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from apache_beam.portability.api import beam_runner_api_pb2 as api
from google.protobuf.json_format import Parse

from boxwright.pipelines import runners
from boxwright.pipelines.runners import flink_client
from boxwright.schemas.config import Runner
from boxwright.schemas.errors import ConfigError, RunnerError
from tests.pipelines.runners.graphs import run_step
from tests.stores import LOOPBACK, free_port, serving
from tests.waiting import wait_for

ELSEWHERE = "192.0.2.7:6122"  # Reserved for examples. Nothing is sent to it.


class Master(ThreadingHTTPServer):
    def __init__(self):
        super().__init__((LOOPBACK, 0), _Handler)
        self.task_managers, self.jobs = [], []

    def runner(self, **options):
        java = {"job_server_java_launcher": sys.executable, "flink_job_server_jar": __file__}
        return Runner("flink", {"flink_master": f"localhost:{self.server_port}", **java, **options})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        paths = [{"path": f"pekko.tcp://flink@{each}/user/rpc/taskmanager_0"} for each in self.server.task_managers]
        answer = {"flink-version": "1.20.5", "slots-available": 0, "taskmanagers": paths, "jobs": self.server.jobs}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def do_PATCH(self):
        self.server.jobs[0]["state"] = "CANCELED"
        self.do_GET()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def master():
    with serving(Master()) as master:
        yield master


@pytest.fixture
def addresses():
    with socket.create_server((LOOPBACK, 0)) as listener:
        here, tunnelled = (f"{LOOPBACK}:{port}" for port in (listener.getsockname()[1], free_port()))
        yield {"here": here, "free port": tunnelled, "elsewhere": ELSEWHERE}


@pytest.mark.parametrize("places", [["elsewhere"], ["free port"], ["here", "elsewhere"]])
def test_a_distant_task_manager_is_refused_before_the_job_and_the_remedy_is_accepted(master, addresses, places):
    master.task_managers = [addresses[place] for place in places]
    with pytest.raises(ConfigError, match=f"TaskManager at '{addresses[places[-1]]}'") as caught:
        runners.check(master.runner(), [])
    assert "--set runner.options.environment_type=EXTERNAL --set " in str(caught.value)
    runners.check(master.runner(environment_type="EXTERNAL", environment_config="localhost:50000"), [])


def test_a_task_manager_that_has_just_died_is_not_taken_for_a_distant_one(master, addresses):
    master.task_managers = [addresses["free port"], addresses["here"]]
    runners.check(master.runner(), [])


def test_a_job_is_cancelled_when_its_first_task_manager_starts_elsewhere(master, monkeypatch):
    def restart_until_cancelled(command):
        master.jobs.append({"jid": "1", "name": "job-cafe", "state": "RESTARTING"})
        master.task_managers.append(ELSEWHERE)
        wait_for(lambda: master.jobs[0]["state"] == "CANCELED", seconds=60)
        raise RunnerError("The job was cancelled.")

    monkeypatch.setattr(flink_client, "_run", restart_until_cancelled)
    monkeypatch.setattr("secrets.token_hex", lambda _: "cafe")
    with pytest.raises(ConfigError, match=f"TaskManager at '{ELSEWHERE}'"):
        run_step(print, master.runner(job_name="job"))
    assert master.jobs[0]["state"] == "CANCELED"


@pytest.fixture
def with_large_package(master, tmp_path):
    """Returns a function that submits a job whose packages are too large for Flink's graph."""
    (wheel := tmp_path / "big-1-py3-none-any.whl").write_bytes(bytes(3 << 20))
    options = {"environment_type": "EXTERNAL", "environment_config": "localhost:1", "extra_package": str(wheel)}
    return lambda **more: run_step(print, master.runner(**options, **more))


@pytest.mark.parametrize("places", [[], ["free port"]])
def test_large_packages_are_refused_if_no_folder_is_known_to_be_shared(master, addresses, with_large_package, places):
    master.task_managers = [addresses[place] for place in places]
    with pytest.raises(ConfigError, match=r"limit of 3,145,728\. The largest is big-1.* runner.options.artifacts_dir="):
        with_large_package()


@pytest.mark.parametrize("place", ["here", "free port"])
def test_large_packages_lie_in_a_shared_folder_while_the_job_runs(
    master, addresses, with_large_package, place, tmp_path, monkeypatch
):
    def open_packages(command):
        with zipfile.ZipFile(command[-2].split(os.pathsep)[0]) as jar:
            graph = Parse(jar.read(flink_client.Layout.PIPELINE_PATH), api.Pipeline())
        for environment in graph.components.environments.values():
            for artifact in environment.dependencies:
                assert artifact.type_urn == "beam:artifact:type:file:v1"
                path = Path(api.ArtifactFilePayload.FromString(artifact.type_payload).path)
                sizes[path] = path.stat().st_size

    master.task_managers, sizes = [addresses[place]], {}
    folder = Path(tempfile.gettempdir()) if place == "here" else tmp_path / "shared"
    monkeypatch.setattr(flink_client, "_run", open_packages)
    with_large_package(artifacts_dir=None if place == "here" else str(folder))
    assert 3 << 20 in sizes.values()
    assert {(path.parent, path.exists()) for path in sizes} == {(folder, False)}
