"""LOOPBACK with a master on localhost whose TaskManagers are elsewhere, as behind docker-compose or a port forward."""

import json
import socket
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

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
