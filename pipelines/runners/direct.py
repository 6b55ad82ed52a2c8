"""Beam's engine for one machine. It is named outright: left to choose, Beam downloads another and runs that."""

from collections.abc import Callable

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

from boxwright.pipelines.runners.options import flags
from boxwright.schemas.config import Runner


def run(construct: Callable[[beam.Pipeline], None], runner: Runner) -> None:
    pipeline = beam.Pipeline(FnApiRunner(), PipelineOptions(flags(runner)))
    construct(pipeline)
    pipeline.run().wait_until_finish()
