"""Apache Flink, through Beam's job server: a Java program that is started here and lasts as long as the job."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import Any

from apache_beam.options.pipeline_options import FlinkRunnerOptions, GoogleCloudOptions, PortableOptions
from apache_beam.runners.portability.flink_runner import FlinkJarJobServer, FlinkRunner

from boxwright.pipelines.runners.beam_internals import loopback_workers
from boxwright.pipelines.runners.checks import flink_environment
from boxwright.pipelines.runners.flink_master import FlinkMaster
from boxwright.pipelines.runners.job import Construct, make_pipeline, run_to_end, warn_if_not_cancelled
from boxwright.pipelines.runners.options import option
from boxwright.pipelines.runners.shipping import shipped
from boxwright.schemas.config import Runner
from boxwright.schemas.errors import ConfigError, RunnerError

# Flink's serializers reach into these packages, which Java 17 closes.
_OPENED = ("java.lang", "java.nio", "java.util", "java.util.concurrent", "java.util.concurrent.atomic", "sun.nio.ch")


def run(construct: Construct, runner: Runner) -> None:
    master, environment = FlinkMaster.named_by(runner), flink_environment(runner)
    with ExitStack() as cleanup:
        defaults = [f"--environment_type={environment}", *_defaults(runner, master)]
        if environment != "LOOPBACK":
            defaults += cleanup.enter_context(shipped(runner))
        pipeline = make_pipeline(construct, _Runner(cleanup), runner, defaults)
        if environment == "LOOPBACK" and (address := cleanup.enter_context(loopback_workers())):
            portable = pipeline.options.view_as(PortableOptions)
            portable.environment_type, portable.environment_config = "EXTERNAL", address
        naming = pipeline.options.view_as(GoogleCloudOptions)
        job_name = naming.job_name = f"{naming.job_name or 'boxwright'}-{secrets.token_hex(4)}"
        try:
            run_to_end(pipeline)
        except BaseException:
            cleanup.close()  # First, so that the job server cannot submit the job after we have looked for it.
            if master:
                with warn_if_not_cancelled(job_name):
                    master.cancel(job_name)  # Beam's own cancel only stops its job server from waiting.
            raise


def _defaults(runner: Runner, master: FlinkMaster | None) -> Iterator[str]:
    yield from (f"--job_server_jvm_properties=--add-opens=java.base/{package}=ALL-UNNAMED" for package in _OPENED)
    if master is None:
        return
    if slots := master.slots():
        yield f"--parallelism={slots}"  # Flink's own default is 1.
    version, known = master.version(), FlinkRunnerOptions.PUBLISHED_FLINK_VERSIONS
    if version in known:
        yield f"--flink_version={version}"
    elif not any(option(runner, name) for name in ("flink_version", "flink_job_server_jar", "job_endpoint")):
        raise ConfigError(
            f"The cluster runs Flink {version}, and this version of Beam works with {', '.join(known)}. "
            "Use one of those, or name a job server that fits in runner.options.flink_job_server_jar."
        )


class _Runner(FlinkRunner):
    """Stops its job server when the job ends. Beam's own waits for the process to exit, and takes over Ctrl-C."""

    def __init__(self, cleanup: ExitStack) -> None:
        super().__init__()
        self._cleanup = cleanup

    def default_job_server(self, options: Any) -> Any:
        server = super().default_job_server(options)
        if options.view_as(FlinkRunnerOptions).flink_submit_uber_jar:
            return server
        return _JobServer(options, self._cleanup)


class _JobServer(FlinkJarJobServer):
    def __init__(self, options: Any, cleanup: ExitStack) -> None:
        super().__init__(options)
        self._cleanup = cleanup

    def start(self) -> Any:
        self._cleanup.callback(self._stop_if_started)
        try:
            return super().start()
        except Exception as error:
            raise RunnerError(
                f"Beam's Flink job server did not start: {error}\nIf it cannot be downloaded here, name a copy in "
                "runner.options.flink_job_server_jar. Run again with --debug for its log."
            ) from error

    def _stop_if_started(self) -> None:
        with suppress(AttributeError):
            self.stop()
