"""What only object stores do: fail now and then, go away, page their listings, and mark folders."""

import itertools
import json
import random
import subprocess
import sys
import threading
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

import pytest

from boxwright import storage
from boxwright.schemas.errors import MissingFileError, StorageError
from boxwright.storage import object_store, s3
from boxwright.storage.object_store import Key
from boxwright.storage.s3 import S3Backend
from boxwright.storage.threads import map_ahead
from tests.waiting import wait_for

PART = 5 << 20
REAL_PAUSES = object_store.PAUSES  # The fixtures shorten them.
CALLS = {
    "read": storage.read,
    "open": storage.open,
    "stat": storage.stat,
    "walk": lambda path: list(storage.walk(path)),
    "children": storage.children,
    "is_folder": storage.is_folder,
    "write": lambda path: storage.write(path, b"x"),
    "replace": lambda path: storage.replace(path, b"x", None),
    "duplicate": lambda path: storage.duplicate(path, path + "2"),
    "delete": storage.delete,
}


def at_first(fault, times=2):
    """Returns a fault function that fails each distinct request a few times, then lets it through."""
    seen = {}
    return lambda *request: fault if next(seen.setdefault(request, itertools.count())) < times else None


def assert_every_call_fails(path, saying):
    for name, call in CALLS.items():
        with pytest.raises(StorageError, match=saying) as caught:
            call(path)
        assert not isinstance(caught.value, MissingFileError), name
        assert path in str(caught.value), name


def test_a_missing_bucket_is_not_a_missing_file(bucket):
    assert_every_call_fails(f"{bucket}-gone/a", "bucket exists")


@pytest.mark.parametrize(("fault", "saying"), [(503, "tried 4 times"), ("mute", "tried 4 times"), (403, "credentials")])
def test_an_outage_is_not_a_missing_file(bucket, gateway, fault, saying):
    gateway.fault = lambda *request: fault
    assert_every_call_fails(f"{bucket}/a", saying)


def test_a_refusal_is_not_retried(bucket, gateway):
    gateway.fault = lambda *request: 403
    with pytest.raises(StorageError):
        storage.read(f"{bucket}/photo")
    assert sum("photo" in path for _, path in gateway.requests) == 1


@pytest.mark.parametrize("fault", [429, 503, "cut", "mute"])
def test_transient_faults_are_retried(bucket, gateway, fault):
    data = random.Random(0).randbytes(100_000)
    gateway.fault = at_first(fault)
    storage.write(f"{bucket}/a", data)
    assert storage.read(f"{bucket}/a") == data
    assert [entry.size for entry in storage.walk(bucket)] == [100_000]


@pytest.mark.parametrize(("jitter", "total"), [(min, 11.85), (max, 23.7)])
def test_the_pauses_grow_and_add_up_to_12_to_24_seconds(bucket, gateway, monkeypatch, jitter, total):
    monkeypatch.setattr(object_store, "PAUSES", REAL_PAUSES)
    monkeypatch.setattr(object_store, "random", SimpleNamespace(uniform=jitter))
    monkeypatch.setattr(object_store, "time", SimpleNamespace(sleep=(pauses := []).append))
    gateway.fault = lambda *request: 503
    with pytest.raises(StorageError, match="tried 8 times"):
        storage.read(f"{bucket}/a")
    assert pauses == sorted(pauses)
    assert sum(pauses) == pytest.approx(total)


def test_the_fixtures_shorten_the_pauses_of_a_subprocess(s3_server):
    script = "from boxwright.storage.object_store import PAUSES; print(max(PAUSES))"
    assert float(subprocess.check_output([sys.executable, "-c", script])) == 0.08


def test_a_part_is_sent_again(bucket, gateway, monkeypatch):
    monkeypatch.setattr(object_store, "PART_SIZE", PART)
    data, count = random.Random(0).randbytes(2 * PART + 9), itertools.count()
    gateway.fault = lambda method, path: 503 if method == "PUT" and next(count) % 2 == 0 else None
    storage.write(f"{bucket}/big", data)
    assert storage.read(f"{bucket}/big") == data


def test_an_upload_that_breaks_off_is_abandoned(bucket, gateway, monkeypatch):
    monkeypatch.setattr(object_store, "PART_SIZE", PART)
    count = itertools.count()
    gateway.fault = lambda method, path: 503 if method == "PUT" and next(count) else None
    with pytest.raises(StorageError):
        storage.write(f"{bucket}/big", bytes(2 * PART))
    assert gateway.requests[-1][0] == "DELETE"
    assert list(storage.walk(bucket)) == []


def test_a_copy_of_a_missing_file_says_so(bucket):
    with pytest.raises(MissingFileError):
        storage.duplicate(f"{bucket}/a", f"{bucket}/b")


def answer_in_place_of_the_store(gateway, monkeypatch, answer):
    """`answer(method, path, headers)` gives headers and a body. The fourth and fifth requests fail."""

    def ask_store(method, path, body, headers):
        answer_headers, content = answer(method, path, headers)
        return 200, ({"Content-Length": str(len(content))} | answer_headers).items(), content.encode()

    count = itertools.count(1)
    gateway.fault = lambda *request: 503 if next(count) in (4, 5) else None
    monkeypatch.setattr(gateway, "ask_store", ask_store)


def test_s3_copies_6_gib_in_ranges_and_repeats_only_the_one_that_failed(s3_bucket, s3_server, monkeypatch):
    def answer(method, path, headers):
        if method == "HEAD":
            return {"Content-Length": str((6 << 30) + 1), "ETag": '"a"'}, ""
        if method == "PUT":
            ranges.append(headers["x-amz-copy-source-range"])
        return {}, "<Result><UploadId>1</UploadId><ETag>b</ETag></Result>"

    ranges = []
    answer_in_place_of_the_store(s3_server, monkeypatch, answer)
    storage.duplicate(f"{s3_bucket}/a", f"{s3_bucket}/b")
    assert len(ranges) == 25
    assert ranges[:2] == ["bytes=0-268435455", "bytes=268435456-536870911"]
    assert ranges[-1] == "bytes=6442450944-6442450944"
    assert [method for method, _ in s3_server.requests] == ["HEAD", "POST", *["PUT"] * 27, "POST"]


def test_a_copy_that_breaks_off_is_abandoned(s3_bucket, s3_server, monkeypatch):
    monkeypatch.setattr(s3, "COPY_PART_SIZE", PART)
    storage.write(f"{s3_bucket}/a", bytes(PART + 9))
    s3_server.fault = lambda method, path: 403 if path.endswith("partNumber=2") else None
    with pytest.raises(StorageError, match="Cannot copy"):
        storage.duplicate(f"{s3_bucket}/a", f"{s3_bucket}/b")
    assert s3_server.requests[-1][0] == "DELETE"
    assert storage.stat(f"{s3_bucket}/b") is None


def test_gcs_copies_6_gib_by_tokens_and_goes_on_after_a_failure(gcs_bucket, gcs_server, monkeypatch):
    def answer(method, path, headers):
        if method == "GET":
            return {}, json.dumps(file)
        tokens.append(path.partition("rewriteToken=")[2].partition("&")[0])
        progress = {"totalBytesRewritten": len(tokens) << 31, "objectSize": 6 << 30, "done": len(tokens) == 3}
        return {}, json.dumps(progress | {"rewriteToken": f"after{len(tokens)}", "resource": file})

    tokens, file = [], {"name": "a", "size": 6 << 30, "generation": 1}
    with monkeypatch.context() as patch:
        answer_in_place_of_the_store(gcs_server, patch, answer)
        storage.duplicate(f"{gcs_bucket}/a", f"{gcs_bucket}/b")
    assert tokens == ["", "after1", "after2"]


def test_a_small_file_takes_one_request_each_way(bucket, gateway):
    storage.write(f"{bucket}/photo", b"x")
    storage.read(f"{bucket}/photo")
    assert sum("photo" in path or method != "GET" for method, path in gateway.requests) == 2


def test_a_long_read_takes_few_requests(bucket, gateway):
    storage.write(f"{bucket}/shard", bytes(5_000_000))
    gateway.reset()
    with storage.open(f"{bucket}/shard") as file:
        assert sum(map(len, iter(lambda: file.read(1000), b""))) == 5_000_000
    assert len(gateway.requests) == 4  # The size, then 256 KiB, 1 MiB and the rest.


def test_many_threads_share_a_client(bucket):
    def round_trip(number):
        storage.write(f"{bucket}/{number}", b"%d" % number)
        return int(storage.read(f"{bucket}/{number}"))

    assert list(map_ahead(round_trip, range(64), 64)) == list(range(64))


# The GCS emulator has no pages, conditions or keys that end in a slash.


def test_every_page_is_listed(s3_bucket):
    for number in range(5):
        storage.write(f"{s3_bucket}/f/{number}", b"")
    pages = storage.backend(s3_bucket)._pages(f"{s3_bucket}/f", most=2)
    assert [[entry.path for entry in page.objects] for page in pages] == [["f/0", "f/1"], ["f/2", "f/3"], ["f/4"]]


def test_a_bounded_listing_stops_at_its_bound(s3_bucket, s3_server, monkeypatch):
    for number in range(9):
        storage.write(f"{s3_bucket}/f/{number}", b"")
    backend = storage.backend(s3_bucket)
    monkeypatch.setattr(backend, "_pages", partial(backend._pages, most=2))
    s3_server.reset()
    assert storage.children(f"{s3_bucket}/f", most=3).files == ["0", "1", "2"]
    assert len(s3_server.requests) == 2


def test_folder_markers_are_not_files(s3_bucket):
    for name in ("set", "set/", "set/empty/", "set/old_$folder$", "set/a.jpg"):
        storage.backend(s3_bucket)._put(Key.of(f"{s3_bucket}/{name}"), b"")
    assert [entry.path for entry in storage.walk(f"{s3_bucket}/set")] == [f"{s3_bucket}/set/a.jpg"]
    assert storage.children(f"{s3_bucket}/set") == (["empty"], ["a.jpg"])
    assert storage.children(s3_bucket) == (["set"], [])
    assert storage.is_folder(f"{s3_bucket}/set/empty")
    assert storage.stat(f"{s3_bucket}/set") is None


@pytest.mark.parametrize("before", [None, b"old"])
def test_replace_loses_to_a_rival_who_comes_in_between(s3_bucket, s3_server, before):
    def rival(method, path):
        if method == "PUT":
            s3_server.reset()
            storage.write(manifest, b"rival")

    manifest = f"{s3_bucket}/manifest.json"
    if before:
        storage.write(manifest, before)
    s3_server.fault = rival
    assert not storage.replace(manifest, b"ours", before and storage.stat(manifest).stamp)
    assert storage.read(manifest) == b"rival"


def test_replace_knows_its_own_write_when_the_answer_is_lost(s3_bucket, s3_server):
    count = itertools.count()
    s3_server.fault = lambda method, path: "mute" if method == "PUT" and not next(count) else None
    assert storage.replace(f"{s3_bucket}/manifest.json", b"ours", None)
    assert next(count) == 2


def test_replace_states_its_condition_to_gcs(gcs_bucket, gcs_server):
    storage.replace(manifest := f"{gcs_bucket}/manifest.json", b"first", None)
    storage.replace(manifest, b"second", stamp := storage.stat(manifest).stamp)
    conditions = [path.rpartition("&")[2] for method, path in gcs_server.requests if "uploadType" in path]
    assert conditions == ["ifGenerationMatch=0", f"ifGenerationMatch={stamp}"]


def test_a_stream_never_mixes_two_versions(s3_bucket):
    storage.write(path := f"{s3_bucket}/coco.json", b"a" * 600_000)
    with storage.open(path) as file:
        file.read(10)
        storage.write(path, b"b" * 600_000)
        with pytest.raises(StorageError, match="changed while"):
            file.read()


def test_an_answer_that_is_no_listing_is_not_an_empty_one(bucket, gateway):
    gateway.fault = lambda *request: 200
    with pytest.raises(StorageError):
        list(storage.walk(bucket))


def test_parts_that_overtake_each_other_keep_their_order(s3_bucket, s3_server, monkeypatch):
    def hold_the_first(method, path):
        if path.endswith("partNumber=3"):
            third_is_sent.set()
        return 403 if path.endswith("partNumber=1") and not third_is_sent.wait(60) else None

    monkeypatch.setattr(object_store, "PART_SIZE", PART)
    data, third_is_sent = random.Random(0).randbytes(3 * PART + 9), threading.Event()
    s3_server.fault = hold_the_first
    storage.write(f"{s3_bucket}/big", data)
    assert storage.read(f"{s3_bucket}/big") == data


@pytest.mark.parametrize("step", ["?uploads", *(f"partNumber={number}" for number in range(1, 6))])
def test_an_upload_that_lacks_a_part_never_appears(s3_bucket, s3_server, monkeypatch, step):
    monkeypatch.setattr(object_store, "PART_SIZE", PART)
    faults = iter([403])
    s3_server.fault = lambda method, path: next(faults, None) if path.endswith(step) else None
    with pytest.raises(StorageError), storage.create(f"{s3_bucket}/big") as file, suppress(StorageError):
        file.write(bytes(4 * PART + 9))  # A library that writes for us may swallow the error.
    assert list(storage.walk(s3_bucket)) == []


def test_a_listing_made_ahead_serves_one_walk_to_its_end(s3_bucket, s3_server, monkeypatch):
    backend, paths = storage.backend(s3_bucket), [f"{s3_bucket}/f/{number}" for number in range(5)]
    for path in paths:
        storage.write(path, b"")
    monkeypatch.setattr(backend, "_pages", partial(backend._pages, most=2))
    monkeypatch.setattr(storage, "_FILES_AHEAD", 4)
    s3_server.reset()
    with storage.walking_ahead(f"{s3_bucket}/f"):
        wait_for(lambda: len(s3_server.requests) == 2)
        assert [entry.path for entry in storage.walk(f"{s3_bucket}/f")] == paths
        assert len(s3_server.requests) == 3
        storage.delete(paths.pop(0))
        assert [entry.path for entry in storage.walk(f"{s3_bucket}/f")] == paths


def test_a_listing_made_ahead_fails_its_walk_and_no_later_one(bucket, gateway):
    storage.write(f"{bucket}/f/a", b"")
    gateway.fault = lambda *request: 403
    with storage.walking_ahead(f"{bucket}/f"), pytest.raises(StorageError, match="Cannot list"):
        list(storage.walk(f"{bucket}/f"))
    gateway.reset()
    gateway.fault = lambda *request: 403
    with storage.walking_ahead(f"{bucket}/f"):
        wait_for(lambda: gateway.requests)
    gateway.reset()
    assert [entry.path for entry in storage.walk(f"{bucket}/f")] == [f"{bucket}/f/a"]


def test_a_missing_file_takes_one_request_in_a_bucket_that_has_just_answered(bucket, gateway, monkeypatch):
    monkeypatch.setattr(object_store, "_BUCKET_CHECK_SECONDS", 3600)
    storage.write(f"{bucket}/a", b"")
    storage.read(f"{bucket}/a")
    gateway.reset()
    with pytest.raises(MissingFileError):
        storage.read(f"{bucket}/b")
    assert len(gateway.requests) == 1
    monkeypatch.setattr(object_store, "_BUCKET_CHECK_SECONDS", 0)
    gateway.fault = lambda *request: 404
    with pytest.raises(StorageError, match="bucket exists"):
        storage.read(f"{bucket}/a")


@pytest.mark.parametrize("may_list", ["prefix=", "prefix=out%2F"], ids=["the bucket", "the folder"])
def test_rights_on_a_folders_contents_are_enough(s3_bucket, s3_server, may_list):
    storage.write(f"{s3_bucket}/out/secret", b"x")
    s3_server.fault = lambda method, path: None if may_list in path else 403
    assert storage.stat(f"{s3_bucket}/out") is None
    with pytest.raises(StorageError, match="credentials"):
        storage.stat(f"{s3_bucket}/out/secret")


def test_a_store_that_ignores_ranges_gives_no_wrong_bytes(s3_bucket, s3_server, monkeypatch):
    storage.write(path := f"{s3_bucket}/a", b"0123")
    storage.read(path)
    ask_store = s3_server.ask_store
    monkeypatch.setattr(
        s3_server, "ask_store", lambda method, path, *_: ask_store(method, path, b"", {"Authorization": "any"})
    )
    with pytest.raises(StorageError, match="ignores the Range"):
        list(map_ahead(lambda start: storage.read(path, start, 2), [2], threads=2))


def test_an_untrusted_certificate_is_explained_at_once(s3_certificate, monkeypatch):
    monkeypatch.setattr(object_store.random, "uniform", lambda *_: pytest.fail("It was retried."))
    with pytest.raises(StorageError, match="name it in REQUESTS_CA_BUNDLE"):
        S3Backend().read("s3://bucket/a")
