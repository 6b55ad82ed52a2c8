"""S3 (moto) and GCS (gcp-storage-emulator) on loopback, each behind a gateway that counts requests and makes faults.

The servers' addresses go into the environment, so a command that a test starts finds them too. Once a server has
started, the pauses between retries are a hundred times shorter, here and in such commands.
"""

import http.client
import os
import socket
import ssl
import threading
import uuid
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from boxwright import storage
from boxwright.storage import object_store
from tests.short_pauses import sitecustomize as short_pauses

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
        self.store_port = store_port
        self.turn = threading.Lock() if one_at_a_time else nullcontext()
        self.url = f"http://{LOOPBACK}:{self.server_port}"
        self._kept = threading.local()
        self.reset()

    def reset(self):
        self.requests, self.fault = [], lambda method, path: None

    def ask_store(self, method, path, body=b"", headers=()):
        """Returns the store's status, headers and body. The request is not counted and meets no fault."""
        connection = vars(self._kept).pop("connection", None) or http.client.HTTPConnection(LOOPBACK, self.store_port)
        with self.turn:
            connection.request(method, path, body, dict(headers))
            answer = connection.getresponse()
            content = answer.read()
        self._kept.connection = connection  # A connection that failed is not used again.
        return answer.status, answer.getheaders(), content

    def handle_error(self, request, client_address):
        """Clients that hang up are part of the tests."""


class MotoGateway(Gateway):
    """Calls moto as a function, because moto's own server costs more CPU time than the requests that it serves.

    All such gateways in a process hold the same buckets.
    """

    def __init__(self):
        from moto.moto_server import werkzeug_app

        super().__init__(store_port=None)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(werkzeug_app, "DISABLE_GLOBAL_CORS", True)
            self._moto = werkzeug_app.create_backend_app("s3")

    def ask_store(self, method, path, body=b"", headers=()):
        from werkzeug.test import create_environ, run_wsgi_app

        address = urlsplit(path)  # A proxy passes on the whole URL.
        request = create_environ(address.path, self.url, address.query, method=method, data=body, headers=dict(headers))
        chunks, status, answer_headers = run_wsgi_app(self._moto, request, buffered=True)
        return int(status.split()[0]), list(answer_headers), b"".join(chunks)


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
    storage._object_store.cache_clear()


@contextmanager
def s3_store(gateway=None):
    """Serves the gateway, by default one to moto, and makes it the S3 endpoint."""
    with (
        serving(gateway or MotoGateway()) as gateway,
        _environment(AWS_ENDPOINT_URL=gateway.url, AWS_ENDPOINT_URL_S3=gateway.url, **S3_KEYS),
    ):
        yield gateway


def new_bucket():
    """Makes a bucket at the present S3 endpoint, with a signed request, and returns its path."""
    name = f"b-{uuid.uuid4().hex[:12]}"
    storage.backend("s3://")._client.create_bucket(Bucket=name)
    return f"s3://{name}"


@pytest.fixture(scope="session")
def _short_pauses():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(object_store, "PAUSES", short_pauses.shorten(object_store.PAUSES))
        patch.setenv("PYTHONPATH", str(Path(short_pauses.__file__).parent), prepend=os.pathsep)
        yield


@pytest.fixture(scope="session")
def s3_server(_short_pauses):
    with s3_store() as gateway:
        yield gateway


@pytest.fixture(scope="session")
def gcs_server(_short_pauses):
    from gcp_storage_emulator.server import create_server
    from gcp_storage_emulator.storage import Storage

    port = free_port()
    with (
        pytest.MonkeyPatch.context() as patch,
        create_server(LOOPBACK, port, in_memory=True),
        serving(Gateway(port, one_at_a_time=True)) as gateway,
        _environment(STORAGE_EMULATOR_HOST=gateway.url),
    ):
        # After each write the emulator saves a list of all objects, which it would only need for a restart.
        patch.setattr(Storage, "_write_config_to_file", lambda self: None, raising=False)
        yield gateway


@pytest.fixture
def s3_certificate(s3_server, tmp_path, monkeypatch):
    """Makes the S3 endpoint an HTTPS one for new clients. Returns the file with its self-signed certificate."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, name, now = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=s3"), datetime.now(UTC)
    request = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    request = request.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address(LOOPBACK))]), critical=False)
    pem = serialization.Encoding.PEM
    (file := tmp_path / "s3.pem").write_bytes(
        request.sign(key, hashes.SHA256()).public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(file)
    gateway = Gateway(s3_server.server_port)
    gateway.socket = context.wrap_socket(gateway.socket, server_side=True)
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", gateway.url.replace("http", "https"))
    for variable in ("AWS_CA_BUNDLE", "REQUESTS_CA_BUNDLE"):
        monkeypatch.delenv(variable, raising=False)
    with serving(gateway):
        yield str(file)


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
    gcs_server.ask_store("GET", "/wipe")
    gcs_server.reset()


@pytest.fixture(params=["s3", "gcs"])
def bucket(request):
    """A new bucket on each store in turn."""
    return request.getfixturevalue(f"{request.param}_bucket")


@pytest.fixture
def gateway(request, bucket, monkeypatch):
    """The gateway in front of `bucket`. A request is tried four times, with no pauses."""
    monkeypatch.setattr(object_store, "PAUSES", (0, 0, 0))
    return request.getfixturevalue("s3_server" if bucket.startswith("s3:") else "gcs_server")


@pytest.fixture(params=["local", "s3", "gcs"])
def any_folder(request, tmp_path):
    """An empty local folder, then a bucket on each store."""
    return str(tmp_path) if request.param == "local" else request.getfixturevalue(f"{request.param}_bucket")


def copy_tree(source, target):
    """Copies a folder between any two places, such as a local folder and a bucket. Returns the target."""
    source, target = (str(place) if isinstance(place, Path) else place for place in (source, target))
    for entry in list(storage.walk(source)):
        storage.write(storage.join(target, storage.below(source, entry.path)), storage.read(entry.path), durable=False)
    return target
