"""What every storage backend promises, on the local disk, S3 and GCS alike."""

import gc
import io
import random

import pytest

from boxwright import storage
from boxwright.schemas.errors import MissingFileError
from boxwright.storage import object_store

PART = 5 << 20  # The smallest that S3 takes.
AWKWARD_NAMES = [
    "z[1].jpg",
    "z1.jpg",
    "a*.jpg",
    "ab.jpg",
    "q?.jpg",
    "50%20.jpg",
    "a b+c#d&e.jpg",
    "größe 猫.jpg",
    "x.gz",
]


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(object_store, "PART_SIZE", PART)


def names_in(folder):
    return sorted(storage.below(folder, entry.path) for entry in storage.walk(folder))


@pytest.mark.parametrize("size", [0, 1, PART, 2 * PART, 2 * PART + 7])
def test_a_file_reads_back_as_written(any_folder, size):
    data, path = random.Random(size).randbytes(size), f"{any_folder}/a/b.bin"
    with storage.create(path) as file:
        for start in range(0, size, 3_000_001):
            file.write(data[start : start + 3_000_001])
        assert file.tell() == size
        assert storage.stat(path) is None
    assert storage.read(path) == data
    assert storage.stat(path).size == size
    with storage.open(path) as file:
        assert file.read() == data


@pytest.mark.parametrize("size", [3, PART + 1])
@pytest.mark.parametrize("failure", [ValueError, KeyboardInterrupt])
def test_an_interrupted_write_leaves_the_old_file(any_folder, size, failure):
    def write_and_fail(path):
        with storage.create(path) as file:
            file.write(bytes(size))
            raise failure

    storage.write(f"{any_folder}/old", b"old")
    for name in ("old", "new"):
        with pytest.raises(failure):
            write_and_fail(f"{any_folder}/{name}")
    gc.collect()
    assert names_in(any_folder) == ["old"]
    assert storage.read(f"{any_folder}/old") == b"old"


def test_ranges(any_folder):
    storage.write(path := f"{any_folder}/digits", b"0123456789")
    ranges = [(2, 3), (0, 1), (7, None), (8, 50), (10, 4), (99, None), (3, 0)]
    assert [storage.read(path, *span) for span in ranges] == [b"234", b"0", b"789", b"89", b"", b"", b""]
    storage.write(path, b"")
    assert storage.read(path, 0, 16) == b""


def test_a_stream_seeks(any_folder):
    data = b"first line\n" + random.Random(0).randbytes(2_000_000)
    storage.write(path := f"{any_folder}/f", data)
    with storage.open(path) as file:
        assert file.readline() == b"first line\n"
        assert file.seek(-5, io.SEEK_END) == len(data) - 5
        assert file.read(50) == data[-5:]
        file.seek(100_000)
        assert file.read(1_500_000) == data[100_000:1_600_000]
        assert file.tell() == 1_600_000


def test_names_are_literal(any_folder):
    folder = f"{any_folder}/set [v2]*"
    for name in AWKWARD_NAMES:
        storage.write(f"{folder}/{name}", name.encode())
    assert names_in(folder) == storage.children(folder).files == sorted(AWKWARD_NAMES)
    assert [storage.read(f"{folder}/{name}").decode() for name in AWKWARD_NAMES] == AWKWARD_NAMES
    for name in AWKWARD_NAMES:
        storage.duplicate(f"{folder}/{name}", f"{any_folder}/copies/{name}")
    assert [storage.read(f"{any_folder}/copies/{name}").decode() for name in AWKWARD_NAMES] == AWKWARD_NAMES
    for name in ("z[1].jpg", "a*.jpg"):
        storage.delete(f"{folder}/{name}")
    assert set(AWKWARD_NAMES) - set(names_in(folder)) == {"z[1].jpg", "a*.jpg"}


def test_folders(any_folder):
    for name in ("set/b.txt", "set/a.txt", "set/deep/er/c.txt", "set2/d.txt"):
        storage.write(f"{any_folder}/{name}", b"x")
    folder = f"{any_folder}/set"
    assert names_in(folder) == ["a.txt", "b.txt", "deep/er/c.txt"]
    assert storage.children(folder) == (["deep"], ["a.txt", "b.txt"])
    assert storage.children(folder, most=1) == (["deep"], ["a.txt"])
    assert storage.children(any_folder) == (["set", "set2"], [])
    asked = [any_folder, folder, f"{any_folder}/se", f"{folder}/a.txt"]
    assert [storage.is_folder(path) for path in asked] == [True, True, False, False]
    assert storage.stat(folder) is None
    assert storage.stat(any_folder) is None


def test_what_is_absent(any_folder):
    path = f"{any_folder}/nothing"
    assert storage.stat(path) is None
    assert names_in(path) == []
    assert storage.children(path) == ([], [])
    storage.delete(path)
    for call in (storage.read, storage.open):
        with pytest.raises(MissingFileError, match="nothing"):
            call(path)


def test_a_stamp_follows_the_content(any_folder):
    storage.write(path := f"{any_folder}/f", b"one")
    before = storage.stat(path)
    assert list(storage.walk(any_folder)) == [before]
    storage.write(path, b"two")
    assert storage.stat(path).stamp != before.stamp


def test_replace_needs_the_current_stamp(any_folder):
    path = f"{any_folder}/manifest.json"
    assert storage.replace(path, b"first", None)
    stamp = storage.stat(path).stamp
    assert not storage.replace(path, b"rival", None)
    assert storage.replace(path, b"second", stamp)
    assert not storage.replace(path, b"late", stamp)
    assert storage.read(path) == b"second"
