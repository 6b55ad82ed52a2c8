"""Builds and copies on a real S3 server."""

import random

import pytest

from boxwright import storage
from boxwright.schemas.errors import StorageError
from boxwright.storage import object_store, s3
from tests.sample import build_sample, upload_sample

pytestmark = [pytest.mark.seaweed, pytest.mark.posix]

PART = 5 << 20


def test_a_build_and_a_changed_rebuild_equal_local_builds(seaweed_bucket, tmp_path):
    root = upload_sample(seaweed_bucket)
    for sections in ({"formats": ["tfrecord", "yolo"]}, {"images": {"max_side": 200}}):
        assert build_sample(f"{seaweed_bucket}/out", root, **sections) == build_sample(tmp_path / "out", **sections)


def test_a_file_is_uploaded_and_copied_in_parts(seaweed_bucket, seaweed_server, monkeypatch):
    monkeypatch.setattr(object_store, "PART_SIZE", PART)
    monkeypatch.setattr(s3, "COPY_PART_SIZE", PART)
    storage.write(source := f"{seaweed_bucket}/a [1]+é", data := random.Random(0).randbytes(2 * PART + 9))
    seaweed_server.reset()
    storage.duplicate(source, f"{seaweed_bucket}/b")
    assert [method for method, _ in seaweed_server.requests] == ["HEAD", "POST", "PUT", "PUT", "PUT", "POST"]
    assert storage.read(f"{seaweed_bucket}/b") == data


def test_a_wrong_key_is_refused(seaweed_bucket, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(StorageError, match=r"SignatureDoesNotMatch.*credentials"):
        s3.S3Backend().read(f"{seaweed_bucket}/a")
