"""Checks a runner's settings before a job is submitted."""

import os
import shutil
from collections.abc import Mapping, Sequence

from boxwright import storage
from boxwright.pipelines.runners.beam_internals import LOGGING
from boxwright.pipelines.runners.flink_master import FlinkMaster
from boxwright.pipelines.runners.options import canonical_name, option
from boxwright.schemas.config import Runner
from boxwright.schemas.errors import ConfigError, RunnerError
from boxwright.schemas.registry import require_extra
from boxwright.schemas.remedies import setting
from boxwright.schemas.text import quoted, suggestion

_DATAFLOW_NEEDS = {"project": "my-project", "region": "us-central1", "temp_location": "gs://my-bucket/temp"}
_WORKER_POOL = {"environment_type": "EXTERNAL", "environment_config": "localhost:50000"}


def check(runner: Runner, paths: Sequence[str]) -> None:
    """Checks that the runner can run a job that reads and writes `paths`.

    Raises ConfigError for a wrong setting, and RunnerError for a runner that cannot be started or reached.
    """
    name = canonical_name(runner.name)
    if (other := option(runner, "runner")) and canonical_name(other) != name:
        raise ConfigError(
            f"Beam's options name the runner {quoted(other)}, but it is {quoted(runner.name)}. "
            f"Take it out of Beam's options, and add {setting('runner.name', canonical_name(other))}"
        )
    if name == "flink":
        _check_flink(runner, paths)
    elif name == "dataflow":
        _check_dataflow(runner, paths)
    elif name != "direct":
        with LOGGING.applied():
            _check_known_to_beam(name)
    if name != "direct":
        from boxwright.pipelines.runners.shipping import find_plug_in

        for plug_in in runner.plugins:
            find_plug_in(plug_in)
    for path in paths:
        storage.backend(path)


def flink_environment(runner: Runner) -> str:
    """Returns where Flink runs our code: by default in the launcher if Flink is on this machine, else in Docker."""
    master = FlinkMaster.named_by(runner)
    nearby = master.is_on_this_machine() if master else not option(runner, "job_endpoint")
    return option(runner, "environment_type") or ("LOOPBACK" if nearby else "DOCKER")


def submits_with_java(runner: Runner) -> bool:
    """Tells whether Beam's Java client runs here. Beam heeds `flink_submit_uber_jar` only if there is a master."""
    uploads = option(runner, "flink_submit_uber_jar") and FlinkMaster.named_by(runner)
    return not (option(runner, "job_endpoint") or uploads)


def loopback_error(task_manager: str) -> ConfigError:
    return ConfigError(
        f"With the environment LOOPBACK the steps run in this process, but the TaskManager at {quoted(task_manager)} "
        "is in a container or on another machine, and cannot reach it. Use paths that the cluster can reach, start "
        f"Beam's worker pool beside each TaskManager, and add {_settings(_WORKER_POOL)}"
    )


def _check_flink(runner: Runner, paths: Sequence[str]) -> None:
    java = option(runner, "job_server_java_launcher") or "java"
    if submits_with_java(runner) and not shutil.which(java):
        raise RunnerError(
            f"Submitting to Flink needs Java, and there is no program {quoted(java)}. Install Java 17, "
            "or give its path in runner.options.job_server_java_launcher."
        )
    jar = option(runner, "flink_job_server_jar")
    if jar and "://" not in jar and not os.path.isfile(jar):
        raise ConfigError(f"runner.options.flink_job_server_jar: there is no file {quoted(jar)}. Give its full path.")
    if master := FlinkMaster.named_by(runner):
        master.version()
        if flink_environment(runner) == "LOOPBACK" and (distant := master.distant_task_manager()):
            raise loopback_error(distant)
    if flink_environment(runner) == "DOCKER":
        _require_remote(
            paths,
            "Flink's workers run in Docker",
            "Use s3:// or gs://. Or, if every TaskManager has a worker pool beside it that sees this path, add "
            + _settings(_WORKER_POOL),
        )


def _check_dataflow(runner: Runner, paths: Sequence[str]) -> None:
    require_extra("apitools", "dataflow", "The Dataflow runner")
    if missing := {name: example for name, example in _DATAFLOW_NEEDS.items() if not option(runner, name)}:
        raise ConfigError(f"Dataflow needs {', '.join(missing)}. Give your own, as in {_settings(missing)}")
    for name in ("temp_location", "staging_location"):
        place = option(runner, name)
        if place and not (place.startswith("gs://") and place.removeprefix("gs://").partition("/")[2]):
            example = _settings({name: _DATAFLOW_NEEDS["temp_location"]})
            raise ConfigError(f"runner.options.{name} is {quoted(place)}. Give a folder in a bucket, as in {example}")
    if option(runner, "template_location"):
        raise ConfigError(
            "A build cannot be a Dataflow template: it ends on this machine. "
            f"Remove template_location, or add {_settings({'template_location': None})}"
        )
    _require_remote(paths, "Dataflow's workers run on Google's machines", "Use gs:// or s3:// for every path.")


def _check_known_to_beam(name: str) -> None:
    from apache_beam.options.pipeline_options import StandardOptions
    from apache_beam.runners.runner import create_runner

    try:
        create_runner(name)
    except ValueError:
        known = {known.lower().removesuffix("runner") for known in StandardOptions.KNOWN_RUNNER_NAMES}
        raise ConfigError(f"There is no runner {quoted(name)}. {suggestion(name, known)}") from None
    except (ImportError, AttributeError) as error:
        raise ConfigError(f"The runner {quoted(name)} cannot be loaded: {error}. Install its package.") from error


def _settings(options: Mapping[str, object]) -> str:
    return " ".join(setting(f"runner.options.{name}", value) for name, value in options.items())


def _require_remote(paths: Sequence[str], reason: str, remedy: str) -> None:
    for path in (storage.archive_of(path) or path for path in paths):
        if storage.local_path(path):
            raise ConfigError(f"{reason}, and cannot see the local path {quoted(path)}. {remedy}")
