"""Runs one build or check from start to end."""

import logging
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from msgspec.structs import replace

from boxwright import storage
from boxwright.builder.config.load import ConfigLike, load_config
from boxwright.builder.last_result import LastResult
from boxwright.builder.report import render_report
from boxwright.builder.report.preparation import preparing_report
from boxwright.builder.report.thumbnail_cache import Thumbnails
from boxwright.dataset import layout
from boxwright.dataset.manifest import Manifest, side_names
from boxwright.dataset.shard_patterns import patterns_by_format
from boxwright.pipelines import runners
from boxwright.pipelines.checks.head_start import inspecting_early
from boxwright.pipelines.context import RunContext, open_context
from boxwright.pipelines.publishing.destination import current_manifest
from boxwright.pipelines.publishing.publish import Publisher, StagedBuild, keep_published, open_output, publish
from boxwright.pipelines.spool import Spool
from boxwright.schemas.config import Config
from boxwright.schemas.errors import DataError
from boxwright.schemas.summary import Summary
from boxwright.schemas.text import counted

_LOG = logging.getLogger("boxwright")


class Result(NamedTuple):
    summary: Summary
    folder: str  # Where errors/ and the report are.
    manifest: Manifest | None = None  # None for a check, and for a refused build.
    unchanged: bool = False
    files: frozenset[str] = frozenset()  # The names of our files and folders there.


def build(config: ConfigLike | Config) -> Manifest:
    """Builds the dataset that a config file or mapping describes, and returns its manifest.

    Raises DataError if the data is refused, ConfigError for a wrong config, and StorageError or RunnerError.
    """
    result = run(config if isinstance(config, Config) else load_config(config))
    if result.manifest is None:
        raise DataError(f"{result.summary.refusal}\nThe findings are in {result.folder}.")
    return result.manifest


def run(config: Config, warn: Callable[[str], object] = _LOG.warning) -> Result:
    """Runs a build, or a check if the config has no output format. `warn` is called before any work is done."""
    try:
        return _run(config, warn)
    finally:
        storage.close_archives()


def _run(config: Config, warn: Callable[[str], object]) -> Result:
    output = config.output.path
    runners.check(config.runner, [output, *_inputs(config)])
    with open_output(config, [layout.REPORT], locked=True) as publisher:
        last = LastResult(config, publisher.before)
        if summary := last.load():
            return _published(summary, output, keep_published(publisher, publisher.before.folder.build), unchanged=True)
        if whole := _whole_dataset_at_risk(config):
            warn(f"This trial will replace the whole dataset of {whole} in {output}. To keep it, use another -o.")
        with last.watching(), _sharing_in_process(config) as context:
            thumbnails = Thumbnails(config.images.max_pixels, context, config.output)
            with preparing_report(context, thumbnails, config.runner.workers):
                staged = _stage(config, publisher)
            staged = replace(staged, summary=_with_archive_notes(staged.summary, config))
            report = {} if staged.destination.unchanged else _report(staged, thumbnails)
        if (manifest := publish(publisher, staged, report)) is None:
            folder = storage.join(output, staged.destination.prefix).rstrip("/")
            names = layout.top_names(file.path for file in staged.side_files)
            return Result(staged.summary, folder, files=frozenset({*names, *report}))
        last.save(staged)
    summary = staged.summary
    if whole:
        note = f"This trial replaced a whole dataset of {whole}. To get that back, build again without --limit."
        summary = replace(summary, notes=(*summary.notes, note))
    return _published(summary, output, manifest, unchanged=staged.destination.unchanged)


def _report(staged: StagedBuild, thumbnails: Thumbnails) -> dict[str, bytes]:
    formats = {each.name: each.details for each in staged.formats}
    summary, patterns = _with_notes(staged.summary, formats), patterns_by_format(formats, staged.destination.prefix)
    names = layout.top_names(file.path for file in staged.side_files)
    report = render_report(summary, staged.report_data, patterns, thumbnails, names)
    thumbnails.save()
    return report


def _published(summary: Summary, output: str, manifest: Manifest, *, unchanged: bool) -> Result:
    folder = storage.join(output, manifest.prefix).rstrip("/")
    return Result(_with_notes(summary, manifest.formats), folder, manifest, unchanged, side_names(manifest))


def _whole_dataset_at_risk(config: Config) -> str | None:
    """Returns the size of the dataset that a trial is about to replace, unless that is a trial too."""
    manifest = current_manifest(config.output.path)[1] if config.limit and config.output.formats else None
    return counted(manifest.images.written, "image") if manifest and not manifest.limit else None


def _with_notes(summary: Summary, formats: Mapping[str, Mapping[str, object]]) -> Summary:
    """Adds the notes in the formats' entries. The manifest has them even if this run wrote no shard."""
    lists = (notes for name in sorted(formats) if isinstance(notes := formats[name].get("notes"), list))
    return replace(summary, notes=(*summary.notes, *(str(note) for notes in lists for note in notes)))


def _with_archive_notes(summary: Summary, config: Config) -> Summary:
    notes = dict.fromkeys(note for path in _inputs(config) for note in storage.archive_notes(path))
    return replace(summary, notes=(*summary.notes, *notes))


def _inputs(config: Config) -> list[str]:
    return list(dict.fromkeys(path for source in config.sources for path in (source.annotations, source.images)))


@contextmanager
def _sharing_in_process(config: Config) -> Iterator[RunContext]:
    """Lets steps in this process use a listing made while Beam loads, and keep rows and fetched images on disk."""
    remote = [path for path in _inputs(config) if storage.concurrency(path) > 1]
    with open_context(config.output.path) as context, ExitStack() as stack:
        context.may_spill = runners.is_in_process(config.runner)
        if remote and context.may_spill:
            for path in remote:
                stack.enter_context(storage.walking_ahead(path))
            if config.output.formats:
                context.spool = Spool()
        if context.may_spill:
            stack.enter_context(inspecting_early(config, context))
        yield context


def _stage(config: Config, publisher: Publisher) -> StagedBuild:
    def construct(pipeline: Any) -> Any:
        from boxwright.pipelines.transforms import read, validate, write

        checked = pipeline | read.ReadAnnotations(config) | validate.ValidateImages(config)
        return checked | write.StageRecords(config, publisher)

    path = storage.join(config.output.path, layout.JOB_RESULTS, secrets.token_hex(8))
    return runners.run_for_result(construct, config.runner, path, StagedBuild)
