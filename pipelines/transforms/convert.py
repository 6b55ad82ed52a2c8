"""The Beam graph of a conversion."""

from collections.abc import Sequence

import apache_beam as beam

from boxwright.pipelines.convert import steps
from boxwright.records.containers.files import Container, RecordFile


def add_conversion(
    pipeline: beam.Pipeline, files: Sequence[RecordFile], target: Container, shards: int | None, folder: str
) -> beam.PCollection:
    """Adds the steps that write the shards into `folder`. Their output is one `steps.Written`."""
    return (
        pipeline
        | "List files" >> beam.Create(list(enumerate(files)))
        | "Scan" >> beam.Map(steps.scan, target)
        | "Gather offsets" >> beam.combiners.ToList()
        | "Plan" >> beam.FlatMap(steps.plan, target, shards)
        | "Spread tasks" >> beam.Reshuffle()
        | "Write" >> beam.Map(steps.write, target, folder)
        | "Gather names" >> beam.combiners.ToList()
        | "Merge" >> beam.Map(steps.merge)
    )
