"""A job that could not be cancelled is named, and the cause of the failure is still the one that is raised."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest.mock import Mock

import pytest

from boxwright.pipelines.runners import flink, flink_master
from boxwright.pipelines.runners.job import run_to_end
from boxwright.schemas.config import Runner
from tests.stores import LOOPBACK, serving


class _Master(BaseHTTPRequestHandler):
    """A Flink master with one job, which takes `server.when_cancelled` as its state."""

    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(
            json.dumps({"flink-version": "1.20.5", "slots-available": 1, "jobs": [self.server.job]}).encode()
        )

    def do_PATCH(self):
        self.server.job["state"] = self.server.when_cancelled
        self.send_response(202 if self.server.when_cancelled else 500)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.mark.parametrize(
    ("when_cancelled", "reason"), [("CANCELED", None), ("CANCELLING", "has not stopped it"), (None, "Server Error")]
)
def test_on_flink(monkeypatch, capsys, when_cancelled, reason):
    def interrupted(pipeline):
        master.job["name"] = pipeline.options.get_all_options()["job_name"]
        raise KeyboardInterrupt

    monkeypatch.setattr(flink, "run_to_end", interrupted)
    if when_cancelled == "CANCELLING":
        monkeypatch.setattr(flink_master, "_SECONDS_TO_CANCEL", 0)
    with serving(HTTPServer((LOOPBACK, 0), _Master)) as master:
        master.job, master.when_cancelled = {"jid": "1", "state": "RUNNING"}, when_cancelled
        with pytest.raises(KeyboardInterrupt):
            flink.run(lambda _: None, Runner("flink", {"flink_master": f"{LOOPBACK}:{master.server_port}"}))
    said = capsys.readouterr().err
    if reason:
        assert f"The job '{master.job['name']}' may still be running" in said
        assert reason in said
    else:
        assert said == ""


@pytest.mark.parametrize(("state", "warned"), [("RUNNING", True), ("FAILED", False)])
def test_on_other_runners(capsys, state, warned):
    result = Mock(state=state)
    result.wait_until_finish.side_effect, result.cancel.side_effect = KeyboardInterrupt, OSError("Refused.")
    with pytest.raises(KeyboardInterrupt):
        run_to_end(Mock(run=lambda: result), "job-1")
    warning = "The job 'job-1' may still be running: cancel it on the runner's own page. Refused.\n"
    assert capsys.readouterr().err == warning * warned
