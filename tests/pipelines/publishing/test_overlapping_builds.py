"""An object store has no lock. However two builds overlap there, the published dataset stays whole."""

import pytest

import boxwright
from boxwright import storage
from boxwright.builder import job
from boxwright.dataset.manifest import read_manifest
from boxwright.dataset.verify import verify
from boxwright.pipelines.publishing import destination, object_store, publish, shard_writer


@pytest.fixture
def build(workspace, s3_bucket):
    workspace.labelled("a")
    return lambda **output: workspace.build(output={"path": s3_bucket, **output})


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


@pytest.mark.parametrize("step", [(shard_writer, "_write"), (publish, "_take_stock"), (object_store, "commit")])
def test_the_first_to_finish_wins_and_the_other_is_cleared_away(build, before_next, s3_bucket, s3_server, step):
    winners = []
    before_next(*step, lambda: winners.append(build(compression="gzip")))
    with pytest.raises(boxwright.StorageError, match="Another build published"):
        build()
    assert (verify(s3_bucket).problems, winners) == ([], [read_manifest(s3_bucket)])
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
        before_next(object_store, "commit", hold_back)
        with pytest.raises(HeldBackError):
            build(compression="gzip")
        before_next(publish, "tidy", lambda: build(compression="gzip"))

    before_next(object_store, "commit", twin_commits_and_a_third_stages)
    build()
    assert read_manifest(s3_bucket).formats["tfrecord"]["compression"] == "gzip"
    assert verify(s3_bucket).problems == []


def test_a_twin_with_another_report_leaves_the_published_one(build, before_next, s3_bucket, monkeypatch):
    reports = iter([b"late", b"the first to finish"])
    monkeypatch.setattr(job, "render_report", lambda *_: {"report.html": next(reports)})
    before_next(publish, "publish_dataset", build)
    assert build() == read_manifest(s3_bucket)
    assert storage.read(f"{s3_bucket}/{read_manifest(s3_bucket).prefix}report.html") == b"the first to finish"
    assert verify(s3_bucket).problems == []


def test_other_writing_libraries_get_another_prefix(workspace, s3_bucket, monkeypatch):
    workspace.labelled("a")
    first = workspace.build(output={"path": f"{s3_bucket}/a"})
    assert workspace.build(output={"path": f"{s3_bucket}/b"}).prefix == first.prefix
    monkeypatch.setattr(destination, "writer_versions", lambda: ("pyarrow 99",))
    assert workspace.build(output={"path": f"{s3_bucket}/c"}).prefix != first.prefix
