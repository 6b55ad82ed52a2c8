"""Runs one build or check from start to end."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import msgspec

from boxwright import storage
from boxwright.builder.config.load import ConfigLike, load_config
from boxwright.builder.report import render_report
from boxwright.dataset import journal, layout
from boxwright.dataset.manifest import Manifest, read_manifest
from boxwright.pipelines import runners
from boxwright.pipelines.context import find_context, open_context
from boxwright.pipelines.publishing import ownership, publish
from boxwright.pipelines.publishing.destination import Published, look_at
from boxwright.pipelines.publishing.input_guard import require_inputs_outside
from boxwright.pipelines.publishing.publish import Outcome
from boxwright.pipelines.spool import Spool
from boxwright.schemas.config import Config
from boxwright.schemas.errors import ConfigError, DataError, MissingFileError, RunnerError
from boxwright.schemas.summary import Summary

REPORT = "report.html"


class Result(NamedTuple):
    summary: Summary
    folder: str  # Where errors/ and the report are.
    manifest: Manifest | None = None  # None for a check, and for a refused build.
    unchanged: bool = False


def build(config: ConfigLike | Config) -> Manifest:
    """Build the dataset that a config file or mapping describes, and return its manifest.

    Raises DataError if the data is refused, ConfigError for a wrong config, and StorageError or RunnerError.
    """
    result = run(config if isinstance(config, Config) else load_config(config))
    if result.manifest is None:
        raise DataError(f"{result.summary.refusal}\nThe findings are in {result.folder}.")
    return result.manifest


def run(config: Config) -> Result:
    """A config with no output format makes it a check."""
    output = config.output.path
    runners.check(config.runner, [output, *_inputs(config)])
    if storage.stat(output):
        raise ConfigError(f"The output path {output} is a file. Give a folder.")
    with journal.locked(output):
        published = look_at(config.output, [REPORT])
        journal.require_vacant(output)
        ownership.require_work_folders(output)
        require_inputs_outside(config)
        with _sparing_requests(config):
            return _run_and_publish(config, published)


def _run_and_publish(config: Config, published: Published) -> Result:
    output = config.output.path
    outcome = _stage(config, published)
    if outcome.destination.unchanged:
        publish.tidy(output, manifest := read_manifest(output))
        return _published(outcome, output, manifest, unchanged=True)
    report = render_report(
        outcome.summary, outcome.report_data, _patterns(outcome), config.images.max_pixels, find_context(output)
    )
    if not outcome.destination.findings_only:
        return _published(outcome, output, publish.publish_dataset(outcome, report, output, published))
    prefix = f"{layout.FAILED}/" if config.output.formats else f"{layout.CHECKED}/" * (published.stamp is not None)
    publish.publish_findings(outcome, report, output, prefix)
    return Result(outcome.summary, storage.join(output, prefix).rstrip("/"))


def patterns_by_format(formats: Mapping[str, Mapping[str, object]]) -> dict[str, dict[str, str]]:
    """By format and split, below the build's folder."""
    return {
        name: {split: f"{name}/{pattern}".removesuffix("/.").rstrip("/") for split, pattern in patterns.items()}
        for name, details in formats.items()
        if isinstance(patterns := details.get("patterns"), Mapping)
    }


def _inputs(config: Config) -> list[str]:
    return list(dict.fromkeys(path for source in config.sources for path in (source.annotations, source.images)))


@contextmanager
def _sparing_requests(config: Config) -> Iterator[None]:
    """Steps that run in this process can use a listing made while Beam loads, and images fetched by another step."""
    remote = [path for path in _inputs(config) if storage.concurrency(path) > 1]
    with open_context(config.output.path) as context, ExitStack() as stack:
        if remote and runners.is_in_process(config.runner):
            for path in remote:
                stack.enter_context(storage.walking_ahead(path))
            if config.output.formats:
                context.spool = Spool()
        yield


def _stage(config: Config, published: Published) -> Outcome:
    path = storage.join(layout.outcomes(config.output.path), secrets.token_hex(8))

    def construct(pipeline: Any) -> None:
        from boxwright.pipelines.transforms import graph

        graph.construct(pipeline, config, published, path)

    runners.run(construct, config.runner)
    try:
        outcome = msgspec.msgpack.decode(storage.read(path), type=Outcome)
    except MissingFileError:
        raise RunnerError(
            f"The job ended, but its result is not at {path}. Use an output path that the workers share."
        ) from None
    storage.delete(path)
    return outcome


def _patterns(outcome: Outcome) -> dict[str, dict[str, str]]:
    patterns = patterns_by_format({format.name: format.details for format in outcome.formats})
    prefix = outcome.destination.prefix
    return {name: {split: prefix + pattern for split, pattern in its.items()} for name, its in patterns.items()}


def _published(outcome: Outcome, output: str, manifest: Manifest, *, unchanged: bool = False) -> Result:
    return Result(outcome.summary, storage.join(output, manifest.prefix).rstrip("/"), manifest, unchanged)
