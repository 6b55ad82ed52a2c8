"""From checked images to a published dataset."""

from collections.abc import Iterator
from functools import partial
from typing import Any, cast

import apache_beam as beam
from apache_beam.pvalue import AsList, AsSingleton

from boxwright import storage
from boxwright.dataset import journal, layout
from boxwright.dataset.manifest import Manifest
from boxwright.pipelines.context import Count, find_context
from boxwright.pipelines.planning.plan import Plan
from boxwright.pipelines.planning.sharding import Placed, place
from boxwright.pipelines.publishing import leftovers, object_store
from boxwright.pipelines.publishing.destination import (
    Destination,
    Published,
    choose_destination,
    current_manifest,
    is_overtaken,
    look_at,
    overtaken,
)
from boxwright.pipelines.publishing.error_files import file_number, write_error_file
from boxwright.pipelines.publishing.input_guard import require_inputs_outside
from boxwright.pipelines.publishing.publish import Outcome, publish_dataset, publish_findings
from boxwright.pipelines.publishing.shard_writer import StagedFormat, StagedShard, finish_format, write_shard
from boxwright.pipelines.statistics.report_data import ReportData
from boxwright.pipelines.transforms.on_threads import OnThreads
from boxwright.pipelines.transforms.plan import PlanDataset, Planned
from boxwright.pipelines.transforms.shuffle import Group, rows_of
from boxwright.pipelines.transforms.steps import Composite, Steps, Stream
from boxwright.schemas.config import Config, Output
from boxwright.schemas.errors import DataError
from boxwright.schemas.findings import Finding
from boxwright.schemas.manifest import FileEntry
from boxwright.schemas.objects import CheckedImage

Order = tuple[Plan, Destination]  # What to write, and where.


class WriteRecords(Composite):
    """Plan, write and publish the dataset. Apply it to the stream of `ValidateImages`.

    Its output is the one `Manifest`. If the data is refused, the job fails with the reason.
    """

    def __init__(self, config: Config) -> None:
        super().__init__()
        self._config = config

    def expand(self, stream: Stream) -> beam.PCollection:
        output = self._config.output
        journal.settle(output.path)
        published = look_at(output)
        require_inputs_outside(self._config)
        outcome = stream | StageRecords(self._config, published, locked=False)
        return outcome | "Publish" >> beam.Map(_publish, output=output.path, before=published)


class StageRecords(Composite):
    """Write every file of the build where no reader looks yet. Its output is the one `Outcome`."""

    def __init__(self, config: Config, published: Published, *, locked: bool) -> None:
        super().__init__()
        self._config, self._published, self._locked = config, published, locked

    def expand(self, stream: Stream) -> beam.PCollection:
        config, output = self._config, self._config.output
        planned = cast(Planned, stream | PlanDataset(config, self._published.labels))
        orders = planned["plan"] | "Prepare" >> beam.Map(_prepare, output, self._published, self._locked)
        order = AsSingleton(orders)
        steps = Steps(config)
        shards = steps.shuffle("ByShard", planned["images"], partial(_place, seed=config.splits.seed), order)
        written = shards | "WriteShards" >> beam.ParDo(
            OnThreads(partial(_write_shard, output=output), config.runner), order
        )
        by_format = steps.shuffle("ByFormat", written, partial(_by_format, output=output))
        formats = by_format | "FinishFormats" >> beam.Map(_finish_format, order, output)
        by_file = steps.shuffle("ByErrorFile", planned["findings"], _by_error_file, order)
        error_files = by_file | "WriteErrors" >> beam.Map(_write_errors, order)
        results = AsSingleton(planned["report_data"]), AsList(formats), AsList(error_files)
        return orders | "Conclude" >> beam.Map(_conclude, *results, output)


def _prepare(plan: Plan, output: Output, published: Published, locked: bool) -> Any:
    destination = choose_destination(plan, output, published)
    if not (destination.findings_only or destination.unchanged):
        find_context(output.path).add(Count.PLANNED, plan.summary.images.written)
        if storage.is_remote(output.path):
            object_store.claim(destination.folder)
        elif locked:
            leftovers.clear_other_staging(output.path, destination.folder)
    return plan, destination


def _place(group: Group, order: Order, seed: int) -> Iterator[tuple[int, Placed]]:
    plan, destination = order
    if not (destination.findings_only or destination.unchanged):
        yield from ((row.shard, row) for row in place(rows_of(group, CheckedImage), group[0], plan.layouts, seed))


def _write_shard(group: Group, order: Order, output: Output) -> list[StagedShard]:
    plan, destination = order
    return write_shard(rows_of(group, Placed), plan, destination.folder, output)


def _by_format(shards: list[StagedShard], output: Output) -> list[tuple[int, StagedShard]]:
    return [(output.formats.index(shard.format), shard) for shard in shards]


def _finish_format(group: Any, order: Any, output: Any) -> Any:
    plan, destination = order
    return finish_format(output.formats[group[0]], rows_of(group, StagedShard), plan, destination.folder, output)


def _by_error_file(finding: Finding, order: Order) -> list[tuple[int, Finding]]:
    plan, destination = order
    return [] if destination.unchanged else [(file_number(finding, plan.summary), finding)]


def _write_errors(group: Any, order: Any) -> Any:
    plan, destination = order
    return write_error_file(group[0], rows_of(group, Finding), plan.summary, destination.folder)


def _conclude(
    order: Order, report_data: ReportData, formats: list[StagedFormat], error_files: list[FileEntry], output: Output
) -> Any:
    plan, destination = order
    ordered = tuple(sorted(formats, key=lambda format: output.formats.index(format.name)))
    return Outcome(plan.build, plan.summary, report_data, destination, ordered, tuple(error_files))


def _publish(outcome: Outcome, output: str, before: Published) -> Manifest:
    with journal.locked(output):
        if outcome.summary.refusal:
            publish_findings(outcome, {}, output, f"{layout.FAILED}/")
            raise DataError(outcome.summary.refusal)
        # This task too may run twice.
        current = current_manifest(output)
        staged = not outcome.destination.unchanged and storage.is_folder(outcome.destination.folder)
        if current and current.build == outcome.build and not staged:
            return current
        if not staged or is_overtaken(output, before):
            raise overtaken(output)
        return publish_dataset(outcome, {}, output, before)
