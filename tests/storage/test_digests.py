import hashlib
import random

import pytest

from boxwright import storage
from boxwright.storage.digests import WATCHED, FileDigest

DATA = random.Random(0).randbytes(100_000)
EXPECTED = hashlib.sha256(DATA).hexdigest()


@pytest.fixture
def digest(tmp_path):
    storage.write(path := f"{tmp_path.as_posix()}/file", DATA)
    token = WATCHED.set(digest := FileDigest(path))
    yield digest
    WATCHED.reset(token)


def test_only_a_read_of_the_whole_file_counts(digest):
    storage.write(other := f"{digest.path}2", b"x")
    for arguments in ((other,), (digest.path, 0, 10), (digest.path, 10)):
        storage.read(*arguments)
    assert digest.sha256 is None
    storage.read(digest.path, 0, len(DATA) + 1)
    assert digest.sha256 == EXPECTED


def test_a_stream_may_go_back(digest):
    with storage.open(digest.path) as file:
        file.read(50_000)
        file.seek(7)
        assert file.read() == DATA[7:]
    assert digest.sha256 == EXPECTED


def test_a_stream_that_skips_a_part_has_to_be_completed(digest):
    with storage.open(digest.path) as file:
        file.read(10)
        file.seek(-10, 2)
        assert file.read() == DATA[-10:]
    assert digest.sha256 is None
    with open(digest.path, "rb") as file:
        digest.read_rest(file)
    assert digest.sha256 == EXPECTED


def test_the_last_pass_counts(digest):
    storage.read(digest.path)
    storage.write(digest.path, b"new")
    with storage.open(digest.path) as file:
        assert list(file) == [b"new"]
    assert digest.sha256 == hashlib.sha256(b"new").hexdigest()
