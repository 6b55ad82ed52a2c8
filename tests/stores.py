"""S3 (moto) and GCS (gcp-storage-emulator) on loopback, each behind a gateway that counts requests and makes faults.

The servers' addresses go into the environment, so a command that a test starts finds them too.
"""

import http.client
import logging
import socket
import threading
import uuid
from contextlib import contextmanager, nullcontext
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from boxwright import storage
from boxwright.storage import object_store

LOOPBACK = "127.0.0.1"
S3_KEYS = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test-secret", "AWS_DEFAULT_REGION": "us-east-1"}


def free_port():
    with socket.create_server((LOOPBACK, 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(server):
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    with server:
        yield server
        server.shutdown()


class Gateway(ThreadingHTTPServer):
    """Passes requests on to a store. `fault(method, path)` may give a status to answer with, or one of the words:

    "cut": send half of the body and hang up; "mute": let the store act, and hang up without an answer.
    """

    request_queue_size = 256

    def __init__(self, store_port, one_at_a_time=False):
        super().__init__((LOOPBACK, 0), _Relay)
        self.store_port, self.turn = store_port, threading.Lock() if one_at_a_time else nullcontext()
        self.url = f"http://{LOOPBACK}:{self.server_port}"
        self._kept = threading.local()
        self.reset()

    def reset(self):
        self.requests, self.fault = [], lambda method, path: None

    def ask_store(self, method, path, body=b"", headers=()):
        connection = vars(self._kept).pop("connection", None) or http.client.HTTPConnection(LOOPBACK, self.store_port)
        with self.turn:
            connection.request(method, path, body, dict(headers))
            answer = connection.getresponse()
            content = answer.read()
        self._kept.connection = connection  # Not one that failed.
        return answer.status, answer.getheaders(), content

    def handle_error(self, request, client_address):
        """Clients that hang up are part of the tests."""


class _Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path))
        fault = self.server.fault(self.command, self.path)
        if isinstance(fault, int):
            status, headers, content = fault, [("Content-Length", "0")], b""
        else:
            status, headers, content = self.server.ask_store(self.command, self.path, body, self.headers)
        self.close_connection = fault in ("cut", "mute")
        if fault != "mute":
            self.send_response_only(status)
            for name, value in headers:
                if name.lower() != "connection":
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content[: len(content) // 2] if fault == "cut" else content)

    do_DELETE = do_GET = do_HEAD = do_POST = do_PUT = relay  # noqa: N815

    def log_message(self, *arguments):
        pass


@contextmanager
def _environment(**variables):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        storage._object_store.cache_clear()
        yield


@contextmanager
def s3_gateway(store_port):
    with (
        serving(Gateway(store_port)) as gateway,
        _environment(AWS_ENDPOINT_URL=gateway.url, AWS_ENDPOINT_URL_S3=gateway.url, **S3_KEYS),
    ):
        yield gateway


@contextmanager
def s3_store():
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    moto = ThreadedMotoServer(LOOPBACK, 0, verbose=False)
    moto.start()
    with s3_gateway(moto.get_host_and_port()[1]) as gateway:
        yield gateway
    moto.stop()


@pytest.fixture(scope="session")
def s3_server():
    with s3_store() as gateway:
        yield gateway


@pytest.fixture(scope="session")
def gcs_server():
    from gcp_storage_emulator.server import create_server

    port = free_port()
    with (
        create_server(LOOPBACK, port, in_memory=True),
        serving(Gateway(port, one_at_a_time=True)) as gateway,
        _environment(STORAGE_EMULATOR_HOST=gateway.url),
    ):
        yield gateway


@pytest.fixture
def s3_bucket(s3_server):
    """The s3:// path of a new, empty bucket."""
    name = f"b-{uuid.uuid4().hex[:12]}"
    s3_server.ask_store("PUT", f"/{name}")
    yield f"s3://{name}"
    s3_server.reset()


@pytest.fixture
def gcs_bucket(gcs_server):
    """The gs:// path of a new, empty bucket."""
    name = f"b-{uuid.uuid4().hex[:12]}"
    gcs_server.ask_store("POST", "/storage/v1/b", f'{{"name": "{name}"}}', {"Content-Type": "application/json"})
    yield f"gs://{name}"
    gcs_server.ask_store("GET", "/wipe")  # Every write costs the emulator time for each object that it holds.
    gcs_server.reset()


@pytest.fixture(params=["s3", "gcs"])
def bucket(request):
    """A new bucket on each store in turn."""
    return request.getfixturevalue(f"{request.param}_bucket")


@pytest.fixture
def gateway(request, bucket):
    """The gateway in front of `bucket`. Retries do not wait."""
    request.getfixturevalue("monkeypatch").setattr(object_store, "PAUSES", (0, 0, 0))
    return request.getfixturevalue("s3_server" if bucket.startswith("s3:") else "gcs_server")


@pytest.fixture(params=["local", "s3", "gcs"])
def any_folder(request, tmp_path):
    """An empty local folder, then a bucket on each store."""
    return str(tmp_path) if request.param == "local" else request.getfixturevalue(f"{request.param}_bucket")


def copy_tree(source, target):
    """Copy a folder between any two places, such as a local folder and a bucket. Returns the target."""
    source, target = (str(place) if isinstance(place, Path) else place for place in (source, target))
    for entry in list(storage.walk(source)):
        storage.write(storage.join(target, storage.below(source, entry.path)), storage.read(entry.path), durable=False)
    return target
