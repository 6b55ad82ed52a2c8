"""The Beam graph of a conversion."""

from collections.abc import Sequence

import apache_beam as beam
import msgspec

from boxwright import storage
from boxwright.pipelines.convert import steps
from boxwright.records.containers.files import Container, RecordFile


def add_conversion(
    pipeline: beam.Pipeline,
    files: Sequence[RecordFile],
    target: Container,
    shards: int | None,
    folder: str,
    result_path: str,
) -> None:
    """Adds the steps that write the shards into `folder`, and then one `steps.Written` to `result_path`."""
    (
        pipeline
        | "List files" >> beam.Create(list(enumerate(files)))
        | "Scan" >> beam.Map(steps.scan, target)
        | "Gather offsets" >> beam.combiners.ToList()
        | "Plan" >> beam.FlatMap(steps.plan, target, shards)
        | "Spread tasks" >> beam.Reshuffle()
        | "Write" >> beam.Map(steps.write, target, folder)
        | "Gather names" >> beam.combiners.ToList()
        | "Write result" >> beam.Map(_write_result, result_path)
    )


def _write_result(parts: list[steps.Written], path: str) -> None:
    shards = dict(sorted(shard for part in parts for shard in part.shards.items()))
    retyped = sorted({change for part in parts for change in part.retyped})
    storage.write(path, msgspec.json.encode(steps.Written(shards, retyped)))
