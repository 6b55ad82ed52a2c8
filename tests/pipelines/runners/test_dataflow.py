"""Dataflow as far as it goes without Google: the graph, the options, the staged files and the job's life."""

import _thread
import io
import json
import signal
import sys
import threading
import zipfile
from importlib.metadata import version

import pytest

import boxwright
from boxwright import storage
from boxwright.schemas.config import Runner
from boxwright.schemas.errors import ConfigError, RunnerError, StorageError
from tests.pipelines.runners.dataflow import MockDataflow, dataflow_runner
from tests.pipelines.runners.graphs import run_step
from tests.sample import EVERY_FORMAT, sample_config, upload_sample
from tests.stores import serving
from tests.waiting import wait_for
from tests.workspace import REPOSITORY

WORKER_ERROR = """Error message from worker: Traceback (most recent call last):
  File "step.py", line 1, in process
boxwright.schemas.errors.StorageError: Cannot read gs://b/a.jpg. [while running 'Inspect-ptransform-41']"""


def test_a_dry_run_checks_the_whole_job_and_builds_nothing(workspace, gcs_bucket):
    config = sample_config(
        f"{gcs_bucket}/out", upload_sample(gcs_bucket), EVERY_FORMAT, runner=dataflow_runner(gcs_bucket)
    )
    done = workspace.run("build", workspace.write("build.yaml", json.dumps(config)), "--", "--dry_run=True")
    assert "Dry run" in done.stderr
    assert "Error" not in done.stderr
    assert storage.stat(f"{gcs_bucket}/out/manifest.json") is None


def test_dataflows_own_checks_are_explained(gcs_bucket):
    with pytest.raises(ConfigError, match="job_name"):
        run_step(print, Runner(**dataflow_runner(gcs_bucket, dry_run="True", job_name="Not A Name")))


def test_a_build_is_submitted_and_a_workers_error_comes_back(gcs_bucket):
    with serving(MockDataflow("FAILED", WORKER_ERROR)) as dataflow:
        runner = dataflow.runner(gcs_bucket, max_num_workers=7, use_public_ips=False)
        with pytest.raises(StorageError) as caught:
            boxwright.build(sample_config(f"{gcs_bucket}/out", upload_sample(gcs_bucket), runner=runner))
    assert str(caught.value) == "Cannot read gs://b/a.jpg."
    assert dataflow.job["name"].startswith("boxwright-")
    [pool] = dataflow.job["environment"]["workerPools"]
    assert pool["autoscalingSettings"]["maxNumWorkers"] == 7
    assert pool["ipConfiguration"] in ("WORKER_IP_PRIVATE", 2)
    staged = [storage.name(entry.path) for entry in storage.walk(f"{gcs_bucket}/temp")]
    assert "pipeline.pb" in staged
    assert "pickled_main_session" not in staged
    assert [name for name in staged if name.endswith(".whl")] == ["boxwright-0.1.0-py3-none-any.whl"]


def test_a_job_that_is_done_was_posted_with_its_graph_package_and_options(gcs_bucket):
    from apache_beam.portability.api import beam_runner_api_pb2

    with serving(MockDataflow("DONE")) as dataflow:
        run_step(repr, Runner(**dataflow.runner(gcs_bucket, job_name="two-numbers", machine_type="n2-standard-4")))
    assert dataflow.job["name"] == "two-numbers"
    options = dataflow.job["environment"]["sdkPipelineOptions"]["options"]
    assert options["project"] == "my-project"
    assert options["region"] == "europe-west4"
    assert not options["save_main_session"]

    graph = beam_runner_api_pb2.Pipeline.FromString(storage.read(options["pipelineUrl"])).components.transforms
    steps = {step.unique_name: step for step in graph.values()}
    assert list(steps["Map(repr)"].inputs.values()) == list(steps["Create"].outputs.values())

    [pool] = dataflow.job["environment"]["workerPools"]
    assert pool["machineType"] == "n2-standard-4"
    [wheel] = [package["name"] for package in pool["packages"] if package["name"].endswith(".whl")]
    staged = zipfile.ZipFile(io.BytesIO(storage.read(f"{options['staging_location']}/{wheel}")))
    assert staged.read("boxwright/pipelines/context.py") == (REPOSITORY / "pipelines/context.py").read_bytes()


@pytest.mark.parametrize("image", [None, "registry.example/worker:1"])
def test_a_build_is_posted_with_all_its_stages_and_the_right_image(gcs_bucket, image):
    from apache_beam import __version__ as beam_version
    from apache_beam.portability.api import beam_runner_api_pb2 as api

    with serving(MockDataflow("CANCELLED")) as dataflow:
        runner = dataflow.runner(gcs_bucket, sdk_container_image=image)
        with pytest.raises(RunnerError, match="CANCELLED"):
            boxwright.build(sample_config(f"{gcs_bucket}/out", upload_sample(gcs_bucket), runner=runner))
    assert dataflow.job["type"] in ("JOB_TYPE_BATCH", 1)
    options = dataflow.job["environment"]["sdkPipelineOptions"]["options"]
    [pool] = dataflow.job["environment"]["workerPools"]
    graph = api.Pipeline.FromString(storage.read(options["pipelineUrl"])).components

    steps = {step.unique_name: step for step in graph.transforms.values() if not step.subtransforms}
    producers = {output: name for name, step in steps.items() for output in step.outputs.values()}
    before, waiting = set(), ["SaveResult"]
    while waiting:
        found = {producers[each] for each in steps[waiting.pop()].inputs.values()} - before
        before |= found
        waiting += found
    assert {name.partition("/")[0] for name in before} == {"ReadAnnotations", "ValidateImages", "StageRecords"}
    assert {"Inspect", "WriteShards", "FinishFormats"} <= {name.rpartition("/")[2] for name in before}

    [environment] = graph.environments.values()
    [posted] = (each["containerImage"] for each in pool["sdkHarnessContainerImages"])
    assert posted == api.DockerPayload.FromString(environment.payload).container_image
    stock = f"/beam_python3.{sys.version_info.minor}_sdk:{beam_version}"
    assert posted == image if image else posted.endswith(stock)

    urls = [api.ArtifactUrlPayload.FromString(each.type_payload).url for each in environment.dependencies]
    files = {storage.name(url): storage.read(url) for url in urls}
    [wheel] = files["extra_packages.txt"].decode().split()
    metadata = zipfile.ZipFile(io.BytesIO(files[wheel])).read("boxwright-0.1.0.dist-info/METADATA").decode()
    assert (f"pillow=={version('pillow')}" in metadata) == (image is None)


def test_a_job_that_someone_else_cancels(gcs_bucket):
    with serving(MockDataflow("CANCELLED")) as dataflow, pytest.raises(RunnerError, match="CANCELLED"):
        run_step(print, Runner(**dataflow.runner(gcs_bucket)))


def test_an_interruption_cancels_the_job(gcs_bucket):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell switches it off in the background.
    with serving(MockDataflow("RUNNING")) as dataflow:
        threading.Thread(target=lambda: wait_for(lambda: dataflow.polled) and _thread.interrupt_main()).start()
        with pytest.raises(KeyboardInterrupt):
            run_step(print, Runner(**dataflow.runner(gcs_bucket)))
    assert dataflow.state == "JOB_STATE_CANCELLED"
