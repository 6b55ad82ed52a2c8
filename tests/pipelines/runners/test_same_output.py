"""The runner and the store change nothing in a dataset."""

import json
import os
from collections import Counter

import pytest

import boxwright
from boxwright import storage
from boxwright.pipelines.publishing import shard_writer
from boxwright.schemas.errors import StorageError
from tests.sample import EVERY_FORMAT, build_sample, contents, sample_config, upload_sample
from tests.stores import LOOPBACK, free_port


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return build_sample(tmp_path_factory.mktemp("out"), formats=EVERY_FORMAT)


@pytest.mark.parametrize("runner", [{"workers": 1}, {"processes": True, "workers": 2}], ids=["one thread", "processes"])
def test_on_this_machine(expected, tmp_path, runner):
    assert build_sample(tmp_path / "out", formats=EVERY_FORMAT, runner=runner) == expected


def test_with_every_task_run_twice(expected, any_folder, monkeypatch):
    written, write = Counter(), shard_writer._write
    monkeypatch.setattr(
        shard_writer, "_write", lambda job, *rest: (written.update([job.shard.stem]), write(job, *rest))
    )
    root, out = upload_sample(any_folder), f"{any_folder}/out [1]"
    config = sample_config(out, root, EVERY_FORMAT, runner={"options": {"direct_runner_bundle_repeat": 1}})
    config["output"]["cache"] = False  # Or the second attempt would find the first's work, and keep it.
    boxwright.build(config)
    assert set(written.values()) == {2}
    assert contents(out, root) == expected


def test_passing_faults_change_nothing(expected, tmp_path, bucket, gateway):
    root, failed = upload_sample(bucket), set()
    gateway.fault = lambda *request: None if request in failed else failed.add(request) or 503
    assert build_sample(tmp_path / "out", root, formats=EVERY_FORMAT) == expected


@pytest.mark.parametrize("fault", [503, 404])
def test_images_that_the_store_fails_to_give_fail_the_build(bucket, gateway, fault):
    root, out = upload_sample(bucket), f"{bucket}/out"
    gateway.fault = lambda method, path: fault if "coco" in path and ".jpg" in path else None
    with pytest.raises(StorageError, match=r"coco/images/.*\.jpg"):
        boxwright.build(sample_config(out, root, validation={"max_rejected": 1}))
    assert storage.stat(f"{out}/manifest.json") is None


def test_an_outage_while_writing_leaves_the_old_dataset(bucket, gateway):
    root, out = upload_sample(bucket), f"{bucket}/out"
    before = build_sample(out, root)
    gateway.fault = lambda method, path: 503 if method in ("PUT", "POST") else None
    with pytest.raises(StorageError):
        boxwright.build(sample_config(out, root, splits={"seed": 1}))
    assert contents(out, root) == before


def test_an_unreachable_store_gives_exit_status_3(workspace, s3_server):
    config = workspace.write("build.yaml", json.dumps(sample_config("out", "s3://data")))
    nowhere = {**os.environ, "AWS_ENDPOINT_URL_S3": f"http://{LOOPBACK}:{free_port()}"}
    assert "It was tried 8 times" in workspace.run("build", config, status=3, env=nowhere).stderr
