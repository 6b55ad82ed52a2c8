"""Runs a job on Flink with Beam's own Java client, which reads the graph from a jar and waits for the job's end.

Beam would start the same code as a job server. But that puts the job's packages into a folder of this machine, and
tells the TaskManagers to open them there. Here they travel inside the graph, unless they are too large.
"""

import json
import logging
import os
import secrets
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

from boxwright import storage
from boxwright.pipelines.runners.failures import from_java_log
from boxwright.pipelines.runners.flink_master import FlinkMaster
from boxwright.schemas.errors import ConfigError, RunnerError
from boxwright.schemas.remedies import setting

_LOG = logging.getLogger("apache_beam")
_MAIN_CLASS = "org.apache.beam.runners.flink.FlinkPipelineRunner"
_MOST_EMBEDDED = 3 << 20  # Bytes. Each stage of the job holds a copy, in the memory of the JobManager.
# Flink's serializers reach into these packages, which Java 17 closes.
_OPENED = ("java.lang", "java.nio", "java.util", "java.util.concurrent", "java.util.concurrent.atomic", "sun.nio.ch")
_OPEN_PACKAGES = [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _OPENED]


class ClientRunner(FlinkRunner):
    def __init__(self, master: FlinkMaster | None) -> None:
        super().__init__()
        self._master = master

    def run_portable_pipeline(self, pipeline: Any, options: Any) -> Any:
        """Returns when the job has succeeded. If it raises, the job may still be running."""
        options.view_as(StandardOptions).runner = None  # Java would look for a class of that name.
        java = options.view_as(JobServerOptions)
        with tempfile.TemporaryDirectory(prefix="boxwright-") as folder, ExitStack() as cleanup:
            for stop in self.start_and_replace_loopback_environments(pipeline, options):
                cleanup.callback(stop)
            self._send_packages(graph := self._optimize_pipeline(pipeline, options), java.artifacts_dir, cleanup)
            _write_job(job := os.path.join(folder, "job.jar"), graph, options)
            class_path = os.pathsep.join([job, _find_beams_jar(options)])
            launcher = [java.job_server_java_launcher, *_OPEN_PACKAGES, *java.job_server_jvm_properties]
            _run([*launcher, "-cp", class_path, _MAIN_CLASS])
        return _Finished(PipelineState.DONE)

    def _send_packages(self, graph: Any, shared_folder: str | None, cleanup: ExitStack) -> None:
        """Puts them into the graph, or else copies them to where the TaskManagers can open them until the job ends."""
        packages = _packages(graph)
        sizes = {file: file.stat().st_size for _, file in packages}
        if sum(sizes.values()) <= _MOST_EMBEDDED:
            for artifact, file in packages:
                artifact.type_urn = common_urns.artifact_types.EMBEDDED.urn
                artifact.type_payload = api.EmbeddedFilePayload(data=file.read_bytes()).SerializeToString()
            return
        master = self._master
        if not shared_folder and master and (not master.task_managers() or master.distant_task_manager()):
            raise _too_large(sizes)
        folder = storage.absolute(shared_folder or tempfile.gettempdir())
        for artifact, file in packages:
            storage.write(copy := storage.join(folder, f"boxwright-{secrets.token_hex(8)}"), file.read_bytes())
            cleanup.callback(storage.delete, copy)
            artifact.type_payload = api.ArtifactFilePayload(path=copy).SerializeToString()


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


def _packages(graph: Any) -> list[tuple[Any, Path]]:
    """Returns each artifact that is a file of this machine, and that file."""
    artifacts = (each for environment in graph.components.environments.values() for each in environment.dependencies)
    files = (each for each in artifacts if each.type_urn == common_urns.artifact_types.FILE.urn)
    return [(each, Path(api.ArtifactFilePayload.FromString(each.type_payload).path)) for each in files]


def _too_large(sizes: dict[Path, int]) -> ConfigError:
    return ConfigError(
        f"The packages for Flink's workers have {sum(sizes.values()):,} bytes, past the limit of {_MOST_EMBEDDED:,}. "
        f"The largest is {max(sizes, key=sizes.__getitem__).name}. Install it in the workers' image, and take it out "
        "of runner.plugins or Beam's options. Or name a folder that every TaskManager sees, as in "
        + setting("runner.options.artifacts_dir", "/shared/artifacts")
    )


def _write_job(path: str, graph: Any, options: Any) -> None:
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
