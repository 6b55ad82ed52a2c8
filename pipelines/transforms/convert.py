"""The Beam graph of a conversion."""

from collections.abc import Sequence

import apache_beam as beam
import msgspec

from boxwright import storage
from boxwright.pipelines.convert import steps
from boxwright.records.containers.files import Container, RecordFile


def lay_out(
    pipeline: beam.Pipeline,
    files: Sequence[RecordFile],
    target: Container,
    shards: int | None,
    folder: str,
    receipt: str,
) -> None:
    """Write the shards into `folder`, and then a list of `steps.Written` to `receipt`."""
    (
        pipeline
        | "List files" >> beam.Create(list(enumerate(files)))
        | "Scan" >> beam.Map(steps.scan, target)
        | "Gather offsets" >> beam.combiners.ToList()
        | "Plan" >> beam.FlatMap(steps.plan, target, shards)
        | "Deal tasks" >> beam.Reshuffle()
        | "Write" >> beam.Map(steps.write, target, folder)
        | "Gather names" >> beam.combiners.ToList()
        | "Sign off" >> beam.Map(_write_receipt, receipt)
    )


def _write_receipt(written: list[steps.Written], path: str) -> None:
    storage.write(path, msgspec.json.encode(written))
