"""Builds and copies on stores that differ from Amazon's."""

import hashlib
import random
import shlex
from contextlib import ExitStack

import pytest

import boxwright
from boxwright import storage
from boxwright.schemas.errors import StorageError
from boxwright.storage import s3
from tests.storage import odd_stores as odd
from tests.stores import new_bucket, s3_store
from tests.workspace import CAT, DOG

SAFE = [odd.refuses_quoted_etags, odd.refuses_bare_etags, odd.lists_only_folders, odd.refuses_checksums]
UNSAFE = [odd.refuses_conditions, odd.ignores_conditions]
PART = 5 << 20


@pytest.fixture
def start():
    """Returns a function that starts a store with a rule, and returns its gateway and a bucket."""
    with ExitStack() as stack:
        yield lambda rule: (stack.enter_context(s3_store(odd.OddStore(rule))), new_bucket())


def build_with(workspace, box, out, **output):
    """Builds one image, and returns the class of its box as the published dataset has it."""
    workspace.labelled("a", [box])
    workspace.build(output={"path": out, **output})
    dataset = boxwright.open(out)
    return dataset.classes[dataset[0].class_index[0]]


@pytest.mark.parametrize("rule", SAFE)
def test_a_build_and_a_changed_rebuild_need_no_setting(workspace, start, rule):
    _, bucket = start(rule)
    assert [build_with(workspace, box, f"{bucket}/out") for box in (CAT, DOG)] == ["cat", "dog"]


@pytest.mark.parametrize("rule", [odd.refuses_quoted_etags, odd.refuses_bare_etags])
def test_either_spelling_of_an_etag_loses_to_a_rival(start, rule):
    path = f"{start(rule)[1]}/manifest.json"
    storage.write(path, b"old")
    stamp = storage.stat(path).stamp
    storage.write(path, b"rival")
    assert not storage.backend(path).write_if_unchanged(path, b"ours", stamp)
    assert storage.read(path) == b"rival"


@pytest.mark.parametrize("replacing", [False, True])
def test_a_good_stores_refusal_is_believed_though_a_cache_hides_the_rival(start, monkeypatch, replacing):
    _, bucket = start(lambda *request: None)
    assert storage.has_conditional_writes(f"{bucket}/probe", replacing=replacing)
    storage.write(path := f"{bucket}/manifest.json", b"old")
    seen = storage.stat(path) if replacing else None
    storage.write(path, b"rival")
    monkeypatch.setattr(s3.S3Backend, "stat", lambda *_: seen)
    assert not storage.replace(path, b"ours", seen and seen.stamp)
    assert storage.read(path) == b"rival"


@pytest.mark.parametrize("rule", UNSAFE)
def test_a_store_without_conditions_is_refused_before_any_work_and_the_remedy_works(workspace, start, rule):
    gateway, bucket = start(rule)
    workspace.labelled("a")
    config = workspace.config(output={"path": f"{bucket}/out"})
    gateway.reset()
    with pytest.raises(boxwright.ConfigError, match="two builds run at once") as caught:
        boxwright.build(config)
    assert "credentials" not in str(caught.value)
    assert [method for method, _ in gateway.requests if method not in ("GET", "HEAD")] == ["PUT", "PUT", "DELETE"]
    assert list(storage.walk(bucket)) == []

    workspace.command("build", config, *shlex.split(str(caught.value)[str(caught.value).index("--set") :]))
    assert len(boxwright.open(f"{bucket}/out")) == 1
    assert build_with(workspace, DOG, f"{bucket}/out", allow_unsafe_publish=True) == "dog"


@pytest.mark.parametrize("rule", UNSAFE)
def test_without_conditions_a_rival_who_published_earlier_is_still_noticed(start, rule):
    path = f"{start(rule)[1]}/manifest.json"
    assert storage.replace(path, b"rival", None)
    assert not storage.replace(path, b"ours", None)
    assert storage.read(path) == b"rival"


def test_a_check_needs_no_conditions(workspace, start):
    _, bucket = start(odd.refuses_conditions)
    workspace.labelled("a")
    workspace.command("check", workspace.config(output={"path": f"{bucket}/out"}))
    assert storage.stat(f"{bucket}/out/report.html")


@pytest.mark.parametrize("rule", [odd.ignores_if_match, odd.refuses_every_etag])
def test_a_store_that_only_guards_new_files_takes_a_first_build(workspace, start, rule):
    _, bucket = start(rule)
    assert build_with(workspace, CAT, f"{bucket}/out") == "cat"
    with pytest.raises(boxwright.ConfigError, match="allow_unsafe_publish"):
        build_with(workspace, DOG, f"{bucket}/out")
    assert build_with(workspace, DOG, f"{bucket}/out", allow_unsafe_publish=True) == "dog"


@pytest.mark.parametrize(("replacing", "requests"), [(False, 3), (True, 6)])
def test_the_probe_takes_few_requests(start, replacing, requests):
    gateway, bucket = start(lambda *request: None)
    gateway.reset()
    assert storage.has_conditional_writes(f"{bucket}/probe", replacing=replacing)
    assert len(gateway.requests) == requests
    assert list(storage.walk(bucket)) == []


def test_a_denied_probe_is_not_taken_for_a_store_without_conditions(start):
    gateway, bucket = start(lambda *request: None)
    gateway.fault = lambda *request: 403
    with pytest.raises(StorageError, match=r"Cannot write .* credentials"):
        storage.has_conditional_writes(f"{bucket}/probe", replacing=False)


def test_a_directory_bucket_tells_a_missing_file_from_a_denied_one(start):
    gateway, bucket = start(odd.lists_only_folders)
    assert storage.stat(f"{bucket}/a/missing") is None
    storage.write(f"{bucket}/a/secret", b"x")
    gateway.fault = lambda method, path: 403 if method == "HEAD" else None
    with pytest.raises(StorageError, match="credentials"):
        storage.stat(f"{bucket}/a/secret")


def test_an_upload_without_the_new_checksums_still_has_a_digest(start):
    seen = []
    _, bucket = start(lambda method, query, headers: seen.append(headers))
    storage.write(f"{bucket}/a", b"photo")
    assert seen[-1]["x-amz-content-sha256"] == hashlib.sha256(b"photo").hexdigest()


def test_the_user_can_ask_for_the_new_checksums(start, monkeypatch):
    monkeypatch.setenv("AWS_REQUEST_CHECKSUM_CALCULATION", "when_supported")
    _, bucket = start(odd.refuses_checksums)
    with pytest.raises(StorageError, match="Unsupported header"):
        storage.write(f"{bucket}/a", b"photo")


def test_amazon_keeps_the_new_checksums(s3_server, monkeypatch):
    """Object Lock needs them. The client is made, and sends nothing."""
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    monkeypatch.delenv("AWS_ENDPOINT_URL_S3")
    assert s3.S3Backend()._client.meta.config.request_checksum_calculation == "when_supported"


@pytest.mark.parametrize("size", [9, PART + 9])
@pytest.mark.parametrize("rule", [*SAFE, *UNSAFE, odd.copies_no_parts])
def test_a_copy_stays_in_the_store_if_it_can(start, monkeypatch, rule, size):
    monkeypatch.setattr(s3, "COPY_PART_SIZE", PART)
    gateway, bucket = start(rule)
    storage.write(f"{bucket}/a", data := random.Random(0).randbytes(size))
    gateway.reset()
    storage.duplicate(f"{bucket}/a", f"{bucket}/b")
    assert any(method == "GET" for method, _ in gateway.requests) == (rule is odd.copies_no_parts and size > PART)
    assert storage.read(f"{bucket}/b") == data
