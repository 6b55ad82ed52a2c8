"""Runs a job on Flink with Beam's own Java client, which reads the graph from a jar and waits for the job's end.

Beam would start the same code as a job server. But that puts the job's packages into a folder of this machine, and
tells the TaskManagers to open them there. Here they travel inside the graph.
"""

import json
import logging
import os
import subprocess
import tempfile
import zipfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from apache_beam.options.pipeline_options import JobServerOptions, StandardOptions
from apache_beam.portability import common_urns
from apache_beam.portability.api import beam_runner_api_pb2 as api
from apache_beam.runners.portability.abstract_job_service import UberJarBeamJob as Layout
from apache_beam.runners.portability.flink_runner import FlinkJarJobServer, FlinkRunner
from apache_beam.runners.portability.portable_runner import JobServiceHandle
from apache_beam.runners.runner import PipelineResult, PipelineState
from google.protobuf.json_format import MessageToJson

from boxwright.pipelines.runners.failures import from_java_log
from boxwright.schemas.errors import ConfigError, RunnerError

_LOG = logging.getLogger("apache_beam")
_MAIN_CLASS = "org.apache.beam.runners.flink.FlinkPipelineRunner"
_MOST_EMBEDDED = 3 << 20  # Bytes. Each stage of the job holds a copy, in the memory of the JobManager.
# Flink's serializers reach into these packages, which Java 17 closes.
_OPENED = ("java.lang", "java.nio", "java.util", "java.util.concurrent", "java.util.concurrent.atomic", "sun.nio.ch")
_OPEN_PACKAGES = [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _OPENED]


class ClientRunner(FlinkRunner):
    def run_portable_pipeline(self, pipeline: Any, options: Any) -> Any:
        """Returns when the job has succeeded. If it raises, the job may still be running."""
        options.view_as(StandardOptions).runner = None  # Java would look for a class of that name.
        java = options.view_as(JobServerOptions)
        with tempfile.TemporaryDirectory(prefix="boxwright-") as folder, ExitStack() as cleanup:
            for stop in self.start_and_replace_loopback_environments(pipeline, options):
                cleanup.callback(stop)
            _write_job(job := os.path.join(folder, "job.jar"), self._optimize_pipeline(pipeline, options), options)
            class_path = os.pathsep.join([job, _find_beams_jar(options)])
            launcher = [java.job_server_java_launcher, *_OPEN_PACKAGES, *java.job_server_jvm_properties]
            _run([*launcher, "-cp", class_path, _MAIN_CLASS])
        return _Finished(PipelineState.DONE)


class _Finished(PipelineResult):
    def wait_until_finish(self, duration: object = None) -> Any:
        return self.state


def _find_beams_jar(options: Any) -> str:
    server = FlinkJarJobServer(options)
    try:
        return str(server.local_jar(server.path_to_jar(), options.view_as(JobServerOptions).jar_cache_dir))
    except Exception as error:
        raise RunnerError(
            f"Cannot get Beam's Flink job server: {error}\n"
            "If it cannot be downloaded here, name a copy in runner.options.flink_job_server_jar."
        ) from error


def _embed_files(environment: Any) -> None:
    artifacts = [each for each in environment.dependencies if each.type_urn == common_urns.artifact_types.FILE.urn]
    files = [Path(api.ArtifactFilePayload.FromString(each.type_payload).path) for each in artifacts]
    sizes = {file: file.stat().st_size for file in files}
    if (total := sum(sizes.values())) > _MOST_EMBEDDED:
        raise ConfigError(
            f"The packages for Flink's workers have {total:,} bytes, past the limit of {_MOST_EMBEDDED:,}. The largest "
            f"is {max(sizes, key=sizes.__getitem__).name}. Install it in the workers' image, and take it out of "
            "runner.plugins or Beam's options."
        )
    for artifact, file in zip(artifacts, files, strict=True):
        artifact.type_urn = common_urns.artifact_types.EMBEDDED.urn
        artifact.type_payload = api.EmbeddedFilePayload(data=file.read_bytes()).SerializeToString()


def _write_job(path: str, graph: Any, options: Any) -> None:
    for environment in graph.components.environments.values():
        _embed_files(environment)
    settings = options.get_all_options(retain_unknown_options=True)  # Some only Java knows.
    with zipfile.ZipFile(path, "w") as jar:
        jar.writestr(Layout.PIPELINE_MANIFEST, json.dumps({"defaultJobName": Layout.PIPELINE_NAME}))
        jar.writestr(Layout.PIPELINE_PATH, MessageToJson(graph))
        jar.writestr(Layout.PIPELINE_OPTIONS_PATH, MessageToJson(JobServiceHandle.encode_pipeline_options(settings)))


def _run(command: list[str]) -> None:
    log = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as client:
        try:
            for line in client.stdout or ():
                log.append(line.decode(errors="replace").rstrip("\r\n"))
                _LOG.info("%s", log[-1])
            status = client.wait()
        finally:
            client.kill()
    if status:
        raise from_java_log("\n".join(log) or f"{command[0]} ended with status {status}.")
