"""An object store has no lock. However two builds overlap there, the published dataset stays whole."""

from functools import partial

import pytest

import boxwright
from boxwright import storage
from boxwright.dataset.manifest import read_manifest
from boxwright.dataset.verify import verify
from boxwright.pipelines.publishing import destination, publish, shard_writer, store_publisher
from boxwright.pipelines.publishing.store_publisher import StorePublisher


@pytest.fixture
def build(replay, s3_bucket):
    for output in ({}, {"compression": "gzip"}):  # These are recorded before any test intercepts a step.
        replay.record(**output)
    return partial(replay, s3_bucket)


@pytest.fixture
def before_next(monkeypatch):
    """Does something ahead of the next call of a function."""

    def arrange(module, name, action):
        function = getattr(module, name)

        def interrupted(*arguments):
            monkeypatch.setattr(module, name, function)
            action()
            return function(*arguments)

        monkeypatch.setattr(module, name, interrupted)

    return arrange


def prefixes(bucket):
    return {f"builds/{name}/" for name in storage.children(f"{bucket}/builds").folders}


@pytest.mark.parametrize(
    "step", [(shard_writer, "_write"), (destination, "require_staged"), (StorePublisher, "_write_manifest")]
)
def test_the_first_to_finish_wins_and_the_other_is_cleared_away(build, before_next, s3_bucket, s3_server, step):
    winners = []
    before_next(*step, lambda: winners.append(build(compression="gzip")))
    with pytest.raises(boxwright.StorageError, match="Another build published"):
        build()
    assert verify(s3_bucket).problems == []
    assert winners == [read_manifest(s3_bucket)]
    s3_server.reset()
    build(compression="gzip")
    assert [path for method, path in s3_server.requests if method == "PUT" and "_work" not in path] == []
    assert {winners[0].prefix, build(formats=["ofrecord"]).prefix} == prefixes(s3_bucket)


def test_a_late_twin_clears_no_build_that_began_after_the_commit(build, before_next, s3_bucket):
    class HeldBackError(Exception):
        pass

    def hold_back():
        raise HeldBackError

    def twin_commits_and_a_third_stages():
        build()
        before_next(StorePublisher, "_write_manifest", hold_back)
        with pytest.raises(HeldBackError):
            build(compression="gzip")
        before_next(StorePublisher, "clean_up", lambda: build(compression="gzip"))

    before_next(StorePublisher, "_write_manifest", twin_commits_and_a_third_stages)
    build()
    assert read_manifest(s3_bucket).formats["tfrecord"]["compression"] == "gzip"
    assert verify(s3_bucket).problems == []


def test_a_twin_with_another_report_leaves_the_published_one(build, before_next, s3_bucket):
    before_next(publish, "publish", lambda: build(report={"report.html": b"the first to finish"}))
    assert build(report={"report.html": b"late"}) == read_manifest(s3_bucket)
    assert storage.read(f"{s3_bucket}/{read_manifest(s3_bucket).prefix}report.html") == b"the first to finish"
    assert verify(s3_bucket).problems == []


def test_a_build_with_nothing_to_write_does_not_take_another_dataset_for_its_own(build, before_next):
    build()
    before_next(publish, "publish", lambda: build(compression="gzip"))
    with pytest.raises(boxwright.StorageError, match="Another build published"):
        build()


def test_other_writing_libraries_get_another_prefix(replay, s3_bucket, monkeypatch):
    first = replay(f"{s3_bucket}/a")
    assert replay(f"{s3_bucket}/b").prefix == first.prefix
    monkeypatch.setattr(store_publisher, "writer_versions", lambda: ("pyarrow 99",))
    assert replay(f"{s3_bucket}/c").prefix != first.prefix
