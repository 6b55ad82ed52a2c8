"""A stand-in for Dataflow's job interface. It takes a job and runs nothing."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.stores import LOOPBACK


class MockDataflow(ThreadingHTTPServer):
    """The job is running when it is created, and in `state` from then on."""

    def __init__(self, state, error=None):
        super().__init__((LOOPBACK, 0), _Handler)
        self.state, self.error, self.job, self.polled = f"JOB_STATE_{state}", error, None, False

    def runner(self, bucket, **options):
        # Beam speaks REST only to an endpoint with "localhost" in its name.
        endpoint = {"dataflow_endpoint": f"http://localhost:{self.server_port}", "no_auth": True}
        return dataflow_runner(bucket, **endpoint, **options)


def dataflow_runner(bucket, **options):
    place = {"project": "my-project", "region": "europe-west4", "temp_location": f"{bucket}/temp"}
    return {"name": "dataflow", "options": {**place, **options}}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.job = self._body()
        self._answer({"id": "job-1", "currentState": "JOB_STATE_RUNNING"})

    def do_PUT(self):
        assert self._body()["requestedState"] in ("JOB_STATE_CANCELLED", 5)
        self.server.state = "JOB_STATE_CANCELLED"
        self._answer({"id": "job-1"})

    def do_GET(self):
        if urlsplit(self.path).path.endswith("/messages"):
            self.server.polled = True
            error = {"time": "2026-01-01T00:00:00Z", "messageImportance": "JOB_MESSAGE_ERROR"}
            self._answer({"jobMessages": [{**error, "messageText": self.server.error}] if self.server.error else []})
        else:
            self._answer({"id": "job-1", "currentState": self.server.state})

    def _body(self):
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def _answer(self, content):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *arguments):
        pass
