"""What the local disk does to be quick."""

import os
import random

import pytest

from boxwright import storage
from boxwright.storage import local, system

DATA = random.Random(0).randbytes(10_000)


@pytest.mark.parametrize("most", [1, 9_999, 10_000, 10_001])
def test_a_file_is_read_whole_however_little_one_read_gives(tmp_path, monkeypatch, most):
    (path := tmp_path / "a").write_bytes(DATA)
    read = os.read
    monkeypatch.setattr(os, "read", lambda descriptor, length: read(descriptor, min(length, most)))
    assert storage.read(storage.absolute(path)) == DATA


def test_a_file_that_has_grown_since_its_size_was_taken_is_read_whole(tmp_path, monkeypatch):
    (path := tmp_path / "a").write_bytes(DATA[:5])
    status = path.stat()
    path.write_bytes(DATA)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fstat", lambda _: status)
        assert system.read_whole(str(path)) == DATA


@pytest.mark.parametrize(
    ("blocks", "durable", "calls"),
    [
        (1, True, ["sync"]),
        (5, True, ["evict", "evict", "sync", "evict"]),
        (5, False, []),
    ],
)
def test_a_large_file_leaves_the_page_cache_and_is_synced_all_the_same(tmp_path, monkeypatch, blocks, durable, calls):
    seen, evict = [], system.evict
    monkeypatch.setattr(local, "_EVICT_EVERY", 2 * len(DATA))
    monkeypatch.setattr(system, "evict", lambda file: seen.append("evict") or evict(file))
    monkeypatch.setattr(os, "fsync", lambda _: seen.append("sync"))
    with storage.create(storage.absolute(tmp_path / "a"), durable=durable) as file:
        for _ in range(blocks):
            file.write(DATA)
            file.flush()
    assert (seen, (tmp_path / "a").read_bytes()) == (calls, DATA * blocks)
