"""Dataflow, and any other runner that Beam knows by name."""

import secrets
import time

from apache_beam.options.pipeline_options import GoogleCloudOptions
from apache_beam.runners.runner import create_runner

from boxwright.pipelines.runners.job import Construct, make_pipeline, run_to_end
from boxwright.pipelines.runners.options import option
from boxwright.pipelines.runners.shipping import shipped
from boxwright.schemas.config import Runner
from boxwright.schemas.errors import BoxwrightError


class DryRunError(BoxwrightError):
    """All went well, and there is no dataset to go on with."""

    exit_status = 0


def run(construct: Construct, runner: Runner) -> None:
    name = f"--job_name=boxwright-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(2)}"
    with shipped(runner) as packages:
        pipeline = make_pipeline(construct, create_runner(runner.name), runner, [name, *packages])
        run_to_end(pipeline, pipeline.options.view_as(GoogleCloudOptions).job_name)
    if option(runner, "dry_run"):  # Beam takes any value for true.
        raise DryRunError("Dry run: Beam accepts the job and its options. Nothing was submitted or built.")
