"""The stages from checked images to a published dataset."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple, cast

import apache_beam as beam
from apache_beam.pvalue import AsList, AsSingleton

from boxwright.dataset import journal
from boxwright.dataset.catalog import Entry
from boxwright.dataset.manifest import Manifest
from boxwright.pipelines.context import Count, find_context
from boxwright.pipelines.planning.plan import Plan
from boxwright.pipelines.planning.sharding import Placed, place
from boxwright.pipelines.publishing.destination import Destination
from boxwright.pipelines.publishing.error_files import file_number, write_error_file
from boxwright.pipelines.publishing.history_files import ChangeLine, write_changes_file, write_removed_file
from boxwright.pipelines.publishing.publish import Publisher, StagedBuild, open_output, prepare, publish
from boxwright.pipelines.publishing.shard_writer import (
    StagedFormat,
    StagedShard,
    StagedShards,
    finish_format,
    write_shards,
)
from boxwright.pipelines.publishing.side_files import write_side_files
from boxwright.pipelines.publishing.similar_file import write_similar_file
from boxwright.pipelines.runners import is_in_process
from boxwright.pipelines.similarity.members import Member
from boxwright.pipelines.statistics.report_data import ReportData
from boxwright.pipelines.transforms import history
from boxwright.pipelines.transforms.on_threads import OnThreads
from boxwright.pipelines.transforms.plan import PlanDataset, Planned
from boxwright.pipelines.transforms.shuffle import Group, rows_of
from boxwright.pipelines.transforms.steps import Composite, Steps, Stream
from boxwright.schemas.config import Config, Output
from boxwright.schemas.errors import DataError
from boxwright.schemas.findings import Finding
from boxwright.schemas.manifest import FileEntry
from boxwright.schemas.objects import CheckedImage
from boxwright.storage.system import core_count


class _Target(NamedTuple):
    """What to write, and where."""

    plan: Plan
    destination: Destination


class WriteRecords(Composite):
    """Plans, writes and publishes the dataset. Apply it to the stream of `ValidateImages`.

    Its output is the one `Manifest`. If the data is refused, the job fails with the reason.
    """

    def expand(self, stream: Stream) -> beam.PCollection:
        with open_output(self._config, locked=False) as publisher:
            staged = stream | StageRecords(self._config, publisher)
        return staged | "Publish" >> beam.Map(_publish, publisher)


class StageRecords(Composite):
    """Writes every file of the build where no reader looks yet. Its output is the one `StagedBuild`."""

    def __init__(self, config: Config, publisher: Publisher) -> None:
        super().__init__(config)
        self._publisher = publisher

    def expand(self, stream: Stream) -> beam.PCollection:
        config, output = self._config, self._config.output
        planned = cast(Planned, stream | PlanDataset(config, self._publisher.before.folder))
        report_data = AsSingleton(planned["report_data"])
        targets = planned["plan"] | "Prepare" >> beam.Map(_prepare, report_data, output, self._publisher)
        target = AsSingleton(targets)
        steps = Steps(config)
        shards = steps.shuffle("ByShard", planned["images"], partial(_place, seed=config.splits.seed), target)
        write = OnThreads(partial(_write_shards, output=output), config.runner, at_least=_least_writers(config))
        written = shards | "WriteShards" >> beam.ParDo(write, target)
        catalog_files = written | "CatalogFiles" >> beam.FlatMap(_catalog_files)
        by_format = steps.shuffle("ByFormat", written, partial(_by_format, output=output))
        formats = by_format | "FinishFormats" >> beam.Map(_finish_format, target, output)
        by_file = steps.shuffle("ByErrorFile", planned["findings"], _by_error_file, target)
        error_files = by_file | "WriteErrors" >> beam.Map(_write_errors, target)
        similar_file = planned["similar"] | "WriteSimilar" >> beam.FlatMap(_write_similar, target)
        files = [error_files, similar_file, catalog_files]
        if "history" in planned:
            files.append(planned["history"] | "WriteHistory" >> beam.FlatMap(_write_history, target))
        side_files = files | "SideFiles" >> beam.Flatten()
        return targets | "Conclude" >> beam.Map(_conclude, report_data, AsList(formats), AsList(side_files), output)


def _least_writers(config: Config) -> int:
    """A writer of tiles goes back and forth between decoding and the disk, so one more keeps the cores busy."""
    has_the_machine = is_in_process(config.runner) and not config.runner.workers
    return core_count() + 1 if config.tiles and has_the_machine else 1


def _prepare(plan: Plan, report_data: ReportData, output: Output, publisher: Publisher) -> Any:
    destination = prepare(publisher, plan, is_check=not output.formats)
    if destination.needs_shards:
        context = find_context(output.path)
        context.add(Count.PLANNED, plan.summary.records)
        context.before_writing(plan.summary, report_data)
    return _Target(plan, destination)


def _place(group: Group, target: _Target, seed: int) -> Iterator[tuple[int, Placed]]:
    if target.destination.needs_shards:
        layouts = target.plan.layouts
        for row in place(rows_of(group, CheckedImage), group[0], layouts, seed):
            yield layouts[row.image.split or ""].task_of(row.shard), row


def _write_shards(group: Group, target: _Target, output: Output) -> StagedShards:
    return write_shards(rows_of(group, Placed), target.plan, target.destination, output)


def _catalog_files(staged: Any) -> Any:
    return staged.catalog


def _by_format(staged: StagedShards, output: Output) -> list[tuple[int, StagedShard]]:
    return [(output.formats.index(shard.format), shard) for shard in staged.shards]


def _finish_format(group: Any, target: Any, output: Any) -> Any:
    plan, destination = target
    return finish_format(output.formats[group[0]], rows_of(group, StagedShard), plan, destination.folder, output)


def _by_error_file(finding: Finding, target: _Target) -> list[tuple[int, Finding]]:
    return [] if target.destination.unchanged else [(file_number(finding, target.plan.summary), finding)]


def _write_errors(group: Any, target: Any) -> Any:
    return write_error_file(group[0], rows_of(group, Finding), target.plan.summary, target.destination.folder)


def _write_similar(group: Any, target: Any) -> Any:
    wanted = target.plan.lists_similar and not target.destination.unchanged
    return [write_similar_file(rows_of(group, Member), target.destination.folder)] if wanted else []


def _write_history(group: Any, target: Any) -> Any:
    plan, destination = target
    if group[0] == history.REMOVED and destination.needs_shards:
        yield write_removed_file(rows_of(group, Entry), destination.folder)
    changes = plan.summary.changes
    if group[0] == history.CHANGES and destination.needs_shards and changes and changes.has_file:
        yield write_changes_file(rows_of(group, ChangeLine), destination.folder)


def _conclude(
    target: _Target, report_data: ReportData, formats: list[StagedFormat], files: list[FileEntry], output: Output
) -> Any:
    plan, destination = target
    ordered = tuple(sorted(formats, key=lambda format: output.formats.index(format.name)))
    side_files = *files, *write_side_files(plan, destination, files)
    return StagedBuild(
        plan.build, plan.summary, report_data, destination, ordered, side_files, plan.stable, plan.passing_notes
    )


def _publish(staged: StagedBuild, publisher: Publisher) -> Manifest:
    with journal.locked(publisher.output):
        manifest = publish(publisher, staged, {})
    if manifest is None:
        raise DataError(staged.summary.refusal)
    return manifest
