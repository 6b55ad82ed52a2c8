"""Apache Flink: the defaults that follow from the cluster, where the steps run, and cancelling."""

import secrets
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

from apache_beam.options.pipeline_options import FlinkRunnerOptions, GoogleCloudOptions, PortableOptions
from apache_beam.runners.portability.flink_runner import FlinkRunner

from boxwright.pipelines.runners.beam_internals import loopback_workers
from boxwright.pipelines.runners.checks import flink_environment, loopback_error, submits_with_java
from boxwright.pipelines.runners.flink_client import ClientRunner
from boxwright.pipelines.runners.flink_master import FlinkMaster
from boxwright.pipelines.runners.job import Construct, make_pipeline, run_to_end, warn_if_not_cancelled
from boxwright.pipelines.runners.options import option
from boxwright.pipelines.runners.shipping import shipped
from boxwright.schemas.config import Runner
from boxwright.schemas.errors import ConfigError, RunnerError

_SECONDS_BETWEEN_LOOKS = 1


def run(construct: Construct, runner: Runner) -> None:
    master, environment = FlinkMaster.named_by(runner), flink_environment(runner)
    engine = ClientRunner(master) if submits_with_java(runner) else FlinkRunner()
    with ExitStack() as cleanup:
        defaults = [f"--environment_type={environment}", *(_defaults(runner, master) if master else ())]
        if environment != "LOOPBACK":
            defaults += cleanup.enter_context(shipped(runner))
        pipeline = make_pipeline(construct, engine, runner, defaults)
        naming = pipeline.options.view_as(GoogleCloudOptions)
        job_name = naming.job_name = f"{naming.job_name or 'boxwright'}-{secrets.token_hex(4)}"
        if environment == "LOOPBACK":
            if address := cleanup.enter_context(loopback_workers()):
                portable = pipeline.options.view_as(PortableOptions)
                portable.environment_type, portable.environment_config = "EXTERNAL", address
            if master:
                cleanup.enter_context(_watching_task_managers(master, job_name))
        try:
            run_to_end(pipeline)
        except BaseException:
            if master:
                with warn_if_not_cancelled(job_name):
                    master.cancel(job_name)  # Beam's own cancel only stops it from waiting.
            raise


def _defaults(runner: Runner, master: FlinkMaster) -> Iterator[str]:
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


@contextmanager
def _watching_task_managers(master: FlinkMaster, job_name: str) -> Iterator[None]:
    """Where TaskManagers start on demand, waits for the first. If it is elsewhere, the job could restart for ever."""
    ended = threading.Event()

    def watch() -> str | None:
        distant = None
        while not ended.wait(_SECONDS_BETWEEN_LOOKS):
            with suppress(RunnerError):  # The job itself reports a master that is gone.
                if distant := distant or master.distant_task_manager():
                    master.cancel(job_name)
                elif master.task_managers():
                    break
        return distant

    with ThreadPoolExecutor(1) as watcher:
        found = watcher.submit(watch)
        try:
            yield
        except Exception as error:
            ended.set()
            if distant := found.result():
                raise loopback_error(distant) from error
            raise
        finally:
            ended.set()
