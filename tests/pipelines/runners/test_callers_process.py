"""The library leaves its caller's process as it was. caller.py makes the checks, each time in a new process."""

import json
import subprocess
import sys

from boxwright import storage
from tests.pictures import add_image
from tests.pipelines.runners.dataflow import MockDataflow
from tests.sample import EVERY_FORMAT, sample_config, upload_sample
from tests.stores import serving
from tests.workspace import REPOSITORY, VOC, Workspace, encoded, picture


def run_caller(*arguments):
    command = [sys.executable, "-P", REPOSITORY / "tests/pipelines/runners/caller.py", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert not done.stderr, done.stderr
    assert done.returncode == 0
    return done.stdout.strip()


def test_building_and_reading_every_kind_of_picture_and_format(workspace):
    kinds = ("JPEG", "PNG", "TIFF", "GIF", "BMP", "WEBP")
    for kind in kinds:
        add_image(workspace, f"{kind}.{kind.lower()}", encoded(picture(kind), kind))
    config = workspace.config(output={"formats": EVERY_FORMAT})
    assert run_caller("one_build", config, workspace.out) == str([(40, 80, 3)] * len(kinds))
    assert "Cannot be decoded" not in (workspace.out / "report.html").read_text()


def test_building_on_worker_processes(workspace):
    workspace.labelled("a")
    config = workspace.config(runner={"processes": True, "workers": 1})
    assert run_caller("one_build", config, workspace.out) == "[(40, 80, 3)]"


def test_a_job_that_fails_on_dataflow(workspace, gcs_bucket):
    with serving(MockDataflow("FAILED", "Out of quota.")) as dataflow:
        config = sample_config(f"{gcs_bucket}/out", upload_sample(gcs_bucket), runner=dataflow.runner(gcs_bucket))
        assert "Out of quota." in run_caller("failed_build", workspace.write("build.yaml", json.dumps(config)))


def test_building_from_s3_to_gcs(workspace, s3_bucket, gcs_bucket):
    storage.write(f"{s3_bucket}/a.jpg", workspace.labelled("a").read_bytes())
    config = workspace.config(VOC | {"images": s3_bucket}, output={"path": f"{gcs_bucket}/out"})
    assert run_caller("one_build", config, f"{gcs_bucket}/out") == "[(40, 80, 3)]"


def test_two_builds_at_once(tmp_path):
    workspaces = [Workspace(tmp_path / name) for name in "ab"]
    for workspace in workspaces:
        add_image(workspace, "a.png", encoded(picture(0), "PNG"))
    assert run_caller("two_builds", *(workspace.config() for workspace in workspaces)) == "[1, 1]"
