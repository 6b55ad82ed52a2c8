"""obstore reads the same bytes from the same address as boto3 would, or else leaves the read to boto3."""

import gzip
import logging
import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pytest
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.loaders import create_loader

from boxwright import storage
from boxwright.schemas.errors import MissingFileError, StorageError
from boxwright.storage import object_store
from boxwright.storage.object_store import Key
from boxwright.storage.s3 import S3Backend
from tests.stores import Gateway, serving

DATA = b"0123456789"
shared_loader = cache(create_loader)  # Otherwise each new client parses the description of S3 again.


def on_a_thread(function, *arguments):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


class Bucket:
    """A bucket that holds the object `a`, and a new backend that has read it once. Records the requests that follow."""

    def __init__(self, root, gateway, monkeypatch):
        self.root, self.gateway, self.monkeypatch, self.seen = root, gateway, monkeypatch, []
        ask_store = gateway.ask_store

        def record(method, path, body, headers):
            self.seen.append((path, headers))
            return ask_store(method, path, body, headers)

        monkeypatch.setattr(gateway, "ask_store", record)
        monkeypatch.setattr(object_store, "PAUSES", (0, 0, 0))
        storage.write(f"{root}/a", DATA)
        self.connect()

    def connect(self, **variables):
        for name, value in variables.items():
            self.monkeypatch.setenv(name, value)
        self.backend = S3Backend()
        self.read("a")
        self.seen.clear()
        self.gateway.reset()

    def read(self, name, *span):
        return on_a_thread(self.backend.read, f"{self.root}/{name}", *span)

    def clients(self):
        return ["boto3" if "Boto3" in headers["User-Agent"] else "obstore" for _, headers in self.seen]


@pytest.fixture
def s3(s3_bucket, s3_server, monkeypatch):
    monkeypatch.setattr("botocore.session.create_loader", shared_loader)
    return Bucket(s3_bucket, s3_server, monkeypatch)


@pytest.mark.parametrize(
    ("name", "client"),
    [
        ("a b+c%20/[猫]~*?#&=;:@\\'\"<>.jpg", "obstore"),
        ("%2e%2e/a%2Fb/ ./...", "obstore"),
        *((name, "boto3") for name in ("/a", "a/", "x/../a", "./a", "x//y", "a\tb")),
    ],
)
def test_a_name_means_the_same_object(s3, name, client):
    key = Key(Key.of(s3.root).bucket, name)
    s3.backend._put(key, name.encode())
    assert s3.read(name) == name.encode()
    (written, _), (read, _) = s3.seen
    assert read == written
    assert s3.clients()[1] == client


@pytest.mark.parametrize(
    ("span", "expected"), [((0, 3), b"012"), ((4, 2), b"45"), ((7,), b"789"), ((8, 100), b"89"), ((3, 0), b"")]
)
def test_a_range(s3, span, expected):
    assert s3.read("a", *span) == expected
    assert s3.clients() == ["obstore"]


def test_a_range_past_the_end_is_empty(s3):
    storage.write(f"{s3.root}/empty", b"")
    assert s3.read("empty") == b""
    assert s3.read("empty", 0, 5) == b""
    assert s3.read("a") == DATA  # boto3 succeeds, so obstore gets the next read.
    assert s3.read("a", 10, 5) == b""


def test_a_compressed_object_stays_compressed(s3):
    stored = gzip.compress(DATA)
    s3.backend._client.put_object(Bucket=Key.of(s3.root).bucket, Key="z", Body=stored, ContentEncoding="gzip")
    assert s3.read("z") == stored
    assert s3.clients()[1:] == ["obstore"]


def test_a_stream_never_mixes_two_versions(s3):
    with s3.backend.open(f"{s3.root}/a") as file:
        storage.write(f"{s3.root}/a", DATA[::-1])
        with pytest.raises(StorageError, match="changed while"):
            on_a_thread(file.read)
    assert s3.clients()[-2:] == ["obstore", "boto3"]


def test_a_missing_file_is_told_from_a_missing_bucket(s3, monkeypatch):
    monkeypatch.setattr(object_store, "_BUCKET_CHECK_SECONDS", 0)
    with pytest.raises(MissingFileError):
        s3.read("b")
    assert s3.clients()[0] == "obstore"
    s3.gateway.fault = lambda *request: 404
    with pytest.raises(StorageError, match="bucket exists"):
        s3.read("a")


def signature(path, headers, credentials, region):
    """Returns the signature that botocore would give this request."""
    names = headers["Authorization"].partition("SignedHeaders=")[2].partition(",")[0].split(";")
    request = AWSRequest("GET", f"http://{headers['Host']}{path}", {name: headers[name] for name in names})
    request.context["timestamp"] = headers["X-Amz-Date"]
    signer = S3SigV4Auth(credentials, "s3", region)
    return signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)


def test_requests_are_signed_with_the_credentials_of_the_moment(s3):
    storage.write(f"{s3.root}/a b+猫", DATA)
    s3.connect(AWS_DEFAULT_REGION="eu-west-1", AWS_REGION="ap-south-1")  # boto3 heeds the first, obstore the second.
    current = s3.backend._shortcut._credentials
    for keys in (("test", "test-secret", None), ("renewed", "secret", "token")):
        current.access_key, current.secret_key, current.token = keys
        s3.read("a b+猫", 2, 3)
        path, headers = s3.seen[-1]
        assert f"Credential={keys[0]}/" in headers["Authorization"]
        assert headers["X-Amz-Security-Token"] == keys[2]
        assert headers["Authorization"].endswith(signature(path, headers, Credentials(*keys), "eu-west-1"))
    assert s3.clients() == ["obstore", "obstore"]


@pytest.mark.parametrize("fault", [403, 503, "cut", "mute"])
@pytest.mark.parametrize(("reads_before", "afterwards"), [(0, "boto3"), (1, "obstore")])
def test_after_a_failure_obstore_is_used_again_only_if_it_has_worked_before(s3, fault, reads_before, afterwards):
    for _ in range(reads_before):
        s3.read("a")
    faults = iter([fault])
    s3.gateway.fault = lambda *request: next(faults, None)
    assert [s3.read("a"), s3.read("a")] == [DATA, DATA]
    assert s3.clients()[-2:] == ["boto3", afterwards]


def test_a_failing_store_gets_one_request_more_and_not_twice_as_many(s3):
    s3.read("a")
    s3.gateway.reset()
    s3.gateway.fault = lambda *request: 503
    with pytest.raises(StorageError, match="tried 4 times"):
        s3.read("a")
    assert len(s3.gateway.requests) == 5


@pytest.mark.parametrize(
    ("variables", "is_used"),
    [
        ({"HTTP_PROXY": "{proxy}"}, True),
        ({"ALL_PROXY": "{proxy}"}, False),
        ({"HTTP_PROXY": "{proxy}", "NO_PROXY": "{store}"}, False),
        ({"AWS_PROXY_URL": "{proxy}", "AWS_SKIP_SIGNATURE": "true"}, False),
    ],
)
def test_a_proxy_is_used_only_where_boto3_uses_it(s3, variables, is_used):
    with serving(Gateway(s3.gateway.server_port)) as proxy:
        places = {"proxy": proxy.url, "store": s3.gateway.url.removeprefix("http://")}
        s3.connect(**{name: value.format(**places) for name, value in variables.items()})
        assert s3.read("a") == DATA
    assert s3.clients() == ["obstore"]
    assert len(proxy.requests) == 2 * is_used
    assert s3.seen[0][0].startswith("http://") == is_used  # A proxy is sent the whole URL.


def test_credentials_that_cannot_be_renewed_are_no_missing_file(s3, monkeypatch, tmp_path):
    monkeypatch.setattr(s3.backend._shortcut._credentials, "get_frozen_credentials", (tmp_path / "token").read_text)
    with pytest.raises(StorageError, match="credentials") as caught:
        s3.read("a")
    assert not isinstance(caught.value, MissingFileError)


def test_the_main_thread_uses_boto3_so_that_ctrl_c_works(s3):
    assert s3.backend.read(f"{s3.root}/a") == DATA
    assert s3.clients() == ["boto3"]


@pytest.mark.parametrize("variable", ["AWS_CA_BUNDLE", "REQUESTS_CA_BUNDLE", None])
def test_obstore_is_tried_over_tls_only_without_a_ca_bundle(s3, s3_certificate, monkeypatch, caplog, variable):
    monkeypatch.setattr("botocore.httpsession.where", lambda: s3_certificate)  # boto3 trusts it, and obstore does not.
    caplog.set_level(logging.INFO, "boxwright.storage.s3_shortcut")
    s3.connect(**({variable: s3_certificate} if variable else {}))
    assert s3.read("a") == DATA
    assert ("to boto3" in caplog.text) == (variable is None)


def test_obstore_need_not_be_installed(s3, monkeypatch):
    monkeypatch.setitem(sys.modules, "obstore.store", None)
    s3.connect()
    assert s3.read("a") == DATA
    assert s3.clients() == ["boto3"]


@pytest.mark.linux
def test_a_forked_child_can_read(s3):
    def read_twice():
        assert [on_a_thread(storage.read, f"{s3.root}/a") for _ in range(2)] == [DATA, DATA]

    s3.read("a")
    child = multiprocessing.get_context("fork").Process(target=read_twice)
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0
    assert s3.clients() == ["obstore", "boto3", "boto3"]
